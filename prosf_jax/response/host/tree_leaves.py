"""The leaves of a sum of trees that one row can reach within a cap on cost, compiled by numba.

Splits on what cannot move are settled here, so a leaf is a box in the movable columns. Trees that
are left with one column are added into one step function of it, whose bound is far tighter.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, subroutine
from prosf_jax.response.host.query import total_cost
from prosf_jax.response.host.tree_rows import Forest, Row, cheapest_between, child, copy

FULL, TOO_MANY = -1, -2  # The workspace is too small; the leaves are more than are allowed.


class Leaves(NamedTuple):
    """Tree `roots[t]` has leaves `start[t]` up to `start[t + 1]`, best first. A step function is
    listed as a tree whose root is -1.

    Leaf i limits the columns `face_column[faces[i, 0] : faces[i, 1]]` to their `face_ends`.
    """

    roots: np.ndarray
    start: np.ndarray
    value: np.ndarray
    faces: np.ndarray
    face_column: np.ndarray
    face_ends: np.ndarray
    face_costs: np.ndarray  # The least term and fee within those.
    steps: np.ndarray  # For each column, and one spare: each step's two ends and its value.
    step_counts: np.ndarray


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


def workspace(forest: Forest, width: int, scale: int) -> tuple[Leaves, Descent]:
    """Trees that share nodes have more leaves than nodes, and may need a `scale` above 1."""
    trees, nodes, depth = len(forest.roots), len(forest.input), forest.depth + 1
    faces = scale * (4 * nodes + width)
    leaves = Leaves(
        steps=np.empty((width + 1, 64 * scale, 3)),
        step_counts=np.empty(width, np.int64),
        roots=np.empty(trees, np.int64),
        start=np.empty(trees + 1, np.int64),
        value=np.empty(scale * nodes),
        faces=np.empty((scale * nodes, 2), np.int64),
        face_column=np.empty(faces, np.uint32),
        face_costs=np.empty((faces, 2)),
        face_ends=np.empty((faces, 2)),
    )
    descent = Descent(
        box=np.empty((2, width)),
        seen=np.empty(width, np.int64),
        trail_column=np.empty(depth, np.int64),
        trail_ends=np.empty((depth, 2)),
        waiting=np.empty((depth, 4)),
        waiting_at=np.empty((depth, 3), np.int64),
    )
    return leaves, descent


@inline
def _narrow(descent: Descent, depth: int, column: int, low: float, high: float) -> None:
    """Limit a column of the box, and note its earlier limits to come back to."""
    descent.trail_column[depth] = column
    copy(descent.trail_ends[depth], descent.box[:, column])
    descent.box[0, column] = low
    descent.box[1, column] = high


@subroutine
def list_leaves(
    forest: Forest, row: Row, cap: float, most: int, leaves: Leaves, descent: Descent
) -> tuple[int, float]:
    """The number of trees listed, or why they were not; and the sum of those with one leaf."""
    low, high = descent.box[0], descent.box[1]
    for j in range(len(low)):
        low[j], high[j] = row.low[j], row.high[j]
        descent.seen[j] = -1
        leaves.step_counts[j] = 0
    trees = count = faces = visits = leaves.start[0] = 0
    constant = 0.0
    for root in forest.roots:
        if count > most:
            return TOO_MANY, constant
        node = int(root)
        first_face = faces
        depth = pending = 0
        terms = fees = 0.0
        while True:
            while forest.input[node] >= 0:
                j = forest.column[node]
                standing = row.inputs[forest.input[node]]
                if j < 0 or low[j] == high[j] == standing or np.isnan(standing):
                    node = child(forest, node, standing)
                    continue
                if high[j] <= forest.threshold[node] or low[j] > forest.threshold[node]:
                    node = forest.children[node, int(low[j] > forest.threshold[node])]
                    continue
                nearest, term, fee = cheapest_between(row, j, low[j], high[j])
                is_left = nearest <= forest.threshold[node]
                left = low[j], max(forest.below[node], nearest if is_left else -np.inf)
                right = min(forest.above[node], np.inf if is_left else nearest), high[j]
                near, far = (left, right) if is_left else (right, left)
                _, far_term, far_fee = cheapest_between(row, j, far[0], far[1])
                far_terms, far_fees = terms + far_term - term, fees + far_fee - fee
                if far[0] <= far[1] and total_cost(row.rooted, far_terms, far_fees) <= cap:
                    side, at = descent.waiting[pending], descent.waiting_at[pending]
                    side[0], side[1], side[2], side[3] = far[0], far[1], far_terms, far_fees
                    at[0], at[1], at[2] = forest.children[node, int(is_left)], j, depth
                    _narrow(descent, depth, j, near[0], near[1])
                    pending += 1
                    depth += 1
                node = forest.children[node, int(not is_left)]

            if count == len(leaves.value) or faces + len(low) > len(leaves.face_column):
                return FULL, constant
            leaves.value[count] = row.sign * forest.value[node]
            leaves.faces[count, 0] = faces
            for j in descent.trail_column[:depth]:
                if descent.seen[j] != visits:
                    descent.seen[j] = visits
                    _write_face(row, leaves, faces, j, low[j], high[j])
                    faces += 1
            leaves.faces[count, 1] = faces
            count += 1
            visits += 1

            while depth > (descent.waiting_at[pending - 1, 2] if pending else 0):
                depth -= 1
                copy(descent.box[:, descent.trail_column[depth]], descent.trail_ends[depth])
            if pending == 0:
                break
            pending -= 1
            side = descent.waiting[pending]
            node = descent.waiting_at[pending, 0]
            _narrow(descent, depth, descent.waiting_at[pending, 1], side[0], side[1])
            terms, fees = side[2], side[3]
            depth += 1

        first = leaves.start[trees]
        if faces - first_face > count - first:  # Some leaf limits two columns.
            trees = _end_tree(leaves, trees, root, count)
            continue
        if count == first + 1:
            constant += leaves.value[first]
        elif not _add_steps(leaves, first, count):
            return FULL, constant
        count = first
        faces = first_face

    for j in range(len(low)):
        if leaves.step_counts[j] > min(len(leaves.value) - count, len(leaves.face_column) - faces):
            return FULL, constant
        for step in leaves.steps[j, : leaves.step_counts[j]]:
            leaves.value[count] = step[2]
            leaves.faces[count, 0], leaves.faces[count, 1] = faces, faces + 1
            _write_face(row, leaves, faces, j, step[0], step[1])
            count += 1
            faces += 1
        if leaves.step_counts[j]:
            trees = _end_tree(leaves, trees, -1, count)
    return trees, constant


@inline
def _write_face(row: Row, leaves: Leaves, face: int, column: int, low: float, high: float) -> None:
    leaves.face_column[face] = column
    leaves.face_ends[face, 0], leaves.face_ends[face, 1] = low, high
    _, leaves.face_costs[face, 0], leaves.face_costs[face, 1] = cheapest_between(
        row, column, low, high
    )


@inline
def _end_tree(leaves: Leaves, trees: int, root: int, count: int) -> int:
    first = leaves.start[trees]
    _sort_leaves(leaves.value[first:count], leaves.faces[first:count])
    leaves.roots[trees] = root
    leaves.start[trees + 1] = count
    return trees + 1


@subroutine
def _add_steps(leaves: Leaves, first: int, last: int) -> bool:
    """Add these leaves, of a tree in one column, to its step function. False for want of room."""
    column = leaves.face_column[leaves.faces[first, 0]]
    steps, spare = leaves.steps[column], leaves.steps[-1]
    if not leaves.step_counts[column]:
        steps[0, 0], steps[0, 1], steps[0, 2] = -np.inf, np.inf, 0.0
    count = 0
    for step in steps[: max(leaves.step_counts[column], 1)]:
        for leaf in range(first, last):
            ends = leaves.face_ends[leaves.faces[leaf, 0]]
            low, high = max(step[0], ends[0]), min(step[1], ends[1])
            if low <= high:
                if count == len(spare):
                    return False
                spare[count, 0], spare[count, 1] = low, high
                spare[count, 2] = step[2] + leaves.value[leaf]
                count += 1
    for index in range(count):
        copy(steps[index], spare[index])
    leaves.step_counts[column] = count
    return True


@subroutine
def _sort_leaves(value: np.ndarray, faces: np.ndarray) -> None:
    """Shell's sort, which needs no memory and is quickest on the short lists that are usual."""
    gap = 1
    while 3 * gap < len(value):
        gap = 3 * gap + 1
    while gap:
        for last in range(gap, len(value)):
            leaf = value[last], faces[last, 0], faces[last, 1]
            at = last
            while at >= gap and value[at - gap] < leaf[0]:
                value[at] = value[at - gap]
                copy(faces[at], faces[at - gap])
                at -= gap
            value[at], faces[at, 0], faces[at, 1] = leaf
        gap //= 3
