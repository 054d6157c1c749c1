"""Branch and bound on a multiple-choice knapsack, breadth first and with a fixed number of nodes.

Columns are settled one at a time, coarsest first. Each partial choice, or node, gets a bound on
the best that it can lead to, and only the most promising are kept. The least bound among those
that were dropped is then a proof: if it is no better than the best complete choice, nothing is.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax.response.solvers.knapsack.bounds import Knapsack, Totals
from prosf_jax.response.solvers.knapsack.items import BARRED

T = TypeVar("T")

_NARROW = 32  # Up to this many nodes, sorting out the dominated ones costs more than it saves.


class Beam(NamedTuple):
    """How much work to do: partial choices kept, children of each, and multipliers on each side."""

    nodes: int
    children: int
    multipliers: int


class Solution(NamedTuple):
    """The tables' choices, the counts' units and their sums; a cost or minus a gain; its bound."""

    choices: Array
    units: Array
    totals: Totals
    value: Array
    bound: Array


class _Step(NamedTuple):
    """How one column was settled: each kept node's parent and pick, and the least bound dropped."""

    parents: Array
    picks: Array
    dropped: Array


def solve_knapsack(knapsack: Knapsack, value_of: Callable[[Totals], Array], beam: Beam) -> Solution:
    """`value_of` values one complete choice, once the continuous features have moved too."""
    table_order = jnp.argsort(-knapsack.tables.gain.max(axis=1))
    count_order = jnp.argsort(-knapsack.counts.weight)
    tables = _take(knapsack.tables, table_order)
    counts = _take(knapsack.capped(knapsack.counts), count_order)
    continuous = knapsack.capped(knapsack.continuous)
    knapsack = knapsack._replace(tables=tables, counts=counts, continuous=continuous)
    num_tables = len(tables.term)  # The columns from here on are counts.
    grid = knapsack.multipliers(beam.multipliers)
    by_column = *jax.vmap(knapsack.duals, out_axes=1)(grid), knapsack.most_gains()
    # Entry i of these covers all the columns from i on.
    duals, usages, most_gains = (jax.lax.cumsum(values, reverse=True) for values in by_column)

    def grid_bound(nodes: Totals, column: Array) -> Array:
        bounds = jax.vmap(knapsack.bound, (None, 0, 0))(nodes, grid, duals[column])
        return knapsack.tighten(bounds.max(axis=0), nodes, most_gains[column])

    def settle_table(nodes: Totals, column: Array) -> tuple[Totals, _Step]:
        choices = Totals(tables.term[column], tables.fee[column], tables.gain[column])
        children = jax.tree.map(lambda old, new: old[:, None] + new[None], nodes, choices)
        bounds = grid_bound(children, column + 1)
        picks = jnp.indices(bounds.shape, grid.dtype)[1]
        # The last choice of a table only stands for those that are not listed.
        children, listed, picks = _take((children, bounds, picks), np.s_[:, :-1])
        return _keep(children, listed, picks, bounds[:, -1].min(), beam)

    def settle_count(nodes: Totals, column: Array) -> tuple[Totals, _Step]:
        count = _take(counts, column - num_tables)
        centre, multiplier = knapsack.relaxed_units(nodes, count, grid, usages[column])
        highest_first = jnp.maximum(count.room + 1 - beam.children, 0)
        first = jnp.clip(jnp.ceil(centre) - beam.children // 2, 0, highest_first)
        # One more on each side, to bound all the units that are not tried.
        units = first[:, None] + jnp.arange(-1, beam.children + 1, dtype=grid.dtype)[None]
        term, fee, gain = _take(nodes, np.s_[:, None])
        term = term + count.price * units**knapsack.cost.power
        children = Totals(term, jnp.broadcast_to(fee, units.shape), gain + count.weight * units)
        node_duals, _ = jax.vmap(knapsack.duals)(multiplier)
        later_dual = node_duals.sum(axis=1, where=jnp.arange(len(duals))[None] > column)
        parent_bound = knapsack.bound(nodes, multiplier, later_dual + node_duals[:, column])
        parent_bound = jnp.maximum(parent_bound, grid_bound(nodes, column))[:, None]
        bounds = knapsack.bound(children, multiplier[:, None], later_dual[:, None])
        bounds = jnp.maximum(bounds, grid_bound(children, column + 1))
        on_offer = (units >= 0) & (units <= count.room)
        bounds = jnp.where(on_offer, bounds, jnp.inf)
        # A bound is convex in the units, so where it rises outwards it holds for all beyond.
        ends = bounds[:, [0, -1]]
        children, inside, units = _take((children, bounds, units), np.s_[:, 1:-1])
        rising = (ends >= inside[:, [0, -1]]) & (inside.min(axis=1, keepdims=True) < jnp.inf)
        holds_beyond = rising | ~on_offer[:, [0, -1]]
        outside = jnp.where(holds_beyond, jnp.maximum(ends, parent_bound), parent_bound)
        return _keep(children, inside, units, outside.min(), beam)

    zeros = jnp.zeros(beam.nodes, grid.dtype)
    nodes = Totals((zeros + BARRED).at[0].set(0), zeros, zeros)  # Only the first is real.
    history = []
    if num_tables:
        nodes, steps = jax.lax.scan(settle_table, nodes, jnp.arange(num_tables))
        history.append(steps)
    if len(counts.room):
        nodes, steps = jax.lax.scan(settle_count, nodes, num_tables + jnp.arange(len(counts.room)))
        history.append(steps)
    values = jnp.where(nodes.allowed, jax.vmap(value_of)(nodes), jnp.inf)
    best = jnp.argmin(values).astype(jnp.int32)
    totals, value = _take((nodes, values), best)
    if not history:
        return Solution(zeros[:0].astype(int), zeros[:0], totals, value, value)
    steps = jax.tree.map(lambda *runs: jnp.concatenate(runs), *history)

    def trace_back(node: Array, step: _Step) -> tuple[Array, Array]:
        return step.parents[node], step.picks[node]

    _, picks = jax.lax.scan(trace_back, best, steps, reverse=True)
    choices = picks[:num_tables][jnp.argsort(table_order)].astype(int)
    units = picks[num_tables:][jnp.argsort(count_order)]
    return Solution(choices, units, totals, value, jnp.minimum(value, steps.dropped.min()))


def _take(tree: T, index: object) -> T:
    return jax.tree.map(itemgetter(index), tree)


def _keep(
    children: Totals, bounds: Array, picks: Array, unlisted: Array, beam: Beam
) -> tuple[Totals, _Step]:
    """The most promising children. `unlisted` bounds those that were never listed."""
    per_parent = bounds.shape[1]
    nodes, bounds, picks = jax.tree.map(jnp.ravel, (children, bounds, picks))
    if beam.nodes > _NARROW:
        bounds = jnp.where(_dominated(nodes), jnp.inf, bounds)
    promise, index = jax.lax.top_k(-bounds, beam.nodes + 1)  # The last is the best one dropped.
    index = index[:-1]
    kept = _take(nodes, index)
    kept = kept._replace(term=jnp.where(promise[:-1] > -jnp.inf, kept.term, BARRED))
    return kept, _Step(index // per_parent, picks[index], jnp.minimum(-promise[-1], unlisted))


def _dominated(nodes: Totals) -> Array:
    """Those that gain no more than one that is no dearer. Equal prices make many."""
    order = jnp.lexsort((-nodes.gain, nodes.term, nodes.fee))
    ranked = _take(nodes, order)

    def best_of_same_fee(earlier: Totals, later: Totals) -> Totals:
        most = jnp.maximum(earlier.gain, later.gain)
        return later._replace(gain=jnp.where(earlier.fee == later.fee, most, later.gain))

    best = jax.lax.associative_scan(best_of_same_fee, ranked)
    same_fee = ranked.fee[1:] == ranked.fee[:-1]
    beaten = jnp.append(False, same_fee & (ranked.gain[1:] <= best.gain[:-1]))
    return jnp.zeros_like(beaten).at[order].set(beaten)
