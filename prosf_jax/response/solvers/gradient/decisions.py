"""A search by decisions alone, for a score whose gradient is flat or has saturated.

Bisection finds the boundary, and how it shifts when each feature is nudged. That gives its tangent
plane, which the usual search can work on. Its answer is brought back to the real boundary, and the
plane is measured again there. For a monotone function of a linear score, the first plane is exact.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot
from prosf_jax._pytree import select
from prosf_jax.response.effort.scan import bisect
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.search import nearest_across
from prosf_jax.response.solvers.gradient.seeds import spread_rays
from prosf_jax.response.solvers.gradient.space import Plane, SearchSpace, direction_of, length_of

_NUDGE = 0.005  # Of each feature, as a share of the move's length.
_MOST_SHIFT = 0.25  # Of the boundary after a nudge, likewise.
_SHORTEST = 0.1  # A shorter move counts as this long, so that rounding does not swamp a nudge.
_FURTHEST = 2.0  # The real boundary is sought up to this many times as far as the plane.
_FAR = 16, 256, 4096  # Costs at which to look for the other decision, if no row has it.
_SATURATED = 0.01  # The share of the score's rise that its slope must explain.
_SETTLED = 1e-3  # The share of its cost by which a move may differ from that to its own plane.


class _State(NamedTuple):
    """The cheapest crossing so far, the plane to search next, and the last point that crossed."""

    best: Optimum
    plane: Plane
    across: Array
    searching: Array
    rounds: Array


class _Round(NamedTuple):
    """What one search has led to."""

    best: Optimum
    across: Array
    is_better: Array
    is_settled: Array


def falling_back_on_decisions(
    search: Callable[[Array, Plane, Array], Optimum],
    space_of: Callable[[Array], SearchSpace],
    rows: Array,
    pool: SeedPool,
    rounds: int,
    active: Array,
) -> tuple[Optimum, Plane]:
    """For each of these rows, its cheapest crossing, and its plane if the score is flat there.

    `search(row, plane, active)` is the usual one. A single loop serves the real score and the
    planes, so that it is compiled once, and the loop is outside `vmap`, so that it is traced once.
    """

    def begin(row: Array, active: Array) -> _State:
        space = space_of(row)
        nothing = Optimum(space.row, jnp.full((), jnp.inf, space.row.dtype), ~active)
        across = _any_across(space, nearest_across(space, pool))
        return _State(nothing, Plane.unused(space.row), across, active, jnp.int32(0))

    def again(row: Array, state: _State) -> _State:
        found = search(row, state.plane, state.searching)
        return select(state.searching, _following(space_of(row), state, found, rounds), state)

    def end(row: Array, state: _State) -> Plane:
        is_flat = ~jax.grad(space_of(row).score)(state.best.point).any()
        return Plane(state.plane.normal, state.best.point, state.plane.is_used & is_flat)

    states = jax.vmap(begin)(rows, active)
    states = jax.lax.while_loop(lambda s: s.searching.any(), partial(jax.vmap(again), rows), states)
    return states.best, jax.vmap(end)(rows, states)


def _following(space: SearchSpace, state: _State, found: Optimum, rounds: int) -> _State:
    """The state after a search has `found` this."""
    is_first = state.rounds == 0
    on_plane = _after_plane(space, state, found, state.searching & ~is_first)
    outcome = select(is_first, _after_score(space, found, state.across), on_plane)
    searching = state.searching & ~outcome.is_settled & (state.rounds < rounds)
    tangent = _tangent_plane(space, outcome.across, searching)
    # A step that overshot is followed by one between the two planes.
    between = _unit_normal(space, tangent.normal + state.plane.normal)
    halfway = Plane(between, state.plane.point, searching)
    plane = select(searching, select(outcome.is_better, tangent, halfway), state.plane)
    return _State(outcome.best, plane, outcome.across, searching, state.rounds + 1)


def _any_across(space: SearchSpace, nearest: Array) -> Array:
    """`nearest`; or if that has not crossed, the first of a few far points that has."""
    rays = spread_rays(2, len(nearest))
    steps = np.concatenate([length * np.r_[rays, -rays] for length in _FAR])
    far = space.row[np.newaxis] + steps.astype(nearest.dtype) * space.units[np.newaxis]
    points = jnp.vstack([nearest, far])
    return points[jnp.argmax(jax.vmap(space.score)(points) >= 0)]


def _after_score(space: SearchSpace, found: Optimum, across: Array) -> _Round:
    """The search of the real score stands, unless its gradient said too little."""
    across = jnp.where(found.feasible, found.point, across)
    is_settled = ~_is_saturated(space, found, across)
    is_lost = ~found.feasible & ~jax.grad(space.score)(space.row).any()
    best = found._replace(converged=found.converged & is_settled & ~is_lost)
    return _Round(best, across, jnp.asarray(True), is_settled)


def _after_plane(space: SearchSpace, state: _State, found: Optimum, active: Array) -> _Round:
    """A move has converged once the plane at its own end offers no cheaper one."""
    landed = _on_real_boundary(space, state.plane, found, active)
    is_better = landed.feasible & (landed.rank <= state.best.rank)
    best = select(is_better, landed, state.best)
    agrees = best.feasible & (jnp.abs(found.rank - best.rank) <= _SETTLED * best.rank)
    agrees &= state.rounds > 1
    # A plane that is out of reach ends the search, but says little of the real boundary.
    is_out_of_reach = ~found.feasible & ~best.feasible
    across = jnp.where(landed.feasible, landed.point, state.across)
    best = best._replace(converged=agrees & found.converged)
    return _Round(best, across, is_better, agrees | is_out_of_reach)


def _is_saturated(space: SearchSpace, found: Optimum, across: Array) -> Array:
    """Whether the gradient says too little: where the search ended, or at a row that it failed."""
    ends = jnp.stack([space.row, across])
    scores, slopes = jax.vmap(jax.value_and_grad(space.score))(ends)
    steepness = jax.vmap(lambda slope: length_of(slope * space.units))(slopes)
    length = length_of((across - space.row) / space.units)
    at_row, at_end = steepness * length < _SATURATED * (scores[1] - scores[0])
    is_tight = scores[1] <= 8 * space.margin(across, slopes[1])
    has_failed = ~(found.feasible & found.converged & is_tight)
    return (scores[1] >= 0) & (at_end | (at_row & has_failed))


def _crossing(
    space: SearchSpace, at: Callable[[Array], Array], low: float, high: float, active: Array
) -> Array:
    """The least number between these whose point has crossed. An inactive row takes no steps."""
    ends = jnp.array([low, high], space.row.dtype)
    steps = jnp.where(active, jnp.finfo(ends.dtype).nmant, 0)
    return bisect(lambda number: ~(space.score(at(number)) >= 0), ends[0], ends[1], steps)[1]


def _tangent_plane(space: SearchSpace, across: Array, active: Array) -> Plane:
    """At the boundary between the row and `across`."""
    step = across - space.row
    step *= _crossing(space, lambda share: space.row + share * step, 0, 1, active)
    point = space.row + step
    length = jnp.maximum(length_of(step / space.units), _SHORTEST)
    outward = length * direction_of(step / space.units) * space.units

    def shift_after(nudge: Array) -> Array:
        def at(shift: Array) -> Array:
            return point + nudge + shift * outward

        return _crossing(space, at, -_MOST_SHIFT, _MOST_SHIFT, active)

    nudges = _NUDGE * length * jnp.diag(space.units)
    shifts = jax.vmap(shift_after)(jnp.vstack([0 * point, nudges]))
    return Plane(_unit_normal(space, (shifts[0] - shifts[1:]) / space.units), point, active)


def _unit_normal(space: SearchSpace, normal: Array) -> Array:
    return direction_of(normal * space.units) / space.units


def _on_real_boundary(space: SearchSpace, plane: Plane, found: Optimum, active: Array) -> Optimum:
    """A move to the plane, with its free part scaled until the real model is just crossed."""
    at_limit = (found.point <= space.box.low) | (found.point >= space.box.high)
    origin = jnp.where(space.masks.discrete | at_limit, found.point, space.row)
    step = found.point - origin

    def at(factor: Array) -> Array:
        return space.box.clip(origin + factor * step)

    factor = _crossing(space, at, 0, _FURTHEST, active)
    factor += divide(space.margin(found.point, plane.normal), jnp.abs(dot(plane.normal, step)))
    point = at(factor)
    rank = jnp.where(space.score(point) >= 0, space.cost_to(point), jnp.inf)
    return Optimum(point, rank, found.converged)
