"""One agent's whole search: seed, refine, vary the discrete features, and take the best."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax.models import Linear
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solvers.gradient import discrete
from prosf_jax.response.solvers.gradient.descent import Optimum, refine
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import (
    INFEASIBLE,
    Goal,
    MaxScore,
    MaxUtility,
    MinCost,
)
from prosf_jax.response.solvers.gradient.seeds import ALIKE, smallest, spread_rays, starting_points
from prosf_jax.response.solvers.gradient.space import SearchSpace, direction_of, length_of
from prosf_jax.response.solvers.gradient.sparse import sparse_seed

_FIRST_STEPS = 8
_STRAIGHT = 0.8  # The least cosine between the score's slopes at the two ends of the move.
_FURTHER = 1.15  # A flat boundary is further than this in any direction that is not `ALIKE`.


def first_try(space: SearchSpace, pool: SeedPool, effort: Effort) -> Optimum:
    """The crossing that the gradient leads to, `converged` only if nothing casts doubt on it.

    Where a model is nearly linear between a row and the boundary, that is enough. It is checked
    with a few dozen scores, at a small part of the cost of a whole search.
    """

    def uphill(point: Array) -> Array:
        return direction_of(jax.grad(space.score_at)(space.coordinates(point)))

    def probe(coordinates: Array) -> Array:
        return space.score(space.box.clip(space.raw_point(coordinates)))

    score, slope = jax.value_and_grad(space.score)(space.row)
    seed = space.path(slope).for_gain(jnp.abs(score)).point
    optimum = refine(space, MinCost(), seed, min(effort.steps, _FIRST_STEPS), jnp.asarray(True))
    straight = jnp.sum(uphill(space.row) * uphill(optimum.point)) >= _STRAIGHT

    # Look for another accepted region, at about the cost that was found.
    move = space.coordinates(optimum.point)
    rays = jnp.asarray(spread_rays(effort.rays, len(move)), move.dtype)
    if effort.neighbours:
        rays = jnp.vstack([rays, direction_of(space.coordinates(nearest_across(space, pool)))])
    far = jnp.where(dot(rays, direction_of(move)) < ALIKE, _FURTHER, 0.99)
    probes = rays * far[:, np.newaxis] * length_of(move)
    alone = jnp.all(jax.vmap(probe)(probes) < 0)
    return optimum._replace(converged=optimum.converged & optimum.feasible & straight & alone)


def nearest_across(space: SearchSpace, pool: SeedPool) -> Array:
    """The pool's nearest row with the other decision. Over many rows, this is a matrix product."""
    others = (pool.rows - pool.centre[np.newaxis]) / space.units[np.newaxis]
    row = (space.row - pool.centre) / space.units
    lengths = jnp.sum(others**2, axis=1) - 2 * dot(others, row)
    return pool.rows[jnp.argmin(jnp.where(space.oriented(pool.score) >= 0, lengths, jnp.inf))]


def find_optimum(
    space: SearchSpace, goal: Goal, pool: SeedPool, offered: Array, effort: Effort, active: Array
) -> Optimum:
    """The best point for `goal` in a space whose box is the rules' own."""
    relaxed = _search_relaxed(space, goal, pool, offered, effort, active)
    if not space.masks.discrete.any():
        return relaxed
    return _search_discrete(space, goal, relaxed.point, offered, effort, active)


def _search_relaxed(
    space: SearchSpace, goal: Goal, pool: SeedPool, offered: Array, effort: Effort, active: Array
) -> Optimum:
    """With the categories held, and integers treated as continuous."""
    relaxed = space.pinned(space.masks.grouped, space.row)
    if not relaxed.box.free.any():
        return Optimum(space.row, jnp.full((), jnp.inf, space.row.dtype), jnp.asarray(True))
    starts = starting_points(relaxed, goal, pool, offered, effort)
    if _has_sparse_optima(space, goal) and effort.rounds > 1:
        starts = sparse_seed(relaxed, starts[0], effort, active)[np.newaxis]
    optima = jax.vmap(lambda seed: refine(relaxed, goal, seed, effort.steps, active))(starts)
    return _best(optima, space, goal)


def _has_sparse_optima(space: SearchSpace, goal: Goal) -> bool:
    curved = not isinstance(space.model, Linear)
    return isinstance(goal, MinCost) and space.kinked and curved and not space.masks.discrete.any()


def _best(optima: Optimum, space: SearchSpace, goal: Goal) -> Optimum:
    """The best of several, counted as converged if an equally good one is."""
    ranks = jnp.nan_to_num(optima.rank, nan=jnp.inf)
    if isinstance(goal, MaxUtility):
        # A search that returned to the row found no leap, and must not hide one that lost narrowly.
        steps = (optima.point - space.row[np.newaxis]) / space.units[np.newaxis]
        has_left = jnp.abs(steps).max(axis=1) > 1e-3
        ranks = jnp.where(has_left | goal.beats_staying(ranks), ranks, INFEASIBLE)
    index = jnp.argmin(ranks)
    tied = ranks <= ranks[index] + 1e-5 * (1 + jnp.abs(ranks[index]))
    return Optimum(optima.point[index], ranks[index], jnp.any(optima.converged & tied))


def _search_discrete(
    space: SearchSpace, goal: Goal, start: Array, offered: Array, effort: Effort, active: Array
) -> Optimum:
    masks = space.masks

    def screened(points: Array, centre: Array, fixed: np.ndarray) -> tuple[Array, Array]:
        completed, ranks = discrete.screen(space.pinned(fixed, space.row), goal, points, centre)
        return completed, jnp.where(jax.vmap(space.box.holds)(points), ranks, jnp.inf)

    def refine_continuous(point: Array) -> Optimum:
        return refine(space.pinned(masks.discrete, point), goal, point, effort.steps, active)

    def improve(centre: Array) -> Optimum:
        varied = discrete.vary(space, centre, effort.variations, integers=True)
        # The discrete values of the row, and those of any candidate, are always tried too.
        known = jnp.vstack([space.row, offered])
        known = jnp.where(masks.discrete[np.newaxis], known, centre[np.newaxis])
        points, ranks = screened(jnp.concatenate([varied, known]), centre, masks.discrete)
        continuous = space.pinned(masks.discrete, space.row)
        curved = isinstance(goal, MaxUtility) or not isinstance(space.model, Linear)
        if curved and continuous.box.free.any() and not isinstance(goal, MaxScore):
            shortlist = smallest(ranks, 16 * effort.starts)
            points, probed = discrete.rescreen(continuous, goal, points[shortlist], centre)
            ranks = jnp.where(ranks[shortlist] < jnp.inf, probed, jnp.inf)
        # Screening overlooks how features interact, so twice as many as usual are refined.
        chosen = smallest(ranks, 2 * effort.starts)
        refined = jax.vmap(refine_continuous)(points[chosen])
        ranks = jnp.where(ranks[chosen] < jnp.inf, refined.rank, jnp.inf)
        return _best(refined._replace(rank=ranks), space, goal)

    # First the categories alone, with integers treated as continuous, so that the integers start
    # near their best values however far those are from the row's.
    if masks.integer.any() and masks.groups:
        switched = discrete.vary(space, start, effort.variations, integers=False)
        points, ranks = screened(switched, start, masks.grouped)
        start = points[jnp.argmin(ranks)]
    start = space.box.clip(jnp.where(masks.integer, jnp.round(start), start))
    return discrete.in_rounds(improve, start, effort.rounds, active)
