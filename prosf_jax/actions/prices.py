"""Costs that are price lists: so much per unit of each feature, or per change of category."""

from collections.abc import Iterable
from dataclasses import field

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._pytree import STATIC, as_pytree, assign, record
from prosf_jax.actions.box import Box
from prosf_jax.actions.cost import BuiltInCost, Cost, check_cost, path_of
from prosf_jax.actions.paths import GreedyPath, Path
from prosf_jax.actions.rules import check_groups, index_groups


def _price_list(name: str, value: ArrayLike) -> Array:
    prices = _checks.floats(name, value)
    if prices.ndim != 1:
        raise ValueError(f"{name} must be a list of prices; got shape {prices.shape}")
    _checks.require(name, prices, "finite and above 0", lambda v: np.isfinite(v) & (v > 0))
    return prices


@record
class WeightedL1(BuiltInCost):
    """So much per unit of change in each feature: `prices`, or `down` for a fall if it is given.

    Examples:
        >>> float(WeightedL1([1.0, 2.0], down=[5.0, 5.0])(jnp.zeros(2), jnp.array([-1.0, 3.0])))
        11.0
    """

    prices: Array
    down: Array | None

    def __init__(self, prices: ArrayLike, *, down: ArrayLike | None = None) -> None:
        up = _price_list("prices", prices)
        assign(self, prices=up, down=None if down is None else _price_list("down", down))
        if self._down.shape != up.shape:
            raise ValueError(f"prices has {len(up)} entries, but down has {len(self._down)}")

    @property
    def _down(self) -> Array:
        return self.prices if self.down is None else self.down

    def __call__(self, row: Array, moved_row: Array) -> Array:
        """The cost of moving one row."""
        step = jnp.subtract(moved_row, row)
        rise = dot(jnp.where(step > 0, step, 0.0), self.prices)
        return rise + dot(jnp.where(step < 0, -step, 0.0), self._down)

    def _check(self, num_features: int) -> None:
        if len(self.prices) != num_features:
            count = len(self.prices)
            raise ValueError(f"prices has {count} entries, but x has {num_features} features")

    def _path(self, row: Array, weights: Array, box: Box) -> Path:
        return GreedyPath.build(row, weights, self.prices, self._down, box)


@record
class Switching(BuiltInCost):
    """A flat price for changing each category, plus `base` for the other features.

    `one_hot` lists each category's features, as in `Rules`, and `prices` has one entry for each.

    Examples:
        >>> cost = Switching(WeightedL1([1.0, 1.0, 1.0]), one_hot=[(1, 2)], prices=[4.0])
        >>> float(cost(jnp.array([0.0, 1.0, 0.0]), jnp.array([0.5, 0.0, 1.0])))
        4.5
    """

    base: Cost
    one_hot: tuple[tuple[int, ...], ...] = field(metadata=STATIC)
    prices: Array

    def __init__(self, base: Cost, *, one_hot: Iterable[Iterable[int]], prices: ArrayLike) -> None:
        groups = index_groups(one_hot)
        fees = _price_list("prices", prices)
        if len(groups) != len(fees):
            raise ValueError(f"one_hot has {len(groups)} groups, but prices has {len(fees)}")
        assign(self, base=as_pytree("base", base), one_hot=groups, prices=fees)

    def __call__(self, row: Array, moved_row: Array) -> Array:
        """The cost of moving one row."""
        row, moved_row = jnp.asarray(row), jnp.asarray(moved_row)
        members = self._members(len(row))
        # A move between real categories sets exactly one indicator. Counting what rises and what
        # falls keeps a fractional move from being free when distance is measured rules aside.
        step = (moved_row - row)[np.newaxis]
        rises, falls = (jnp.where(members & (s > 0), s, 0.0).sum(axis=1) for s in (step, -step))
        rest = self.base(row, jnp.where(members.any(axis=0), row, moved_row))
        return rest + dot(jnp.maximum(rises, falls), self.prices)

    def _members(self, num_features: int) -> np.ndarray:
        members = [np.isin(np.arange(num_features), group) for group in self.one_hot]
        return np.reshape(members, (-1, num_features)).astype(bool)

    def _check(self, num_features: int) -> None:
        check_groups(self.one_hot, num_features)
        check_cost(self.base, jnp.zeros(num_features, self.prices.dtype), at_rest=False)

    def _path(self, row: Array, weights: Array, box: Box) -> Path | None:
        can_switch = np.any(self._members(len(row)) & box.free)
        return None if can_switch else path_of(self.base, row, weights, box)
