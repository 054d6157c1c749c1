"""Where refinement starts. Following the gradient alone often leads to the wrong boundary."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot
from prosf_jax.response.effort.scan import bisect
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import INFEASIBLE, Goal, MaxScore, MinCost
from prosf_jax.response.solvers.gradient.space import SearchSpace, direction_of, length_of

_FRACTIONS = np.r_[1 / 64, 1 / 32, 1 / 16, 1 / 8, 3 / 16, np.arange(2, 9) / 8]
_FEW = 16  # Rows of the pool that are used if no neighbours are sought.
ALIKE = 0.85  # Two seeds whose directions have a greater cosine probably share an optimum.


def spread_rays(count: int, size: int) -> np.ndarray:
    """Unit vectors spread over the sphere, the same on every call."""
    pool = np.random.default_rng(0).normal(size=(16 * count + 1, size))
    pool /= np.linalg.norm(pool, axis=1, keepdims=True)
    chosen = []
    closest = np.full(len(pool), -1.0)  # The greatest cosine with any that is chosen.
    for _ in range(min(count, 2) if size == 1 else count):
        chosen.append(pool[np.argmin(closest)])
        closest = np.maximum(closest, pool @ chosen[-1])
    return np.reshape(chosen, (-1, size))


def smallest(values: Array, count: int) -> Array:
    """The indices of the least few values, quicker than a sort."""

    def pick(values: Array, _: None) -> tuple[Array, Array]:
        index = jnp.argmin(values)
        return jnp.where(jnp.arange(len(values)) == index, jnp.inf, values), index

    values = jnp.nan_to_num(values, nan=jnp.inf)
    return jax.lax.scan(pick, values, length=min(count, len(values)))[1]


def starting_points(
    space: SearchSpace, goal: Goal, pool: SeedPool, offered: Array, effort: Effort
) -> Array:
    """The `effort.starts` most promising points, no two of them in the same direction.

    Lines are probed from the agent's row: along the gradient, along rays, and towards the nearest
    rows on the other side of the boundary and the `offered` candidates.
    """
    origin = space.box.clip(space.row)
    score, slope = jax.value_and_grad(space.score)(origin)
    if effort.neighbours == 0:  # The pool then only shows how far the data extend.
        some = slice(None, None, -(-len(pool.rows) // _FEW))
        pool = SeedPool(pool.rows[some], pool.score[some], pool.centre)
    others = jax.vmap(space.box.clip)(pool.rows)
    lengths = jax.vmap(lambda other: length_of((other - origin) / space.units))(others)
    across = jnp.where(space.oriented(pool.score) >= 0, lengths, jnp.inf)
    near = others[smallest(across, effort.neighbours)]
    targets = jnp.concatenate([near, jax.vmap(space.box.clip)(offered)])

    # Only a crossing nearer than a known accepted point is of interest. Failing one, look as far
    # as the data, or a linear guess, reach.
    path = space.path(slope)
    guess = path.for_gain(jnp.minimum(jnp.abs(score), path.limit)).cost
    extent = space.cost_to(others[jnp.argmax(jnp.nan_to_num(lengths))])
    fallback = jnp.maximum(jnp.where(extent > 0, extent, 8.0), jnp.minimum(2 * guess, 16 * extent))
    fallback = jnp.where(extent > 0, fallback, jnp.clip(4 * guess, 8.0, 1e6))
    crossed = jax.vmap(space.score)(targets) >= 0
    known = jnp.min(jax.vmap(space.cost_to)(targets), where=crossed, initial=jnp.inf)
    horizon = goal.horizon(jnp.where(known < jnp.inf, 1.1 * known, fallback))

    rays = jnp.asarray(spread_rays(effort.rays, len(space.free)), origin.dtype)
    ends = jax.vmap(lambda ray: _at_cost(space, origin, space.raw_point(ray), horizon))(rays)
    if isinstance(goal, MaxScore):
        targets = jax.vmap(lambda target: _at_cost(space, origin, target, horizon))(targets)
    uphill = _at_cost(space, origin, space.box.clip(path.for_cost(horizon).point), horizon)
    ends = jnp.concatenate([uphill[np.newaxis], targets, ends])
    points, ranks = jax.vmap(lambda end: best_on_line(space, goal, origin, end))(ends)
    return points[diverse(jax.vmap(space.coordinates)(points), ranks, effort.starts)]


def _at_cost(space: SearchSpace, origin: Array, point: Array, cost: Array) -> Array:
    """The point on the line through `point` at this cost, taking cost as a power of length."""
    step = point - origin
    once = space.cost_to(origin + step)
    twice = space.cost_to(origin + 2 * step)
    degree = jnp.clip(jnp.log2(divide(twice, once, 2.0)), 0.5, 4)
    return origin + step * jnp.minimum(divide(cost, once, 1.0) ** (1 / degree), 1e8)


def best_on_line(space: SearchSpace, goal: Goal, origin: Array, end: Array) -> tuple[Array, Array]:
    """The best of a few points between `origin` and `end`, and its rank."""

    def at(fraction: Array | float) -> Array:
        return space.box.clip(origin + fraction * (end - origin))

    fractions = jnp.asarray([0.5, 1] if isinstance(goal, MaxScore) else _FRACTIONS, origin.dtype)
    points = jax.vmap(at)(fractions)
    ranks = jax.vmap(lambda point: goal.rank(space.score(point), space.cost_to(point)))(points)
    ranks = jnp.nan_to_num(ranks, nan=jnp.inf)
    best = jnp.argmin(ranks)
    if not isinstance(goal, MinCost):
        return points[best], ranks[best]
    inner = jnp.where(best > 0, fractions[best - 1], 0.0)
    # A score of NaN counts as not yet across.
    _, outer = bisect(lambda part: ~(space.score(at(part)) >= 0), inner, fractions[best], steps=5)
    crossing = at(outer)
    crossed = ranks[best] < INFEASIBLE
    rank = jnp.where(crossed, space.cost_to(crossing), ranks[best])
    return jnp.where(crossed, crossing, points[best]), rank


def diverse(steps: Array, ranks: Array, count: int, alike: float = ALIKE) -> Array:
    """Pick the best in turn, preferring those unlike any that were picked before."""
    directions = jax.vmap(direction_of)(steps)

    def pick(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        fresh, unused = state
        eligible = jnp.where(fresh.any(), fresh, unused)
        index = jnp.argmin(jnp.where(eligible, ranks, jnp.inf))
        unused &= jnp.arange(len(ranks)) != index
        fresh &= unused & (dot(directions, directions[index]) < alike)
        return (fresh, unused), index

    everything = jnp.ones(len(ranks), bool)
    return jax.lax.scan(pick, (everything, everything), length=min(count, len(ranks)))[1]
