"""Branch and bound over boxes of column values, for one row at a time, compiled by numba.

1. List each tree's leaves that the row can reach within the cap on cost, best first. Splits on
   what cannot move are settled here, so a leaf is a box in the movable columns. Trees that are
   left with one column are added into one step function of it, whose bound is far tighter.
2. Search a stack of boxes. A box's cheapest point is a candidate. The sum of each tree's best leaf
   that is still affordable in the box bounds the score there.
3. Branch on the tree whose best leaf most exceeds the candidate's, at that leaf's dearest face.

It is one file, since numba's cache watches only the file that defines a kernel.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel, subroutine
from prosf_jax.response.host.action_set import ActionSet

_ENDLESS = 1e300  # A cap that only an impossible move passes.
_FIRST_CAP, _LAST_CAP = 0.5, 4.0  # These affect only speed.
_RETRIES = 6
_FULL = -1.0  # In place of a cost, when the workspace is too small.


class TreeQuery(NamedTuple):
    """The kind of cost; whether the caps are budgets; when to stop; and the trees' depth."""

    squared: bool
    rooted: bool
    budgeted: bool
    tolerance: float
    work: int
    depth: int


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


class Stack(NamedTuple):
    """Each box's limits, and how far down each tree's leaves it has got. The rest is of the top
    box: its cheapest point with terms and fees, its inputs, and the trees whose best it misses.
    """

    ends: np.ndarray
    places: np.ndarray
    cheapest: np.ndarray
    inputs: np.ndarray
    outside: np.ndarray


def search_trees(
    query: TreeQuery, forest: Forest, actions: ActionSet, *by_row: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each row: the best point, its sum of trees, its cost, and a bound.

    `by_row` are the inputs, the sign, the goal and the cap. The bound is one on the cost; or under
    a budget, 1 where the point is proved and 0 elsewhere.
    """
    inputs, sign, goal, cap = (np.array(part, float, order="C") for part in by_row)
    count, width = actions.home.shape
    trees, nodes, depth = len(forest.roots), len(forest.input), query.depth + 1
    best = np.c_[actions.home, np.zeros(count)]
    costs = np.full(count, np.inf)
    bounds = np.zeros(count)
    done = 0
    scale = 1
    while done < count:
        faces = scale * (4 * nodes + width)
        leaves = Leaves(
            steps=np.empty((width + 1, 64 * scale, 3)),
            step_counts=np.empty(width, np.int64),
            roots=np.empty(trees, np.int64),
            start=np.empty(trees + 1, np.int64),
            value=np.empty(scale * nodes),
            faces=np.empty((scale * nodes, 2), np.int64),
            face_column=np.empty(faces, np.int64),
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
        stack = Stack(
            ends=np.empty((64 * scale, 2, width)),
            places=np.empty((64 * scale, trees), np.int64),
            cheapest=np.empty((3, width)),
            inputs=np.empty(inputs.shape[1]),
            outside=np.empty(trees, bool),
        )
        rows = *actions.arrays, inputs, sign, goal, cap
        results = best, costs, bounds
        done = _search_rows(query, forest, rows, done, results, leaves, descent, stack)
        scale *= 2
    return best[:, :-1], best[:, -1], costs, bounds


@kernel
def _search_rows(
    query: TreeQuery,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    first: int,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
    leaves: Leaves,
    descent: Descent,
    stack: Stack,
) -> int:
    """Returns the first row that needs a larger workspace, or else the number of rows."""
    home, low, high, up, down, fees, switches, first_levels, inputs, sign, goal, cap = rows
    best, costs, bounds = results
    for i in range(first, len(cap)):
        actions = home[i], low[i], high[i], up[i], down[i], fees[i], switches[i], first_levels
        row = Row(*actions, inputs[i], sign[i], query.squared, query.rooted)
        ceiling = min(cap[i], _ENDLESS)
        proved = 0.0
        failed = np.inf
        retries = 0
        # Low caps are quick, so they go first. Where work runs out, lower ones give a bound.
        while retries < (1 if query.budgeted else _RETRIES * (ceiling > 0)):
            trial = ceiling
            if retries:
                trial = min((proved + failed) / 2 if failed < _ENDLESS else 2 * proved, ceiling)
            elif proved < _LAST_CAP and not query.budgeted:
                trial = min(max(_FIRST_CAP, 8 * proved), ceiling)
            trees, constant = _list_leaves(forest, row, trial, leaves, descent)
            if trees < 0:
                return i
            work = query.work // 4 if retries else query.work
            cost, finished = _search(
                query, forest, row, trees, constant, goal[i], trial, work, best[i], leaves, stack
            )
            if cost == _FULL:
                return i
            costs[i] = min(costs[i], cost)
            if finished and (cost < np.inf or trial == ceiling):
                proved = 1.0 if query.budgeted else min(cost, cap[i])
                break
            if finished:
                proved = trial
            else:
                failed = min(cost, trial)
            retries += failed < np.inf
        bounds[i] = proved
    return len(cap)


@inline
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@inline
def _cheapest(row: Row, column: int, low: float, high: float) -> tuple[float, float, float]:
    """The column's cheapest value between these, its term and its fee."""
    home = row.home[column]
    if low <= home <= high:
        return home, 0.0, 0.0
    first = row.first_levels[column]
    if first == row.first_levels[column + 1]:
        value = low if home < low else high
        step = abs(value - home)
        price = row.up[column] if home < low else row.down[column]
        return value, price * step * (step if row.squared else 1.0), 0.0
    value = low
    term = np.inf
    for level in range(max(int(np.ceil(low)), 0), int(np.floor(high)) + 1):
        if row.switches[first + level] < term:
            value = float(level)
            term = row.switches[first + level]
    return value, term, row.fees[column]


@inline
def _total(row: Row, terms: float, fees: float) -> float:
    return (np.sqrt(max(terms, 0.0)) if row.rooted else terms) + fees


@inline
def _beside(value: float, way: float) -> float:
    """The next number, but never a subnormal one, which XLA's threads take as 0."""
    return np.nextafter(value, way * np.inf) if value else way * 1e-300


@inline
def _child(forest: Forest, node: int, value: float) -> int:
    return forest.children[node, 2 if np.isnan(value) else int(value > forest.threshold[node])]


@inline
def _value_at(forest: Forest, node: int, inputs: np.ndarray) -> float:
    while forest.input[node] >= 0:
        node = _child(forest, node, inputs[forest.input[node]])
    return forest.value[node]


@inline
def _narrow(descent: Descent, depth: int, column: int, low: float, high: float) -> None:
    """Limit a column of the box, and note its earlier limits to come back to."""
    descent.trail_column[depth] = column
    _copy(descent.trail_ends[depth], descent.box[:, column])
    descent.box[0, column] = low
    descent.box[1, column] = high


@subroutine
def _list_leaves(
    forest: Forest, row: Row, cap: float, leaves: Leaves, descent: Descent
) -> tuple[int, float]:
    """The number of trees listed, or -1 for want of room; and the sum of those with one leaf."""
    low, high = descent.box[0], descent.box[1]
    for j in range(len(low)):
        low[j], high[j] = row.low[j], row.high[j]
        descent.seen[j] = -1
        leaves.step_counts[j] = 0
    trees = count = faces = visits = leaves.start[0] = 0
    constant = 0.0
    for root in forest.roots:
        node = int(root)
        first_face = faces
        depth = pending = 0
        terms = fees = 0.0
        while True:
            while forest.input[node] >= 0:
                j = forest.column[node]
                standing = row.inputs[forest.input[node]]
                if j < 0 or low[j] == high[j] == standing or np.isnan(standing):
                    node = _child(forest, node, standing)
                    continue
                if high[j] <= forest.threshold[node] or low[j] > forest.threshold[node]:
                    node = forest.children[node, int(low[j] > forest.threshold[node])]
                    continue
                nearest, term, fee = _cheapest(row, j, low[j], high[j])
                is_left = nearest <= forest.threshold[node]
                left = low[j], max(forest.below[node], nearest if is_left else -np.inf)
                right = min(forest.above[node], np.inf if is_left else nearest), high[j]
                near, far = (left, right) if is_left else (right, left)
                _, far_term, far_fee = _cheapest(row, j, far[0], far[1])
                far_terms, far_fees = terms + far_term - term, fees + far_fee - fee
                if far[0] <= far[1] and _total(row, far_terms, far_fees) <= cap:
                    side, at = descent.waiting[pending], descent.waiting_at[pending]
                    side[0], side[1], side[2], side[3] = far[0], far[1], far_terms, far_fees
                    at[0], at[1], at[2] = forest.children[node, int(is_left)], j, depth
                    _narrow(descent, depth, j, near[0], near[1])
                    pending += 1
                    depth += 1
                node = forest.children[node, int(not is_left)]

            if count == len(leaves.value) or faces + len(low) > len(leaves.face_column):
                return -1, constant
            leaves.value[count] = row.sign * forest.value[node]
            leaves.faces[count, 0] = faces
            for j in descent.trail_column[:depth]:
                if descent.seen[j] != visits:
                    descent.seen[j] = visits
                    leaves.face_column[faces] = j
                    _copy(leaves.face_ends[faces], descent.box[:, j])
                    faces += 1
            leaves.faces[count, 1] = faces
            count += 1
            visits += 1

            while depth > (descent.waiting_at[pending - 1, 2] if pending else 0):
                depth -= 1
                _copy(descent.box[:, descent.trail_column[depth]], descent.trail_ends[depth])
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
            return -1, constant
        count = first
        faces = first_face

    for j in range(len(low)):
        if count + leaves.step_counts[j] > len(leaves.value) or faces + leaves.step_counts[j] > len(
            leaves.face_column
        ):
            return -1, constant
        for step in leaves.steps[j, : leaves.step_counts[j]]:
            leaves.value[count] = step[2]
            leaves.faces[count, 0], leaves.faces[count, 1] = faces, faces + 1
            leaves.face_column[faces] = j
            _copy(leaves.face_ends[faces], step)
            count += 1
            faces += 1
        if leaves.step_counts[j]:
            trees = _end_tree(leaves, trees, -1, count)
    return trees, constant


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
        _copy(steps[index], spare[index])
    leaves.step_counts[column] = count
    return True


@inline
def _step_at(leaves: Leaves, first: int, last: int, point: np.ndarray) -> float:
    for leaf in range(first, last):
        face = leaves.faces[leaf, 0]
        if (
            leaves.face_ends[face, 0]
            <= point[leaves.face_column[face]]
            <= leaves.face_ends[face, 1]
        ):
            return leaves.value[leaf]
    return -_ENDLESS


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
                _copy(faces[at], faces[at - gap])
                at -= gap
            value[at], faces[at, 0], faces[at, 1] = leaf
        gap //= 3


@subroutine
def _search(
    query: TreeQuery,
    forest: Forest,
    row: Row,
    trees: int,
    constant: float,
    goal: float,
    cap: float,
    work: int,
    best: np.ndarray,
    leaves: Leaves,
    stack: Stack,
) -> tuple[float, bool]:
    """Write into `best` the cheapest point within `cap` whose trees sum to `goal`, and that sum.

    Under a budget it is the point of highest sum instead. Returns the cost of what was written, or
    `inf`, and whether the search ended before it had looked at `work` leaves.
    """
    ends, places, cheapest, inputs, outside = stack
    point, term, fee = cheapest[0], cheapest[1], cheapest[2]
    _copy(ends[0, 0], row.low)
    _copy(ends[0, 1], row.high)
    _copy(places[0], leaves.start)
    _copy(inputs, row.inputs)
    best_cost = np.inf
    top = 0
    while top >= 0 and work > 0:
        low, high = ends[top, 0], ends[top, 1]
        place = places[top]
        terms = fees = 0.0
        for j in range(len(point)):
            point[j], term[j], fee[j] = _cheapest(row, j, low[j], high[j])
            terms += term[j]
            fees += fee[j]
        cost = _total(row, terms, fees)
        bound = constant if cost <= cap else -np.inf
        for tree in range(trees if cost <= cap else 0):
            while place[tree] < leaves.start[tree + 1]:
                work -= 1
                outside[tree] = False
                leaf_terms, leaf_fees = terms, fees
                for face in range(leaves.faces[place[tree], 0], leaves.faces[place[tree], 1]):
                    j = leaves.face_column[face]
                    first, last = leaves.face_ends[face, 0], leaves.face_ends[face, 1]
                    if not first <= point[j] <= last:
                        outside[tree] = True
                        first, last = max(first, low[j]), min(last, high[j])
                        _, far_term, far_fee = _cheapest(row, j, first, last)
                        leaf_terms += far_term - term[j] if first <= last else np.inf
                        leaf_fees += far_fee - fee[j]
                if not outside[tree] or _total(row, leaf_terms, leaf_fees) <= cap:
                    break
                place[tree] += 1
            bound += leaves.value[place[tree]] if place[tree] < leaves.start[tree + 1] else -np.inf
        if bound < goal:
            top -= 1
            continue

        for j in range(len(point)):
            inputs[j] = row.inputs[j] if point[j] == row.home[j] else point[j]
        score = bound
        widest_gap = 0.0
        leaf = -1
        for tree in range(trees):
            if outside[tree]:
                if leaves.roots[tree] < 0:
                    reached = _step_at(leaves, place[tree], leaves.start[tree + 1], point)
                else:
                    reached = row.sign * _value_at(forest, leaves.roots[tree], inputs)
                gap = leaves.value[place[tree]] - reached
                score -= gap
                if gap > widest_gap:
                    widest_gap = gap
                    leaf = place[tree]
        if score >= goal:
            _copy(best, point)
            best[len(point)] = score
            best_cost = cost
            if query.budgeted:
                goal = score + query.tolerance
            else:
                cap = cost * (1 - query.tolerance)
        if leaf < 0 or bound < goal or cost > cap:
            top -= 1
            continue

        dearest = -1.0
        split = 0
        for face in range(leaves.faces[leaf, 0], leaves.faces[leaf, 1]):
            j = leaves.face_column[face]
            first, last = leaves.face_ends[face, 0], leaves.face_ends[face, 1]
            if not first <= point[j] <= last:
                _, far_term, far_fee = _cheapest(row, j, max(first, low[j]), min(last, high[j]))
                far_cost = _total(row, terms + far_term - term[j], fees + far_fee - fee[j])
                if far_cost > dearest:
                    dearest = far_cost
                    split = face
        if top + 1 == len(ends):
            return _FULL, False
        _copy(ends[top + 1, 0], low)
        _copy(ends[top + 1, 1], high)
        _copy(places[top + 1], place[:trees])
        # The side towards the leaf goes first, since that is where an accepted point will be.
        j = leaves.face_column[split]
        first, last = leaves.face_ends[split, 0], leaves.face_ends[split, 1]
        if point[j] < first:
            ends[top, 1, j] = _beside(first, -1.0)
            ends[top + 1, 0, j] = first
        else:
            ends[top, 0, j] = _beside(last, 1.0)
            ends[top + 1, 1, j] = last
        top += 1
    return best_cost, top < 0
