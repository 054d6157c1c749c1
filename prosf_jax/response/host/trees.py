"""A sum of trees, in the form that the host's searches take."""

from collections.abc import Sequence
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
from prosf_jax.response.host.derivation import Derivation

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
        home[:, list(actions.blanks)] = 0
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

    def at(self, actions: ActionSet, points: np.ndarray) -> np.ndarray:
        """Each row's score at its point."""
        inputs = self.inputs.copy()
        np.copyto(inputs[:, : points.shape[1]], points, where=points != actions.home)
        return self.bias + self.nodes.total(self.values, inputs)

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
        goal = sign * (threshold - self.bias)
        found = CheapestSearch(trees, goal, horizon, settings, accepted).result()
        if not actions.blanks:
            return found
        points = actions.without_wasted(found.points)
        cost = np.where((points != found.points).any(axis=1), actions.cost(points), found.cost)
        return found._replace(points=points, cost=cost)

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

    def following(
        self,
        derivation: Derivation,
        actions: ActionSet,
        start: np.ndarray,
        sign: np.ndarray,
        effort: float,
    ) -> "TreeSearch":
        """A local search from these points, for trees that read the derivation's wide columns."""
        search = self._search(derivation.priced(actions), sign, effort)
        search.follow(derivation.widen(start), derivation.slopes, derivation.is_related)
        return search

    def _search(self, actions: ActionSet, sign: np.ndarray, effort: float) -> "TreeSearch":
        from prosf_jax.response.host.tree_search import TreeSearch, forest_of

        forest = forest_of(self.nodes, self.values, actions.columns, self.dtype)
        return TreeSearch(forest, self.inputs, actions, sign, effort)


@lru_cache(maxsize=8)
def _by_column(nodes: Nodes, columns: tuple[MovableColumn, ...]) -> Nodes:
    """The same trees, reading the movable columns and then all the features."""
    inputs = np.where(nodes.input < 0, -1, nodes.input + len(columns)).astype(np.int32)
    branchings = {}
    for index, (features, _, is_category, empties, _) in enumerate(columns):
        if empties is not None:
            continue
        levels = np.arange(-1, len(features))
        for node in np.flatnonzero(np.isin(nodes.input, features)).tolist():
            inputs[node] = index
            if is_category:
                targets = nodes.targets(node, levels == features.index(nodes.input[node]))
                branchings[node] = Branching(index, levels[:-1], targets)
    by_column = replace(nodes, input=inputs, width=nodes.width + len(columns))
    return with_blanks(by_column.branched(branchings), columns)


def with_blanks(nodes: Nodes, columns: Sequence[MovableColumn]) -> Nodes:
    """Each split on a number that may be left blank first asks whether it is."""
    blank_of = np.full(nodes.width + 1, -1)
    for index, column in enumerate(columns):
        if column.empties is not None:
            blank_of[column.empties] = index
    splits = np.flatnonzero(blank_of[nodes.input] >= 0)
    copies = len(nodes.input) + np.arange(len(splits))
    inputs = np.append(nodes.input, nodes.input[splits])
    threshold = np.append(nodes.threshold, nodes.threshold[splits])
    children = np.concatenate([nodes.children, nodes.children[splits]])
    inputs[splits] = blank_of[nodes.input[splits]]
    threshold[splits] = 0.5
    children[splits] = np.column_stack([copies, nodes.children[splits, 2], copies])
    return replace(nodes, input=inputs, threshold=threshold, children=children)
