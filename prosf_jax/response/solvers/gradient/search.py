"""One agent's whole search: seed, refine, vary the discrete features, and take the best."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax.models import Linear
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solvers.gradient.descent import Optimum, refine
from prosf_jax.response.solvers.gradient.discrete import (
    in_rounds,
    rescreen,
    round_integers,
    screen,
    vary,
)
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import (
    INFEASIBLE,
    Goal,
    MaxScore,
    MaxUtility,
    MinCost,
)
from prosf_jax.response.solvers.gradient.implicit import differentiable
from prosf_jax.response.solvers.gradient.seeds import smallest, starting_points
from prosf_jax.response.solvers.gradient.space import SearchSpace
from prosf_jax.response.solvers.gradient.sparse import sparse_seed


def find_optimum(
    space: SearchSpace, goal: Goal, pool: SeedPool, offered: Array, effort: Effort, active: Array
) -> Optimum:
    """The best point for `goal` in a space whose box is the rules' own."""
    found = _search_relaxed(space, goal, pool, offered, effort, active)
    if space.masks.discrete.any():
        found = _search_discrete(space, goal, found.point, offered, effort, active)
    return found


def with_gradient(space: SearchSpace, goal: Goal, found: Optimum) -> Optimum:
    """An optimum that was found with everything held still, given its implicit gradient."""
    fixed = jax.lax.stop_gradient(space)
    # A discrete change can overshoot the boundary, which then holds nothing in place.
    score, slope = jax.value_and_grad(fixed.score)(found.point)
    at_boundary = (score >= 0) & (score <= 8 * fixed.margin(found.point, slope))
    binding = isinstance(goal, MinCost) & at_boundary
    smooth = space.pinned(space.masks.discrete, found.point)
    return found._replace(point=differentiable(smooth, goal, found.point, binding))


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
    found = jax.vmap(lambda seed: refine(relaxed, goal, seed, effort.steps, active))(starts)
    return _best(found, space, goal)


def _has_sparse_optima(space: SearchSpace, goal: Goal) -> bool:
    curved = not isinstance(space.model, Linear)
    return isinstance(goal, MinCost) and space.kinked and curved and not space.masks.discrete.any()


def _best(found: Optimum, space: SearchSpace, goal: Goal) -> Optimum:
    """The best of several, counted as converged if an equally good one is."""
    ranks = jnp.nan_to_num(found.rank, nan=jnp.inf)
    if isinstance(goal, MaxUtility):
        # A search that slid back home found no leap, and must not hide one that lost narrowly.
        steps = (found.point - space.row[np.newaxis]) / space.units[np.newaxis]
        ranks = jnp.where(jnp.abs(steps).max(axis=1) > 1e-3, ranks, INFEASIBLE)
    index = jnp.argmin(ranks)
    tied = ranks <= ranks[index] + 1e-5 * (1 + jnp.abs(ranks[index]))
    return Optimum(found.point[index], ranks[index], jnp.any(found.converged & tied))


def _search_discrete(
    space: SearchSpace, goal: Goal, start: Array, offered: Array, effort: Effort, active: Array
) -> Optimum:
    masks, box = space.masks, space.box

    def screened(points: Array, centre: Array, fixed: np.ndarray) -> tuple[Array, Array]:
        completed, ranks = screen(space.pinned(fixed, space.row), goal, points, centre)
        return completed, jnp.where(jax.vmap(box.holds)(points), ranks, jnp.inf)

    def attempt(points: Array, centre: Array) -> Optimum:
        points, ranks = screened(points, centre, masks.discrete)
        loose = space.pinned(masks.discrete, space.row)
        curved = isinstance(goal, MaxUtility) or not isinstance(space.model, Linear)
        if curved and loose.box.free.any() and not isinstance(goal, MaxScore):
            shortlist = smallest(ranks, min(16 * effort.starts, len(ranks)))
            points, probed = rescreen(loose, goal, points[shortlist], centre)
            ranks = jnp.where(ranks[shortlist] < jnp.inf, probed, jnp.inf)
        # Screening overlooks how features interact, so twice as many as usual are refined.
        chosen = smallest(ranks, min(2 * effort.starts, len(ranks)))
        found = jax.vmap(
            lambda p: refine(space.pinned(masks.discrete, p), goal, p, effort.steps, active)
        )(points[chosen])
        ranks = jnp.where(ranks[chosen] < jnp.inf, found.rank, jnp.inf)
        return _best(found._replace(rank=ranks), space, goal)

    # First the categories alone, with integers treated as continuous, so that the integers start
    # near their best values however far those are from the row's.
    if masks.integer.any() and masks.groups:
        turned = vary(space, start, effort.variations, integers=False)
        points, ranks = screened(turned, start, masks.grouped)
        start = points[jnp.argmin(ranks)]

    def improve(centre: Array) -> Optimum:
        points = vary(space, centre, effort.variations, integers=True)
        # The row's own discrete values, and those of any candidate, are always in the running.
        known = jnp.concatenate([space.row[np.newaxis], offered])
        own = jnp.where(masks.discrete[np.newaxis], known, centre[np.newaxis])
        return attempt(jnp.concatenate([points, own]), centre)

    return in_rounds(improve, round_integers(space, masks.integer, start), effort.rounds, active)
