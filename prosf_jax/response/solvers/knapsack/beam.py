"""Branch and bound on a multiple-choice knapsack, breadth first and with a fixed number of nodes.

Columns are settled one at a time, coarsest first. Each partial choice gets a Lagrangian bound on
the best that it can lead to, and only the most promising are kept. The least bound among those
that were dropped is then a proof: if it is no better than the best complete choice, nothing is.

For a multiplier m, `dual(m)` is the least of `terms - m * gain` over the columns still to settle.
They cannot gain g for less than `dual(m) + m * g`, whatever m is.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide
from prosf_jax.actions.separable import Separable
from prosf_jax.response.solvers.knapsack.items import BARRED, Slopes, Tables, best_units

_FAILS = BARRED / 2  # A sum of terms from here up includes one that is barred.
_NARROW = 32  # Up to this many nodes, sorting out the dominated ones costs more than it saves.


class Beam(NamedTuple):
    """How much work to do: partial choices kept, children of each, and multipliers on each side."""

    nodes: int
    children: int
    multipliers: int


class Aim(NamedTuple):
    """The least cost that gains `amount`, or if `budgeted`, the most gain for that cost."""

    amount: Array
    budgeted: bool


class Knapsack(NamedTuple):
    """`finish(nodes)` is the value of complete choices, once the continuous features have moved."""

    tables: Tables
    counts: Slopes
    continuous: Slopes
    cost: Separable
    aim: Aim
    finish: Callable[["Partial"], Array]


class Partial(NamedTuple):
    """What the settled columns add up to."""

    term: Array
    fee: Array
    gain: Array


class Solution(NamedTuple):
    """The tables' choices, the counts' units and their sums; a cost or minus a gain; its bound."""

    choices: Array
    units: Array
    sums: Partial
    value: Array
    bound: Array


def solve_knapsack(sack: Knapsack, beam: Beam) -> Solution:
    sack = sack._replace(
        counts=_capped(sack, sack.counts), continuous=_capped(sack, sack.continuous)
    )
    orders = jnp.argsort(-sack.tables.gain.max(axis=1)), jnp.argsort(-sack.counts.weight)
    tables, counts = (
        jax.tree.map(lambda leaf, order=order: leaf[order], own)
        for own, order in zip((sack.tables, sack.counts), orders, strict=True)
    )
    sack, split = sack._replace(tables=tables, counts=counts), len(tables.term)
    grid = _multipliers(sack, beam)
    duals, usages = (_from_each_on(own) for own in jax.vmap(lambda m: _duals(sack, m), 0, 1)(grid))
    most = _from_each_on(_most_gains(sack))

    def bound(nodes: Partial, level: Array) -> Array:
        each = jax.vmap(lambda m, dual: _bound(sack, nodes, m, dual))(grid, duals[level])
        return _feasible(sack, nodes, most[level], each.max(axis=0))

    def settle_table(nodes: Partial, level: Array) -> tuple[Partial, tuple[Array, ...]]:
        own = (part[level][np.newaxis] for part in tables[:3])
        children = Partial(*(old[:, np.newaxis] + new for old, new in zip(nodes, own, strict=True)))
        bounds, picks = bound(children, level + 1), jnp.indices(children.gain.shape, grid.dtype)[1]
        real = jax.tree.map(lambda leaf: leaf[:, :-1], (children, bounds, picks))
        return _keep(real, bounds[:, -1].min(), beam)

    def settle_count(nodes: Partial, level: Array) -> tuple[Partial, tuple[Array, ...]]:
        own = jax.tree.map(lambda leaf: leaf[level - split], counts)
        centre, multiplier = _relaxed(sack, nodes, own, grid, duals[level], usages[level])
        first = jnp.clip(
            jnp.ceil(centre) - beam.children // 2, 0, jnp.maximum(own.room + 1 - beam.children, 0)
        )
        units = (
            first[:, np.newaxis] + jnp.arange(-1, beam.children + 1, dtype=grid.dtype)[np.newaxis]
        )
        term, fee, gain = (part[:, np.newaxis] for part in nodes)
        term = term + own.price * units**sack.cost.power
        children = Partial(term, fee + 0 * units, gain + own.weight * units)
        own_duals = jax.vmap(lambda m: _duals(sack, m)[0])(multiplier)
        later = own_duals.sum(axis=1, where=jnp.arange(len(duals))[np.newaxis] > level)
        parent = _bound(sack, nodes, multiplier, later + own_duals[:, level])
        parent = jnp.maximum(parent, bound(nodes, level))[:, np.newaxis]
        bounds = _bound(sack, children, multiplier[:, np.newaxis], later[:, np.newaxis])
        bounds = jnp.maximum(bounds, bound(children, level + 1))
        on_offer = (units >= 0) & (units <= own.room)
        bounds = jnp.where(on_offer, bounds, jnp.inf)
        # A bound is convex in the units, so where it rises outwards it holds for all beyond.
        ends, inside = bounds[:, [0, -1]], bounds[:, 1:-1]
        rising = (ends >= inside[:, [0, -1]]) & (inside.min(axis=1, keepdims=True) < jnp.inf)
        outside = jnp.where(rising | ~on_offer[:, [0, -1]], jnp.maximum(ends, parent), parent)
        real = jax.tree.map(lambda leaf: leaf[:, 1:-1], (children, bounds, units))
        return _keep(real, outside.min(), beam)

    zeros = jnp.zeros(beam.nodes, grid.dtype)
    nodes, steps = Partial((zeros + BARRED).at[0].set(0), zeros, zeros), []
    for settle, levels in (
        (settle_table, np.arange(split)),
        (settle_count, split + np.arange(len(counts.room))),
    ):
        if len(levels):
            nodes, own = jax.lax.scan(settle, nodes, jnp.asarray(levels))
            steps.append(own)
    values = jnp.where(nodes.term < _FAILS, sack.finish(nodes), jnp.inf)
    best = jnp.argmin(values).astype(jnp.int32)
    sums, value = jax.tree.map(lambda leaf: leaf[best], (nodes, values))
    if not steps:
        return Solution(zeros[:0].astype(int), zeros[:0], sums, value, value)
    parents, picks, dropped = (jnp.concatenate(parts) for parts in zip(*steps, strict=True))

    def back(node: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        return step[0][node], step[1][node]

    _, chosen = jax.lax.scan(back, best, (parents, picks), reverse=True)
    choices, units = (
        own[jnp.argsort(order)]
        for own, order in zip(jnp.split(chosen, [split]), orders, strict=True)
    )
    return Solution(choices.astype(int), units, sums, value, jnp.minimum(value, dropped.min()))


def _keep(
    listed: tuple[Partial, Array, Array], unlisted: Array, beam: Beam
) -> tuple[Partial, tuple[Array, ...]]:
    """The most promising children; their parents and picks; and the least bound of the others."""
    children, bounds, picks = listed
    width, nodes = bounds.shape[1], jax.tree.map(jnp.ravel, children)
    bounds = bounds.ravel()
    if beam.nodes > _NARROW:
        bounds = jnp.where(_dominated(nodes), jnp.inf, bounds)
    least, index = jax.lax.top_k(-bounds, beam.nodes + 1)
    kept = jax.tree.map(lambda leaf: leaf[index[:-1]], nodes)
    kept = kept._replace(term=jnp.where(least[:-1] > -jnp.inf, kept.term, BARRED))
    return kept, (index[:-1] // width, picks.ravel()[index[:-1]], jnp.minimum(-least[-1], unlisted))


def _dominated(nodes: Partial) -> Array:
    """Those that gain no more than one that is no dearer. Equal prices make many."""
    order = jnp.lexsort((-nodes.gain, nodes.term, nodes.fee))
    fee, gain = nodes.fee[order], nodes.gain[order]

    def best_of_same_fee(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        return b[0], jnp.where(a[0] == b[0], jnp.maximum(a[1], b[1]), b[1])

    _, best = jax.lax.associative_scan(best_of_same_fee, (fee, gain))
    beaten = jnp.append(False, (fee[1:] == fee[:-1]) & (gain[1:] <= best[:-1]))
    return jnp.zeros_like(beaten).at[order].set(beaten)


def _capped(sack: Knapsack, slopes: Slopes) -> Slopes:
    """With no more room than could be used, so that every sum is finite."""
    amount, budgeted = sack.aim
    if budgeted:
        units = (sack.cost.terms_within(amount, 0 * amount) / slopes.price) ** (1 / sack.cost.power)
    else:
        units = divide(amount, slopes.weight)
    return slopes._replace(room=jnp.minimum(slopes.room, jnp.minimum(jnp.ceil(units), 1e12)))


def _duals(sack: Knapsack, multiplier: Array) -> tuple[Array, Array]:
    """For each table, each count, and the continuous features together: its dual, and its usage.

    Usage is what the minimiser takes of the aim's amount, and rises with the multiplier.
    """
    tables, power, budgeted = sack.tables, sack.cost.power, sack.aim.budgeted
    # A fee is added outside the square root, which costs at least as much as its square inside.
    terms = tables.term + tables.fee**2
    net = terms - multiplier * tables.gain
    least = net.min(axis=1)
    used = jnp.max(
        terms if budgeted else tables.gain, 1, where=net <= least[:, np.newaxis], initial=0
    )
    parts = [(least, used)]
    for slopes, whole in (sack.counts, True), (sack.continuous, False):
        units = best_units(slopes, multiplier, power, whole=whole)
        term, gain = slopes.price * units**power, slopes.weight * units
        own = term - multiplier * gain, term if budgeted else gain
        parts.append(own if whole else (own[0].sum(keepdims=True), own[1].sum(keepdims=True)))
    dual, usage = map(jnp.concatenate, zip(*parts, strict=True))
    return dual, usage


def _most_gains(sack: Knapsack) -> Array:
    counts, rest = (own.weight * own.room for own in (sack.counts, sack.continuous))
    return jnp.concatenate([sack.tables.gain.max(axis=1), counts, rest.sum(keepdims=True)])


def _from_each_on(values: Array) -> Array:
    return jax.lax.cumsum(values, axis=0, reverse=True)


def _left(sack: Knapsack, nodes: Partial) -> Array:
    """What remains of the aim's amount, as a gain or as a sum of terms."""
    amount, budgeted = sack.aim
    return (
        sack.cost.terms_within(amount, nodes.fee) - nodes.term if budgeted else amount - nodes.gain
    )


def _bound(sack: Knapsack, nodes: Partial, multiplier: Array, dual: Array) -> Array:
    left = _left(sack, nodes)
    if sack.aim.budgeted:
        return -nodes.gain - (left - dual) / multiplier
    return sack.cost.total(nodes.term + jnp.maximum(dual + multiplier * left, 0), nodes.fee)


def _feasible(sack: Knapsack, nodes: Partial, most: Array, bound: Array) -> Array:
    """`bound`, tightened by the most that the other columns could gain at any cost."""
    left = _left(sack, nodes)
    if sack.aim.budgeted:
        return jnp.where(left >= 0, jnp.maximum(bound, -nodes.gain - most), jnp.inf)
    return jnp.where((left <= most) & (nodes.term < _FAILS), bound, jnp.inf)


def _multipliers(sack: Knapsack, beam: Beam) -> Array:
    """A rising grid, closest together around the one that bounds the whole problem best."""
    zero = jnp.zeros_like(sack.aim.amount)
    wanted = _left(sack, Partial(zero, zero, zero))

    def halve(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        middle, step = state
        short = _duals(sack, jnp.exp(middle))[1].sum() < wanted
        return jnp.where(short, middle + step, middle - step), step / 2

    centre, _ = jax.lax.fori_loop(0, 14, halve, (zero, zero + 16))
    ratios = np.geomspace(0.03, 3.5, beam.multipliers)
    grid = jnp.exp(centre + jnp.asarray(np.r_[-ratios[::-1], 0, ratios], zero.dtype))
    if sack.cost.power == 2 or not len(sack.counts.room) + len(sack.continuous.room):
        return grid
    # Under an L1 cost the dual has a kink at each feature's price per gain, where bounds are best.
    price, weight = (
        jnp.concatenate(pair)
        for pair in zip(sack.counts[1::-1], sack.continuous[1::-1], strict=True)
    )
    kinks = jnp.clip(divide(price, weight, grid[0]), grid[0], grid[-1])
    _, nearest = jax.lax.top_k(
        -jnp.abs(jnp.log(kinks) - centre), min(len(kinks), 2 * beam.multipliers)
    )
    return jnp.sort(
        jnp.concatenate([grid[::2], kinks[nearest] * (1 - 1e-6), kinks[nearest] * (1 + 1e-6)])
    )


def _relaxed(
    sack: Knapsack, nodes: Partial, own: Slopes, grid: Array, duals: Array, usages: Array
) -> tuple[Array, Array]:
    """For each node, about the best units of this count, and the multiplier that gives them."""
    power, left = sack.cost.power, jnp.maximum(_left(sack, nodes), 0)
    units = jax.vmap(lambda m: best_units(own, m, power, whole=True))(grid)
    # The ends stand for multipliers of 0 and infinity, the latter with only this count moving on.
    top = usages[-1] + (
        own.price * (own.room**power - units[-1] ** power)
        if sack.aim.budgeted
        else own.weight * (own.room - units[-1])
    )
    usages, units = jnp.r_[0, usages, top], jnp.r_[0, units, own.room]
    grid = jnp.r_[grid[0], grid, grid[-1]]
    if sack.aim.budgeted and power == 2:  # The square root of usage is what rises in proportion.
        usages, left = jnp.sqrt(usages), jnp.sqrt(left)
    above = jnp.clip(jnp.sum(usages[np.newaxis] < left[:, np.newaxis], axis=1), 1, len(usages) - 1)
    share = jnp.clip(divide(left - usages[above - 1], usages[above] - usages[above - 1]), 0, 1)
    centre, multiplier = (
        own[above - 1] + share * (own[above] - own[above - 1]) for own in (units, grid)
    )
    return centre, multiplier
