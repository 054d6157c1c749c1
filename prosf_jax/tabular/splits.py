"""A tree model, rewritten to split on a table's own columns.

Each input of the trees depends on one column. So a split on a scaled number becomes a split on
the number, and a split on an encoded category one on its level. Both are found by asking the
preprocessing itself, which leaves its arithmetic and its rounding as they are.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Category, Number
from prosf_jax.models.nodes import Branching, Nodes
from prosf_jax.response.host.trees import with_blanks
from prosf_jax.tabular.actions import Blank, TableActions

Inputs = Callable[[pd.DataFrame], np.ndarray]
"""From a table to the numbers that the trees read."""

_FAR = 1e30  # No table's values are further out.
_MOST_CELLS = 5_000_000  # Of the tables that the preprocessing is asked about.


def on_columns(nodes: Nodes, inputs: Inputs, actions: TableActions) -> tuple[Nodes, np.ndarray]:
    """The trees and their rows: the movable columns, and then any other input that is read."""
    table = actions.frame
    home = actions.allowed.home.copy()
    reads = np.full_like(nodes.input, -1)
    threshold, children = nodes.threshold.copy(), nodes.children.copy()
    branchings = {}

    def ask(name: str, cells: pd.Series) -> np.ndarray:
        """The inputs of the first row, with this column changed to each of these cells."""
        rows = table.take(np.zeros(len(cells), int)).reset_index(drop=True)
        return inputs(rows.assign(**{name: cells.reset_index(drop=True)}))

    def ask_numbers(name: str, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32 if table[name].dtype == np.float32 else float)
        pieces = np.array_split(values, 1 + values.size * nodes.width // _MOST_CELLS)
        return np.concatenate([ask(name, pd.Series(piece)) for piece in pieces])

    for column, part in enumerate(actions.parts):
        if isinstance(part, Blank):
            continue
        if isinstance(part, Category):
            seen = ask(part.name, actions.level_cells[part.name])
            for node in _splits_on_changing(nodes, seen):
                targets = nodes.targets(node, seen[:, nodes.input[node]])
                reads[node] = column
                branchings[node] = Branching(column, np.arange(len(targets) - 1), targets)
            continue
        values = numbers_of(table[part.name])
        home[np.isnan(values), column] = np.nan
        usual = np.quantile(np.nan_to_num(values), np.linspace(0, 1, 50), method="nearest")
        empty = np.nan if part.blankable or np.isnan(values).any() else _FAR
        seen = ask_numbers(part.name, np.r_[-_FAR, usual, _FAR, empty])
        with np.errstate(invalid="ignore"):
            steps = np.diff(seen[:-1], axis=0)
        if ((steps > 0).any(axis=0) & (steps < 0).any(axis=0)).any():
            raise ValueError(
                f"its preprocessing takes {part.name!r} as codes; if they are, say category = true "
                "in its rules"
            )
        ends = seen[[0, -2, -1]]
        reading = _splits_on_changing(nodes, ends)
        reads[reading] = column
        children[reading] = nodes.targets(reading, ends[:, nodes.input[reading]]).T
        splits = reading[children[reading, 0] != children[reading, 1]]
        threshold[reading] = np.inf
        ask_column = partial(ask_numbers, part.name)
        pulled_back = _pull_back(ask_column, nodes.input[splits], nodes.threshold[splits])
        threshold[splits] = in_search_units(pulled_back, part, values)

    frozen = (nodes.input >= 0) & (reads < 0)
    others, places = np.unique(nodes.input[frozen], return_inverse=True)
    reads[frozen] = len(actions.parts) + places
    by_row = np.c_[home, inputs(table)[:, others]]
    rewritten = Nodes(reads, threshold, children, nodes.roots, by_row.shape[1])
    return with_blanks(rewritten.branched(branchings), actions.allowed.columns), by_row


def in_search_units(thresholds: np.ndarray, part: Number, values: np.ndarray) -> np.ndarray:
    """A logarithm can merge a threshold with the next number, but `values` keep their sides."""
    if part.rule is None or not part.rule.log:
        return thresholds
    short_of_next = np.nextafter(part.position(np.nextafter(thresholds, np.inf)), -np.inf)
    merged = np.isin(thresholds, values) | (np.abs(thresholds) < 1e-30)
    return np.where(merged, part.position(thresholds), short_of_next)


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
    read = pairs[:, 0].astype(int)
    limit = pairs[:, 1]

    def goes_left(values: np.ndarray) -> np.ndarray:
        return ask(values)[np.arange(len(read)), read] <= limit

    if goes_left(limit).all() and not goes_left(np.nextafter(limit, np.inf)).any():
        return thresholds  # The column reaches the trees as it is.

    # Bisect on the numbers' ranks, to end on neighbouring ones.
    high = float_ranks(np.full(len(read), _FAR))
    low = -high
    first = goes_left(from_ranks(low))
    while (high > low + 1).any():
        middle = (low & high) + ((low ^ high) >> 1)  # Their sum would overflow.
        same = goes_left(from_ranks(middle)) == first
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return from_ranks(low)[which]


def float_ranks(values: np.ndarray) -> np.ndarray:
    """Whole numbers in the order of these, which differ by 1 for neighbours in double precision."""
    return np.abs(values).view(np.int64) * np.sign(values).astype(np.int64)


def from_ranks(ranks: np.ndarray) -> np.ndarray:
    """The inverse of `float_ranks`."""
    return np.copysign(np.abs(ranks).view(float), ranks)
