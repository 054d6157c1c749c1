"""A tree model and a table, for the exact solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax._pytree import cast
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import Nodes
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.importers.splits import Inputs, on_columns
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.trees import at_cutoff

_AGREEMENT = 1e-4  # Between our probabilities and the original's.


def encode_trees(
    trees: TreeModel,
    preprocess: Callable[[pd.DataFrame], Any],
    table: pd.DataFrame,
    columns: Encoder,
    cutoff: Cutoff,
    *,
    of_class: int = 1,
    original: np.ndarray | None = None,
) -> EncodedModel:
    """The score is the probability `of_class`. It must agree with the `original`'s, if given."""

    def inputs(rows: pd.DataFrame) -> np.ndarray:
        return trees.inputs(preprocess(rows))

    def scorer(rows: pd.DataFrame) -> np.ndarray:
        return trees.nodes.total(trees.values, inputs(rows))

    encoder, nodes, x = _on_columns(trees.nodes, inputs, table, columns)
    # A tied vote goes to class 0, as it does in `predict`.
    level, side = (cutoff.value, cutoff.side) if of_class else (1 - cutoff.value, -cutoff.side)
    strict = trees.averaged and level == 0.5 and side > 0
    cutoff = cutoff._replace(probability=not trees.averaged, strict=strict)
    model = at_cutoff(replace(trees, nodes=nodes), level, side, strict=strict)
    score = cutoff.score_at(np.asarray(model(x)))
    if original is not None and (wrong := np.abs(score - original) > _AGREEMENT).any():
        raise ValueError(
            f"its trees, as they were read, score {wrong.sum():,} of the rows differently from the "
            "model itself; if a column's numbers are codes, say category = true in its rules"
        )
    score = score if original is None else original
    return EncodedModel(model, x, encoder, columns, table, score, cutoff, scorer=scorer)


def encode_boosted(
    trees: BoostedTrees, table: pd.DataFrame, columns: Encoder, cutoff: Cutoff
) -> EncodedModel:
    nodes, values = trees.arrays
    encoder, nodes, x = _on_columns(nodes, trees.inputs, table, columns)
    leaves, bias = cutoff.side * values, cutoff.side * (trees.intercept - cutoff.value)
    model, score = cast(Ensemble(leaves, bias, nodes), np.float32), trees.score(table)  # type: ignore[arg-type]
    return EncodedModel(model, x, encoder, columns, table, score, cutoff, scorer=trees.score)


def _on_columns(
    nodes: Nodes, inputs: Inputs, table: pd.DataFrame, columns: Encoder
) -> tuple[Encoder, Nodes, np.ndarray]:
    encoder = columns.movable().unscaled()
    typed = RuleBook({}, encoder.categories).typed(table)
    encoded = np.column_stack([part.encode(typed[part.name]) for part in encoder.parts])
    return encoder, *on_columns(nodes, inputs, table, encoder, encoded)
