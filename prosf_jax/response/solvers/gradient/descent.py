"""Refining one candidate by projected gradient.

Each step is projected onto the box and the goal's linearised constraint. Its length comes from the
curvature seen in the last step (Barzilai and Borwein), within a trust radius.

A cost with a kink at zero, as L1 has, is smooth in the rise and the fall of each feature. For such
costs those two are the variables, each bounded below by zero, so that no step lands on a kink.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._execution.chunks import varying_like
from prosf_jax._numerics import divide
from prosf_jax._pytree import select
from prosf_jax.response.solvers.gradient.goals import (
    INFEASIBLE,
    Goal,
    MaxUtility,
    MinCost,
    infeasible_rank,
)
from prosf_jax.response.solvers.gradient.space import SearchSpace, length_of

_FLAT = 0.2  # The share of the constraint's slope below which it has levelled off.
_NEARLY = 0.02  # A search that can go no further is converged if it is this close to stationary.
_SPARE = 1e-3  # And if going back to the boundary would save less than this share of its cost.


class Optimum(NamedTuple):
    """A point, its objective or else its `infeasible_rank`, and whether it settled."""

    point: Array
    rank: Array
    converged: Array

    @property
    def feasible(self) -> Array:
        return self.rank < INFEASIBLE


class _Iterate(NamedTuple):
    """The objective and slack at some variables, with their gradients.

    `tolerance` is how much slack may be missing, and `gradient_scale` the size of the terms that
    should cancel at an optimum.
    """

    at: Array
    cost: Array
    objective: Array
    slack: Array
    gradient: Array
    slack_gradient: Array
    tolerance: Array
    gradient_scale: Array


class _State(NamedTuple):
    here: _Iterate
    best: Array
    best_rank: Array
    step_size: Array
    radius: Array
    steps: Array
    done: Array
    converged: Array


def refine(space: SearchSpace, goal: Goal, seed: Array, steps: int, active: Array) -> Optimum:
    """The local optimum near `seed`. An inactive agent takes no steps."""
    if not space.box.free.any():
        point = space.box.low
        score = space.score(point)
        cost = space.cost_to(point)
        slack = goal.slack(score, cost)
        rank = jnp.where(slack >= 0, goal.objective(score, cost), infeasible_rank(-slack))
        return Optimum(point, rank, jnp.asarray(True))
    eps = float(jnp.finfo(seed.dtype).eps)
    low, high = space.limits()
    start = jnp.clip(space.coordinates(seed), low, high)
    if space.kinked:
        start = _split(start, start)
        low, high = _split(low, high), _split(high, low)

    def advance(state: _State) -> _State:
        here = state.here
        first = state.steps == 0  # That pass only evaluates the start, so it is compiled once.
        upper = high
        if space.kinked:  # A feature that has risen must come back to rest before it can fall.
            upper = jnp.where(jnp.roll(here.at, len(start) // 2) > 0, low, high)
        target = here.at - state.step_size * here.gradient
        aim, shift = _project(target, here, low, upper, goal, space.kinked or space.box.bounded)
        multiplier = shift / state.step_size
        step = aim - here.at
        length = length_of(step)
        trial = jnp.where(length > state.radius, here.at + step * divide(state.radius, length), aim)
        there = _evaluate(space, goal, jnp.where(first, start, trial))
        taken = length_of(there.at - here.at)

        def merit(iterate: _Iterate) -> Array:
            return iterate.objective + 2 * multiplier * jnp.maximum(-iterate.slack, 0)

        # Near an optimum the merit changes by less than its rounding, and the gradient must lead.
        noise = 8 * eps * (jnp.abs(here.objective) + 1e-3) + multiplier * here.tolerance / 4
        # Where the score levels off, a violation looks mild, but no gradient leads back from it.
        flat = length_of(there.slack_gradient) < _FLAT * length_of(here.slack_gradient)
        lost = flat & (there.slack < jnp.minimum(here.slack, -there.tolerance))
        better = first | ((merit(there) <= merit(here) + noise) & ~lost)
        initial_size = divide(length_of(there.at) + 1e-3, there.gradient_scale, 1.0)
        step_size = _step_size(here, there, multiplier, state.step_size)
        step_size = jnp.where(better, step_size, jnp.minimum(step_size, state.step_size / 2))
        step_size = jnp.clip(step_size, 1e-6 * initial_size, 1e3 * initial_size)
        radius = jnp.where(better, jnp.maximum(state.radius, 2 * taken), taken / 2)

        now = select(better, there, here)
        feasible = there.slack >= -there.tolerance
        rank = jnp.where(feasible, there.objective, infeasible_rank(-there.slack))
        keep = better & (rank <= state.best_rank + 8 * noise + eps * jnp.abs(rank))
        size = length_of(here.at) + length_of(space.coordinates(2 * space.row)) + 1e-3
        rounding = 4 * eps * size
        angle = divide(length, state.step_size * here.gradient_scale)
        stationary = (angle <= eps**0.55) | (length <= rounding)
        stalled = radius <= rounding
        # An agent whose search has returned to its row has no leap here.
        at_rest = jnp.asarray(False)
        if isinstance(goal, MaxUtility):
            at_rest = (now.cost <= 1e-5) & ~goal.beats_staying(now.objective)
        met = (now.slack >= -now.tolerance) | (length <= rounding)
        if isinstance(goal, MinCost):  # After long steps, the angle can be small past the boundary.
            met &= multiplier * (now.slack - now.tolerance) <= _SPARE * now.cost
        nearly_stationary = stationary | (angle <= _NEARLY)
        return _State(
            here=now,
            best=jnp.where(keep | first, there.at, state.best),
            best_rank=jnp.where(keep | first, rank, state.best_rank),
            step_size=jnp.where(first, initial_size, step_size),
            radius=jnp.where(first, length_of(start) + 1, radius),
            steps=state.steps + 1,
            done=~first & ((stationary & met) | stalled | at_rest),
            converged=~first & ((nearly_stationary & met) | at_rest),
        )

    zero = jnp.zeros((), seed.dtype)
    one = jnp.ones((), seed.dtype)
    no_slope = jnp.zeros_like(start)
    blank = _Iterate(start, zero, zero, zero, no_slope, no_slope, zero, zero)
    state = _State(
        here=blank,
        best=start,
        best_rank=infeasible_rank(one),
        step_size=one,
        radius=one,
        steps=jnp.int32(0),
        done=~active,
        converged=~active,
    )
    state = jax.lax.while_loop(
        lambda s: ~s.done & (s.steps <= steps), advance, varying_like(state, start + active)
    )
    return Optimum(space.point(_joined(space, state.best)), state.best_rank, state.converged)


def _step_size(here: _Iterate, there: _Iterate, multiplier: Array, last: Array) -> Array:
    """From the Lagrangian's curvature between two iterates. Where it has none, a longer step."""
    step = there.at - here.at
    turned = there.gradient - here.gradient
    turned += multiplier * (here.slack_gradient - there.slack_gradient)
    curvature = jnp.sum(step * turned)
    return jnp.where(curvature > 0, divide(length_of(step) ** 2, curvature), 4 * last)


def _split(rising: Array, falling: Array) -> Array:
    return jnp.maximum(jnp.concatenate([rising, -falling]), 0)


def _joined(space: SearchSpace, variables: Array) -> Array:
    return jnp.subtract(*jnp.split(variables, 2)) if space.kinked else variables


def _evaluate(space: SearchSpace, goal: Goal, variables: Array) -> _Iterate:
    coordinates = _joined(space, variables)
    point, pull_back = jax.vjp(space.raw_point, coordinates)
    score, score_slope = jax.value_and_grad(space.score)(point)
    margin = space.margin(point, score_slope)
    (score_slope,) = pull_back(score_slope)
    if space.kinked:
        variables = _split(coordinates, coordinates)
        # Where a feature has not moved, look just to each side for the slope in that direction.
        nudge = 4 * jnp.finfo(point.dtype).eps * (jnp.abs(point) + space.units)
        nudge = jnp.where(space.box.free & (point == space.row), nudge, 0.0)
        up, down = jax.vmap(jax.grad(space.cost_to))(jnp.stack([point + nudge, point - nudge]))
        cost = space.cost_to(point)
        cost_slope = jnp.concatenate([*pull_back(up), *pull_back(-down)])
        score_slope = jnp.concatenate([score_slope, -score_slope])
    else:
        cost, cost_slope = jax.value_and_grad(space.cost_to)(point)
        (cost_slope,) = pull_back(cost_slope)
    # A user's norm has no gradient at rest.
    cost_slope = jnp.where(jnp.isfinite(cost_slope), cost_slope, 0.0)
    objective, (by_score, by_cost) = jax.value_and_grad(goal.objective, (0, 1))(score, cost)
    slack, (with_score, with_cost) = jax.value_and_grad(goal.slack, (0, 1))(score, cost)
    # Either slope can vanish by itself at an optimum that no constraint holds in place.
    score_scale = jnp.maximum(length_of(score_slope), jnp.abs(score) / 100)
    cost_scale = jnp.maximum(length_of(cost_slope), jnp.minimum(cost, 1) / 2)
    # Aiming two margins past the boundary leaves one to spare for an unfinished step.
    nearest = isinstance(goal, MinCost)
    return _Iterate(
        at=variables,
        cost=cost,
        objective=objective,
        slack=slack - 2 * margin if nearest else slack,
        gradient=by_score * score_slope + by_cost * cost_slope,
        slack_gradient=with_score * score_slope + with_cost * cost_slope,
        tolerance=margin if nearest else 1e-4 * cost,
        gradient_scale=jnp.abs(by_score) * score_scale + jnp.abs(by_cost) * cost_scale,
    )


def _project(
    target: Array, here: _Iterate, low: Array, high: Array, goal: Goal, boxed: bool
) -> tuple[Array, Array]:
    """The point nearest `target` in the box and the linearised constraint, and its multiplier.

    That is `clip(target + shift * normal)` for the least shift that satisfies the constraint, or
    the best that the box allows if none does.
    """
    if not goal.constrained:
        return jnp.clip(target, low, high), jnp.zeros_like(here.slack)
    size = jnp.abs(here.slack_gradient).max()
    normal = here.slack_gradient * divide(1.0, size)
    normal = jnp.where(jnp.abs(normal) > jnp.finfo(size.dtype).eps, normal, 0.0)
    needed = -divide(here.slack, size)
    if not boxed:
        short = jnp.maximum(needed - jnp.sum(normal * (target - here.at)), 0)
        shift = divide(short, jnp.sum(normal**2))
        return target + shift * normal, divide(shift, size)
    # Each variable is inside the box for the shifts from `enters` to `leaves`.
    ends = [divide(end - target, normal, -jnp.inf) for end in (low, high)]
    enters, leaves = jnp.minimum(*ends), jnp.maximum(*ends)

    def push(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # Every step stops short of the answer, so the shift rises to it from below.
        shift, _, count = state
        gained = jnp.sum(normal * (jnp.clip(target + shift * normal, low, high) - here.at))
        waiting = (enters > shift) & (leaves > enters)
        able = (leaves > shift) & (leaves > enters)
        slope = jnp.sum(normal**2, where=able & ~waiting)
        steepest = jnp.sum(normal**2, where=able)
        short = jnp.maximum(needed - gained, 0)
        newton = shift + jnp.where(short > 0, divide(short, slope, jnp.inf), 0.0)
        next_entry = jnp.min(jnp.where(waiting, enters, jnp.inf))
        more = jnp.maximum(jnp.minimum(newton, next_entry), shift + divide(short, steepest))
        more = jnp.where(able.any(), more, shift)
        return more, more > shift * (1 + 8 * jnp.finfo(size.dtype).eps), count + 1

    start = varying_like((jnp.zeros_like(size), jnp.asarray(True), jnp.int32(0)), target)
    shift, _, _ = jax.lax.while_loop(lambda s: s[1] & (s[2] < 4 * len(target)), push, start)
    return jnp.clip(target + shift * normal, low, high), divide(shift, size)
