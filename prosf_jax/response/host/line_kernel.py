"""Straight lines to the nearest accepted rows, compiled by numba.

A tabu search nearly always does far better. This catches the few rows for which it stayed in
another region.
"""

import numpy as np

from prosf_jax._execution.kernels import inline, kernel
from prosf_jax.response.host.query import Query, term_of, total_cost
from prosf_jax.response.host.tree_rows import (
    COST,
    SCORE,
    Forest,
    Found,
    Row,
    cheapest_between,
    copy,
    leaf_at,
    nothing_found,
    place_inputs,
    row_at,
)

_LINES, _POINTS = 5, 40  # For each row, and on each line.


def search_lines(
    targets: np.ndarray,
    whole: np.ndarray,
    query: Query,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    cap: np.ndarray,
) -> Found:
    """As `prove`, on the way to the nearest `targets`. No row is ever finished."""
    home, *_, inputs, _ = rows
    best = nothing_found(home)
    memory = np.empty(len(targets)), np.empty(home.shape[1]), np.empty(inputs.shape[1])
    _search_rows(query, forest, rows, goal, cap, targets, whole, best, *memory)
    return Found.of(best, np.zeros(len(home), bool))


@kernel
def _search_rows(
    query: Query,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    cap: np.ndarray,
    targets: np.ndarray,
    whole: np.ndarray,
    best: np.ndarray,
    distances: np.ndarray,
    point: np.ndarray,
    inputs: np.ndarray,
) -> None:
    for i in range(len(cap)):
        if query.interrupted[0]:
            return
        row = row_at(query, rows, i)
        for index, target in enumerate(targets):
            distances[index] = _roughly_how_far(row, target)
        copy(inputs, row.inputs)
        for _ in range(min(_LINES, len(targets))):
            nearest = distances.argmin()
            distances[nearest] = np.inf
            for step in range(1, _POINTS + 1):
                cost = _go_towards(row, targets[nearest], step / _POINTS, whole, point)
                if cost > min(cap[i], best[i, COST]):
                    break
                score = _sum_at(forest, row, point, inputs)
                if score >= goal[i]:
                    copy(best[i], point)
                    best[i, SCORE], best[i, COST] = score, cost


@inline
def _roughly_how_far(row: Row, target: np.ndarray) -> float:
    """Only to rank the targets, so it leaves out limits, and takes levels as numbers."""
    terms = 0.0
    for j in range(len(target)):
        step = abs(target[j] - row.home[j])
        terms += term_of(row.squared, row.up[j], step)
    return terms


@inline
def _go_towards(
    row: Row, target: np.ndarray, share: float, whole: np.ndarray, point: np.ndarray
) -> float:
    """Write the allowed point nearest to this share of the way. Returns its cost."""
    terms = fees = 0.0
    for j, home in enumerate(row.home):
        value = home + share * (target[j] - home)
        if row.first_levels[j] < row.first_levels[j + 1]:
            value = target[j] if share > 0.5 else home
        elif whole[j] and value != home:
            value = np.rint(value)
        value = min(max(value, row.low[j]), row.high[j])
        _, term, fee = cheapest_between(row, j, value, value)
        if np.isinf(term) or np.isnan(row.inputs[j]):
            value, term, fee = home, 0.0, 0.0
        point[j] = value
        terms += term
        fees += fee
    return total_cost(row.rooted, terms, fees)


@inline
def _sum_at(forest: Forest, row: Row, point: np.ndarray, inputs: np.ndarray) -> float:
    place_inputs(row, point, inputs)
    total = 0.0
    for root in forest.roots:
        total += leaf_at(forest, root, inputs)[0]
    return row.sign * total
