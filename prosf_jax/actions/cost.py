"""What makes a callable a cost, and what a solver may ask of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._numerics import divide, dot
from prosf_jax.actions.box import Box, zero_missing
from prosf_jax.actions.paths import Path, StraightPath

Cost = Callable[[Array, Array], Array]
"""A pytree called on a row and its moved version. It is 0 at rest and rises along any ray."""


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
    flat = jnp.all(weights == 0)
    step = cost.cheapest_direction(jnp.where(flat, 1.0, weights))
    direction = step * divide(1.0, cost(jnp.zeros_like(row), step))
    return StraightPath(row, direction, dot(weights, direction))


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
