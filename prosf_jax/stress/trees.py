"""A tree model and a table, for the exact solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.encoding import Encoder
from prosf_jax.data.rulebook import RuleBook
from prosf_jax.data.trees.model import TreeModel
from prosf_jax.data.trees.trees import at_cutoff
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.splits import on_columns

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
    encoder = columns.unscaled()
    typed = RuleBook({}, encoder.categories).typed(table)
    encoded = np.column_stack([part.encode(typed[part.name]) for part in encoder.parts])
    nodes, x = on_columns(
        trees.nodes, lambda rows: trees.inputs(preprocess(rows)), table, encoder, encoded
    )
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
    return EncodedModel(
        model, x, encoder, columns, table, score if original is None else original, cutoff
    )
