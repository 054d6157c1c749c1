"""Following the gradient to the boundary, and telling whether that was enough.

Where a model is nearly linear between a row and the boundary, it is. That is checked with a few
dozen scores, at a small part of the cost of a whole search.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solvers.gradient.descent import Optimum, refine
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import MinCost
from prosf_jax.response.solvers.gradient.seeds import ALIKE, spread_rays
from prosf_jax.response.solvers.gradient.space import SearchSpace, direction_of, length_of

_STEPS = 8
_STRAIGHT = 0.8  # The least cosine between the score's slopes at the two ends of the move.
_FURTHER = 1.15  # A flat boundary is further than this in any direction that is not `ALIKE`.


def first_try(space: SearchSpace, pool: SeedPool, effort: Effort) -> Optimum:
    """The crossing that the gradient leads to, `converged` only if nothing casts doubt on it."""

    def uphill(point: Array) -> Array:
        return direction_of(jax.grad(space.score_at)(space.coordinates(point)))

    def probe(coordinates: Array) -> Array:
        return space.score(space.box.clip(space.raw_point(coordinates)))

    score, slope = jax.value_and_grad(space.score)(space.row)
    seed = space.path(slope).for_gain(jnp.abs(score)).point
    optimum = refine(space, MinCost(), seed, min(effort.steps, _STEPS), jnp.asarray(True))
    straight = jnp.sum(uphill(space.row) * uphill(optimum.point)) >= _STRAIGHT

    # Look for another accepted region, at about the cost that was found.
    move = space.coordinates(optimum.point)
    rays = jnp.asarray(spread_rays(effort.rays, len(move)), move.dtype)
    if effort.neighbours:
        rays = jnp.vstack([rays, direction_of(space.coordinates(_nearest_across(space, pool)))])
    far = jnp.where(dot(rays, direction_of(move)) < ALIKE, _FURTHER, 0.99)
    probes = rays * far[:, np.newaxis] * length_of(move)
    alone = jnp.all(jax.vmap(probe)(probes) < 0)
    return optimum._replace(converged=optimum.converged & optimum.feasible & straight & alone)


def _nearest_across(space: SearchSpace, pool: SeedPool) -> Array:
    """The pool's nearest row with the other decision. Over many rows, this is a matrix product."""
    others = (pool.rows - pool.centre[np.newaxis]) / space.units[np.newaxis]
    row = (space.row - pool.centre) / space.units
    lengths = jnp.sum(others**2, axis=1) - 2 * dot(others, row)
    return pool.rows[jnp.argmin(jnp.where(space.sign * pool.score >= 0, lengths, jnp.inf))]
