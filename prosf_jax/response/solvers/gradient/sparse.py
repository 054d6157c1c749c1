"""A better seed for a cost with kinks, as L1 has.

The cheapest move then changes only a few features, and each choice of those has local optima of its
own. So each round keeps part of the best move, spends the rest of its cost on a few other features,
and descends from the variations that score highest.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, sums
from prosf_jax._pytree import select
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.seeds import diverse
from prosf_jax.response.solvers.gradient.space import SearchSpace

_STEP_SIZES = np.geomspace(0.1, 0.003, 30)
_RATIOS = 2.0 ** np.array([8, 4, 2, 1, 0.5, 0.25])  # Each halves a bracket, in its logarithm.
_BEYOND = 5e-4  # Steps aim this share too far, so that many of them are accepted.
_ALIKE = 0.95
_MOST_CHANGED = 4
_PATIENCE = 5  # Rounds in a row that gain nothing, after which the search ends.

_State = tuple[Array, Array, Array, Array]


def _variations(rounds: int, count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """How much of each feature's change to keep, and a sparse direction; the same every time."""
    random, each, every = np.random.default_rng(0), (rounds, count, 1), (rounds, count, size)
    kept = (random.random(every) < 0.7) * (random.random(each) < 0.6) * random.random(each) ** 0.5
    chosen = random.random(every).argsort() <= random.integers(_MOST_CHANGED, size=each)
    direction = chosen * random.normal(size=every)
    return kept, direction / np.abs(direction).sum(axis=-1, keepdims=True)


def _score(space: SearchSpace, coordinates: Array) -> Array:
    return space.score(space.raw_point(coordinates))


def _cost(space: SearchSpace, coordinates: Array) -> Array:
    return space.cost_to(space.raw_point(coordinates))


def sparse_seed(space: SearchSpace, start: Array, effort: Effort, active: Array) -> Array:
    """An accepted point that is cheaper than `start`, or else `start`."""
    low, high = space.limits()
    drawn = _variations(effort.rounds, max(effort.variations // 2, 1), len(low))
    kept, directions = (jnp.asarray(own, start.dtype) for own in drawn)
    axes = jnp.eye(len(low), dtype=start.dtype)
    prices = jax.vmap(partial(_cost, space))(jnp.vstack([axes, -axes])).reshape(2, -1)

    def varied(best: Array, kept: Array, direction: Array) -> Array:
        base = kept * best
        length = left = jnp.abs(best).sum() - jnp.abs(base).sum()
        for _ in range(3):  # What a bound cuts off goes to the other features.
            point = jnp.clip(base + length * direction, low, high)
            length *= jnp.minimum(divide(left, jnp.abs(point - base).sum()), 10)
        return point

    def improve(state: _State) -> _State:
        best, least, turn, idle = state
        centre = space.coordinates(best)
        steps = jax.vmap(varied, (None, 0, 0))(centre, kept[turn], directions[turn])
        scores = jax.vmap(partial(_score, space))(steps)
        chosen = diverse(steps, -scores, 2 * effort.starts, _ALIKE)
        ends, costs = jax.vmap(_descend, (None, None, 0))(space, prices, steps[chosen])
        idle = jnp.where(costs.min() < 0.999 * least, 0, idle + 1)
        found = select(costs.min() < least, (ends[costs.argmin()], costs.min()), (best, least))
        return *found, turn + 1, idle

    cost = jnp.where(space.score(start) >= 0, space.cost_to(start), jnp.inf)
    return jax.lax.while_loop(
        lambda state: active & (state[2] < effort.rounds) & (state[3] < _PATIENCE),
        improve,
        (start, cost, jnp.int32(0), jnp.int32(0)),
    )[0]


def _descend(space: SearchSpace, prices: Array, start: Array) -> tuple[Array, Array]:
    """The cheapest accepted point that proximal gradient steps meet on their way, and its cost.

    Unlike `refine`, it takes every step, and averages the score's slope with the earlier ones. So
    it crosses a ridge of the score from side to side, and makes its way along it.
    """
    (low, high), (up, down), scale = space.limits(), prices, jnp.abs(start).sum()

    def step(state: _State, size: Array) -> tuple[_State, None]:
        at, slope, best, least = state
        (score, own), cost = jax.value_and_grad(partial(_score, space))(at), _cost(space, at)
        slope = jnp.where(size == sizes[0], own, (slope + own) / 2)
        rise, steepest = sums(slope * at, jnp.abs(slope))
        needed = rise + _BEYOND * jnp.abs(rise) - score

        def pushed(shift: Array) -> tuple[Array, Array]:
            """After a push up the slope and a pull towards rest, and what the score then lacks."""
            point = at + shift * slope
            point = jnp.clip(point - jnp.clip(point, -size * down, size * up), low, high)
            return point, needed - jnp.sum(slope * point)

        def narrow(shift: Array, ratio: Array) -> tuple[Array, None]:
            return jnp.where(pushed(shift * ratio)[1] > 0, shift * ratio, shift), None

        ratios = jnp.asarray(_RATIOS, start.dtype)
        shift = jax.lax.scan(narrow, divide(size / 8, steepest), ratios)[0]
        (near, lacks), (far, less) = pushed(shift), pushed(shift * ratios[-1])
        move = near + (far - near) * jnp.clip(divide(lacks, lacks - less, 1.0), 0, 1) - at
        following = at + move * jnp.minimum(divide(4 * size, jnp.abs(move).sum()), 1)
        best, least = select((score >= 0) & (cost < least), (at, cost), (best, least))
        return (following, slope, best, least), None

    sizes = scale * jnp.asarray(_STEP_SIZES, start.dtype)
    first = start, jnp.zeros_like(start), start, jnp.full_like(scale, jnp.inf)
    *_, best, least = jax.lax.scan(step, first, sizes)[0]
    return space.point(best), least
