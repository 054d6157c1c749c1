"""Branch and bound over boxes of feature values, for one row at a time, compiled by numba.

1. List each tree's leaves that the row can reach within the cap on cost, best first. Splits on
   what cannot move are settled here, so a leaf is a box in the movable columns.
2. Search a stack of boxes. A box's cheapest point is a candidate. The sum of each tree's best leaf
   that is still affordable in the box bounds the score there.
3. Branch on the tree whose best leaf most exceeds the candidate's, at that leaf's dearest face.

A category is a column of level numbers. Staying costs nothing, and any other level its own price.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import int64

_ENDLESS = 1e300  # A cap that only an impossible move passes.
_jit: Any = numba.njit(cache=True, nogil=True, error_model="numpy")
_inline: Any = numba.njit(cache=True, nogil=True, error_model="numpy", inline="always")


class Forest(NamedTuple):
    """As `Nodes`. A node's `below` and `above` are the nearest values that its input can take."""

    input: np.ndarray
    column: np.ndarray  # Of the input among the movable columns, or -1.
    threshold: np.ndarray
    below: np.ndarray
    above: np.ndarray
    children: np.ndarray
    value: np.ndarray
    roots: np.ndarray
    depth: int


class Prices(NamedTuple):
    """As `Separable`, for the movable columns. A category's levels begin at `first`; else -1."""

    input: np.ndarray
    up: np.ndarray
    down: np.ndarray
    first: np.ndarray
    fee: np.ndarray
    squared: bool
    rooted: bool


class Row(NamedTuple):
    """Its inputs, its columns' values and limits, and the term of each level (`inf` if barred)."""

    inputs: np.ndarray
    home: np.ndarray
    low: np.ndarray
    high: np.ndarray
    levels: np.ndarray
    sign: float


class Leaves(NamedTuple):
    """Tree `roots[t]` has leaves `start[t]` up to `start[t + 1]`, best first.

    Leaf i limits the columns `face_column[faces[i, 0] : faces[i, 1]]` to their `face_ends`.
    `constant` is the sum of the trees in which the row cannot leave its leaf.
    """

    roots: np.ndarray
    start: np.ndarray
    value: np.ndarray
    faces: np.ndarray
    face_column: np.ndarray
    face_ends: np.ndarray
    constant: float


@_inline
def _cheapest(
    prices: Prices, row: Row, j: int, low: float, high: float
) -> tuple[float, float, float]:
    """Column j's cheapest value between these, its term and its fee."""
    home = row.home[j]
    if low <= home <= high:
        return home, 0.0, 0.0
    if prices.first[j] < 0:
        value = low if home < low else high
        step = abs(value - home)
        price = prices.up[j] if home < low else prices.down[j]
        return value, price * step * (step if prices.squared else 1.0), 0.0
    value, term = low, np.inf
    for level in range(max(int(np.ceil(low)), 0), int(np.floor(high)) + 1):
        if row.levels[prices.first[j] + level] < term:
            value, term = float(level), row.levels[prices.first[j] + level]
    return value, term, prices.fee[j]


@_inline
def _total(prices: Prices, terms: float, fees: float) -> float:
    return (np.sqrt(max(terms, 0.0)) if prices.rooted else terms) + fees


@_inline
def _beside(value: float, way: float) -> float:
    """The next number, but never a subnormal one, which XLA's threads take as 0."""
    return np.nextafter(value, way * np.inf) if value else way * 1e-300


@_jit
def _grown(array: np.ndarray, size: int) -> np.ndarray:
    return array if size <= len(array) else np.concatenate((array, np.empty_like(array)))


@_jit
def _reachable_leaves(forest: Forest, prices: Prices, row: Row, cap: float) -> Leaves:
    trees, width = len(forest.roots), len(row.home)
    roots, start = np.empty(trees, np.int32), np.zeros(trees + 1, np.int64)
    value, faces = np.empty(4 * trees), np.empty((4 * trees, 2), np.int64)
    face_column = np.empty(8 * trees + width, np.int32)
    face_ends = np.empty((8 * trees + width, 2))
    low, high, seen = row.low.copy(), row.high.copy(), np.full(width, -1)
    # The splits on the way down, with their columns' limits before, and the sides not yet taken.
    trail_column, trail_ends = np.empty(forest.depth + 1, np.int32), np.empty((forest.depth + 1, 2))
    waiting, waiting_at = np.empty((forest.depth + 1, 4)), np.empty((forest.depth + 1, 3), np.int64)
    kept = leaves = used = visits = 0
    constant = 0.0
    for root in forest.roots:
        node, depth, pending, terms, fees, first_face = root, 0, 0, 0.0, 0.0, used
        while True:
            while forest.input[node] >= 0:
                j, own = forest.column[node], row.inputs[forest.input[node]]
                if j < 0 or low[j] == high[j] == own or np.isnan(own):
                    side = 2 if np.isnan(own) else int(own > forest.threshold[node])
                    node = forest.children[node, side]
                    continue
                if high[j] <= forest.threshold[node] or low[j] > forest.threshold[node]:
                    node = forest.children[node, int(low[j] > forest.threshold[node])]
                    continue
                near, term, fee = _cheapest(prices, row, j, low[j], high[j])
                left = near <= forest.threshold[node]
                far = (forest.above[node], high[j]) if left else (low[j], forest.below[node])
                _, far_term, far_fee = _cheapest(prices, row, j, far[0], far[1])
                more = terms + far_term - term, fees + far_fee - fee
                if far[0] <= far[1] and _total(prices, more[0], more[1]) <= cap:
                    waiting[pending] = far[0], far[1], more[0], more[1]
                    waiting_at[pending] = int64(forest.children[node, int(left)]), int64(j), depth
                    pending += 1
                    trail_column[depth], trail_ends[depth] = j, (low[j], high[j])
                    depth += 1
                    low[j], high[j] = (
                        (low[j], forest.below[node]) if left else (forest.above[node], high[j])
                    )
                node = forest.children[node, int(not left)]

            value, faces = _grown(value, leaves + 1), _grown(faces, leaves + 1)
            face_column, face_ends = (
                _grown(face_column, used + width),
                _grown(face_ends, used + width),
            )
            value[leaves], faces[leaves, 0], visits = (
                row.sign * forest.value[node],
                used,
                visits + 1,
            )
            for j in trail_column[:depth]:
                if seen[j] != visits:
                    seen[j], face_column[used], face_ends[used] = visits, j, (low[j], high[j])
                    used += 1
            faces[leaves, 1], leaves = used, leaves + 1

            while depth > (waiting_at[pending - 1, 2] if pending else 0):
                depth -= 1
                j = trail_column[depth]
                low[j], high[j] = trail_ends[depth]
            if pending == 0:
                break
            pending -= 1
            node, j, _ = waiting_at[pending]
            trail_column[depth], trail_ends[depth] = j, (low[j], high[j])
            depth += 1
            low[j], high[j], terms, fees = waiting[pending]

        first = start[kept]
        if leaves == first + 1:
            constant, leaves, used = constant + value[first], first, first_face
        else:
            _sort_leaves(value[first:leaves], faces[first:leaves])
            roots[kept], start[kept + 1], kept = root, leaves, kept + 1
    return Leaves(roots[:kept], start, value, faces, face_column, face_ends, constant)


@_jit
def _sort_leaves(value: np.ndarray, faces: np.ndarray) -> None:
    """Shell's sort, which needs no memory and is quickest on the short lists that are usual."""
    gap = 1
    while 3 * gap < len(value):
        gap = 3 * gap + 1
    while gap:
        for last in range(gap, len(value)):
            at, own = last, (value[last], faces[last, 0], faces[last, 1])
            while at >= gap and value[at - gap] < own[0]:
                value[at], faces[at, 0], faces[at, 1] = (
                    value[at - gap],
                    faces[at - gap, 0],
                    faces[at - gap, 1],
                )
                at -= gap
            value[at], faces[at, 0], faces[at, 1] = own
        gap //= 3


@_jit
def _search(
    forest: Forest,
    prices: Prices,
    row: Row,
    goal: float,
    cap: float,
    budgeted: bool,
    tolerance: float,
    work: int,
    best: np.ndarray,
) -> tuple[float, bool]:
    """Write into `best` the cheapest point within `cap` whose trees sum to `goal`.

    If `budgeted`, it is the point of highest sum instead. Returns the cost of what was written, or
    `inf`, and whether the search ended before it had looked at `work` leaves.
    """
    leaves = _reachable_leaves(forest, prices, row, cap)
    trees, width, inputs = len(leaves.roots), len(row.home), row.inputs.copy()
    # For each box on the stack: its limits, and how far down each tree's list it has got.
    ends, places = np.empty((64, 2, width)), np.empty((64, trees), np.int64)
    ends[0, 0], ends[0, 1], places[0] = row.low, row.high, leaves.start[:trees]
    point, term, fee = np.empty(width), np.empty(width), np.empty(width)
    outside, found, top = np.empty(trees, np.bool_), np.inf, 0
    while top >= 0 and work > 0:
        low, high, place = ends[top, 0], ends[top, 1], places[top]
        terms = fees = 0.0
        for j in range(width):
            point[j], term[j], fee[j] = _cheapest(prices, row, j, low[j], high[j])
            terms, fees = terms + term[j], fees + fee[j]
        cost = _total(prices, terms, fees)
        bound = leaves.constant if cost <= cap else -np.inf
        for tree in range(trees if cost <= cap else 0):
            while place[tree] < leaves.start[tree + 1]:
                work -= 1
                more_terms, more_fees, outside[tree] = terms, fees, False
                for face in range(leaves.faces[place[tree], 0], leaves.faces[place[tree], 1]):
                    j, lo, hi = (
                        leaves.face_column[face],
                        leaves.face_ends[face, 0],
                        leaves.face_ends[face, 1],
                    )
                    if not lo <= point[j] <= hi:
                        lo, hi, outside[tree] = max(lo, low[j]), min(hi, high[j]), True
                        _, far_term, far_fee = _cheapest(prices, row, j, lo, hi)
                        more_terms += far_term - term[j] if lo <= hi else np.inf
                        more_fees += far_fee - fee[j]
                if not outside[tree] or _total(prices, more_terms, more_fees) <= cap:
                    break
                place[tree] += 1
            bound += leaves.value[place[tree]] if place[tree] < leaves.start[tree + 1] else -np.inf
        if bound < goal:
            top -= 1
            continue

        score, widest, leaf = bound, 0.0, -1
        for j in range(width):
            inputs[prices.input[j]] = (
                row.inputs[prices.input[j]] if point[j] == row.home[j] else point[j]
            )
        for tree in range(trees):
            if outside[tree]:
                gap = leaves.value[place[tree]] - row.sign * _value_at(
                    forest, leaves.roots[tree], inputs
                )
                score -= gap
                if gap > widest:
                    widest, leaf = gap, place[tree]
        if score >= goal:
            best[:], found = point, cost
            goal, cap = (score + tolerance, cap) if budgeted else (goal, cost * (1 - tolerance))
        if leaf < 0 or bound < goal or cost > cap:
            top -= 1
            continue

        dearest, j, lo, hi = -1.0, 0, 0.0, 0.0
        for face in range(leaves.faces[leaf, 0], leaves.faces[leaf, 1]):
            own, first, last = (
                leaves.face_column[face],
                leaves.face_ends[face, 0],
                leaves.face_ends[face, 1],
            )
            if not first <= point[own] <= last:
                _, far_term, far_fee = _cheapest(
                    prices, row, own, max(first, low[own]), min(last, high[own])
                )
                more = _total(prices, terms + far_term - term[own], fees + far_fee - fee[own])
                if more > dearest:
                    dearest, j, lo, hi = more, own, first, last
        ends, places = _grown(ends, top + 2), _grown(places, top + 2)
        ends[top + 1], places[top + 1] = ends[top], places[top]
        # The side towards the leaf goes first, since that is where an accepted point will be.
        if point[j] < lo:
            ends[top, 1, j], ends[top + 1, 0, j] = _beside(lo, -1.0), lo
        else:
            ends[top, 0, j], ends[top + 1, 1, j] = _beside(hi, 1.0), hi
        top += 1
    return found, top < 0


@_inline
def _value_at(forest: Forest, node: int, inputs: np.ndarray) -> float:
    while forest.input[node] >= 0:
        own = inputs[forest.input[node]]
        node = forest.children[node, 2 if np.isnan(own) else int(own > forest.threshold[node])]
    return forest.value[node]


@_jit
def search_rows(
    forest: Forest,
    prices: Prices,
    rows: tuple[np.ndarray, ...],
    budgeted: bool,
    tolerance: float,
    work: int,
    which: np.ndarray,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Fill in the best point, its cost, and a bound for `which` rows.

    The bound is one on the cost, or if `budgeted`, 1 where the point is proved and 0 elsewhere.
    """
    inputs, home, low, high, levels, sign, goal, cap = rows
    points, costs, bounds = results
    for i in which:
        row, proved = Row(inputs[i], home[i], low[i], high[i], levels[i], sign[i]), 0.0
        trial = ceiling = min(cap[i], _ENDLESS)
        # Where the work runs out, searches under lower caps give a lower bound, or a better point.
        for attempt in range(1 if budgeted else 6):
            found, finished = _search(
                forest,
                prices,
                row,
                goal[i],
                trial,
                budgeted,
                tolerance,
                work >> min(2 * attempt, 2),
                points[i],
            )
            costs[i] = min(costs[i], found)
            if finished and (attempt == 0 or found < np.inf):
                proved = 1.0 if budgeted else min(found, cap[i])
                break
            proved, ceiling = (trial, ceiling) if finished else (proved, min(found, trial))
            trial = (proved + ceiling) / 2 if ceiling < _ENDLESS else max(2 * proved, 1.0)
        bounds[i] = proved
