"""A tabu search of a sum of trees, for one row at a time, compiled by numba. It proves nothing.

1. From the current point, list every split at which the score jumps as one column changes alone.
   After a step, only the trees that notice it are walked again.
2. One pass over those lists gives the score and the cost of every such change. Keep any that beats
   the best point so far.
3. Make the change that is best for an augmented Lagrangian, and bar its column for a few steps.
   The multiplier rises while the point falls short and drops when it does not, so the search keeps
   crossing the boundary.

Where columns follow others, their inputs step along the `LineSteps` of `tree_lines` instead.

The constants were chosen on boosted models and forests of 10 to 30 columns.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel, subroutine
from prosf_jax.response.host.query import Query, total_cost
from prosf_jax.response.host.tree_jumps import (
    Jumps,
    list_choices,
    list_jumps,
    mean_jump,
    no_jumps,
    set_window,
)
from prosf_jax.response.host.tree_lines import LineSteps, list_stretches, set_line
from prosf_jax.response.host.tree_rows import (
    COST,
    ENDLESS,
    SCORE,
    Forest,
    Found,
    Row,
    cheapest_between,
    copy,
    next_cap,
    nothing_found,
    row_at,
)

_FIRST_MULTIPLIER = 4.0  # Times what the steepest change alone suggests.
_GROWTH, _LONGEST_RUN = 1.15, 4  # The multiplier's factor is this to the steps spent on one side.
_OVERSPEND = 1.5  # The search may look this many times as far as its budget.
_TENURES = 3  # A column is barred for at most so many steps.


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
    query: Query,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    caps: np.ndarray,
    lines: LineSteps | None = None,
) -> Found:
    """As `prove`, but each row may have several rising budgets, and none is ever finished.

    A search ends after `query.work` steps that find nothing better.
    """
    home, *_, inputs, _ = rows
    width = home.shape[1]
    jumps = no_jumps(forest, width)
    state = TabuState._make([*np.empty((3, width)), np.empty(inputs.shape[1]), np.empty(width)])
    staying = nothing_found(home)
    by_budget = caps if query.budgeted else caps[:, np.newaxis]
    best = np.repeat(staying[:, np.newaxis], by_budget.shape[1], axis=1)
    by_budget = np.ascontiguousarray(by_budget)
    _search_rows(query, forest, rows, goal, by_budget, best, jumps, state, lines)
    best = best.reshape(*caps.shape, width + 2)
    return Found.of(best, np.zeros(caps.shape, bool))


@kernel
def _search_rows(
    query: Query,
    forest: Forest,
    rows: tuple[np.ndarray, ...],
    goal: np.ndarray,
    caps: np.ndarray,
    best: np.ndarray,
    jumps: Jumps,
    state: TabuState,
    lines: LineSteps | None,
) -> None:
    for i in range(len(caps)):
        if query.interrupted[0]:
            return
        row = row_at(query, rows, i)
        copy(state.point, row.home)
        copy(state.inputs, row.inputs)
        for j in range(len(row.home)):
            state.terms[j] = state.fees[j] = 0.0
        if lines is not None:
            for j, value in enumerate(lines.start[i]):
                _place(row, j, value, j < lines.slopes.shape[1], state)
        listed = -1.0
        multiplier = 0.0
        for k, cap in enumerate(caps[i]):
            if cap > listed:
                listed = cap * (_OVERSPEND if query.budgeted else 1)
                set_window(row, jumps, listed)
                for tree in range(len(jumps.stale)):
                    jumps.stale[tree] = True
                list_jumps(forest, row, state.inputs, jumps)
            if k:  # The search goes on from where that of the last budget ended.
                copy(best[i, k], best[i, k - 1])
                multiplier *= cap / max(caps[i, k - 1], 1e-9 * cap)
            elif query.budgeted:
                best[i, k, SCORE], best[i, k, COST] = jumps.leaf.sum(), 0.0
            least = best[i, k, SCORE] + query.tolerance if query.budgeted else goal[i]
            shortfall = max(least - jumps.leaf.sum(), 0.0)
            target = Target(least, cap, shortfall + 3 * mean_jump(jumps))
            if cap > 0:
                multiplier = _walk(
                    query, forest, row, target, multiplier, best[i, k], jumps, state, lines, i
                )


@subroutine
def _walk(
    query: Query,
    forest: Forest,
    row: Row,
    target: Target,
    multiplier: float,
    best: np.ndarray,
    jumps: Jumps,
    state: TabuState,
    lines: LineSteps | None,
    index: int,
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
            query, forest, row, target, multiplier, step, best, jumps, state, lines
        )
        if lines is not None:
            target = _keep_point(query, row, target, best, jumps, state)
            slopes = lines.slopes[index]
            line, length, gained = _best_line(
                query, forest, row, target, multiplier, step, slopes, jumps, state, lines
            )
            if gained > merit:
                column, value, merit = line, length, gained
        if target.cap < earlier.cap:
            set_window(row, jumps, best[COST])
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
        cost = total_cost(row.rooted, state.terms.sum(), state.fees.sum())
        is_short = cost <= target.cap if query.budgeted else score < target.goal
        has_crossed |= not is_short or (best[COST] < np.inf and not query.budgeted)
        run = max(run, 0) + 1 if is_short else min(run, 0) - 1
        run = min(max(run, -_LONGEST_RUN), _LONGEST_RUN)
        multiplier *= _GROWTH**run if has_crossed else 2.0
        if column >= 0:
            state.barred[column] = step + 1 + (step + column) % _TENURES
            if lines is not None and lines.is_related[column]:
                _move_along(forest, row, column, value, lines.slopes[index], jumps, state, lines)
            else:
                _move(forest, row, column, value, jumps, state)
    return multiplier


@inline
def _best_change(
    query: Query,
    forest: Forest,
    row: Row,
    target: Target,
    multiplier: float,
    step: int,
    best: np.ndarray,
    jumps: Jumps,
    state: TabuState,
    lines: LineSteps | None,
) -> tuple[int, float, float, Target]:
    """The column or -1, its value and its merit; and the target, past any point that is kept."""
    goal, cap, scale = target
    standing, terms, fees = jumps.leaf.sum(), state.terms.sum(), state.fees.sum()
    chosen, chosen_value, chosen_merit = -1, 0.0, -np.inf if multiplier else 0.0
    for j, current in enumerate(state.point):
        if lines is not None and (lines.is_related[j] or j >= lines.slopes.shape[1]):
            continue
        other_terms, other_fees = terms - state.terms[j], fees - state.fees[j]
        is_free = state.barred[j] < step
        for choice in jumps.choices[: list_choices(forest, row, j, current, jumps)]:
            value, term, fee = cheapest_between(row, j, choice[0], choice[1])
            gain = choice[2]
            cost = total_cost(row.rooted, other_terms + term, other_fees + fee)
            score = standing + gain
            if score >= goal and cost <= cap:
                copy(best, state.point)
                best[j], best[SCORE], best[COST] = value, score, cost
                if query.budgeted:
                    goal = score + query.tolerance
                else:
                    cap = float(next_cap(query, cost))
            merit = _merit(query, Target(goal, cap, scale), multiplier, score, gain, cost)
            if merit > chosen_merit and is_free and value != current:
                chosen, chosen_value, chosen_merit = j, value, merit
    return chosen, chosen_value, chosen_merit, Target(goal, cap, scale)


@inline
def _merit(
    query: Query, target: Target, multiplier: float, score: float, gain: float, cost: float
) -> float:
    goal, cap, scale = target
    if multiplier == 0:
        return gain / (cost + 1e-12)
    if query.budgeted:
        return multiplier * gain - cost**4 / (2 * cap**2)
    return multiplier * (score - goal) * (1 + 2 * (goal - score) / scale) - cost**2


@inline
def _keep_point(
    query: Query, row: Row, target: Target, best: np.ndarray, jumps: Jumps, state: TabuState
) -> Target:
    """The current one, if it meets the target. Returns the target past it."""
    score, cost = jumps.leaf.sum(), total_cost(row.rooted, state.terms.sum(), state.fees.sum())
    if score < target.goal or cost > target.cap:
        return target
    copy(best, state.point)
    best[SCORE], best[COST] = score, cost
    if query.budgeted:
        return Target(score + query.tolerance, target.cap, target.scale)
    return Target(target.goal, float(next_cap(query, cost)), target.scale)


@subroutine
def _best_line(
    query: Query,
    forest: Forest,
    row: Row,
    target: Target,
    multiplier: float,
    step: int,
    slopes: np.ndarray,
    jumps: Jumps,
    state: TabuState,
    lines: LineSteps,
) -> tuple[int, float, float]:
    """Its column, how far to go along it, and the merit. Meeting the target comes first."""
    standing, terms, fees = jumps.leaf.sum(), state.terms.sum(), state.fees.sum()
    chosen, chosen_length, chosen_merit = -1, 0.0, -np.inf
    for line, is_related in enumerate(lines.is_related):
        inputs, count = set_line(row, slopes, line, lines) if is_related else (0, 0)
        if inputs == 0:
            continue
        other_terms = terms
        for j in lines.changing[:inputs]:
            other_terms -= state.terms[j]
        for choice in lines.choices[
            : list_stretches(forest, row, state.point, inputs, count, jumps, lines)
        ]:
            length, gain = choice[0], choice[1]
            cost = total_cost(row.rooted, other_terms + choice[2], fees)
            merit = _merit(query, target, multiplier, standing + gain, gain, cost)
            if multiplier and standing + gain >= target.goal and cost <= target.cap:
                surplus = standing + gain - target.goal
                merit = ENDLESS * (1 + surplus if query.budgeted else 1 / (1 + cost))
            elif state.barred[line] >= step:
                continue
            if merit > chosen_merit:
                chosen, chosen_length, chosen_merit = line, length, merit
    return chosen, chosen_length, chosen_merit


@inline
def _place(row: Row, column: int, value: float, is_paid: bool, state: TabuState) -> None:
    if value != state.point[column]:
        state.point[column] = state.inputs[column] = value
    if is_paid:
        _, state.terms[column], state.fees[column] = cheapest_between(row, column, value, value)


@subroutine
def _move_along(
    forest: Forest,
    row: Row,
    line: int,
    length: float,
    slopes: np.ndarray,
    jumps: Jumps,
    state: TabuState,
    lines: LineSteps,
) -> None:
    inputs, count = set_line(row, slopes, line, lines)
    width = len(slopes)
    for j in lines.changing[:inputs]:
        value = state.point[j] + length * lines.rates[j]
        value = min(max(np.rint(value) if lines.whole[j] else value, row.low[j]), row.high[j])
        is_home = abs(value - row.home[j]) <= 1e-12 * abs(length * lines.rates[j])
        value = row.home[j] if is_home else value
        for k in lines.changing[inputs:count]:
            followed = state.point[k] + (value - state.point[j]) * slopes[j, k - width]
            _place(row, k, followed, False, state)
        _place(row, j, value, True, state)
    for tree, steady in enumerate(jumps.steady):
        jumps.stale[tree] = False
        for j in lines.changing[:count]:
            jumps.stale[tree] |= not steady[j, 0] < state.point[j] <= steady[j, 1]
    list_jumps(forest, row, state.inputs, jumps)


@inline
def _move(
    forest: Forest, row: Row, column: int, value: float, jumps: Jumps, state: TabuState
) -> None:
    _, state.terms[column], state.fees[column] = cheapest_between(row, column, value, value)
    state.point[column] = state.inputs[column] = value
    for tree, steady in enumerate(jumps.steady[:, column]):
        jumps.stale[tree] = not steady[0] < value <= steady[1]
    list_jumps(forest, row, state.inputs, jumps)
