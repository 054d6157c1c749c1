"""The cheapest path in a box, for a diagonal metric."""

from dataclasses import field
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, root, sums
from prosf_jax._pytree import STATIC, record
from prosf_jax.actions.box import Box
from prosf_jax.actions.paths import PathPoint, embed

_FEW = 12  # Up to this many features, trying every leg of a path beats a loop.


class _Leg(NamedTuple):
    """A stretch of a path: what its stopped features add up to, and the others' share."""

    gain: Array
    square: Array
    share: Array

    def level_for(self, total: Array, squared: bool) -> Array:
        """The level, or its square, at which this leg would reach `total`."""
        return (total - (self.square if squared else self.gain)) * divide(1.0, self.share)


def _level(value: Array, squared: bool) -> Array:
    return root(value) if squared else jnp.where(value < 0, 0.0, value)


@record
class ClippedPath:
    """`clip(row + level * weights / metric)`.

    As the level rises, features stop at their bounds one by one. Once it is known which have
    stopped, the gain is linear in the level and the squared cost is linear in its square.

    Attributes:
        row: Where the path starts.
        kept: The features that the arrays below cover, which include all that may move.
        start: Where each of them starts.
        end: Where it stops, which is infinite if it has no bound.
        last: The level at which it does.
        velocity: How far it moves per level.
        share: What it gains per level, in `unit`s, and costs per squared level.
        unit: The scale taken out of the weights, so that squares neither overflow nor vanish.
    """

    row: Array
    kept: np.ndarray = field(metadata=STATIC)
    start: Array
    end: Array
    last: Array
    velocity: Array
    share: Array
    unit: Array

    @classmethod
    def build(cls, row: Array, weights: Array, metric: Array, box: Box) -> "ClippedPath":
        parts, kept = [row, weights, metric, box.low, box.high], box.free
        if not kept.all() and kept.sum() <= max(_FEW, len(row) / 2):
            parts = [part[np.flatnonzero(kept)] for part in parts]
        else:  # Picking out most of the columns would cost more than it saves.
            parts[1], kept = jnp.where(kept, weights, 0.0), np.ones_like(kept)
        start, weights, metric, low, high = parts
        worth = jax.lax.stop_gradient(jnp.abs(weights) / jnp.sqrt(metric))
        unit = jnp.where(worth.max() > 0, worth.max(), 1.0)
        # A feature worth less than the rounding of the best one would overflow the level.
        useful = worth > jnp.finfo(row.dtype).eps * unit
        weights = jnp.where(useful, weights / unit, 0.0)
        velocity = weights / metric
        end = jnp.where(useful, jnp.where(weights > 0, high, low), start)
        endless = jnp.isinf(end)
        last = (jnp.where(endless, start, end) - start) * divide(1.0, velocity)
        last = jnp.where(endless, jnp.inf, last)
        return cls(row, kept, start, end, last, velocity, weights * velocity, unit)

    @property
    def limit(self) -> Array:
        whole = self._leg(self.last < jnp.inf)
        return jnp.where(whole.share > 0, jnp.inf, self.unit * whole.gain)

    def for_gain(self, gain: Array) -> PathPoint:
        # Rounding must not leave a feature just short of its bound at the end of the path.
        finished = gain >= self.limit
        return self._reach(jnp.where(finished, 0.0, gain) / self.unit, finished, squared=False)

    def for_cost(self, cost: Array) -> PathPoint:
        # Past the end a cost may be too large to square.
        largest = float(jnp.finfo(self.row.dtype).max) ** 0.5 / 2
        return self._reach(jnp.minimum(cost, largest) ** 2, False, squared=True)

    def _reach(self, total: Array, finished: Array | bool, *, squared: bool) -> PathPoint:
        """Raise the level until the gain, or the squared cost, is `total`."""
        fixed, target = jax.lax.stop_gradient((self, total))
        find = fixed._try_all if len(self.last) <= _FEW else fixed._stop_in_rounds
        found = jnp.where(finished, jnp.inf, find(target, squared))
        leg = self._leg(self._stopped(found))
        # The leg gives the gradient only: at a kink, rounding can put its own level far too low.
        level = _level(leg.level_for(total, squared), squared)
        level = jnp.where(leg.share > 0, found, 0.0) + (level - jax.lax.stop_gradient(level))
        moving = self.start + level * self.velocity
        arrived = (leg.share == 0) | jnp.where(
            self.velocity > 0, moving >= self.end, moving <= self.end
        )
        return PathPoint(
            embed(jnp.where(arrived, self.end, moving), self.kept, self.row),
            self.unit * (leg.gain + leg.share * level),
            root(leg.square + leg.share * level * level),
        )

    def _stopped(self, level: Array) -> Array:
        return self.last <= jnp.minimum(level, jnp.finfo(level.dtype).max)

    def _leg(self, stopped: Array) -> _Leg:
        last = jnp.where(stopped, self.last, 0.0)
        gain = self.share * last
        return _Leg(*sums(gain, gain * last, jnp.where(stopped, 0.0, self.share)))

    def _try_all(self, total: Array, squared: bool) -> Array:
        """Any wrong leg underestimates the level, so the right one gives the highest."""
        legs = jax.vmap(lambda own: self._leg(self.last < own))(self.last)
        # Leg by leg, this fuses into one vectorised loop over many totals; `max` would not.
        levels = (leg.level_for(total, squared) for leg in map(_Leg, *legs))
        return _level(reduce(jnp.maximum, levels), squared)

    def _stop_in_rounds(self, total: Array, squared: bool) -> Array:
        """Each round underestimates the level, so the stopped set only grows: d rounds at most."""

        def grow(levels: tuple[Array, Array]) -> tuple[Array, Array]:
            value = self._leg(self._stopped(levels[1])).level_for(total, squared)
            return levels[1], jnp.maximum(levels[1], _level(value, squared))

        start = jnp.full_like(total, -1), _level(total * divide(1.0, self.share.sum()), squared)
        return jax.lax.while_loop(lambda levels: levels[1] > levels[0], grow, start)[1]
