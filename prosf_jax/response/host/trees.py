"""A sum of trees, in the form that the host's searches take."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import Branching, Nodes
from prosf_jax.response.host.action_set import (
    ActionSet,
    Best,
    Cheapest,
    MovableColumn,
    SearchSettings,
)

if TYPE_CHECKING:  # It imports numba, which waits until a search runs.
    from prosf_jax.response.host.tree_search import TreeSearch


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
        settings: SearchSettings,
    ) -> Cheapest:
        """The cheapest moves within `horizon` that make `sign * (score - threshold)` at least 0."""
        from prosf_jax.response.host.tree_search import CheapestSearch

        def accepted() -> np.ndarray:
            return self.bias + self.nodes.total(self.values, self.inputs) >= threshold

        trees = self._search(actions, sign, settings.effort)
        return CheapestSearch(
            trees, sign * (threshold - self.bias), horizon, settings, accepted
        ).result()

    def best_within(
        self,
        actions: ActionSet,
        budgets: np.ndarray,
        effort: float = 1.0,
        *,
        proved: bool | None = None,
    ) -> Best:
        """For each of every row's (n, k) budgets. By default only few trees are `proved`."""
        trees = self._search(actions, np.ones(len(budgets)), effort)
        best = trees.best_within(budgets, self.rounding, proved=proved)
        return best._replace(scores=best.scores + self.bias[:, np.newaxis])

    def _search(self, actions: ActionSet, sign: np.ndarray, effort: float) -> "TreeSearch":
        from prosf_jax.response.host.tree_search import TreeSearch, forest_of

        forest = forest_of(self.nodes, self.values, actions.columns, self.dtype)
        return TreeSearch(forest, self.inputs, actions, sign, effort)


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
