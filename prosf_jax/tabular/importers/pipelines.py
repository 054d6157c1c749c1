"""Recognising a tree model, also behind preprocessing that treats each column by itself."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan
from numbers import Real

from prosf_jax.tabular.importers.adapters import Predict, Predictor
from prosf_jax.tabular.importers.predictors import best_of
from prosf_jax.tabular.importers.trees.model import TreeModel, with_missing_code
from prosf_jax.tabular.importers.trees.reading import read_fitted

_COLUMN_WISE = {
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
    *("SimpleImputer", "MissingIndicator", "OrdinalEncoder", "OneHotEncoder", "TargetEncoder"),
}


def recognise(model: Predictor, sample: object) -> tuple[TreeModel, Predict]:
    """The trees that it ends in, and the preprocessing. Otherwise a ValueError says why not."""
    steps: list[Predictor] = []
    while hasattr(model, "named_steps"):
        steps += [step for _, step in model.steps[:-1]]
        model = best_of(model[-1])
    if unread := [name for step in steps for name in _others(step)]:
        raise ValueError(
            f"its {unread[0]} is not one of the scalers, imputers and encoders that are read"
        )

    def preprocess(table: object) -> object:
        for step in steps:
            table = table if step in ("passthrough", None) else step.transform(table)
        return table

    inputs = preprocess(sample)
    trees = read_fitted(model, inputs)
    if trees.sparse_is_missing and hasattr(inputs, "toarray"):
        trees = replace(trees, nodes=with_missing_code(trees.nodes, 0.0))
    return trees, preprocess


def _others(step: Predictor) -> Iterator[str]:
    """The names of its parts that may mix columns, or reorder a column's values."""
    name = type(step).__name__
    if name in ("Pipeline", "ColumnTransformer"):
        for _, part, *_ in step.steps if name == "Pipeline" else step.transformers_:
            yield from _others(part)
    elif name == "FunctionTransformer" and step.func is None:
        return
    elif isinstance(code := getattr(step, "missing_values", None), Real) and not isnan(code):
        yield f"{name} of the code {code:g}"
    elif name not in _COLUMN_WISE and step not in ("passthrough", "drop", None):
        yield name
