"""Between JAX and the search over trees, which runs on the host's cores."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._execution.threads import call_back, share_out
from prosf_jax._pytree import STATIC, record
from prosf_jax._rowwise import of_row, vmap_rows
from prosf_jax.actions.box import Box
from prosf_jax.actions.rules import FeatureMasks
from prosf_jax.agents import Agent
from prosf_jax.models.ensemble import Ensemble, with_levels
from prosf_jax.models.nodes import Branching, Nodes
from prosf_jax.models.stepwise import LEAST_STEP, round_down
from prosf_jax.response.solver import OPTIMALITY_GAP, Instance
from prosf_jax.response.solvers.combinatorial import CombinatorialSolver, Found, boxes_of, separable

_ZERO = 1e-30  # A threshold within this of 0 only says on which side 0 falls.


class _Columns(NamedTuple):
    """The columns that can move: these features, and then these groups of one-hot features."""

    features: tuple[int, ...]
    whole: tuple[bool, ...]
    groups: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, masks: FeatureMasks) -> "_Columns":
        features = np.flatnonzero(~masks.frozen & ~masks.grouped)
        return cls(tuple(features.tolist()), tuple(masks.integer[features].tolist()), masks.groups)


@record
class TreeSolver(CombinatorialSolver):
    """For an `Ensemble`. It gives up on a row once it has looked at `work` leaves."""

    work: int = field(default=20_000_000, metadata=STATIC)

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> "TreeSolver":
        return TreeSolver(work=50_000)

    def _cross(self, instance: Instance, boxes: Box, sign: Array, horizon: Array) -> Found:
        return self._search(instance, boxes, sign, horizon, budgeted=False)

    def _maximise(self, instance: Instance, boxes: Box, budget: Array) -> tuple[Array, Array]:
        found = self._search(instance, boxes, jnp.ones_like(budget), budget, budgeted=True)
        return found.point, found.bound > 0

    def _search(
        self, instance: Instance, boxes: Box, sign: Array, cap: Array, *, budgeted: bool
    ) -> Found:
        # Rows may differ in where they take the threshold to be, but not in the trees.
        x, model = instance.x, of_row(instance.model)
        model = replace(model, bias=vmap_rows(lambda own, _: own.bias, (instance.model,), x))
        given = TreeRows.of(instance, boxes), model, sign, cap
        shapes = x.shape, (len(x),), (len(x),), (len(x),)
        points, costs, bounds, _ = call_back(
            partial(TreeRows.search, budgeted=budgeted, work=self.work),
            tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes),
            *jax.lax.stop_gradient(given),
            vmap_method="sequential",
        )
        return Found(jnp.where(points == x, x, points), costs, bounds)


@record
class TreeRows:
    """All that the search needs to know of some rows, whatever the trees are.

    Attributes:
        inputs: Each row, and then its level in each group that the trees read.
        low: The least value of each feature that can move.
        high: The greatest.
        levels: The term of switching to each level of each category, `inf` if that is barred.
        fees: Of each column.
        up: The price of a rise in each feature that can move.
        down: That of a fall.
    """

    inputs: Array
    low: Array
    high: Array
    levels: Array
    fees: Array
    up: Array
    down: Array
    columns: _Columns = field(metadata=STATIC)
    power: int = field(metadata=STATIC)
    rooted: bool = field(metadata=STATIC)

    @staticmethod
    def of(instance: Instance, boxes: Box) -> "TreeRows":
        columns = _Columns.of(instance._masks)
        features = np.array(columns.features, int)
        groups = _by_levels(of_row(instance.model)._nodes, columns.groups).groups

        def describe(index: Array, row: Array, box: Box) -> TreeRows:
            cost = separable(instance, index)
            terms, fees = [row[:0]], [0 * cost.up[features]]
            for place, group in enumerate(columns.groups):
                term, fee, allowed = cost.switches(place, np.array(group), row, box)
                terms, fees = [*terms, jnp.where(allowed, term, jnp.inf)], [*fees, fee[:1]]
            return TreeRows(
                with_levels(row, groups),
                box.low[features],
                box.high[features],
                jnp.concatenate(terms),
                jnp.concatenate(fees),
                cost.up[features],
                cost.down[features],
                columns,
                cost.power,
                cost.rooted,
            )

        return jax.vmap(describe)(jnp.arange(len(instance.x)), instance.x, boxes)

    @staticmethod
    @jax.jit
    def within_rules(instance: Instance) -> "TreeRows":
        return TreeRows.of(instance, boxes_of(instance, jnp.ones(len(instance.x), bool)))

    def search(
        self,
        model: Ensemble,
        sign: ArrayLike,
        cap: ArrayLike,
        budgeted: bool,
        work: int,
        slack: float = 0.0,
    ) -> tuple[np.ndarray, ...]:
        """On the host: each row's best point, its cost, a bound, and `sign` times its score.

        Under a budget, a score within `slack` of the best will do.
        """
        limits = budgeted, slack, work
        return _on_host(self, model, np.array(sign, float), np.array(cap, float), *limits)


@lru_cache(maxsize=8)
def _by_levels(nodes: Nodes, groups: tuple[tuple[int, ...], ...]) -> Nodes:
    """The same trees, reading each of these groups of one-hot features as one level number."""
    every = (*nodes.groups, *(group for group in groups if group not in nodes.groups))
    branchings = {}
    for group in groups:
        levels = np.arange(-1, len(group))
        for level, feature in enumerate(group):
            for node in np.flatnonzero(nodes.input == feature).tolist():
                targets = nodes.targets(node, levels == level)
                branchings[node] = Branching(nodes.width + every.index(group), levels[:-1], targets)
    return replace(nodes.branched(branchings), groups=every)


@lru_cache(maxsize=8)
def _splits(nodes: Nodes, columns: _Columns, dtype: np.dtype) -> tuple[np.ndarray, ...]:
    """The input of each column; and each node's column, and nearest values on either side."""
    levels = [nodes.width + nodes.groups.index(group) for group in columns.groups]
    inputs = np.array([*columns.features, *levels], np.int64)
    column = np.full(nodes.width + len(nodes.groups) + 1, -1, np.int32)
    column[inputs] = np.arange(len(inputs))
    column = column[nodes.input]
    whole = np.array([*columns.whole, *[True] * len(levels), False])[column]
    below = round_down(nodes.threshold, dtype)
    with np.errstate(over="ignore"):
        above = np.nextafter(below, dtype.type(np.inf))
    at_zero = np.abs(nodes.threshold) < _ZERO
    above = np.where(at_zero, LEAST_STEP * (nodes.threshold >= 0), above)
    below = np.where(at_zero, -LEAST_STEP * (nodes.threshold < 0), below)
    below, above = np.where(whole, np.floor(below), below), np.where(whole, np.ceil(above), above)
    return inputs, column, below.astype(float), above.astype(float)


def _on_host(
    given: TreeRows,
    model: Ensemble,
    sign: np.ndarray,
    cap: np.ndarray,
    budgeted: bool,
    slack: float,
    work: int,
) -> tuple[np.ndarray, ...]:
    from prosf_jax.response.solvers.trees import kernel  # Only now, since it imports numba.

    dtype, columns = np.dtype(given.inputs.dtype), given.columns
    nodes = _by_levels(model._nodes, columns.groups)
    (inputs, low, high, levels, fees, up, down), model = jax.tree.map(
        lambda leaf: np.asarray(leaf).astype(float), (jax.tree.leaves(given), model)
    )
    movable, column, below, above = _splits(nodes, columns, dtype)
    values = np.pad(model.values, (0, len(nodes.input) - len(model.values)))
    forest = kernel.Forest(
        nodes.input,
        column,
        nodes.threshold,
        below,
        above,
        nodes.children,
        values,
        nodes.roots,
        nodes.depth,
    )
    sizes, count = np.array([len(group) for group in columns.groups], int), len(inputs)
    first = np.r_[np.full(up.shape[1], -1), np.cumsum(sizes) - sizes].astype(np.int64)
    up, down = (np.pad(prices, ((0, 0), (0, len(sizes)))) for prices in (up, down))
    prices = kernel.Prices(movable, up, down, first, fees, given.power == 2, given.rooted)
    home = np.ascontiguousarray(np.nan_to_num(inputs[:, movable]))
    low = np.hstack([low, np.full((count, len(sizes)), -1.0)])
    high = np.hstack([high, np.tile(sizes - 1.0, (count, 1))])
    margin = model._rounding(dtype)
    goal = np.full(count, -np.inf) if budgeted else margin - sign * model.bias
    rows = inputs, home, low, high, levels, sign, goal, cap
    results = np.c_[home, np.zeros(count)], np.full(count, np.inf), np.full(count, float(budgeted))

    # The copies of a row that pad a block are solved once.
    table = np.column_stack([inputs, low, high, levels, up, down, fees, cap, goal]).view(np.int64)
    fresh = np.r_[True, (table[1:] != table[:-1]).any(axis=1)]
    tolerance = max(margin, slack) if budgeted else OPTIMALITY_GAP / 2
    search = partial(kernel.search_rows, forest, prices, rows, (budgeted, tolerance, work), results)
    share_out(search, np.flatnonzero(fresh & (cap > 0)))
    source = np.flatnonzero(fresh)[np.cumsum(fresh) - 1]
    found, costs, bounds = (result[source] for result in results)
    points, features = inputs[:, : nodes.width].copy(), list(columns.features)
    points[:, features] = np.where(np.isnan(points[:, features]), np.nan, found[:, : len(features)])
    for group, level in zip(columns.groups, found.T[len(features) :], strict=False):
        points[:, group] = level[:, np.newaxis] == np.arange(len(group))
    scores = found[:, -1] + sign * model.bias
    return tuple(result.astype(dtype) for result in (points, costs, bounds, scores))
