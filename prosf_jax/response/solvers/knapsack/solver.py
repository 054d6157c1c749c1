"""The solver for a score and a cost that both add up over columns."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.chunks import map_chunks, map_where
from prosf_jax._numerics import tangent_of
from prosf_jax._pytree import STATIC, record, select
from prosf_jax._rowwise import of_row
from prosf_jax.actions import box_around
from prosf_jax.actions.box import Box
from prosf_jax.agents import Agent, take
from prosf_jax.agents.agent import acts_on_distance
from prosf_jax.models import Binned, Linear
from prosf_jax.response.host.action_set import Cheapest
from prosf_jax.response.host.ties import surely_crosses
from prosf_jax.response.solver import (
    OPTIMALITY_GAP,
    Capabilities,
    Instance,
    Move,
    Solver,
    boundary_of,
    is_proved,
    move_towards,
)
from prosf_jax.response.solvers.combinatorial import CombinatorialSolver, separable
from prosf_jax.response.solvers.gradient.solver import ProjectedGradient
from prosf_jax.response.solvers.knapsack import items
from prosf_jax.response.solvers.knapsack.beam import Beam, solve_knapsack
from prosf_jax.response.solvers.knapsack.bounds import Knapsack, Totals
from prosf_jax.response.solvers.knapsack.items import Layout, Slopes, put

_Found = tuple[Array, Array, Array]  # The rows that are yet to be searched; points; costs.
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
        features = Layout.of(instance).continuous

        def retreat(index: Array, row: Array, spend: Array) -> Array:
            if not len(features):
                return row
            cost = separable(instance, index)
            box = box_around(row, of_row(instance.rules, index))
            path = cost.path(row, of_row(instance.model, index).weights, box, features)
            terms = cost.terms_within(spend, jnp.zeros_like(spend))
            return put(row, features, path.for_cost(terms).point)

        away = jax.vmap(retreat)(jnp.arange(len(spend)), instance.x, spend)
        target = select(instance.score < 0, boundary_of(instance).features, away)
        return move_towards(instance, target, spend)

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> Solver:
        if isinstance(of_row(instance.model), Binned) or all(map(acts_on_distance, agents)):
            return KnapsackSolver((Beam(nodes=4, children=2, multipliers=2),))
        return ProjectedGradient().for_training(instance, agents)

    def _cross(self, instance: Instance, boxes: Box, sign: Array, horizon: Array) -> Cheapest:
        """A first search counts any score within rounding of 0 as crossing, and gives the bound.

        A row whose point may not really cross is searched again, for one that clearly does.
        """
        fixed, fixed_boxes = jax.lax.stop_gradient((instance, boxes))
        rows = jnp.arange(len(sign))
        slack, margin = jax.vmap(partial(_margins, fixed))(rows, fixed.score, sign)
        is_exact = (slack < margin) & (len(Layout.of(instance).continuous) == 0)

        def finish(instance: Instance, boxes: Box, points: Array) -> Array:
            move_on = jax.vmap(partial(_cross_continuously, instance))
            return move_on(rows, points, boxes, sign, slack, margin)

        def search(state: _Found, past: Array) -> tuple[_Found, Array]:
            wanted, *earlier = state
            gain = jnp.abs(fixed.score) + jnp.where(is_exact, slack, past * margin)
            *found, bound = self._search(
                fixed, fixed_boxes, sign, gain.clip(0), jnp.where(wanted, horizon, 0)
            )
            points, cost = select(wanted, found, earlier)
            crosses = jax.vmap(partial(_surely_crosses, fixed))
            is_sure = is_exact | crosses(rows, finish(fixed, fixed_boxes, points), sign, margin)
            return (wanted & ~is_sure & jnp.isfinite(cost), points, cost), bound

        nothing = horizon > 0, jnp.nan_to_num(fixed.x), jnp.full_like(sign, jnp.inf)
        (_, points, cost), bounds = jax.lax.scan(search, nothing, jnp.array([-1, 1], sign.dtype))
        return Cheapest(
            finish(instance, boxes, points),
            cost,
            bounds[0],
            is_proved(bounds.max(axis=0), cost, horizon),
        )

    def _maximise(self, instance: Instance, boxes: Box, budget: Array) -> tuple[Array, Array]:
        points, value, bound = self._search(instance, boxes, jnp.ones_like(budget), budget, None)
        return points, ~_is_unproved(value, bound, None)

    def _search(
        self, instance: Instance, boxes: Box, sign: Array, amount: Array, horizon: Array | None
    ) -> tuple[Array, Array, Array]:
        """The cheapest points that gain each `amount`, their costs, and lower bounds on those.

        With no `horizon`, the amounts are budgets, and minus the gain takes the place of the cost.
        """
        budgeted = horizon is None
        points = jnp.nan_to_num(instance.x)
        value = jnp.full_like(sign, jnp.inf)
        bound = jnp.full_like(sign, -jnp.inf if budgeted else 0)
        wanted = None if horizon is None else horizon > 0
        for beam in self.beams:
            solve = jax.vmap(partial(_solve_row, instance, boxes, sign, amount, budgeted, beam))
            size = max(2048 // beam.nodes, 1)
            if wanted is None:
                latest = map_chunks(solve, len(points), size)
            else:
                latest = map_where(solve, wanted, (points, value, bound), size, gradient="none")
            new_points, new_value, new_bound = latest
            points, value = select(new_value < value, (new_points, new_value), (points, value))
            bound = jnp.maximum(new_bound, bound)
            wanted = _is_unproved(value, bound, horizon)
        return points, value, bound


def _is_unproved(value: Array, bound: Array, horizon: Array | None) -> Array:
    if horizon is None:
        return bound < value * (1 + OPTIMALITY_GAP)
    return ~is_proved(bound, value, horizon)


def _terms_of(model: Linear | Binned, layout: Layout, row: Array) -> Array:
    """What adds up to the row's score."""
    terms = jnp.append(items.slopes_of(model, layout) * jnp.nan_to_num(row), model.bias)
    return jnp.append(terms, model._feature_points(row)) if isinstance(model, Binned) else terms


def _spacing(size: Array) -> Array:
    """Any sum of multiples of this is exact, up to that size."""
    return jnp.ldexp(jnp.finfo(size.dtype).eps, jnp.frexp(size)[1])


def _margins(instance: Instance, index: Array, score: Array, sign: Array) -> tuple[Array, Array]:
    """How far past 0 a discrete move must take the score to outlast rounding, and any move.

    Where every sum is exact, as with whole points, a score of exactly 0 is accepted.
    """
    model = of_row(instance.model, index)
    layout = Layout.of(instance)
    terms = _terms_of(model, layout, instance.x[index])
    steps = items.slopes_of(model, layout)
    steps = jnp.append(steps, model._points) if isinstance(model, Binned) else steps
    size = jnp.abs(terms).sum() + 2 * jnp.abs(score) + jnp.abs(steps).max()
    margin = (2 + instance.x.shape[1] ** 0.5) * jnp.finfo(size.dtype).eps * size
    exact = jnp.all(jnp.append(terms, steps) % _spacing(size) == 0)
    return jnp.where(exact, jnp.where(sign > 0, 0, _spacing(size)), margin), margin


def _surely_crosses(
    instance: Instance, index: Array, point: Array, sign: Array, margin: Array
) -> Array:
    """In whatever order its score is summed."""
    model = of_row(instance.model, index)
    terms = _terms_of(model, Layout.of(instance), point)
    exact = jnp.all(terms % _spacing(jnp.abs(terms).sum()) == 0)
    return surely_crosses(model(point), exact, sign, margin, jnp)


def _solve_row(
    instance: Instance,
    boxes: Box,
    signs: Array,
    amounts: Array,
    budgeted: bool,
    beam: Beam,
    index: Array,
) -> tuple[Array, Array, Array]:
    """One row's best point, its value and its bound. Only a budget moves continuous features."""
    row = jnp.nan_to_num(instance.x[index])
    box, sign, amount = take((boxes, signs, amounts), index)
    model = of_row(instance.model, index)
    cost = separable(instance, index)
    layout = Layout.of(instance)
    weights = sign * items.slopes_of(model, layout)
    listed = [
        items.category_table(weights, cost, row, box, layout, category, beam.children)
        for category in range(len(layout.groups))
    ]
    if len(layout.binned):
        listed.append(items.bin_table(model, sign, cost, row, box, layout))
    tables = items.stack_tables(listed, row.dtype)
    counts = Slopes.of(weights, cost, row, box, layout.counts)
    continuous = Slopes.of(weights, cost, row, box, layout.continuous)
    # Scaling by a power of 2 keeps exact sums exact, and multipliers within range.
    largest = jnp.hstack([tables.gain.ravel(), counts.weight, continuous.weight]).max(initial=0)
    unit = jnp.ldexp(jnp.ones_like(largest), jnp.frexp(largest)[1])
    knapsack = Knapsack(
        tables._replace(gain=tables.gain / unit),
        counts._replace(weight=counts.weight / unit),
        continuous._replace(weight=continuous.weight / unit),
        cost,
        amount if budgeted else amount / unit,
        budgeted,
    )
    path = cost.path(row, weights, box, layout.continuous) if len(layout.continuous) else None

    def value_of(totals: Totals) -> Array:
        if budgeted:
            left = knapsack.remaining(totals)
            further_gain = 0 if path is None else path.for_cost(jnp.maximum(left, 0)).gain / unit
            return jnp.where(left >= 0, -totals.gain - further_gain, jnp.inf)
        left = jnp.maximum(amount - totals.gain * unit, 0)
        further_term, limit = (0, 0) if path is None else (path.for_gain(left).cost, path.limit)
        return jnp.where(left <= limit, cost.total(totals.term + further_term, totals.fee), jnp.inf)

    solution = solve_knapsack(knapsack, value_of, beam)
    values = tables.value[jnp.arange(len(solution.choices)), solution.choices]
    steps = jnp.sign(weights[layout.counts]) * solution.units
    point = items.apply_choices(row, layout, values, steps)
    if budgeted and path is not None:
        left = jnp.maximum(knapsack.remaining(solution.totals), 0)
        point = put(point, layout.continuous, path.for_cost(left).point)
    return jnp.where(solution.value < jnp.inf, point, row), solution.value, solution.bound


def _cross_continuously(
    instance: Instance,
    index: Array,
    chosen: Array,
    box: Box,
    sign: Array,
    slack: Array,
    margin: Array,
) -> Array:
    """`chosen`, with its continuous features moved as far as is needed. This has gradients."""
    model = of_row(instance.model, index)
    row = instance.x[index]
    layout = Layout.of(instance)
    is_continuous = np.isin(np.arange(len(row)), layout.continuous)
    point = jnp.where(is_continuous | jnp.isnan(row) | (chosen == row), row, chosen)
    if isinstance(model, Binned):
        at_edge = (point != row) & ~instance._masks.discrete
        point += jnp.where(at_edge, tangent_of(model._nearest_edges(point)), 0.0)
    if not len(layout.continuous):
        return point
    weights = sign * items.slopes_of(model, layout)
    path = separable(instance, index).path(jnp.nan_to_num(row), weights, box, layout.continuous)
    shortfall = -sign * model(point)
    gain = jnp.where(shortfall + slack > 0, shortfall + margin, 0.0)
    return put(point, layout.continuous, path.for_gain(gain).point)
