"""A better seed for a cost with kinks, as L1 has.

The cheapest move then changes only a few features, and each choice of those has local optima of its
own. So each round keeps part of the best move, spends the rest of its cost on a few other features,
and descends from the variations that score highest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.chunks import varying_like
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


class _Best(NamedTuple):
    point: Array
    cost: Array


_State = tuple[_Best, Array, Array]


def _variations(rounds: int, count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """How much of each feature's change to keep, and a sparse direction; the same every time."""
    random = np.random.default_rng(0)
    by_feature, by_move = (rounds, count, size), (rounds, count, 1)
    kept = (random.random(by_feature) < 0.7) & (random.random(by_move) < 0.6)
    share = random.random(by_move) ** 0.5
    chosen = random.random(by_feature).argsort() <= random.integers(_MOST_CHANGED, size=by_move)
    direction = chosen * random.normal(size=by_feature)
    return kept * share, direction / np.abs(direction).sum(axis=-1, keepdims=True)


def sparse_seed(space: SearchSpace, start: Array, effort: Effort, active: Array) -> Array:
    """An accepted point that is cheaper than `start`, or else `start`."""
    low, high = space.limits()
    drawn = _variations(effort.rounds, max(effort.variations // 2, 1), len(low))
    kept, directions = (jnp.asarray(draw, start.dtype) for draw in drawn)
    axes = jnp.eye(len(low), dtype=start.dtype)
    unit_moves = jax.vmap(space.raw_point)(jnp.vstack([axes, -axes]))
    prices = jax.vmap(space.cost_to)(unit_moves).reshape(2, -1)

    def varied(best: Array, kept: Array, direction: Array) -> Array:
        base = kept * best
        length = left = jnp.abs(best).sum() - jnp.abs(base).sum()
        for _ in range(3):  # What a bound cuts off goes to the other features.
            point = jnp.clip(base + length * direction, low, high)
            length *= jnp.minimum(divide(left, jnp.abs(point - base).sum()), 10)
        return point

    def improve(state: _State) -> _State:
        best, turn, idle = state
        centre = space.coordinates(best.point)
        steps = jax.vmap(varied, (None, 0, 0))(centre, kept[turn], directions[turn])
        scores = jax.vmap(space.score_at)(steps)
        chosen = diverse(steps, -scores, 2 * effort.starts, _ALIKE)
        ends = jax.vmap(_descend, (None, None, 0))(space, prices, steps[chosen])
        cheapest = _Best(ends.point[ends.cost.argmin()], ends.cost.min())
        idle = jnp.where(cheapest.cost < 0.999 * best.cost, 0, idle + 1)
        return select(cheapest.cost < best.cost, cheapest, best), turn + 1, idle

    def unfinished(state: _State) -> Array:
        _, turn, idle = state
        return active & (turn < effort.rounds) & (idle < _PATIENCE)

    cost = jnp.where(space.score(start) >= 0, space.cost_to(start), jnp.inf)
    first = _Best(start, cost), jnp.int32(0), jnp.int32(0)
    best, _, _ = jax.lax.while_loop(unfinished, improve, varying_like(first, cost))
    return best.point


def _descend(space: SearchSpace, prices: Array, start: Array) -> _Best:
    """The cheapest accepted point that proximal gradient steps meet on their way, and its cost.

    Unlike `refine`, it takes every step, and averages the score's slope with the earlier ones. So
    it crosses a ridge of the score from side to side, and makes its way along it.
    """
    low, high = space.limits()
    up, down = prices
    sizes = jnp.abs(start).sum() * jnp.asarray(_STEP_SIZES, start.dtype)

    def step(state: _State, size: Array) -> tuple[_State, None]:
        best, at, slope = state
        score, latest = jax.value_and_grad(space.score_at)(at)
        cost = space.cost_to(space.raw_point(at))
        slope = jnp.where(size == sizes[0], latest, (slope + latest) / 2)
        rise, steepest = sums(slope * at, jnp.abs(slope))
        needed = rise + _BEYOND * jnp.abs(rise) - score

        def pushed(shift: Array) -> tuple[Array, Array]:
            """The point after a step up the slope and soft thresholding, and the score it lacks."""
            point = at + shift * slope
            point = jnp.clip(point - jnp.clip(point, -size * down, size * up), low, high)
            return point, needed - jnp.sum(slope * point)

        def narrow(shift: Array, ratio: Array) -> tuple[Array, None]:
            return jnp.where(pushed(shift * ratio)[1] > 0, shift * ratio, shift), None

        ratios = jnp.asarray(_RATIOS, start.dtype)
        shift, _ = jax.lax.scan(narrow, divide(size / 8, steepest), ratios)
        near, lacks = pushed(shift)
        far, far_lacks = pushed(shift * ratios[-1])
        move = near + (far - near) * jnp.clip(divide(lacks, lacks - far_lacks, 1.0), 0, 1) - at
        following = at + move * jnp.minimum(divide(4 * size, jnp.abs(move).sum()), 1)
        best = select((score >= 0) & (cost < best.cost), _Best(at, cost), best)
        return (best, following, slope), None

    nothing_yet = _Best(start, jnp.full((), jnp.inf, start.dtype))
    first = varying_like((nothing_yet, start, jnp.zeros_like(start)), start)
    (best, _, _), _ = jax.lax.scan(step, first, sizes)
    return _Best(space.point(best.point), best.cost)
