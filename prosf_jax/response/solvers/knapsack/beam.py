"""Branch and bound on a multiple-choice knapsack, breadth first and with a fixed number of nodes.

Columns are settled one at a time, coarsest first. Each partial choice gets a Lagrangian bound on
the best that it can lead to, and only the most promising are kept. The least bound among those
that were dropped is then a proof: if it is no better than the best complete choice, nothing is.

For a multiplier m, `dual(m)` is the least of `terms - m * gain` over the columns still to settle.
They cannot gain g for less than `dual(m) + m * g`, whatever m is.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide
from prosf_jax.actions.separable import Separable
from prosf_jax.response.solvers.knapsack.items import BARRED, Slopes, Tables, best_units

T = TypeVar("T")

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


class _Step(NamedTuple):
    """How one column was settled: each kept node's parent and pick, and the least bound dropped."""

    parents: Array
    picks: Array
    dropped: Array


def solve_knapsack(sack: Knapsack, beam: Beam) -> Solution:
    table_order = jnp.argsort(-sack.tables.gain.max(axis=1))
    count_order = jnp.argsort(-sack.counts.weight)
    tables = _take(sack.tables, table_order)
    counts = _take(_capped(sack, sack.counts), count_order)
    sack = sack._replace(tables=tables, counts=counts, continuous=_capped(sack, sack.continuous))
    split = len(tables.term)  # The levels from here on are counts.
    grid = _multipliers(sack, beam)
    duals, usages = map(_from_each_on, jax.vmap(partial(_duals, sack), out_axes=1)(grid))
    most = _from_each_on(_most_gains(sack))

    def bound(nodes: Partial, level: Array) -> Array:
        bounds = jax.vmap(partial(_bound, sack, nodes))(grid, duals[level])
        return _feasible(sack, nodes, most[level], bounds.max(axis=0))

    def settle_table(nodes: Partial, level: Array) -> tuple[Partial, _Step]:
        column = Partial(tables.term[level], tables.fee[level], tables.gain[level])
        children = jax.tree.map(lambda old, new: old[:, None] + new[None], nodes, column)
        bounds = bound(children, level + 1)
        picks = jnp.indices(bounds.shape, grid.dtype)[1]
        # The last choice of a table only stands for those that are not listed.
        children, listed, picks = _take((children, bounds, picks), np.s_[:, :-1])
        return _keep(children, listed, picks, bounds[:, -1].min(), beam)

    def settle_count(nodes: Partial, level: Array) -> tuple[Partial, _Step]:
        count = _take(counts, level - split)
        centre, multiplier = _relaxed(sack, nodes, count, grid, usages[level])
        highest_first = jnp.maximum(count.room + 1 - beam.children, 0)
        first = jnp.clip(jnp.ceil(centre) - beam.children // 2, 0, highest_first)
        # One more on each side, to bound all the units that are not tried.
        units = first[:, None] + jnp.arange(-1, beam.children + 1, dtype=grid.dtype)[None]
        term, fee, gain = _take(nodes, np.s_[:, None])
        term = term + count.price * units**sack.cost.power
        children = Partial(term, fee + 0 * units, gain + count.weight * units)
        node_duals, _ = jax.vmap(partial(_duals, sack))(multiplier)
        later = node_duals.sum(axis=1, where=jnp.arange(len(duals))[None] > level)
        parent = _bound(sack, nodes, multiplier, later + node_duals[:, level])
        parent = jnp.maximum(parent, bound(nodes, level))[:, None]
        bounds = _bound(sack, children, multiplier[:, None], later[:, None])
        bounds = jnp.maximum(bounds, bound(children, level + 1))
        on_offer = (units >= 0) & (units <= count.room)
        bounds = jnp.where(on_offer, bounds, jnp.inf)
        # A bound is convex in the units, so where it rises outwards it holds for all beyond.
        ends = bounds[:, [0, -1]]
        children, inside, units = _take((children, bounds, units), np.s_[:, 1:-1])
        rising = (ends >= inside[:, [0, -1]]) & (inside.min(axis=1, keepdims=True) < jnp.inf)
        outside = jnp.where(rising | ~on_offer[:, [0, -1]], jnp.maximum(ends, parent), parent)
        return _keep(children, inside, units, outside.min(), beam)

    zeros = jnp.zeros(beam.nodes, grid.dtype)
    nodes = Partial((zeros + BARRED).at[0].set(0), zeros, zeros)  # Only the first is real.
    levels = np.arange(split + len(counts.room))
    history = []
    for settle, run in (settle_table, levels[:split]), (settle_count, levels[split:]):
        if len(run):
            nodes, steps = jax.lax.scan(settle, nodes, jnp.asarray(run))
            history.append(steps)
    values = jnp.where(nodes.term < _FAILS, sack.finish(nodes), jnp.inf)
    best = jnp.argmin(values).astype(jnp.int32)
    sums, value = _take((nodes, values), best)
    if not history:
        return Solution(zeros[:0].astype(int), zeros[:0], sums, value, value)
    steps = jax.tree.map(lambda *runs: jnp.concatenate(runs), *history)

    def trace_back(node: Array, step: _Step) -> tuple[Array, Array]:
        return step.parents[node], step.picks[node]

    _, picks = jax.lax.scan(trace_back, best, steps, reverse=True)
    choices = picks[:split][jnp.argsort(table_order)].astype(int)
    units = picks[split:][jnp.argsort(count_order)]
    return Solution(choices, units, sums, value, jnp.minimum(value, steps.dropped.min()))


def _take(tree: T, index: object) -> T:
    return jax.tree.map(itemgetter(index), tree)


def _keep(
    children: Partial, bounds: Array, picks: Array, unlisted: Array, beam: Beam
) -> tuple[Partial, _Step]:
    """The most promising children. `unlisted` bounds those that were never listed."""
    width = bounds.shape[1]
    nodes, bounds, picks = jax.tree.map(jnp.ravel, (children, bounds, picks))
    if beam.nodes > _NARROW:
        bounds = jnp.where(_dominated(nodes), jnp.inf, bounds)
    promise, index = jax.lax.top_k(-bounds, beam.nodes + 1)
    index = index[:-1]
    kept = _take(nodes, index)
    kept = kept._replace(term=jnp.where(promise[:-1] > -jnp.inf, kept.term, BARRED))
    return kept, _Step(index // width, picks[index], jnp.minimum(-promise[-1], unlisted))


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
    tables = sack.tables
    # A fee is added outside the square root, which costs at least as much as its square inside.
    terms = tables.term + tables.fee**2
    net = terms - multiplier * tables.gain
    least = net.min(axis=1)
    usage = terms if sack.aim.budgeted else tables.gain
    used = jnp.max(usage, axis=1, where=net <= least[:, None], initial=0)

    def of_slopes(slopes: Slopes, whole: bool) -> tuple[Array, Array]:
        units = best_units(slopes, multiplier, sack.cost.power, whole=whole)
        term = slopes.price * units**sack.cost.power
        gain = slopes.weight * units
        return term - multiplier * gain, term if sack.aim.budgeted else gain

    count_dual, count_usage = of_slopes(sack.counts, whole=True)
    rest_dual, rest_usage = map(jnp.sum, of_slopes(sack.continuous, whole=False))
    return jnp.hstack([least, count_dual, rest_dual]), jnp.hstack([used, count_usage, rest_usage])


def _most_gains(sack: Knapsack) -> Array:
    counts, rest = (slopes.weight * slopes.room for slopes in (sack.counts, sack.continuous))
    return jnp.hstack([sack.tables.gain.max(axis=1), counts, rest.sum()])


def _from_each_on(values: Array) -> Array:
    return jax.lax.cumsum(values, axis=0, reverse=True)


def _left(sack: Knapsack, nodes: Partial) -> Array:
    """What remains of the aim's amount, as a gain or as a sum of terms."""
    if sack.aim.budgeted:
        return sack.cost.terms_within(sack.aim.amount, nodes.fee) - nodes.term
    return sack.aim.amount - nodes.gain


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
    slopes = jax.tree.map(jnp.append, sack.counts, sack.continuous)
    kinks = jnp.clip(divide(slopes.price, slopes.weight, grid[0]), grid[0], grid[-1])
    closeness = -jnp.abs(jnp.log(kinks) - centre)
    _, nearest = jax.lax.top_k(closeness, min(len(kinks), 2 * beam.multipliers))
    kinks = kinks[nearest]
    return jnp.sort(jnp.concatenate([grid[::2], kinks * (1 - 1e-6), kinks * (1 + 1e-6)]))


def _relaxed(
    sack: Knapsack, nodes: Partial, count: Slopes, grid: Array, usages: Array
) -> tuple[Array, Array]:
    """For each node, about the best units of this count, and the multiplier that gives them."""
    power = sack.cost.power
    left = jnp.maximum(_left(sack, nodes), 0)
    units = jax.vmap(lambda m: best_units(count, m, power, whole=True))(grid)
    # The ends stand for multipliers of 0 and infinity, the latter with only this count moving on.
    if sack.aim.budgeted:
        unused = count.price * (count.room**power - units[-1] ** power)
    else:
        unused = count.weight * (count.room - units[-1])
    usages = jnp.r_[0, usages, usages[-1] + unused]
    if sack.aim.budgeted and power == 2:  # The square root of usage is what rises in proportion.
        usages, left = jnp.sqrt(usages), jnp.sqrt(left)
    above = jnp.clip(jnp.sum(usages[None] < left[:, None], axis=1), 1, len(usages) - 1)
    share = jnp.clip(divide(left - usages[above - 1], usages[above] - usages[above - 1]), 0, 1)

    def interpolate(values: Array) -> Array:
        return values[above - 1] + share * (values[above] - values[above - 1])

    return interpolate(jnp.r_[0, units, count.room]), interpolate(jnp.r_[grid[0], grid, grid[-1]])
