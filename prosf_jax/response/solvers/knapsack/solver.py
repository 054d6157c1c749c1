"""The solver for a score and a cost that both add up over columns."""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._execution.chunks import map_chunks, map_where
from prosf_jax._pytree import STATIC, record, select
from prosf_jax._rowwise import of_row
from prosf_jax.actions import box_around
from prosf_jax.actions.box import Box
from prosf_jax.agents import Agent
from prosf_jax.agents.agent import acts_on_distance
from prosf_jax.models import Binned, Linear
from prosf_jax.response.solver import (
    OPTIMALITY_GAP,
    Capabilities,
    Instance,
    Move,
    Solver,
    boundary_of,
    move_towards,
)
from prosf_jax.response.solvers.combinatorial import CombinatorialSolver, Crossing, separable
from prosf_jax.response.solvers.gradient.solver import ProjectedGradient
from prosf_jax.response.solvers.knapsack import items
from prosf_jax.response.solvers.knapsack.beam import Aim, Beam, Knapsack, Partial, solve_knapsack
from prosf_jax.response.solvers.knapsack.items import Items, Layout, put

_BEAMS = (
    Beam(nodes=4, children=3, multipliers=3),
    Beam(nodes=32, children=6, multipliers=6),
    Beam(nodes=96, children=8, multipliers=6),
)


@record
class KnapsackSolver(CombinatorialSolver):
    """For `Binned`, and for `Linear` with counts or categories.

    It is all in JAX, so it runs on accelerators and under any transformation.
    Every row gets the first of the `beams`, and the next one only if it is still unproved.
    """

    beams: tuple[Beam, ...] = field(default=_BEAMS, metadata=STATIC)

    @property
    def capabilities(self) -> Capabilities:
        """The seeds are for the search that `maximise_utility` may fall back on."""
        return super().capabilities._replace(uses_seeds=True)

    def maximise_utility(self, instance: Instance, agent: Agent, reference: Array) -> Move:
        """A linear score has too many best moves to walk through, but its gradient can be used."""
        if isinstance(of_row(instance.model), Binned):
            return super().maximise_utility(instance, agent, reference)
        return ProjectedGradient().maximise_utility(instance, agent, reference)

    def follow_path(self, instance: Instance, spend: Array) -> Move:
        """An accepted agent raises a linear score by its continuous features, at the least cost."""
        if isinstance(of_row(instance.model), Binned):
            return super().follow_path(instance, spend)
        boundary, rejected = boundary_of(instance), instance.score < 0

        def retreat(index: Array, row: Array, spend: Array) -> Array:
            model = of_row(instance.model, index)
            features = _layout(instance, model).continuous
            if not len(features):
                return row
            cost, box = separable(instance, index), box_around(row, of_row(instance.rules, index))
            path = cost.path(row, model.weights, box, features)
            return put(row, features, path.for_cost(cost.terms_within(spend, 0 * spend)).point)

        away = jax.vmap(retreat)(jnp.arange(len(spend)), instance.x, spend)
        return move_towards(instance, select(rejected, boundary.features, away), spend)

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> Solver:
        if isinstance(of_row(instance.model), Binned) or all(map(acts_on_distance, agents)):
            return KnapsackSolver((Beam(nodes=4, children=2, multipliers=2),))
        return ProjectedGradient().for_training(instance, agents)

    def _cross(self, instance: Instance, boxes: Box, sign: Array, horizon: Array) -> Crossing:
        fixed, fixed_boxes = jax.lax.stop_gradient((instance, boxes))
        places = jnp.arange(len(sign))
        slack, margin = jax.vmap(partial(_margins, fixed))(places, fixed.score, sign)
        gain = jnp.abs(fixed.score) + slack
        crossing = self._cheapest_choices(fixed, fixed_boxes, sign, gain, horizon)
        finish = jax.vmap(partial(_cross_continuously, instance))
        return crossing._replace(point=finish(places, crossing.point, boxes, sign, slack, margin))

    def _cheapest_choices(
        self, instance: Instance, boxes: Box, sign: Array, gain: Array, horizon: Array
    ) -> Crossing:
        """The cheapest moves that gain this much, with their continuous features left at home."""

        def unproved(value: Array, bound: Array) -> Array:
            return bound < (1 - OPTIMALITY_GAP) * jnp.minimum(value, horizon)

        aim = Aim(gain, budgeted=False)
        return Crossing(*self._solve(instance, boxes, sign, aim, horizon, unproved))

    def _maximise(self, instance: Instance, boxes: Box, budget: Array) -> tuple[Array, Array]:
        def unproved(value: Array, bound: Array) -> Array:
            return bound < value * (1 + OPTIMALITY_GAP)

        sign, aim = jnp.ones_like(budget), Aim(budget, budgeted=True)
        points, value, bound = self._solve(instance, boxes, sign, aim, budget, unproved)
        return points, ~unproved(value, bound)

    def _solve(
        self,
        instance: Instance,
        boxes: Box,
        sign: Array,
        aim: Aim,
        ceiling: Array,
        unproved: Callable[[Array, Array], Array],
    ) -> tuple[Array, Array, Array]:
        """As `_settle`. Nothing dearer than `ceiling` need be found, so at 0 a row is skipped."""
        wanted = None if aim.budgeted else ceiling > 0
        x, nothing = jnp.nan_to_num(instance.x), jnp.full_like(sign, jnp.inf)
        best = x, nothing, jnp.full_like(sign, -jnp.inf if aim.budgeted else 0)
        for beam in self.beams:

            def one(index: Array, beam: Beam = beam) -> tuple[Array, Array, Array]:
                box, own = (
                    jax.tree.map(lambda leaf: leaf[index], boxes),
                    aim._replace(amount=aim.amount[index]),
                )
                return _settle(instance, index, x[index], box, sign[index], own, beam)

            size = max(2048 // beam.nodes, 1)
            if wanted is None:
                point, value, bound = map_chunks(jax.vmap(one), len(x), size)
            else:
                point, value, bound = map_where(jax.vmap(one), wanted, best, size, gradient="none")
            point, value = select(value < best[1], (point, value), best[:2])
            best = point, value, jnp.maximum(bound, best[2])
            wanted = unproved(*best[1:])
        return best


def _layout(instance: Instance, model: Linear | Binned) -> Layout:
    return Layout.of(model, instance._masks)


def _margins(instance: Instance, index: Array, score: Array, sign: Array) -> tuple[Array, Array]:
    """How far past 0 a discrete move must take the score to outlast rounding, and any move.

    Where every sum is exact, as with whole points, a score of exactly 0 is accepted.
    """
    model, row = of_row(instance.model, index), instance.x[index]
    steps = items.slopes_of(model, _layout(instance, model))
    terms = jnp.append(steps * jnp.nan_to_num(row), model.bias)
    if isinstance(model, Binned):
        terms = jnp.append(terms, model._feature_points(row))
        steps = jnp.append(steps, model._points)
    size = jnp.abs(terms).sum() + 2 * jnp.abs(score) + jnp.abs(steps).max()
    eps = jnp.finfo(row.dtype).eps
    spacing, margin = jnp.ldexp(eps, jnp.frexp(size)[1]), (2 + len(row) ** 0.5) * eps * size
    exact = jnp.all(jnp.append(terms, steps) % spacing == 0)
    return jnp.where(exact, jnp.where(sign > 0, 0, spacing), margin), margin


def _settle(
    instance: Instance, index: Array, row: Array, box: Box, sign: Array, aim: Aim, beam: Beam
) -> tuple[Array, Array, Array]:
    """One row's best point, its value and its bound. Only a budget moves continuous features."""
    model, cost = of_row(instance.model, index), separable(instance, index)
    layout = _layout(instance, model)
    listed = Items.of(model, sign, cost, row, box, instance._masks, beam.children)
    table, counts, continuous, weights = listed
    # Scaling by a power of 2 keeps exact sums exact, and multipliers within range.
    largest = jnp.concatenate([table.gain.ravel(), counts.weight, continuous.weight]).max(initial=0)
    unit = jnp.ldexp(jnp.ones_like(largest), jnp.frexp(largest)[1])
    path = cost.path(row, weights, box, layout.continuous) if len(layout.continuous) else None

    def finish(node: Partial) -> Array:
        if aim.budgeted:
            left = cost.terms_within(aim.amount, node.fee) - node.term
            more = 0 if path is None else path.for_cost(jnp.maximum(left, 0)).gain / unit
            return jnp.where(left >= 0, -node.gain - more, jnp.inf)
        left = jnp.maximum(aim.amount - node.gain * unit, 0)
        term, limit = (0, 0) if path is None else (path.for_gain(left).cost, path.limit)
        return jnp.where(left <= limit, cost.total(node.term + term, node.fee), jnp.inf)

    sack = Knapsack(
        table._replace(gain=table.gain / unit),
        counts._replace(weight=counts.weight / unit),
        continuous._replace(weight=continuous.weight / unit),
        cost,
        aim if aim.budgeted else aim._replace(amount=aim.amount / unit),
        jax.vmap(finish),
    )
    found = solve_knapsack(sack, beam)
    point = listed.settled(layout, row, found.choices, found.units)
    if aim.budgeted and path is not None:
        left = cost.terms_within(aim.amount, found.sums.fee) - found.sums.term
        point = put(point, layout.continuous, path.for_cost(jnp.maximum(left, 0)).point)
    return jnp.where(found.value < jnp.inf, point, row), found.value, found.bound


def _cross_continuously(
    instance: Instance, index: Array, settled: Array, box: Box, sign: Array, *margins: Array
) -> Array:
    """`settled`, with its continuous features moved as far as is needed. This has gradients."""
    model, row = of_row(instance.model, index), instance.x[index]
    point, layout = (
        jnp.where(jnp.isnan(row) | (settled == row), row, settled),
        _layout(instance, model),
    )
    if not len(layout.continuous):
        return point
    weights, short = sign * items.slopes_of(model, layout), -sign * model(point)
    path = separable(instance, index).path(jnp.nan_to_num(row), weights, box, layout.continuous)
    slack, margin = margins
    gain = jnp.where(short + slack > 0, short + margin, 0.0)
    return put(point, layout.continuous, path.for_gain(gain).point)
