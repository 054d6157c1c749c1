"""Branch and bound over boxes of feature values, for one row at a time, compiled by numba.

1. List each tree's leaves that the row can reach within the cap on cost, best first. Splits on
   what cannot move are settled here, so a leaf is a box in the movable columns.
2. Search a stack of boxes. A box's cheapest point is a candidate. The sum of each tree's best leaf
   that is still affordable in the box bounds the score there.
3. Branch on the tree whose best leaf most exceeds the candidate's, at that leaf's dearest face.

A category is a column of level numbers. Staying costs nothing, and any other level its own price.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel

_ENDLESS = 1e300  # A cap that only an impossible move passes.
_FIRST_CAP, _LAST_CAP, _RETRIES = 0.5, 4.0, 6  # The caps affect only speed.
_FULL = -1.0  # In place of a cost, when the workspace is too small.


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
    """

    roots: np.ndarray
    start: np.ndarray
    value: np.ndarray
    faces: np.ndarray
    face_column: np.ndarray
    face_ends: np.ndarray


class Descent(NamedTuple):
    """A walk down a tree: the box so far, each split's column and earlier limits, and the sides
    not yet taken, with their limits, terms and fees, and their node, column and depth.
    """

    box: np.ndarray
    seen: np.ndarray
    trail_column: np.ndarray
    trail_ends: np.ndarray
    waiting: np.ndarray
    waiting_at: np.ndarray


class Stack(NamedTuple):
    """Each box's limits, and how far down each tree's leaves it has got. The rest is of the top
    box: its cheapest point with terms and fees, its inputs, and the trees whose best it misses.
    """

    ends: np.ndarray
    places: np.ndarray
    cheapest: np.ndarray
    inputs: np.ndarray
    outside: np.ndarray


class Workspace(NamedTuple):
    leaves: Leaves
    descent: Descent
    stack: Stack


def _workspace(forest: Forest, width: int, inputs: int, scale: int) -> Workspace:
    trees, depth, whole = len(forest.roots), forest.depth + 1, partial(np.empty, dtype=np.int64)
    leaves, faces, boxes = (
        scale * len(forest.input),
        scale * (4 * len(forest.input) + width),
        64 * scale,
    )
    return Workspace(
        Leaves(
            whole(trees),
            whole(trees + 1),
            np.empty(leaves),
            whole((leaves, 2)),
            whole(faces),
            np.empty((faces, 2)),
        ),
        Descent(
            np.empty((2, width)),
            whole(width),
            whole(depth),
            np.empty((depth, 2)),
            np.empty((depth, 4)),
            whole((depth, 3)),
        ),
        Stack(
            np.empty((boxes, 2, width)),
            whole((boxes, trees)),
            np.empty((3, width)),
            np.empty(inputs),
            np.empty(trees, bool),
        ),
    )


@inline
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@inline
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


@inline
def _total(prices: Prices, terms: float, fees: float) -> float:
    return (np.sqrt(max(terms, 0.0)) if prices.rooted else terms) + fees


@inline
def _beside(value: float, way: float) -> float:
    """The next number, but never a subnormal one, which XLA's threads take as 0."""
    return np.nextafter(value, way * np.inf) if value else way * 1e-300


@kernel
def _list_leaves(
    forest: Forest, prices: Prices, row: Row, cap: float, space: Workspace
) -> tuple[int, float]:
    """The number of trees listed, or -1 for want of room; and the sum of those with one leaf."""
    roots, start, value, faces, face_column, face_ends = space.leaves
    box, seen, trail_column, trail_ends, waiting, waiting_at = space.descent
    low, high = box[0], box[1]
    for j in range(len(low)):
        low[j], high[j], seen[j] = row.low[j], row.high[j], -1
    kept = leaves = used = visits = start[0] = 0
    constant = 0.0
    for root in forest.roots:
        node, depth, pending, terms, fees, first_face = np.int64(root), 0, 0, 0.0, 0.0, used
        while True:
            while forest.input[node] >= 0:
                j, own = forest.column[node], row.inputs[forest.input[node]]
                if j < 0 or low[j] == high[j] == own or np.isnan(own):
                    node = _child(forest, node, own)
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
                    side, at = waiting[pending], waiting_at[pending]
                    side[0], side[1], side[2], side[3] = far[0], far[1], more[0], more[1]
                    at[0], at[1], at[2] = forest.children[node, int(left)], j, depth
                    trail_column[depth], trail_ends[depth, 0], trail_ends[depth, 1] = (
                        j,
                        low[j],
                        high[j],
                    )
                    pending, depth = pending + 1, depth + 1
                    if left:
                        high[j] = forest.below[node]
                    else:
                        low[j] = forest.above[node]
                node = forest.children[node, int(not left)]

            if leaves == len(value) or used + len(low) > len(face_column):
                return -1, constant
            value[leaves], faces[leaves, 0] = row.sign * forest.value[node], used
            for j in trail_column[:depth]:
                if seen[j] != visits:
                    seen[j], face_column[used] = visits, j
                    face_ends[used, 0], face_ends[used, 1], used = low[j], high[j], used + 1
            faces[leaves, 1], leaves, visits = used, leaves + 1, visits + 1

            while depth > (waiting_at[pending - 1, 2] if pending else 0):
                depth -= 1
                j = trail_column[depth]
                low[j], high[j] = trail_ends[depth, 0], trail_ends[depth, 1]
            if pending == 0:
                break
            pending -= 1
            side, node, j = waiting[pending], waiting_at[pending, 0], waiting_at[pending, 1]
            trail_column[depth], trail_ends[depth, 0], trail_ends[depth, 1] = j, low[j], high[j]
            low[j], high[j], terms, fees, depth = side[0], side[1], side[2], side[3], depth + 1

        first = start[kept]
        if leaves == first + 1:
            constant, leaves, used = constant + value[first], first, first_face
        else:
            _sort_leaves(value[first:leaves], faces[first:leaves])
            roots[kept], start[kept + 1], kept = root, leaves, kept + 1
    return kept, constant


@kernel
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


@kernel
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
    space: Workspace,
) -> tuple[float, bool]:
    """Write into `best` the cheapest point within `cap` whose trees sum to `goal`, and that sum.

    If `budgeted`, it is the point of highest sum instead. Returns the cost of what was written, or
    `inf`, and whether the search ended before it had looked at `work` leaves.
    """
    trees, constant = _list_leaves(forest, prices, row, cap, space)
    if trees < 0:
        return _FULL, False
    leaves, (ends, places, cheapest, inputs, outside) = space.leaves, space.stack
    point, term, fee, width = cheapest[0], cheapest[1], cheapest[2], len(row.home)
    _copy(ends[0, 0], row.low)
    _copy(ends[0, 1], row.high)
    _copy(places[0], leaves.start)
    _copy(inputs, row.inputs)
    found, top = np.inf, 0
    while top >= 0 and work > 0:
        low, high, place = ends[top, 0], ends[top, 1], places[top]
        terms = fees = 0.0
        for j in range(width):
            point[j], term[j], fee[j] = _cheapest(prices, row, j, low[j], high[j])
            terms, fees = terms + term[j], fees + fee[j]
        cost = _total(prices, terms, fees)
        bound = constant if cost <= cap else -np.inf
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
            _copy(best, point)
            found, best[width] = cost, score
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
        if top + 1 == len(ends):
            return _FULL, False
        _copy(ends[top + 1, 0], low)
        _copy(ends[top + 1, 1], high)
        _copy(places[top + 1], place[:trees])
        # The side towards the leaf goes first, since that is where an accepted point will be.
        if point[j] < lo:
            ends[top, 1, j], ends[top + 1, 0, j] = _beside(lo, -1.0), lo
        else:
            ends[top, 0, j], ends[top + 1, 1, j] = _beside(hi, 1.0), hi
        top += 1
    return found, top < 0


@inline
def _child(forest: Forest, node: int, value: float) -> int:
    return forest.children[node, 2 if np.isnan(value) else int(value > forest.threshold[node])]


@inline
def _value_at(forest: Forest, node: int, inputs: np.ndarray) -> float:
    while forest.input[node] >= 0:
        node = _child(forest, node, inputs[forest.input[node]])
    return forest.value[node]


@kernel
def _search_rows(
    forest: Forest,
    prices: Prices,
    rows: tuple[np.ndarray, ...],
    budgeted: bool,
    tolerance: float,
    work: int,
    which: np.ndarray,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
    space: Workspace,
) -> int:
    """How many rows were done before one needed more room."""
    inputs, home, low, high, levels, sign, goal, cap = rows
    columns, up, down, first, fee, squared, rooted = prices
    points, costs, bounds = results
    for done, i in enumerate(which):
        row, proved = Row(inputs[i], home[i], low[i], high[i], levels[i], sign[i]), 0.0
        own = Prices(columns, up[i], down[i], first, fee[i], squared, rooted)
        ceiling, failed, retries = min(cap[i], _ENDLESS), np.inf, 0
        # Low caps are quick, so they go first. Where work runs out, lower ones give a bound.
        while retries < (1 if budgeted else _RETRIES):
            trial = (
                max(_FIRST_CAP, 2.2 * proved) if proved < _LAST_CAP and not budgeted else ceiling
            )
            if retries:
                trial = (proved + failed) / 2 if failed < _ENDLESS else 2 * proved
            trial, effort = min(trial, ceiling), work // 4 if retries else work
            found, finished = _search(
                forest, own, row, goal[i], trial, budgeted, tolerance, effort, points[i], space
            )
            if found == _FULL:
                return done
            costs[i] = min(costs[i], found)
            if finished and (found < np.inf or trial == ceiling):
                proved = 1.0 if budgeted else min(found, cap[i])
                break
            proved, failed = (trial, failed) if finished else (proved, min(found, trial))
            retries += failed < np.inf
        bounds[i] = proved
    return len(which)


def search_rows(
    forest: Forest,
    prices: Prices,
    rows: tuple[np.ndarray, ...],
    limits: tuple[bool, float, int],
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
    which: np.ndarray,
) -> None:
    """Fill in the best point followed by its sum of trees, its cost, and a bound for `which` rows.

    `prices` have an `up`, `down` and `fee` for each row.
    `limits` are whether the caps are budgets, the tolerance, and the work. The bound is one on the
    cost; or under a budget, 1 where the point is proved and 0 elsewhere.
    """
    scale = 1
    while len(which):
        space = _workspace(forest, len(prices.input), rows[0].shape[1], scale)
        done = _search_rows(forest, prices, rows, *limits, which, results, space)
        which, scale = which[done:], 2 * scale
