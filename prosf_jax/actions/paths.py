"""Cheapest paths: for each gain in a linear score, the least costly move of one row."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, root
from prosf_jax._pytree import record
from prosf_jax.actions.box import Box


class PathPoint(NamedTuple):
    """A place on a path: the features, what the score has gained, and what that has cost."""

    point: Array
    gain: Array
    cost: Array


class Path(Protocol):
    """A path ends where the rules stop it; asking for more than that gives its end."""

    @property
    def limit(self) -> Array:
        """The most that the score can gain, possibly `inf`."""

    def for_gain(self, gain: Array) -> PathPoint:
        """The cheapest move that gains this much."""

    def for_cost(self, cost: Array) -> PathPoint:
        """The move that gains the most for this cost."""


def embed(part: Array, mask: np.ndarray, row: Array) -> Array:
    """`row` with the entries in `mask` replaced by `part`. Unlike a scatter, this gather fuses."""
    if mask.all():
        return part
    if not mask.any():
        return row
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

    def for_gain(self, gain: Array) -> PathPoint:
        return self.for_cost(divide(gain, self.rate))

    def for_cost(self, cost: Array) -> PathPoint:
        cost = jnp.where(self.rate > 0, cost, 0.0)
        return PathPoint(self.row + cost * self.direction, cost * self.rate, cost)


@record
class SquaredPath:
    """Another path, at the square of its cost."""

    inner: Path

    @property
    def limit(self) -> Array:
        return self.inner.limit

    def for_gain(self, gain: Array) -> PathPoint:
        stop = self.inner.for_gain(gain)
        return stop._replace(cost=stop.cost**2)

    def for_cost(self, cost: Array) -> PathPoint:
        stop = self.inner.for_cost(root(cost))
        return stop._replace(cost=stop.cost**2)


@record
class GreedyPath:
    """Under an L1 cost: use up features in order of gain per cost.

    Attributes:
        row: Where the path starts.
        box: Its limits.
        weights: Those of the score.
        prices: The cost of a unit of each feature, in the direction that gains.
        rank: Each feature's place in the order of use.
    """

    row: Array
    box: Box
    weights: Array
    prices: Array
    rank: Array

    @classmethod
    def build(cls, row: Array, weights: Array, up: Array, down: Array, box: Box) -> "GreedyPath":
        prices = jnp.where(weights > 0, up, down)
        worth = jax.lax.stop_gradient(jnp.where(box.free, jnp.abs(weights), 0.0) / prices)
        # A feature worth less than the rounding of the best one would overflow its gradient.
        weights = jnp.where(worth > jnp.finfo(row.dtype).eps * worth.max(), weights, 0.0)
        return cls(row, box, weights, prices, jnp.argsort(jnp.argsort(-worth)))

    @property
    def limit(self) -> Array:
        endless, room = self._room()
        return jnp.where(endless.any(), jnp.inf, jnp.sum(room * jnp.abs(self.weights)))

    @property
    def corners(self) -> Array:
        """The gains at which one feature takes over from another."""
        return self._before(jnp.abs(self.weights))

    def for_gain(self, gain: Array) -> PathPoint:
        return self._fill(jnp.abs(self.weights), gain, gain >= self.limit)

    def for_cost(self, cost: Array) -> PathPoint:
        return self._fill(self.prices, cost, jnp.asarray(False))

    def _end(self) -> Array:
        bound = jnp.where(self.weights > 0, self.box.high, self.box.low)
        return jnp.where(self.weights == 0, self.row, bound)

    def _room(self) -> tuple[Array, Array]:
        """Which features have no bound, and how far the others may move."""
        end = self._end()
        endless = jnp.isinf(end)
        return endless, jnp.sign(self.weights) * (jnp.where(endless, self.row, end) - self.row)

    def _before(self, rates: Array) -> Array:
        """How much of `rates` the earlier features use up before each one starts."""
        endless, room = self._room()
        used = jnp.where(endless, jnp.inf, rates * room)[jnp.argsort(self.rank)]
        return jnp.concatenate([jnp.zeros_like(used[:1]), jnp.cumsum(used[:-1])])[self.rank]

    def _fill(self, rates: Array, total: Array, finished: Array) -> PathPoint:
        """Move features in order until the sum of `rates` times their steps is `total`."""
        endless, room = self._room()
        before = self._before(rates)
        left = jnp.where(total > before, total - jnp.where(total > before, before, 0.0), 0.0)
        amount = divide(left, rates)
        full = ~endless & (finished | (amount >= room))
        amount = jnp.where(full, room, amount)
        point = self.box.clip(self.row + jnp.sign(self.weights) * amount)
        point = jnp.where(full, self._end(), point)
        gain = jnp.sum(jnp.abs(self.weights) * amount)
        return PathPoint(point, gain, jnp.sum(self.prices * amount))
