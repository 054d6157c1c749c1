"""Cheapest paths: for each gain in a linear score, the least costly move of one row."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, root
from prosf_jax._pytree import record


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
