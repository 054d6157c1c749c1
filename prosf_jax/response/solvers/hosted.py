"""The JAX solvers that call a search on the host, and add the gradient to what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import compress

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.callbacks import call_back
from prosf_jax._pytree import STATIC, PyTree, record
from prosf_jax._rowwise import of_row, vmap_rows
from prosf_jax.actions.box import Box
from prosf_jax.actions.rules import FeatureMasks
from prosf_jax.agents import Agent
from prosf_jax.models import Binned
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import just_below
from prosf_jax.response.host.action_set import ActionSet, Cheapest, MovableColumn, SearchSettings
from prosf_jax.response.host.additive import FULL_WORK, QUICK_WORK, AdditiveScore, Cells
from prosf_jax.response.host.ties import cheapest_confirmed, surely_crosses
from prosf_jax.response.host.trees import TreeScore
from prosf_jax.response.solver import Capabilities, Instance, Solver
from prosf_jax.response.solvers.combinatorial import (
    CombinatorialSolver,
    boxes_of,
    separable,
)
from prosf_jax.response.solvers.knapsack.items import Layout, slopes_of
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver


def movable_columns(masks: FeatureMasks) -> tuple[MovableColumn, ...]:
    numbers = np.flatnonzero(~masks.frozen & ~masks.grouped).tolist()
    columns = [MovableColumn((index,), bool(masks.integer[index]), False) for index in numbers]
    return *columns, *(MovableColumn(group, True, True) for group in masks.groups)


@jax.jit
def action_set_within(instance: Instance, boxes: Box) -> ActionSet:
    columns = movable_columns(instance._masks)
    numbers = np.array([column.features[0] for column in columns if not column.is_category], int)
    groups = [np.array(group) for group in instance._masks.groups]

    def of_one(index: Array, row: Array, box: Box) -> ActionSet:
        cost = separable(instance, index)
        levels = [jnp.where(row[group].any(), row[group].argmax(), -1) for group in groups]
        switches: PyTree = row[:0]
        fees = []
        for category, group in enumerate(groups):
            term, fee, allowed = cost.switches(category, group, row, box)
            switches = jnp.append(switches, jnp.where(allowed, term, jnp.inf))
            fees.append(fee[0])

        def by_column(by_feature: Array, by_category: Sequence[Array | int]) -> PyTree:
            return jnp.append(by_feature[numbers], jnp.array(by_category, row.dtype))

        return ActionSet(
            home=by_column(row, levels),
            low=by_column(box.low, [-1] * len(groups)),
            high=by_column(box.high, [len(group) - 1 for group in groups]),
            up=by_column(cost.up, [1] * len(groups)),
            down=by_column(cost.down, [1] * len(groups)),
            fees=by_column(jnp.zeros_like(row), fees),
            switches=switches,
            columns=columns,
            power=cost.power,
            rooted=cost.rooted,
        )

    return jax.vmap(of_one)(jnp.arange(len(instance.x)), jnp.nan_to_num(instance.x), boxes)


@jax.jit
def action_set_of(instance: Instance) -> ActionSet:
    """What the rules allow each row."""
    return action_set_within(instance, boxes_of(instance, jnp.ones(len(instance.x), bool)))


@record
class HostKnapsackSolver(KnapsackSolver):
    """For a CPU, where it compiles far faster than a beam. A row gets about `work` nodes."""

    work: int = FULL_WORK  # Not static, so that training and judging share their programs.

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> Solver:
        quick = super().for_training(instance, agents)
        return replace(self, work=QUICK_WORK) if isinstance(quick, KnapsackSolver) else quick

    def _search(
        self, instance: Instance, boxes: Box, sign: Array, amount: Array, horizon: Array | None
    ) -> tuple[Array, Array, Array]:
        first = of_row(instance.model)
        layout = Layout.of(instance)
        actions = action_set_within(instance, boxes)
        counts = np.zeros(instance.x.shape[1], int)
        codes: tuple[tuple[int, float], ...] = ()
        if isinstance(first, Binned):
            counts[layout.binned] = np.array(first._counts)[layout.binned]
            codes = first._codes

        def terms_of(model: Binned, row: Array) -> tuple[Array, Array, Array]:
            """The edges, the points of each bin and level, and the slopes."""
            slopes = slopes_of(model, layout)
            edges, points = [row[:0]], [row[:0]]
            if isinstance(model, Binned):
                is_binned = np.isin(np.arange(len(row)), layout.binned)
                edges += compress(model.edges, is_binned)
                points += compress(model.points, is_binned)
            points += [slopes[np.array(group)] for group in layout.groups]
            return jnp.concatenate(edges), jnp.concatenate(points), slopes

        by_row = vmap_rows(terms_of, (instance.model,), instance.x)
        work = jnp.full(len(sign), self.work)
        search = partial(_search_knapsacks, counts, codes)
        arguments = actions, *by_row, sign, amount, horizon, work
        return _on_host(search, instance.x, *arguments, vmap_method="broadcast_all")


def _search_knapsacks(
    counts: np.ndarray, codes: Sequence[tuple[int, float]], *arrays: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`counts` has each feature's number of edges. `vmap`'s axes become further rows."""
    shape = arrays[-1].shape
    size = int(np.prod(shape))
    x, actions, edges, points, slopes, sign, amount, horizon, work = jax.tree.map(
        lambda leaf: leaf.reshape(size, *leaf.shape[len(shape) :]), arrays
    )
    features = [column.features[0] for column in actions.columns]
    slopes = slopes[:, features] * (~actions.is_category & (counts[features] == 0))
    skipped = [[code for index, code in codes if index == feature] for feature in features]
    best = np.empty(actions.home.shape)
    values, bounds = np.zeros((2, size))
    # Rows differ in their edges only if each has a model of its own.
    starts = np.flatnonzero(np.r_[True, (edges[1:] != edges[:-1]).any(axis=1)])
    for rows in map(slice, starts, [*starts[1:], size]):
        thresholds = np.array(list(map(just_below, edges[rows.start])))
        by_column = np.split(thresholds, np.cumsum(counts[features]))[:-1]
        cells = Cells.of(actions.columns, by_column, skipped, x.dtype)
        score = AdditiveScore(cells, points[rows][:, cells.bins], slopes[rows], 0.0 * sign[rows])
        if horizon is None:
            within = score.best_within(
                actions.take(rows), amount[rows, np.newaxis], work[0] / QUICK_WORK
            )
            best[rows], gain, proved = (part[:, 0] for part in within)
            values[rows] = -gain
            bounds[rows] = np.where(proved, -gain, -np.inf)
        else:
            threshold = sign[rows] * amount[rows]
            best[rows], values[rows], bounds[rows], _ = score.cheapest(
                actions.take(rows),
                sign[rows],
                threshold,
                horizon[rows],
                SearchSettings(work[0] / FULL_WORK),
            )
    moved = actions.place(x, best[:, np.newaxis])
    return moved.reshape(*shape, -1), values.reshape(shape), bounds.reshape(shape)


@record
class TreeSolver(CombinatorialSolver):
    """For an `Ensemble`. `effort` multiplies the work that it may do on each row."""

    effort: float = field(default=1.0, metadata=STATIC)
    proves_best: bool = field(default=True, metadata=STATIC)

    @property
    def capabilities(self) -> Capabilities:
        return super().capabilities._replace(calls_host=True)

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> "TreeSolver":
        return replace(self, proves_best=False)

    def _cross(self, instance: Instance, boxes: Box, sign: Array, horizon: Array) -> Cheapest:
        points, cost, bound = self._search(instance, boxes, sign, horizon)
        points = jnp.where(points == instance.x, instance.x, points)
        return Cheapest(points, cost, bound, jnp.ones(len(cost), bool))

    def _maximise(self, instance: Instance, boxes: Box, budget: Array) -> tuple[Array, Array]:
        points, _, proved = self._search(instance, boxes, None, budget)
        return points, proved > 0

    def _search(
        self, instance: Instance, boxes: Box, sign: Array | None, cap: Array
    ) -> tuple[Array, Array, Array]:
        """With no `sign`, the caps are budgets."""
        # Rows may differ in where they take the threshold to be, but not in the trees.
        bias = vmap_rows(lambda model, _: model.bias, (instance.model,), instance.x)
        model = replace(of_row(instance.model), bias=bias)
        actions = action_set_within(instance, boxes)
        search = partial(_search_trees, self)
        return _on_host(search, instance.x, actions, model, sign, cap, vmap_method="sequential")


def _search_trees(
    solver: TreeSolver,
    x: np.ndarray,
    actions: ActionSet,
    model: Ensemble,
    sign: np.ndarray | None,
    cap: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The moved rows, their cost and its bound; or with no `sign`, their score and its proof."""
    # The copies of a row that pad a block are solved once.
    table = np.nan_to_num(
        np.column_stack([x, *jax.tree.leaves(actions), model.bias, cap]), nan=-1e38
    )
    fresh = np.r_[True, (table[1:] != table[:-1]).any(axis=1)]
    rows = np.flatnonzero(fresh)
    score = TreeScore.of(model, x, actions).take(rows)
    if sign is None:
        best = score.best_within(
            actions.take(rows), cap[rows, np.newaxis], solver.effort, proved=solver.proves_best
        )
        points, *figures = (part[:, 0] for part in best)
    else:
        settings = SearchSettings(solver.effort)
        by_row = x[rows], sign[rows], cap[rows]
        points, *figures, _ = _cross_trees(score, model, actions.take(rows), *by_row, settings)
    source = np.cumsum(fresh) - 1
    moved = actions.place(x, points[source, np.newaxis])[:, 0]
    return moved, *(figure[source] for figure in figures)


def _cross_trees(
    score: TreeScore,
    model: Ensemble,
    actions: ActionSet,
    x: np.ndarray,
    sign: np.ndarray,
    horizon: np.ndarray,
    settings: SearchSettings,
) -> Cheapest:
    """A move must clear 0 by the rounding of any library's sum, unless that sum is exact."""
    spacing = 2.0 ** np.ceil(np.log2(score.rounding + 1e-300))
    nodes = model._nodes

    def crosses(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        moved = actions.take(rows).place(x[rows], points[:, np.newaxis])[:, 0]
        total = nodes.total(score.values, moved) + score.bias[rows]
        inexact = nodes.total(score.values % spacing, moved) + score.bias[rows] % spacing > 0
        return surely_crosses(total, ~inexact, sign[rows], score.rounding, np)

    return cheapest_confirmed(score, actions, sign, 0 * sign, horizon, settings, crosses)


def _on_host(
    search: Callable[..., tuple[np.ndarray, ...]], x: Array, *arguments: object, vmap_method: str
) -> tuple[Array, Array, Array]:
    """`search(x, *arguments)`, which gives the moved rows and two numbers for each."""

    def in_precision(*inputs: object) -> tuple[np.ndarray, ...]:
        with np.errstate(over="ignore"):
            return tuple(result.astype(x.dtype) for result in search(*inputs))

    by_row = jax.ShapeDtypeStruct(x.shape[:1], x.dtype)
    shapes = jax.ShapeDtypeStruct(x.shape, x.dtype), by_row, by_row
    inputs = jax.lax.stop_gradient((x, *arguments))
    points, value, bound = call_back(in_precision, shapes, *inputs, vmap_method=vmap_method)
    return jnp.asarray(points), jnp.asarray(value), jnp.asarray(bound)
