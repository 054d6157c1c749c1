"""Searching a sum of trees, by branch and bound on every core."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from prosf_jax._execution.threads import map_blocks
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import Branching, Nodes
from prosf_jax.response.host.action_set import (
    ActionSet,
    Best,
    Cheapest,
    MovableColumn,
    beside_thresholds,
)
from prosf_jax.response.solver import OPTIMALITY_GAP, is_proved

FULL_LEAVES = 20_000_000
QUICK_LEAVES = 50_000
"""The leaves that a search may look at for a row: to prove its move, or to tune a cutoff by it."""

_BLOCK = 128  # Rows for one thread. They are few, since some take far longer than others.


@dataclass(frozen=True, eq=False)
class TreeScore:
    """The score of some rows, as their movable columns change: `bias` plus a leaf of each tree.

    Attributes:
        nodes: Trees whose first inputs are the movable columns, in order.
        values: Of the leaves, by node.
        bias: For each row.
        inputs: Of each row as it stands.
        rounding: More than the error of summing a score in another order or precision.
        dtype: The precision that a point must be held in.
    """

    nodes: Nodes
    values: np.ndarray
    bias: np.ndarray
    inputs: np.ndarray
    rounding: float
    dtype: np.dtype

    @staticmethod
    def of(model: Ensemble, x: np.ndarray, actions: ActionSet) -> "TreeScore":
        """From trees that read the rows `x`, in which a category is one-hot."""
        first_features = [column.features[0] for column in actions.columns]
        home = np.where(np.isnan(x[:, first_features]), np.nan, actions.home)
        return TreeScore(
            nodes=_by_column(model._nodes, actions.columns),
            values=np.asarray(model.values, float),
            bias=np.broadcast_to(np.asarray(model.bias, float), len(x)),
            inputs=np.c_[home, x],
            rounding=model._rounding(x.dtype),
            dtype=x.dtype,
        )

    def take(self, rows: np.ndarray | slice) -> "TreeScore":
        return replace(self, bias=self.bias[rows], inputs=self.inputs[rows])

    def cheapest(
        self,
        actions: ActionSet,
        sign: np.ndarray,
        threshold: np.ndarray,
        horizon: np.ndarray,
        work: int = FULL_LEAVES,
    ) -> Cheapest:
        """The cheapest moves within `horizon` that make `sign * (score - threshold)` at least 0."""
        goal = sign * (threshold - self.bias)
        tolerance = OPTIMALITY_GAP / 2
        points, _, cost, bound = self._search(actions, sign, goal, horizon, False, tolerance, work)
        proved = is_proved(bound, cost, horizon)
        return Cheapest(points, cost, bound, proved)

    def best_within(
        self, actions: ActionSet, budgets: np.ndarray, work: int = QUICK_LEAVES, slack: float = 0.0
    ) -> Best:
        """For each of every row's (n, k) budgets. A score within `slack` of the best will do."""
        points = np.empty((*budgets.shape, len(actions.columns)))
        scores = np.empty(budgets.shape)
        proved = np.empty(budgets.shape, bool)
        tolerance = max(self.rounding, slack)
        cost = np.full(len(budgets), np.inf)
        last = 0
        for index in np.argsort(-budgets.mean(axis=0)):
            # The best of a larger budget is the best of this one too, if it can be afforded.
            for known in points, scores, proved:
                known[:, index] = known[:, last]
            budget = budgets[:, index]
            rows = np.flatnonzero((cost > budget) | (budgets[:, last] < budget))
            sign = np.ones(len(rows))
            points[rows, index], sums, cost[rows], finished = self.take(rows)._search(
                actions.take(rows), sign, -np.inf * sign, budget[rows], True, tolerance, work
            )
            scores[rows, index] = sums + self.bias[rows]
            proved[rows, index] = finished > 0
            last = index
        return Best(points, scores, proved)

    def _search(
        self,
        actions: ActionSet,
        sign: np.ndarray,
        goal: np.ndarray,
        cap: np.ndarray,
        budgeted: bool,
        tolerance: float,
        work: int,
    ) -> tuple[np.ndarray, ...]:
        from prosf_jax.response.host import tree_kernel  # Only now, since it imports numba.

        nodes = self.nodes
        column = np.where(nodes.input < len(actions.columns), nodes.input, -1).astype(np.int32)
        whole = np.append(actions.whole, False)[column]
        below, above = beside_thresholds(nodes.threshold, whole, self.dtype)
        values = np.pad(self.values, (0, len(nodes.input) - len(self.values)))
        forest = tree_kernel.Forest(
            nodes.input, column, nodes.threshold, below, above, nodes.children, values, nodes.roots
        )
        query = tree_kernel.TreeQuery(
            actions.power == 2, actions.rooted, budgeted, float(tolerance), work, nodes.depth
        )

        def search(rows: slice) -> tuple[np.ndarray, ...]:
            by_row = self.inputs[rows], sign[rows], goal[rows], cap[rows]
            return tree_kernel.search_trees(query, forest, actions.take(rows), *by_row)

        return map_blocks(search, len(sign), _BLOCK)


@lru_cache(maxsize=8)
def _by_column(nodes: Nodes, columns: tuple[MovableColumn, ...]) -> Nodes:
    """The same trees, reading the movable columns and then all the features."""
    inputs = np.where(nodes.input < 0, -1, nodes.input + len(columns)).astype(np.int32)
    branchings = {}
    for index, (features, _, is_category) in enumerate(columns):
        levels = np.arange(-1, len(features))
        for node in np.flatnonzero(np.isin(nodes.input, features)).tolist():
            inputs[node] = index
            if is_category:
                targets = nodes.targets(node, levels == features.index(nodes.input[node]))
                branchings[node] = Branching(index, levels[:-1], targets)
    return replace(nodes, input=inputs, width=nodes.width + len(columns)).branched(branchings)
