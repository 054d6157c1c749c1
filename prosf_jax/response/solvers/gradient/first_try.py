"""Following the gradient to the boundary, and telling whether that was enough.

Where a model is nearly linear between a row and the boundary, it is. That is checked with a few
dozen scores, at a small part of the cost of a whole search.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot, root
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solvers.gradient.descent import Optimum, refine
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import INFEASIBLE, MinCost
from prosf_jax.response.solvers.gradient.seeds import ALIKE, spread_rays
from prosf_jax.response.solvers.gradient.space import SearchSpace

_STEPS = 8
_STRAIGHT = 0.8  # The least cosine between the score's slopes at the two ends of the move.
_FURTHER = 1.15  # A flat boundary is further than this in any direction that is not `ALIKE`.


def first_try(space: SearchSpace, pool: SeedPool, effort: Effort) -> Optimum:
    """The crossing that the gradient leads to, `converged` only if nothing casts doubt on it."""

    def score_at(coordinates: Array) -> Array:
        return space.score(space.box.clip(space.raw_point(coordinates)))

    def slope_at(point: Array) -> Array:
        at = space.coordinates(point)
        return _unit(jax.grad(lambda at: space.score(space.raw_point(at)))(at))

    score, slope = jax.value_and_grad(space.score)(space.row)
    seed = space.path(slope).for_gain(jnp.abs(score)).point
    found = refine(space, MinCost(), seed, min(effort.steps, _STEPS), jnp.asarray(True))
    straight = jnp.sum(slope_at(space.row) * slope_at(found.point)) >= _STRAIGHT

    # Look for another accepted region, at about the cost that was found.
    move = space.coordinates(found.point)
    rays = jnp.asarray(spread_rays(effort.rays, len(move)), move.dtype)
    if effort.neighbours:
        rays = jnp.vstack([rays, _unit(space.coordinates(_nearest_across(space, pool)))])
    far = jnp.where(dot(rays, _unit(move)) < ALIKE, _FURTHER, 0.99)
    probes = rays * far[:, np.newaxis] * root(jnp.sum(move**2))
    alone = jnp.all(jax.vmap(score_at)(probes) < 0)
    return found._replace(converged=found.converged & (found.rank < INFEASIBLE) & straight & alone)


def _unit(vector: Array) -> Array:
    return vector * divide(1.0, root(jnp.sum(vector**2)))


def _nearest_across(space: SearchSpace, pool: SeedPool) -> Array:
    """The pool's nearest row with the other decision. Over many rows, this is a matrix product."""
    others = (pool.rows - pool.centre[np.newaxis]) / space.units[np.newaxis]
    own = (space.row - pool.centre) / space.units
    lengths = jnp.sum(others**2, axis=1) - 2 * dot(others, own)
    return pool.rows[jnp.argmin(jnp.where(space.sign * pool.score >= 0, lengths, jnp.inf))]
