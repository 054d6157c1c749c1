"""A knapsack, and Lagrangian bounds on the best that a partial choice from it can lead to.

For a multiplier m, `dual(m)` is the least of `terms - m * gain` over the columns still to settle.
They cannot gain g for less than `dual(m) + m * g`, whatever m is.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide
from prosf_jax.actions.separable import Separable
from prosf_jax.response.effort.scan import bisect
from prosf_jax.response.solvers.knapsack.items import BARRED, Slopes, Tables


class Totals(NamedTuple):
    """What the settled columns add up to."""

    term: Array
    fee: Array
    gain: Array

    @property
    def allowed(self) -> Array:
        """Whether none of the terms is barred."""
        return self.term < BARRED / 2


class Knapsack(NamedTuple):
    """Find the least cost that gains `amount`, or if `budgeted`, the most gain for that cost."""

    tables: Tables
    counts: Slopes
    continuous: Slopes
    cost: Separable
    amount: Array
    budgeted: bool

    def capped(self, slopes: Slopes) -> Slopes:
        """With no more room than could be used, so that every sum is finite."""
        if self.budgeted:
            terms = self.cost.terms_within(self.amount, jnp.zeros_like(self.amount))
            units = (terms / slopes.price) ** (1 / self.cost.power)
        else:
            units = divide(self.amount, slopes.weight)
        return slopes._replace(room=jnp.minimum(slopes.room, jnp.minimum(jnp.ceil(units), 1e12)))

    def duals(self, multiplier: Array) -> tuple[Array, Array]:
        """For each table, each count, and the continuous features together: its dual and usage.

        Usage is what the minimiser takes of the `amount`, and rises with the multiplier.
        """
        # A fee is added outside the square root, which costs at least as much as its square inside.
        terms = self.tables.term + self.tables.fee**2
        net = terms - multiplier * self.tables.gain
        table_dual = net.min(axis=1)
        by_choice = terms if self.budgeted else self.tables.gain
        table_usage = jnp.max(by_choice, axis=1, where=net <= table_dual[:, None], initial=0)

        def of_slopes(slopes: Slopes, whole: bool) -> tuple[Array, Array]:
            units = slopes.best_units(multiplier, self.cost.power, whole=whole)
            term = slopes.price * units**self.cost.power
            gain = slopes.weight * units
            return term - multiplier * gain, term if self.budgeted else gain

        count_dual, count_usage = of_slopes(self.counts, whole=True)
        continuous_dual, continuous_usage = of_slopes(self.continuous, whole=False)
        duals = jnp.hstack([table_dual, count_dual, continuous_dual.sum()])
        return duals, jnp.hstack([table_usage, count_usage, continuous_usage.sum()])

    def most_gains(self) -> Array:
        """What each entry of `duals` could gain at any cost."""
        counts = self.counts.weight * self.counts.room
        continuous = self.continuous.weight * self.continuous.room
        return jnp.hstack([self.tables.gain.max(axis=1), counts, continuous.sum()])

    def remaining(self, nodes: Totals) -> Array:
        """What is left of the `amount`, as a gain or as a sum of terms."""
        if self.budgeted:
            return self.cost.terms_within(self.amount, nodes.fee) - nodes.term
        return self.amount - nodes.gain

    def bound(self, nodes: Totals, multiplier: Array, dual: Array) -> Array:
        """The least cost, or minus the most gain, that each node can lead to."""
        remaining = self.remaining(nodes)
        if self.budgeted:
            return -nodes.gain - (remaining - dual) / multiplier
        further_terms = jnp.maximum(dual + multiplier * remaining, 0)
        return self.cost.total(nodes.term + further_terms, nodes.fee)

    def tighten(self, bound: Array, nodes: Totals, most_gain: Array) -> Array:
        """`bound`, given the most that the other columns could gain at any cost."""
        remaining = self.remaining(nodes)
        if self.budgeted:
            return jnp.where(remaining >= 0, jnp.maximum(bound, -nodes.gain - most_gain), jnp.inf)
        return jnp.where((remaining <= most_gain) & nodes.allowed, bound, jnp.inf)

    def multipliers(self, each_side: int) -> Array:
        """A rising grid, closest together around the one that bounds the whole problem best."""
        zero = jnp.zeros_like(self.amount)
        wanted = self.remaining(Totals(zero, zero, zero))

        def is_too_low(log_multiplier: Array) -> Array:
            _, usages = self.duals(jnp.exp(log_multiplier))
            return usages.sum() < wanted

        low, high = bisect(is_too_low, zero - 32, zero + 32, steps=14)
        centre = (low + high) / 2
        offsets = np.geomspace(0.03, 3.5, each_side)
        grid = jnp.exp(centre + jnp.asarray(np.r_[-offsets[::-1], 0, offsets], zero.dtype))
        if self.cost.power == 2 or len(self.counts.room) + len(self.continuous.room) == 0:
            return grid
        # An L1 cost's dual has a kink at each feature's price per gain, where bounds are best.
        slopes = jax.tree.map(jnp.append, self.counts, self.continuous)
        kinks = jnp.clip(divide(slopes.price, slopes.weight, grid[0]), grid[0], grid[-1])
        closeness = -jnp.abs(jnp.log(kinks) - centre)
        _, nearest = jax.lax.top_k(closeness, min(len(kinks), 2 * each_side))
        kinks = kinks[nearest]
        return jnp.sort(jnp.concatenate([grid[::2], kinks * (1 - 1e-6), kinks * (1 + 1e-6)]))

    def relaxed_units(
        self, nodes: Totals, count: Slopes, grid: Array, usages: Array
    ) -> tuple[Array, Array]:
        """For each node, about the best units of this count, and the multiplier that gives them."""
        power = self.cost.power
        remaining = jnp.maximum(self.remaining(nodes), 0)
        units = count.best_units(grid, power, whole=True)
        # The ends stand for multipliers of 0 and infinity, where only this count moves on.
        if self.budgeted:
            unused = count.price * (count.room**power - units[-1] ** power)
        else:
            unused = count.weight * (count.room - units[-1])
        usages = jnp.r_[0, usages, usages[-1] + unused]
        if self.budgeted and power == 2:  # The square root of usage is what rises in proportion.
            usages = jnp.sqrt(usages)
            remaining = jnp.sqrt(remaining)
        above = jnp.clip(jnp.sum(usages[None] < remaining[:, None], axis=1), 1, len(usages) - 1)
        below = above - 1
        share = jnp.clip(divide(remaining - usages[below], usages[above] - usages[below]), 0, 1)

        def interpolate(values: Array) -> Array:
            return values[below] + share * (values[above] - values[below])

        multiplier = interpolate(jnp.r_[grid[0], grid, grid[-1]])
        return interpolate(jnp.r_[0, units, count.room]), multiplier
