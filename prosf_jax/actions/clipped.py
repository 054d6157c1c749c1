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
    """A straight part of a path: the stopped features' gain and squared cost, the others' share."""

    gain: Array
    square: Array
    share: Array

    def level_for(self, total: Array, squared: bool) -> Array:
        """The level, or its square, at which this leg would reach `total`."""
        return (total - (self.square if squared else self.gain)) * divide(1.0, self.share)


def _as_level(value: Array, squared: bool) -> Array:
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
        stop_level: The level at which it does.
        velocity: How far it moves per level.
        share: What it gains per level, in `unit`s, and costs per squared level.
        unit: The scale taken out of the weights, so that squares neither overflow nor vanish.
    """

    row: Array
    kept: np.ndarray = field(metadata=STATIC)
    start: Array
    end: Array
    stop_level: Array
    velocity: Array
    share: Array
    unit: Array

    @classmethod
    def build(cls, row: Array, weights: Array, metric: Array, box: Box) -> "ClippedPath":
        kept = box.free
        arrays = (row, weights, metric, box.low, box.high)
        if not kept.all() and kept.sum() <= max(_FEW, len(row) / 2):
            start, weights, metric, low, high = (array[np.flatnonzero(kept)] for array in arrays)
        else:  # Picking out most of the columns would cost more than it saves.
            start, low, high = row, box.low, box.high
            weights = jnp.where(kept, weights, 0.0)
            kept = np.ones_like(kept)
        worth = jax.lax.stop_gradient(jnp.abs(weights) / jnp.sqrt(metric))
        unit = jnp.where(worth.max() > 0, worth.max(), 1.0)
        # A feature worth less than the rounding of the best one would overflow the level.
        useful = worth > jnp.finfo(row.dtype).eps * unit
        weights = jnp.where(useful, weights / unit, 0.0)
        velocity = weights / metric
        end = jnp.where(useful, jnp.where(weights > 0, high, low), start)
        endless = jnp.isinf(end)
        stop_level = (jnp.where(endless, start, end) - start) * divide(1.0, velocity)
        stop_level = jnp.where(endless, jnp.inf, stop_level)
        return cls(row, kept, start, end, stop_level, velocity, weights * velocity, unit)

    @property
    def limit(self) -> Array:
        last_leg = self._leg(self.stop_level < jnp.inf)
        return jnp.where(last_leg.share > 0, jnp.inf, self.unit * last_leg.gain)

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
        path, target = jax.lax.stop_gradient((self, total))
        find_level = path._try_all if len(self.start) <= _FEW else path._stop_in_rounds
        level = jnp.where(finished, jnp.inf, find_level(target, squared))
        leg = self._leg(self._stopped(level))
        # The leg gives the gradient only: at a kink, rounding can put its own level far too low.
        leg_level = _as_level(leg.level_for(total, squared), squared)
        level = jnp.where(leg.share > 0, level, 0.0)
        level += leg_level - jax.lax.stop_gradient(leg_level)
        moving = self.start + level * self.velocity
        at_bound = jnp.where(self.velocity > 0, moving >= self.end, moving <= self.end)
        point = embed(jnp.where((leg.share == 0) | at_bound, self.end, moving), self.kept, self.row)
        gain = self.unit * (leg.gain + leg.share * level)
        return PathPoint(point, gain, root(leg.square + leg.share * level * level))

    def _stopped(self, level: Array) -> Array:
        return self.stop_level <= jnp.minimum(level, jnp.finfo(level.dtype).max)

    def _leg(self, stopped: Array) -> _Leg:
        levels = jnp.where(stopped, self.stop_level, 0.0)
        gain = self.share * levels
        return _Leg(*sums(gain, gain * levels, jnp.where(stopped, 0.0, self.share)))

    def _try_all(self, total: Array, squared: bool) -> Array:
        """Any wrong leg underestimates the level, so the right one gives the highest."""
        legs = jax.vmap(lambda level: self._leg(self.stop_level < level))(self.stop_level)
        # Leg by leg, this fuses into one vectorised loop over many totals; `max` would not.
        levels = (leg.level_for(total, squared) for leg in map(_Leg, *legs))
        return _as_level(reduce(jnp.maximum, levels), squared)

    def _stop_in_rounds(self, total: Array, squared: bool) -> Array:
        """Each round underestimates the level, so the stopped set only grows: d rounds at most."""

        def grow(levels: tuple[Array, Array]) -> tuple[Array, Array]:
            _, level = levels  # The previous one, and the latest.
            value = self._leg(self._stopped(level)).level_for(total, squared)
            return level, jnp.maximum(level, _as_level(value, squared))

        start = jnp.full_like(total, -1), _as_level(total * divide(1.0, self.share.sum()), squared)
        return jax.lax.while_loop(lambda levels: levels[1] > levels[0], grow, start)[1]
