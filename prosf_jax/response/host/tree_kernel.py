"""Branch and bound over boxes of column values, for one row at a time, compiled by numba.

1. List each tree's leaves that the row can reach within the cap on cost, best first.
2. Search a stack of boxes. A box's cheapest point is a candidate. The sum of each tree's best leaf
   that is still affordable in the box bounds the score there.
3. Branch on the tree whose best leaf most exceeds the candidate's, at that leaf's dearest face.

A box differs from its parent in one column, so only the trees that read it are looked at again.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel, subroutine
from prosf_jax.models.nodes import beside
from prosf_jax.response.host.query import Query, total_cost
from prosf_jax.response.host.tree_leaves import (
    FULL,
    TOO_MANY,
    Descent,
    Leaves,
    list_leaves,
    workspace,
)
from prosf_jax.response.host.tree_rows import (
    COST,
    ENDLESS,
    SCORE,
    Forest,
    Found,
    Row,
    cheapest_between,
    column_bit,
    copy,
    leaf_at,
    next_cap,
    nothing_found,
    place_inputs,
    row_at,
)

_LISTING = 8  # The looks at a leaf that listing it counts for.
_EVERY_COLUMN = -1
_POINT, _TERMS, _FEES = range(3)  # The rows of `Stack.cheapest`.
_beside = inline(beside)


class Stack(NamedTuple):
    """All but the last two have an entry for each box.

    Attributes:
        ends: The least and the greatest value of each column.
        changes: The columns whose limits differ from its parent's, and those whose values do.
        places: Each tree's best leaf that is affordable.
        faces: The columns that limit that leaf.
        extras: The terms and the fees that going there would add to those of the cheapest point.
        reached: Each tree's value at the cheapest point.
        paths: The columns that decide that value.
        cheapest: The top box's cheapest point, its terms and its fees.
        inputs: To the trees, at that point.
    """

    ends: np.ndarray
    changes: np.ndarray
    places: np.ndarray
    faces: np.ndarray
    extras: np.ndarray
    reached: np.ndarray
    paths: np.ndarray
    cheapest: np.ndarray
    inputs: np.ndarray


def prove(
    query: Query,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    cap: np.ndarray,
) -> Found:
    """Any point that scores `goal` within `cap`, after looking at up to `query.work` leaves.

    If the search finishes, no better point is worth finding.
    """
    home, *_, inputs, _ = rows
    count, width = home.shape
    best = nothing_found(home)
    finished = np.zeros(count, bool)
    done = 0
    scale = 1
    while True:
        boxes = 64 * scale
        by_tree = boxes, len(forest.roots)
        stack = Stack(
            ends=np.empty((boxes, 2, width)),
            changes=np.empty((boxes, 2), np.int64),
            places=np.empty(by_tree, np.int64),
            faces=np.empty(by_tree, np.int64),
            extras=np.empty((boxes, 2, len(forest.roots))),
            reached=np.empty(by_tree),
            paths=np.empty(by_tree, np.int64),
            cheapest=np.empty((3, width)),
            inputs=np.empty(inputs.shape[1]),
        )
        memory = *workspace(forest, width, scale), stack
        done = _search_rows(query, forest, rows, goal, cap, done, best, finished, *memory)
        if done == count:
            return Found.of(best, finished)
        scale *= 2


@kernel
def _search_rows(
    query: Query,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    cap: np.ndarray,
    first: int,
    best: np.ndarray,
    finished: np.ndarray,
    leaves: Leaves,
    descent: Descent,
    stack: Stack,
) -> int:
    """Returns the first row that needs a larger workspace, or else the number of rows."""
    for i in range(first, len(cap)):
        if query.interrupted[0]:
            break
        row = row_at(query, rows, i)
        trees, constant = list_leaves(forest, row, cap[i], query.work // _LISTING, leaves, descent)
        if trees == FULL:
            return i
        if trees != TOO_MANY:
            left = _search(
                query, forest, row, trees, constant, goal[i], cap[i], best[i], leaves, stack
            )
            if left == FULL:
                return i
            finished[i] = left == 0
    return len(cap)


@subroutine
def _search(
    query: Query,
    forest: Forest,
    row: Row,
    trees: int,
    constant: float,
    goal: float,
    cap: float,
    best: np.ndarray,
    leaves: Leaves,
    stack: Stack,
) -> int:
    """Write into `best` the cheapest point within `cap` whose trees sum to `goal`.

    Under a budget it is the point of highest sum instead. Returns how many boxes are left.
    """
    point, term, fee = stack.cheapest[_POINT], stack.cheapest[_TERMS], stack.cheapest[_FEES]
    copy(stack.ends[0, 0], row.low)
    copy(stack.ends[0, 1], row.high)
    copy(stack.places[0], leaves.start)
    copy(stack.inputs, row.inputs)
    stack.changes[0, 0] = stack.changes[0, 1] = _EVERY_COLUMN
    work = query.work
    top = 0
    while top >= 0 and work > 0 and not query.interrupted[0]:
        work -= trees + 1
        for j in range(len(point)):
            low, high = stack.ends[top, 0, j], stack.ends[top, 1, j]
            point[j], term[j], fee[j] = cheapest_between(row, j, low, high)
        cost = total_cost(row.rooted, term.sum(), fee.sum())
        bound = (
            constant + _best_leaves(row, trees, cap, top, leaves, stack) if cost <= cap else -np.inf
        )
        if bound < goal:
            top -= 1
            continue
        shortfall, leaf = _shortfall(forest, row, trees, top, leaves, stack)
        score = bound - shortfall
        if score >= goal:
            copy(best, point)
            best[SCORE], best[COST] = score, cost
            if query.budgeted:
                goal = score + query.tolerance
            else:
                cap = float(next_cap(query, cost))
        if leaf < 0 or bound < goal or cost > cap:
            top -= 1
        elif top + 1 == len(stack.ends):
            return FULL
        else:
            _branch(row, trees, leaf, top, leaves, stack)
            top += 1
    return top + 1


@inline
def _extra(face: int, top: int, leaves: Leaves, stack: Stack) -> tuple[float, float]:
    """The least term and fee that it adds to move from the cheapest point to within this face."""
    j = leaves.face_column[face]
    misses = (leaves.face_ends[face, 0] > stack.ends[top, 1, j]) | (
        leaves.face_ends[face, 1] < stack.ends[top, 0, j]
    )
    term = max(leaves.face_costs[face, 0] - stack.cheapest[_TERMS, j], np.inf if misses else 0.0)
    return term, max(leaves.face_costs[face, 1] - stack.cheapest[_FEES, j], 0.0)


@inline
def _best_leaves(row: Row, trees: int, cap: float, top: int, leaves: Leaves, stack: Stack) -> float:
    """The sum of each tree's best leaf that is affordable in the top box."""
    places, faces, changed = stack.places[top], stack.faces[top], stack.changes[top, 0]
    extra_terms, extra_fees = stack.extras[top, 0], stack.extras[top, 1]
    terms, fees = stack.cheapest[_TERMS].sum(), stack.cheapest[_FEES].sum()
    bound = 0.0
    for tree in range(trees):
        is_known = changed != _EVERY_COLUMN and not faces[tree] & changed
        while True:
            if not is_known:
                columns, more_terms, more_fees = 0, 0.0, 0.0
                for face in range(leaves.faces[places[tree], 0], leaves.faces[places[tree], 1]):
                    term, fee = _extra(face, top, leaves, stack)
                    columns |= column_bit(leaves.face_column[face])
                    more_terms += term
                    more_fees += fee
                faces[tree], extra_terms[tree], extra_fees[tree] = columns, more_terms, more_fees
            if total_cost(row.rooted, terms + extra_terms[tree], fees + extra_fees[tree]) <= cap:
                break
            is_known = False
            places[tree] += 1
            if places[tree] == leaves.start[tree + 1]:
                return -np.inf
        bound += leaves.value[places[tree]]
    return bound


@inline
def _shortfall(
    forest: Forest, row: Row, trees: int, top: int, leaves: Leaves, stack: Stack
) -> tuple[float, int]:
    """How far the cheapest point scores below the bound; and the leaf that it misses by most."""
    places, reached, paths = stack.places[top], stack.reached[top], stack.paths[top]
    point, moved = stack.cheapest[_POINT], stack.changes[top, 1]
    place_inputs(row, point, stack.inputs)
    shortfall = widest = 0.0
    leaf = -1
    for tree in range(trees):
        if moved == _EVERY_COLUMN or paths[tree] & moved:
            if leaves.roots[tree] < 0:
                reached[tree] = _step_at(leaves, places[tree], leaves.start[tree + 1], point)
                paths[tree] = stack.faces[top, tree]
            else:
                value, paths[tree] = leaf_at(forest, leaves.roots[tree], stack.inputs)
                reached[tree] = row.sign * value
        gap = leaves.value[places[tree]] - reached[tree]
        shortfall += gap
        if gap > widest:
            widest, leaf = gap, places[tree]
    return shortfall, leaf


@inline
def _step_at(leaves: Leaves, first: int, last: int, point: np.ndarray) -> float:
    for leaf in range(first, last):
        face = leaves.faces[leaf, 0]
        low, high = leaves.face_ends[face, 0], leaves.face_ends[face, 1]
        if low <= point[leaves.face_column[face]] <= high:
            return leaves.value[leaf]
    return -ENDLESS


@inline
def _branch(row: Row, trees: int, leaf: int, top: int, leaves: Leaves, stack: Stack) -> None:
    """Split the top box at the leaf's dearest face. The side towards the leaf goes on top."""
    point, terms, fees = (
        stack.cheapest[_POINT],
        stack.cheapest[_TERMS].sum(),
        stack.cheapest[_FEES].sum(),
    )
    dearest, split = -1.0, 0
    for face in range(leaves.faces[leaf, 0], leaves.faces[leaf, 1]):
        value = point[leaves.face_column[face]]
        if value < leaves.face_ends[face, 0] or value > leaves.face_ends[face, 1]:
            term, fee = _extra(face, top, leaves, stack)
            cost = total_cost(row.rooted, terms + term, fees + fee)
            if cost > dearest:
                dearest, split = cost, face
    for side in range(2):
        copy(stack.ends[top + 1, side], stack.ends[top, side])
        copy(stack.extras[top + 1, side], stack.extras[top, side, :trees])
    copy(stack.places[top + 1], stack.places[top, :trees])
    copy(stack.faces[top + 1], stack.faces[top, :trees])
    copy(stack.reached[top + 1], stack.reached[top, :trees])
    copy(stack.paths[top + 1], stack.paths[top, :trees])
    j, low, high = leaves.face_column[split], leaves.face_ends[split, 0], leaves.face_ends[split, 1]
    if point[j] < low:
        stack.ends[top, 1, j], stack.ends[top + 1, 0, j] = _beside(low, -1.0), low
    else:
        stack.ends[top, 0, j], stack.ends[top + 1, 1, j] = _beside(high, 1.0), high
    stack.changes[top, 0], stack.changes[top, 1] = column_bit(j), 0
    stack.changes[top + 1, 0] = stack.changes[top + 1, 1] = column_bit(j)
