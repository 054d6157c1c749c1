"""Costs that add up over columns, in the one form that the exact discrete solvers work on."""

from dataclasses import field, replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import root
from prosf_jax._pytree import STATIC, record
from prosf_jax.actions.box import Box
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.mahalanobis import Asymmetric, Mahalanobis, Squared
from prosf_jax.actions.paths import Path
from prosf_jax.actions.prices import Switching, WeightedL1
from prosf_jax.actions.rules import FeatureMasks


@record
class Separable:
    """`sum of terms`, or its square root if `rooted`, plus a fee for each category that switches.

    A feature's term is its price, `up` or `down`, times the size of its step to the `power`.

    Attributes:
        up: The (d,) prices of a rise.
        down: Those of a fall.
        fees: One for each category that can move, or None where its features are priced instead.
        power: 1 or 2.
        rooted: Whether the terms add up as squares do in a distance.
    """

    up: Array
    down: Array
    fees: tuple[Array | None, ...]
    power: int = field(metadata=STATIC)
    rooted: bool = field(metadata=STATIC)

    def terms(self, step: Array, features: np.ndarray | int) -> Array:
        return jnp.where(step > 0, self.up[features], self.down[features]) * abs(step) ** self.power

    def total(self, terms: Array, fees: Array) -> Array:
        return (root(terms) if self.rooted else terms) + fees

    def terms_within(self, budget: Array, fees: Array) -> Array:
        """The sum of terms that a budget leaves room for; negative if the fees alone pass it."""
        left = budget - fees
        return left * abs(left) if self.rooted else left

    def switches(
        self, category: int, features: np.ndarray, row: Array, box: Box
    ) -> tuple[Array, Array, Array]:
        """For each level: the term and the fee of switching to it, and whether that is allowed."""
        levels = row[features]
        allowed = (box.high[features] >= 1) & (levels == 0) & ~jnp.any(box.low[features] > 0)
        zeros = jnp.zeros_like(levels)
        if (fee := self.fees[category]) is None:
            return self.up[features] + levels @ self.down[features], zeros, allowed
        fees = jnp.full_like(levels, fee)
        # Unless the terms are under a root, a fee is just another term.
        return (zeros, fees, allowed) if self.rooted else (fees, zeros, allowed)

    def path(self, row: Array, weights: Array, box: Box, features: np.ndarray) -> Path:
        """The cheapest path of these features alone. Its cost is the sum of their terms."""
        up, down = self.up[features], self.down[features]
        along = jnp.where(weights[features] > 0, up, down)
        cost = WeightedL1(up, down=down) if self.power == 1 else Squared(along)
        part = Box(box.low[features], box.high[features], np.ones(len(features), bool), box.bounded)
        path = cost._path(row[features], weights[features], part)
        assert path is not None
        return path


def as_separable(cost: Cost, masks: FeatureMasks) -> Separable | None:
    """None if the cost of changing one column may depend on the others."""
    no_fees = (None,) * len(masks.groups)
    if isinstance(cost, WeightedL1):
        return Separable(cost.prices, cost._down, no_fees, power=1, rooted=False)
    if isinstance(cost, Mahalanobis | Squared) and cost.metric.ndim == 1:
        return Separable(cost.metric, cost.metric, no_fees, 2, rooted=isinstance(cost, Mahalanobis))
    if isinstance(cost, Asymmetric):
        return Separable(cost.up, cost.down, no_fees, power=2, rooted=True)
    if not isinstance(cost, Switching) or isinstance(cost.base, Switching):
        return None
    priced = {frozenset(group): index for index, group in enumerate(cost.one_hot)}
    movable = {group for group in priced if not masks.frozen[list(group)].all()}
    groups = list(map(frozenset, masks.groups))
    base = as_separable(cost.base, masks)
    if base is None or not movable <= set(groups):
        return None
    fees = tuple(cost.prices[priced[group]] if group in priced else None for group in groups)
    return replace(base, fees=fees)
