"""Cheapest paths: for each gain in a linear score, the least costly move of one row."""

from dataclasses import field
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, root
from prosf_jax._pytree import STATIC, record, select
from prosf_jax.actions.box import Box

_FEW = 12  # Up to this many features, trying every leg of a clipped path beats a loop.


class Stop(NamedTuple):
    """A place on a path: the features, what the score has gained, and what that has cost."""

    point: Array
    gain: Array
    cost: Array


class Path(Protocol):
    """A path ends where the rules stop it; asking for more than that gives its end."""

    @property
    def limit(self) -> Array:
        """The most that the score can gain, possibly `inf`."""

    def for_gain(self, gain: Array) -> Stop:
        """The cheapest move that gains this much."""

    def for_cost(self, cost: Array) -> Stop:
        """The move that gains the most for this cost."""


def spread(part: Array, mask: np.ndarray, row: Array) -> Array:
    """`row` with the entries in `mask` replaced by `part`. Unlike a scatter, this gather fuses."""
    if mask.all() or not mask.any():
        return part if mask.all() else row
    return jnp.where(mask, part[np.maximum(np.cumsum(mask) - 1, 0)], row)


@record
class StraightPath:
    """A ray on which each unit of cost moves by `direction` and gains `rate`."""

    row: Array
    direction: Array
    rate: Array

    @property
    def limit(self) -> Array:
        return jnp.where(self.rate > 0, jnp.inf, jnp.zeros_like(self.rate))

    def for_gain(self, gain: Array) -> Stop:
        return self.for_cost(divide(gain, self.rate))

    def for_cost(self, cost: Array) -> Stop:
        cost = jnp.where(self.rate > 0, cost, 0.0)
        return Stop(self.row + cost * self.direction, cost * self.rate, cost)


class _Leg(NamedTuple):
    """A stretch of a clipped path: what its stopped features add up to, and the others' share."""

    gain: Array
    square: Array
    share: Array

    def climb(self, total: Array, squared: bool) -> Array:
        """The level, or its square, at which this leg would reach `total`."""
        return (total - (self.square if squared else self.gain)) * divide(1.0, self.share)

    def level(self, total: Array, squared: bool) -> Array:
        climb = self.climb(total, squared)
        return root(climb) if squared else jnp.where(climb < 0, 0.0, climb)


@record
class ClippedPath:
    """`clip(row + level * weights / metric)`, the cheapest path in a box for a diagonal metric.

    As the level rises, features stop at their bounds one by one. Once it is known which have
    stopped, the gain is linear in the level and the squared cost is linear in its square.

    Attributes:
        row: Where the path starts.
        free: The features that may move; the arrays below cover only those.
        box: Their intervals.
        pace: How far each moves per level.
        share: What each gains per level, in `unit`s, and costs per squared level.
        room: How far each may move, `inf` if it has no bound.
        end: Where it then stands.
        end_gain: What it has then gained, in `unit`s.
        end_square: What it has then added to the squared cost.
        unit: The scale taken out of the weights, so that squares neither overflow nor vanish.
    """

    row: Array
    free: np.ndarray = field(metadata=STATIC)
    box: Box
    pace: Array
    share: Array
    room: Array
    end: Array
    end_gain: Array
    end_square: Array
    unit: Array

    @classmethod
    def build(cls, row: Array, weights: Array, metric: Array, box: Box) -> "ClippedPath":
        free = np.flatnonzero(box.free)
        start, weights, metric = row[free], weights[free], metric[free]
        inner = Box(box.low[free], box.high[free], box.free[free], box.bounded)
        worth = jax.lax.stop_gradient(jnp.abs(weights) / jnp.sqrt(metric))
        unit = jnp.where(worth.max() > 0, worth.max(), 1.0)
        # A feature worth less than the rounding of the best one would overflow the level.
        useful = worth > jnp.finfo(row.dtype).eps * unit
        weights = jnp.where(useful, weights / unit, 0.0)
        bound = jnp.where(weights > 0, inner.high, inner.low)
        endless = useful & jnp.isinf(bound)
        end = jnp.where(useful & ~endless, bound, start)
        step = end - start
        return cls(
            row=row,
            free=box.free,
            box=inner,
            pace=weights / metric,
            share=weights**2 / metric,
            room=jnp.where(endless, jnp.inf, jnp.abs(step)),
            end=end,
            end_gain=weights * step,
            end_square=metric * step**2,
            unit=unit,
        )

    @property
    def limit(self) -> Array:
        return jnp.where(jnp.isinf(self.room).any(), jnp.inf, self.unit * self.end_gain.sum())

    def for_gain(self, gain: Array) -> Stop:
        # Rounding must not leave a feature just short of its bound at the end of the path.
        finished = gain >= self.limit
        return self._reach(jnp.where(finished, 0.0, gain) / self.unit, finished, squared=False)

    def for_cost(self, cost: Array) -> Stop:
        finished = ~jnp.isinf(self.room).any() & (cost**2 >= self.end_square.sum())
        # Past the end a cost may be too large to square.
        return self._reach(jnp.where(finished, 0.0, cost) ** 2, finished, squared=True)

    def _reach(self, total: Array, finished: Array, *, squared: bool) -> Stop:
        """Raise the level until the gain, or the squared cost, is `total`."""
        find = self._try_all if len(self.room) <= _FEW else self._stop_in_rounds
        leg = select(finished, self._leg(np.ones(len(self.room), bool)), find(total, squared))
        level = leg.level(total, squared)
        moving = self.box.clip(self.row[np.flatnonzero(self.free)] + level * self.pace)
        return Stop(
            spread(jnp.where(finished, self.end, moving), self.free, self.row),
            self.unit * (leg.gain + leg.share * level),
            root(leg.square + leg.share * level * level),
        )

    def _leg(self, stopped: Array | np.ndarray) -> _Leg:
        gain, square = (jnp.where(stopped, e, 0.0).sum() for e in (self.end_gain, self.end_square))
        return _Leg(gain, square, jnp.where(stopped, 0.0, self.share).sum())

    def _try_all(self, total: Array, squared: bool) -> _Leg:
        """Any wrong leg underestimates the level, so the right one gives the highest."""
        last = jax.lax.stop_gradient(divide(self.room, jnp.abs(self.pace)))
        legs = jax.vmap(lambda own: self._leg(last < own))(last)
        best, *others = map(_Leg, *legs)
        for leg in others:
            best = select(leg.climb(total, squared) > best.climb(total, squared), leg, best)
        return best

    def _stop_in_rounds(self, total: Array, squared: bool) -> _Leg:
        """Each round underestimates the level, so the stopped set only grows: d rounds at most."""
        fixed, target = jax.lax.stop_gradient((self, total))

        def grow(state: tuple[Array, Array]) -> tuple[Array, Array]:
            before, _ = state
            level = fixed._leg(before).level(target, squared)
            after = before | (level * jnp.abs(fixed.pace) > fixed.room)
            return after, jnp.any(after != before)

        start = fixed.room == 0, jnp.asarray(True)
        return self._leg(jax.lax.while_loop(lambda state: state[1], grow, start)[0])


@record
class SquaredPath:
    """Another path, at the square of its cost."""

    inner: Path

    @property
    def limit(self) -> Array:
        return self.inner.limit

    def for_gain(self, gain: Array) -> Stop:
        stop = self.inner.for_gain(gain)
        return stop._replace(cost=stop.cost**2)

    def for_cost(self, cost: Array) -> Stop:
        stop = self.inner.for_cost(root(cost))
        return stop._replace(cost=stop.cost**2)
