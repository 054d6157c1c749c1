"""What a scikit-learn-style model says of itself, also from inside a search or a pipeline."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from prosf_jax._text import column_called, listing


def best_of(model: Any) -> Any:  # noqa: ANN401
    """What a fitted search, such as `GridSearchCV`, decides by."""
    return best_of(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def final_estimator(model: Any) -> Any:  # noqa: ANN401
    """The part that makes the decisions."""
    model = best_of(model)
    return final_estimator(model[-1]) if hasattr(model, "named_steps") else model


class ModelColumns(NamedTuple):
    """The columns of a table that a model reads, and how to hand them to it."""

    columns: list[str]
    select: Callable[[pd.DataFrame], Any]


def inputs_of(model: Any, given: object, table: pd.DataFrame) -> ModelColumns:  # noqa: ANN401
    """By the names that the model was fitted with, or else by position. `table` is `given`'s."""
    labels = dict(zip(table, given.columns, strict=True)) if isinstance(given, pd.DataFrame) else {}
    names, columns = _feature_names(model), list(table)
    width = len(names) or getattr(model, "n_features_in_", len(columns))
    found = [column_called(columns, name) for name in names]
    if labels and names and None not in found:
        columns = [str(name) for name in found]
    elif labels and names and not names[0].startswith("Column_"):  # LightGBM names an array so.
        absent = [name for name, own in zip(names, found, strict=True) if own is None]
        raise ValueError(f"the model needs the columns {listing(absent)}")
    elif width != len(columns):
        raise ValueError(
            f"the model takes {width} features by position, but the table has {len(columns)}"
        )
    elif names or hasattr(model, "n_features_in_"):
        labels = {}

    def select(rows: pd.DataFrame) -> object:
        own = rows[columns]
        return (
            own.set_axis([labels[name] for name in columns], axis=1) if labels else own.to_numpy()
        )

    return ModelColumns(columns, select)


def _feature_names(model: Any) -> list[str]:  # noqa: ANN401
    if type(model).__name__ == "Booster":
        return list(
            model.feature_name() if hasattr(model, "feature_name") else model.feature_names or ()
        )
    return list(map(str, getattr(model, "feature_names_in_", ())))
