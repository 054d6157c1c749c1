"""A tree model, rewritten to split on a table's own columns.

Each input of the trees depends on one column. So a split on a scaled number becomes a split on
the number, and a split on an encoded category one on its level. Both are found by asking the
preprocessing itself, which leaves its arithmetic and its rounding as they are.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import unwarp
from prosf_jax.data.schema.encoding import Category, Encoder
from prosf_jax.models.nodes import Branching, Nodes
from prosf_jax.models.stepwise import round_within

Inputs = Callable[[pd.DataFrame], np.ndarray]
"""From a table to the numbers that the trees read."""

_FAR = 1e30  # No table's values are further out.
_MOST_CELLS = 5_000_000  # Of the tables that the preprocessing is asked about.


def on_columns(
    nodes: Nodes, inputs: Inputs, table: pd.DataFrame, encoder: Encoder, encoded: np.ndarray
) -> tuple[Nodes, np.ndarray]:
    """The trees and their rows: the `encoded` columns, and then any other input that is read."""
    standing, features, threshold = inputs(table), list(encoded.T), nodes.threshold.copy()
    reads, children = np.full_like(nodes.input, -1), nodes.children.copy()
    movable = encoder.priced
    groups: list[tuple[int, ...]] = []
    by_level: dict[int, tuple[int, np.ndarray]] = {}

    def ask(changes: Mapping[str, Any]) -> np.ndarray:
        """The inputs of the first row, with these columns changed."""
        rows = table.take(np.zeros(len(next(iter(changes.values()))), int)).reset_index(drop=True)
        for name, values in changes.items():
            rows[name] = pd.Series(values, dtype=values.dtype)
        return inputs(rows)

    def ask_numbers(name: str, values: np.ndarray) -> np.ndarray:
        values = unwarp(values, movable[name])
        values = values.astype(np.float32 if table[name].dtype == np.float32 else float)
        pieces = np.array_split(values, 1 + values.size * nodes.width // _MOST_CELLS)
        return np.concatenate([ask({name: piece}) for piece in pieces])

    for part, span in encoder.spans:
        cells = table[part.name]
        if part.name not in movable:
            continue
        if isinstance(part, Category):
            seen = ask({part.name: cells.array.take(encoded[:, span].argmax(axis=0))})
            groups.append(tuple(span))
            for node in _splits_on_changing(nodes, seen):
                by_level[node] = len(groups) - 1, nodes.targets(node, seen[:, nodes.input[node]])
            continue
        usual = np.nanquantile(encoded[:, span[0]], np.linspace(0, 1, 50), method="nearest")
        with np.errstate(invalid="ignore"):
            steps = np.diff(ask_numbers(part.name, np.r_[-_FAR, usual, _FAR]), axis=0)
        if ((steps > 0).any(axis=0) & (steps < 0).any(axis=0)).any():
            raise ValueError(
                f"its preprocessing takes {part.name!r} as codes; if they are, say category = true "
                "in its rules"
            )
        seen = ask_numbers(part.name, np.array([-_FAR, _FAR, np.nan if cells.hasnans else _FAR]))
        own = _splits_on_changing(nodes, seen)
        reads[own] = span[0]
        children[own] = nodes.targets(own, seen[:, nodes.input[own]]).T
        splits = own[children[own, 0] != children[own, 1]]
        threshold[own] = np.inf
        threshold[splits] = _pull_back(
            partial(ask_numbers, part.name), nodes.input[splits], nodes.threshold[splits]
        )

    frozen = (nodes.input >= 0) & (reads < 0) & ~np.isin(np.arange(len(reads)), list(by_level))
    others, places = np.unique(nodes.input[frozen], return_inverse=True)
    reads[frozen], features = len(features) + places, [*features, *standing[:, others].T]
    rewritten = Nodes(reads, threshold, children, nodes.roots, len(features), tuple(groups))
    branchings = {
        node: Branching(len(features) + group, np.arange(len(targets) - 1), targets)
        for node, (group, targets) in by_level.items()
    }
    x = [round_within(own, np.unique(threshold[reads == j])) for j, own in enumerate(features)]
    return rewritten.branched(branchings), np.column_stack(x)


def _splits_on_changing(nodes: Nodes, seen: np.ndarray) -> np.ndarray:
    """The nodes that read an input which is not the same in all these rows."""
    known = np.nan_to_num(seen, nan=np.inf)
    return np.flatnonzero(np.isin(nodes.input, np.flatnonzero((known != known[:1]).any(axis=0))))


def _pull_back(
    ask: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """For each split, the greatest value of the column that goes the way of the least one."""
    if len(inputs) == 0:
        return thresholds
    pairs, which = np.unique(np.c_[inputs, thresholds], axis=0, return_inverse=True)
    read, limit = pairs[:, 0].astype(int), pairs[:, 1]

    def goes_left(values: np.ndarray) -> np.ndarray:
        return ask(values)[np.arange(len(read)), read] <= limit

    if goes_left(limit).all() and not goes_left(np.nextafter(limit, np.inf)).any():
        return thresholds  # The column reaches the trees as it is.

    # Bisect on the numbers' bits, which have the numbers' order, to end on neighbouring ones.
    def as_float(bits: np.ndarray) -> np.ndarray:
        return np.copysign(np.abs(bits).view(float), bits)

    high = np.full(len(read), _FAR).view(np.int64)
    low, first = -high, goes_left(as_float(-high))
    while (high > low + 1).any():
        middle = (low & high) + ((low ^ high) >> 1)  # Their sum would overflow.
        same = goes_left(as_float(middle)) == first
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return as_float(low)[which]
