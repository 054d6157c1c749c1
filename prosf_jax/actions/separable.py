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
        own, fee = row[features], self.fees[category]
        allowed = (box.high[features] >= 1) & (own == 0) & ~jnp.any(box.low[features] > 0)
        if fee is None:
            return self.up[features] + own @ self.down[features], jnp.zeros_like(own), allowed
        price = jnp.full_like(own, fee)
        return (0 * price, price, allowed) if self.rooted else (price, 0 * price, allowed)

    def path(self, row: Array, weights: Array, box: Box, features: np.ndarray) -> Path:
        """The cheapest path of these features alone. Its cost is the sum of their terms."""
        up, down, free = self.up[features], self.down[features], np.ones(len(features), bool)
        along = jnp.where(weights[features] > 0, up, down)
        cost = WeightedL1(up, down=down) if self.power == 1 else Squared(along)
        own = Box(box.low[features], box.high[features], free, box.bounded)
        path = cost._path(row[features], weights[features], own)
        assert path is not None
        return path


def as_separable(cost: Cost, masks: FeatureMasks) -> Separable | None:
    """None if the cost of changing one column may depend on the others."""
    no_fees = (None,) * len(masks.groups)
    if isinstance(cost, WeightedL1):
        return Separable(cost.prices, cost._down, no_fees, 1, False)
    if isinstance(cost, Mahalanobis | Squared) and cost.metric.ndim == 1:
        return Separable(cost.metric, cost.metric, no_fees, 2, isinstance(cost, Mahalanobis))
    if isinstance(cost, Asymmetric):
        return Separable(cost.up, cost.down, no_fees, 2, True)
    if not isinstance(cost, Switching) or isinstance(cost.base, Switching):
        return None
    places = {frozenset(group): place for place, group in enumerate(cost.one_hot)}
    movable = {group for group in places if not masks.frozen[list(group)].all()}
    groups, base = list(map(frozenset, masks.groups)), as_separable(cost.base, masks)
    if base is None or not movable <= set(groups):
        return None
    return replace(
        base, fees=tuple(cost.prices[places[g]] if g in places else None for g in groups)
    )
