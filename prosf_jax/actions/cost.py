"""What makes a callable a cost, and what a solver may ask of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._numerics import divide, dot, tangent_of
from prosf_jax.actions.box import Box, zero_missing
from prosf_jax.actions.paths import Path, StraightPath

Cost = Callable[[Array, Array], Array]
"""A pytree called on a row and its moved version. It is 0 at rest and rises along any ray."""

DIRECTION_CONDITIONS = (
    "must double when the step does, as a norm does and its square does not",
    "must depend on the step alone, and not on the row",
    "must have no cheaper way to raise a score than that direction",
)
_TOLERANCE = 1e-3


class BuiltInCost(ABC):
    """A cost that knows its number of features, and its cheapest path against a linear score."""

    @abstractmethod
    def _check(self, num_features: int) -> None:
        """Refuse rows of another width."""

    @abstractmethod
    def _path(self, row: Array, weights: Array, box: Box) -> Path | None:
        """As `path_of`."""


def cost_of_move(cost: Cost, row: Array, point: Array) -> Array:
    """`cost(row, point)`, with a gradient of zero at rest, where a norm has none."""
    chex.assert_equal_shape([row, point])
    row, point = zero_missing(row, point)
    moved = jnp.any(point != row)
    elsewhere = row + 1 + jnp.abs(row) / 1024  # Differs from `row`, however large that is.
    return jnp.where(moved, cost(row, jnp.where(moved, point, elsewhere)), 0.0)


def path_of(cost: Cost, row: Array, weights: Array, box: Box) -> Path | None:
    """The cheapest way for `row` to raise a linear score, or None if that takes a search."""
    chex.assert_equal_shape([row, weights, box.low, box.high])
    if isinstance(cost, BuiltInCost):
        return cost._path(row, weights, box)
    if not hasattr(cost, "cheapest_direction") or box.bounded or not box.free.all():
        return None
    weights_or_ones = jnp.where(jnp.all(weights == 0), 1.0, weights)
    # A power of a weight may have no gradient at 0, so that is taken just beside it.
    least = jax.lax.stop_gradient(jnp.finfo(row.dtype).eps * jnp.abs(weights_or_ones).max())
    beside = cost.cheapest_direction(jnp.where(weights_or_ones == 0, least, weights_or_ones))
    step = jax.lax.stop_gradient(cost.cheapest_direction(weights_or_ones)) + tangent_of(beside)
    direction = step * divide(1.0, cost(jnp.zeros_like(row), step))
    return StraightPath(row, direction, dot(weights, direction))


@partial(jax.jit, static_argnums=1)
def broken_by_direction(cost: Any, width: int) -> Array:  # noqa: ANN401
    """For each of the `DIRECTION_CONDITIONS`, whether a few trials show this cost to break it."""
    weights = jnp.cos(jnp.arange(1.0, width + 1))
    origin = jnp.zeros_like(weights)
    step = cost.cheapest_direction(weights)
    step /= jnp.abs(step).max()
    price = cost(origin, step)
    scaled = jnp.stack([cost(origin, 4 * step) / 4, 4 * cost(origin, step / 4)])
    elsewhere = cost(origin + 1.5, origin + 1.5 + step)
    others = step[np.newaxis] + 0.1 * jnp.vstack([jnp.eye(width), -jnp.eye(width)])
    rates = jax.vmap(lambda other: dot(weights, other) / cost(origin, other))(others)
    rate = dot(weights, step) / price
    is_beaten = (rates.max() > (1 + _TOLERANCE) * rate) | (rate <= 0)
    is_off = jnp.abs(jnp.append(scaled, elsewhere) - price) > _TOLERANCE * price
    return jnp.stack([is_off[:2].any(), is_off[2], is_beaten])


def check_cost(cost: Cost, row: Array, *, at_rest: bool = True) -> None:
    """Refuse a cost that does not fit rows like this one."""
    if isinstance(cost, BuiltInCost):
        cost._check(len(row))
        return
    shape = jax.eval_shape(lambda cost: cost(row, row), cost).shape
    if shape != ():
        raise ValueError(f"cost(row, moved_row) must be one number; got shape {shape}")
    if at_rest:
        _checks.require("cost(row, row)", cost(row, row), "0", lambda v: abs(v) < 1e-5)
