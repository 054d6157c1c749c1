"""What the kernels that search trees share: the trees, a row's costs, and when to stop."""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, portable
from prosf_jax.models.tree_sums import branch_taken
from prosf_jax.response.host.query import Query, term_of

ENDLESS = 1e100  # A cap that only an impossible move passes.
SCORE, COST = -2, -1  # A kernel writes these after each point that it finds.


class Forest(NamedTuple):
    """As `Nodes`. A node's `below` and `above` are the nearest values that its input can take."""

    input: np.ndarray
    column: np.ndarray  # The same as the input if that can move, and else -1.
    threshold: np.ndarray
    below: np.ndarray
    above: np.ndarray
    children: np.ndarray
    value: np.ndarray
    roots: np.ndarray
    depth: int


class Row(NamedTuple):
    """One row of an `ActionSet`, with its inputs to the trees and the sign of its goal."""

    home: np.ndarray
    low: np.ndarray
    high: np.ndarray
    up: np.ndarray
    down: np.ndarray
    fees: np.ndarray
    switches: np.ndarray
    first_levels: np.ndarray
    inputs: np.ndarray
    sign: float
    squared: bool
    rooted: bool


class Found(NamedTuple):
    """Each row's best point, its sum of trees and its cost; and whether the search proves it."""

    points: np.ndarray
    sums: np.ndarray
    costs: np.ndarray
    finished: np.ndarray

    @staticmethod
    def of(best: np.ndarray, finished: np.ndarray) -> "Found":
        return Found(best[..., :SCORE], best[..., SCORE], best[..., COST], finished)


def nothing_found(home: np.ndarray) -> np.ndarray:
    """For a kernel to write into."""
    return np.c_[home, np.full((len(home), 2), [-np.inf, np.inf])]


@inline
def row_at(query: Query, rows: tuple[np.ndarray, ...], i: int) -> Row:
    home, low, high, up, down, fees, switches, first_levels, inputs, sign = rows
    actions = home[i], low[i], high[i], up[i], down[i], fees[i], switches[i], first_levels
    return Row(*actions, inputs[i], sign[i], query.squared, query.rooted)


@portable
def next_cap(query: Query, cost: np.ndarray | float) -> np.ndarray:
    """The most that a move may cost and still be worth finding, once one of this cost is known."""
    if len(query.travels):
        return query.travels[np.maximum(np.searchsorted(query.travels, cost) - 1, 0)]
    return np.multiply(cost, 1 - query.tolerance)


@inline
def copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@inline
def cheapest_between(row: Row, column: int, low: float, high: float) -> tuple[float, float, float]:
    """The column's cheapest value between these, its term and its fee."""
    home = row.home[column]
    if low <= home <= high:
        return home, 0.0, 0.0
    first = row.first_levels[column]
    if first == row.first_levels[column + 1]:
        value = low if home < low else high
        price = row.up[column] if home < low else row.down[column]
        return value, term_of(row.squared, price, abs(value - home)), 0.0
    value = low
    term = np.inf
    for level in range(max(int(np.ceil(low)), 0), int(np.floor(high)) + 1):
        if row.switches[first + level] < term:
            value = float(level)
            term = row.switches[first + level]
    return value, term, row.fees[column]


@inline
def child(forest: Forest, node: int, value: float) -> int:
    return forest.children[node, branch_taken(value, forest.threshold[node])]


@inline
def place_inputs(row: Row, point: np.ndarray, inputs: np.ndarray) -> None:
    """Write the movable ones. An empty cell that stays is still NaN."""
    for j in range(len(point)):
        inputs[j] = row.inputs[j] if point[j] == row.home[j] else point[j]


@inline
def column_bit(column: int) -> int:
    """For a set of columns as a mask. Those 64 apart share a bit, which only costs time."""
    return 1 << (column & 63)


@inline
def leaf_at(forest: Forest, node: int, inputs: np.ndarray) -> tuple[float, int]:
    """The value of the leaf that these inputs reach, and the set of those that are read."""
    columns = 0
    while forest.input[node] >= 0:
        columns |= column_bit(forest.input[node])
        node = child(forest, node, inputs[forest.input[node]])
    return forest.value[node], columns
