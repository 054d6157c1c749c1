"""A tabu search of a sum of trees, for one row at a time, compiled by numba. It proves nothing.

1. From the current point, list every split at which the score jumps as one column changes alone.
   After a step, only the trees that notice it are walked again.
2. One pass over those lists gives the score and the cost of every such change. Keep any that beats
   the best point so far.
3. Make the change that is best for an augmented Lagrangian, and bar its column for a few steps.
   The multiplier rises while the point falls short and drops when it does not, so the search keeps
   crossing the boundary.

The constants were chosen on boosted models and forests of 10 to 30 columns.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel, subroutine
from prosf_jax.response.host.tree_rows import (
    COST,
    SCORE,
    Forest,
    Found,
    Row,
    TreeQuery,
    cheapest_between,
    child,
    copy,
    next_cap,
    nothing_found,
    row_at,
    total_cost,
)

_FIRST_MULTIPLIER = 4.0  # Times what the steepest change alone suggests.
_GROWTH, _LONGEST_RUN = 1.15, 4  # The multiplier's factor is this to the steps spent on one side.
_OVERSPEND = 1.5  # The search may look this many times as far as its budget.
_BELOW, _ABOVE, _FIRST = range(3)  # A column's splits on a path. The first two are also sides.
_TENURES = 3  # A column is barred for at most so many steps.


class Jumps(NamedTuple):
    """Column j's are at the nodes `splits[first[j] : last[j]]`, by rising threshold.

    Attributes:
        size: By node, the score above its threshold less that below.
        tree: By node.
        leaf: Each tree's value at the current point.
        steady: For each tree and column, the two thresholds between which its jumps hold.
        stale: For each tree, whether they have to be listed again.
        window: Each column's least and greatest value that is worth looking at.
        on_path: The columns that one tree's path splits on.
        path_nodes: For such a column, its nearest split below, that above, and its first one.
        choices: For one column, each stretch's two ends and what going there gains.
    """

    first: np.ndarray
    last: np.ndarray
    splits: np.ndarray
    size: np.ndarray
    tree: np.ndarray
    leaf: np.ndarray
    steady: np.ndarray
    stale: np.ndarray
    window: np.ndarray
    on_path: np.ndarray
    path_nodes: np.ndarray
    choices: np.ndarray


class TabuState(NamedTuple):
    """The current point, its terms, fees and inputs, and the step until which each column waits."""

    point: np.ndarray
    terms: np.ndarray
    fees: np.ndarray
    inputs: np.ndarray
    barred: np.ndarray


class Target(NamedTuple):
    """A point is kept if it scores `goal` within `cap`. Scores are measured against `scale`."""

    goal: float
    cap: float
    scale: float


def search_locally(
    query: TreeQuery,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    caps: np.ndarray,
) -> Found:
    """As `prove`, but each row may have several rising budgets, and none is ever finished.

    A search ends after `query.work` steps that find nothing better.
    """
    home, *_, inputs, _ = rows
    width, trees, nodes = home.shape[1], len(forest.roots), len(forest.input)
    first = np.cumsum(np.bincount(forest.column + 1, minlength=width + 1))[:-1]
    jumps = Jumps(
        first=first,
        last=first.copy(),
        splits=np.empty(nodes, np.uint32),
        size=np.empty(nodes),
        tree=np.empty(nodes, np.uint32),
        leaf=np.empty(trees),
        steady=np.empty((trees, width, 2)),
        stale=np.empty(trees, bool),
        window=np.empty((width, 2)),
        on_path=np.empty(width, np.uint32),
        path_nodes=np.full((width, 3), -1, np.int32),
        choices=np.empty((nodes, 3)),
    )
    state = TabuState._make([*np.empty((3, width)), np.empty(inputs.shape[1]), np.empty(width)])
    staying = nothing_found(home)
    by_budget = caps if query.budgeted else caps[:, np.newaxis]
    best = np.repeat(staying[:, np.newaxis], by_budget.shape[1], axis=1)
    _search_rows(query, forest, rows, goal, np.ascontiguousarray(by_budget), best, jumps, state)
    best = best.reshape(*caps.shape, width + 2)
    return Found.of(best, np.zeros(caps.shape, bool))


@kernel
def _search_rows(
    query: TreeQuery,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    caps: np.ndarray,
    best: np.ndarray,
    jumps: Jumps,
    state: TabuState,
) -> None:
    for i in range(len(caps)):
        if query.interrupted[0]:
            return
        row = row_at(query, rows, i)
        copy(state.point, row.home)
        copy(state.inputs, row.inputs)
        for j in range(len(row.home)):
            state.terms[j] = state.fees[j] = 0.0
        listed = -1.0
        multiplier = 0.0
        for k, cap in enumerate(caps[i]):
            if cap > listed:
                listed = cap * (_OVERSPEND if query.budgeted else 1)
                _set_window(row, jumps, listed)
                for tree in range(len(jumps.stale)):
                    jumps.stale[tree] = True
                _list_jumps(forest, row, state.inputs, jumps)
            if k:  # The search goes on from where that of the last budget ended.
                copy(best[i, k], best[i, k - 1])
                multiplier *= cap / max(caps[i, k - 1], 1e-9 * cap)
            elif query.budgeted:
                best[i, k, SCORE], best[i, k, COST] = jumps.leaf.sum(), 0.0
            least = best[i, k, SCORE] + query.tolerance if query.budgeted else goal[i]
            shortfall = max(least - jumps.leaf.sum(), 0.0)
            target = Target(least, cap, shortfall + 3 * _mean_jump(jumps))
            if cap > 0:
                multiplier = _walk(query, forest, row, target, multiplier, best[i, k], jumps, state)


@subroutine
def _walk(
    query: TreeQuery,
    forest: Forest,
    row: Row,
    target: Target,
    multiplier: float,
    best: np.ndarray,
    jumps: Jumps,
    state: TabuState,
) -> float:
    """Returns the multiplier that it ends with. One of 0 is yet to be estimated."""
    for j in range(len(state.barred)):
        state.barred[j] = -1
    has_crossed = multiplier > 0
    patience = query.work * (2 if query.budgeted and not has_crossed else 1)
    highest = -np.inf
    step = last_gain = run = 0
    while step - last_gain < patience and target.cap > 0 and not query.interrupted[0]:
        step += 1
        earlier = target
        column, value, merit, target = _best_change(
            query, forest, row, target, multiplier, step, best, jumps, state
        )
        if target.cap < earlier.cap:
            _set_window(row, jumps, best[COST])
        score = jumps.leaf.sum()
        has_gained = target.cap < earlier.cap or target.goal > earlier.goal
        if has_gained or (score > highest and not has_crossed):
            last_gain = step
        highest = max(highest, score)
        if multiplier == 0:
            if column < 0:
                break
            distance = target.cap if query.budgeted else target.scale / merit
            multiplier = _FIRST_MULTIPLIER * distance / merit
            continue
        cost = total_cost(row, state.terms.sum(), state.fees.sum())
        is_short = cost <= target.cap if query.budgeted else score < target.goal
        has_crossed |= not is_short or (best[COST] < np.inf and not query.budgeted)
        run = max(run, 0) + 1 if is_short else min(run, 0) - 1
        run = min(max(run, -_LONGEST_RUN), _LONGEST_RUN)
        multiplier *= _GROWTH**run if has_crossed else 2.0
        if column >= 0:
            state.barred[column] = step + 1 + (step + column) % _TENURES
            _move(forest, row, column, value, jumps, state)
    return multiplier


@inline
def _best_change(
    query: TreeQuery,
    forest: Forest,
    row: Row,
    target: Target,
    multiplier: float,
    step: int,
    best: np.ndarray,
    jumps: Jumps,
    state: TabuState,
) -> tuple[int, float, float, Target]:
    """The column or -1, its value and its merit; and the target, past any point that is kept."""
    goal, cap, scale = target
    standing, terms, fees = jumps.leaf.sum(), state.terms.sum(), state.fees.sum()
    chosen, chosen_value, chosen_merit = -1, 0.0, -np.inf if multiplier else 0.0
    for j, current in enumerate(state.point):
        other_terms, other_fees = terms - state.terms[j], fees - state.fees[j]
        is_free = state.barred[j] < step
        for choice in jumps.choices[: _list_choices(forest, row, j, current, jumps)]:
            value, term, fee = cheapest_between(row, j, choice[0], choice[1])
            gain = choice[2]
            cost = total_cost(row, other_terms + term, other_fees + fee)
            score = standing + gain
            if score >= goal and cost <= cap:
                copy(best, state.point)
                best[j], best[SCORE], best[COST] = value, score, cost
                if query.budgeted:
                    goal = score + query.tolerance
                else:
                    cap = float(next_cap(query, cost))
            if multiplier == 0:
                merit = gain / (cost + 1e-12)
            elif query.budgeted:
                merit = multiplier * gain - cost**4 / (2 * cap**2)
            else:
                merit = multiplier * (score - goal) * (1 + 2 * (goal - score) / scale) - cost**2
            if merit > chosen_merit and is_free and value != current:
                chosen, chosen_value, chosen_merit = j, value, merit
    return chosen, chosen_value, chosen_merit, Target(goal, cap, scale)


@inline
def _list_choices(forest: Forest, row: Row, column: int, current: float, jumps: Jumps) -> int:
    """The row's own value, and each stretch between two jumps that outscores all nearer ones.

    A category's levels are in no order, so it has them all. Returns how many there are.
    """
    splits = jumps.splits[jumps.first[column] : jumps.last[column]]
    home = row.home[column]
    at_home = 0.0
    middle = 0
    for node in splits:
        threshold = forest.threshold[node]
        middle += threshold < home
        at_home += jumps.size[node] * (int(threshold < home) - int(threshold < current))
    is_category = row.first_levels[column] < row.first_levels[column + 1]
    choices = jumps.choices
    choices[0, 0], choices[0, 1], choices[0, 2] = home, home, at_home
    count = 1
    for way in -1, 1:
        gain = highest = at_home
        for place in range(middle if way > 0 else middle - 1, len(splits) if way > 0 else -1, way):
            gain += way * jumps.size[splits[place]]
            if gain > highest or is_category:
                after = place + (way > 0)
                low, high = jumps.window[column, 0], jumps.window[column, 1]
                low = max(low, forest.above[splits[after - 1]]) if after else low
                high = min(high, forest.below[splits[after]]) if after < len(splits) else high
                if low <= high:
                    choices[count, 0], choices[count, 1], choices[count, 2] = low, high, gain
                    highest = gain
                    count += 1
    return count


@inline
def _mean_jump(jumps: Jumps) -> float:
    total, count = 0.0, 0
    for j, last in enumerate(jumps.last):
        for node in jumps.splits[jumps.first[j] : last]:
            total += abs(jumps.size[node])
            count += 1
    return total / max(count, 1)


@subroutine
def _set_window(row: Row, jumps: Jumps, cap: float) -> None:
    """To the values that each column alone can take for this cost."""
    for j, home in enumerate(row.home):
        low, high = row.low[j], row.high[j]
        if np.isnan(row.inputs[j]):
            low = high = home
        elif row.first_levels[j] == row.first_levels[j + 1]:
            term = cap**2 if row.rooted else cap
            up, down = term / row.up[j], term / row.down[j]
            low = max(low, home - (np.sqrt(down) if row.squared else down))
            high = min(high, home + (np.sqrt(up) if row.squared else up))
        jumps.window[j, 0], jumps.window[j, 1] = low, high


@inline
def _move(
    forest: Forest, row: Row, column: int, value: float, jumps: Jumps, state: TabuState
) -> None:
    _, state.terms[column], state.fees[column] = cheapest_between(row, column, value, value)
    state.point[column] = state.inputs[column] = value
    for tree, steady in enumerate(jumps.steady[:, column]):
        jumps.stale[tree] = not steady[0] < value <= steady[1]
    _list_jumps(forest, row, state.inputs, jumps)


@subroutine
def _list_jumps(forest: Forest, row: Row, inputs: np.ndarray, jumps: Jumps) -> None:
    """Replace those of the stale trees."""
    for j, last in enumerate(jumps.last):
        kept = jumps.first[j]
        for node in jumps.splits[kept:last]:
            jumps.splits[kept] = node
            kept += not jumps.stale[jumps.tree[node]]
        jumps.last[j] = kept
    for tree, is_stale in enumerate(jumps.stale):
        if is_stale:
            for j in jumps.on_path[: _follow_path(forest, row, inputs, tree, jumps)]:
                _sweep(forest, row, inputs, tree, j, False, jumps)
                _sweep(forest, row, inputs, tree, j, True, jumps)
                jumps.path_nodes[j, _FIRST] = -1


@inline
def _follow_path(forest: Forest, row: Row, inputs: np.ndarray, tree: int, jumps: Jumps) -> int:
    """To the tree's leaf at these inputs. Returns the number of movable columns on the way."""
    steady, path_nodes = jumps.steady[tree], jumps.path_nodes
    for j in range(len(steady)):
        steady[j, 0], steady[j, 1] = -np.inf, np.inf
    node = forest.roots[tree]
    count = 0
    while forest.input[node] >= 0:
        j, value, threshold = (
            forest.column[node],
            inputs[forest.input[node]],
            forest.threshold[node],
        )
        if j >= 0 and row.low[j] < row.high[j] and not np.isnan(value):
            if path_nodes[j, _FIRST] < 0:
                path_nodes[j, _BELOW], path_nodes[j, _ABOVE], path_nodes[j, _FIRST] = -1, -1, node
                jumps.on_path[count] = j
                count += 1
            if steady[j, 0] < threshold < steady[j, 1]:
                side = _ABOVE if value <= threshold else _BELOW
                steady[j, side], path_nodes[j, side] = threshold, node
        node = child(forest, node, value)
    jumps.leaf[tree] = row.sign * forest.value[node]
    return count


@inline
def _sweep(
    forest: Forest,
    row: Row,
    inputs: np.ndarray,
    tree: int,
    column: int,
    upwards: bool,
    jumps: Jumps,
) -> None:
    """Take the column past one split of the tree after another, and list the jump at each."""
    split = jumps.path_nodes[column, _ABOVE if upwards else _BELOW]
    before, steady = jumps.leaf[tree], jumps.steady[tree]
    while split >= 0:
        value = forest.above[split] if upwards else forest.below[split]
        if value > jumps.window[column, 1] if upwards else value < jumps.window[column, 0]:
            return
        node = jumps.path_nodes[column, _FIRST]
        next_split, nearest = -1, np.inf if upwards else -np.inf
        while forest.input[node] >= 0:
            j, threshold = forest.column[node], forest.threshold[node]
            read = value if j == column else inputs[forest.input[node]]
            if j == column:
                if read <= threshold < nearest if upwards else nearest < threshold < read:
                    next_split, nearest = node, threshold
            elif j >= 0 and steady[j, 0] < threshold < steady[j, 1]:
                steady[j, _ABOVE if read <= threshold else _BELOW] = threshold
            node = child(forest, node, read)
        after = row.sign * forest.value[node]
        if after != before:
            jumps.size[split] = after - before if upwards else before - after
            jumps.tree[split] = tree
            _insert(forest, column, split, jumps)
        before, split = after, next_split


@inline
def _insert(forest: Forest, column: int, node: int, jumps: Jumps) -> None:
    splits = jumps.splits[jumps.first[column] :]
    place = jumps.last[column] - jumps.first[column]
    while place > 0 and forest.threshold[splits[place - 1]] > forest.threshold[node]:
        splits[place] = splits[place - 1]
        place -= 1
    splits[place] = node
    jumps.last[column] += 1
