"""A scorecard short of its points, as a model that is linear in which edges a row has passed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prosf_jax.learning.additive import Fitted, LinearForm
from prosf_jax.learning.binning import few_edges, group_levels
from prosf_jax.learning.logistic import fit_calibration
from prosf_jax.learning.search_set import SearchSet
from prosf_jax.models.nodes import just_below

MOST_BINS = 6
_LEAST_SLOPE = 0.05  # A card that hardly ranks would otherwise round to nothing.


class Points(NamedTuple):
    """For each feature: those of its bins, of an empty cell and of its special codes."""

    bins: list[np.ndarray]
    missing: np.ndarray
    special: list[np.ndarray]
    bias: float


class _Design(NamedTuple):
    edge_features: np.ndarray
    edges: np.ndarray
    flag_features: np.ndarray
    codes: np.ndarray  # What each flag stands for. NaN is an empty cell.
    first_levels: np.ndarray  # Of each bin of levels.


@dataclass(frozen=True, eq=False)
class CardForm(LinearForm):
    """The design says whether each edge is passed, so a direction is the sign of a weight.

    It then flags each number's empty cells and special codes, and last each bin of levels.

    Attributes:
        edges: Of each feature. A level has one, at 1.
        shared: For a level of a category, the first level in its bin. For a number, -1.
        special: The codes of each feature that have points of their own.
    """

    edges: list[np.ndarray]
    shared: np.ndarray
    special: Sequence[Sequence[float]]

    @staticmethod
    def of(
        x: np.ndarray,
        favourable: np.ndarray,
        most_bins: int,
        directions: Sequence[int | None],
        categories: Sequence[Sequence[int]],
        special: Sequence[Sequence[float]],
    ) -> "CardForm":
        shared = np.full(x.shape[1], -1)
        for levels in map(np.array, categories):
            bins = group_levels(np.nan_to_num(x[:, levels]), favourable, most_bins)
            shared[levels] = levels[(bins[:, np.newaxis] == bins).argmax(axis=1)]
        edges = [np.ones(1, x.dtype)] * x.shape[1]
        signs = []
        for feature in np.flatnonzero(shared < 0).tolist():
            values = np.where(np.isin(x[:, feature], special[feature]), np.nan, x[:, feature])
            edges[feature], direction = few_edges(
                values, favourable, most_bins, directions[feature]
            )
            signs += [direction] * len(edges[feature])
        form = CardForm(np.array(signs), edges, shared, special)
        return replace(form, signs=np.pad(form.signs, (0, len(form.sources) - len(signs))))

    @cached_property
    def _columns(self) -> _Design:
        numbers = np.flatnonzero(self.shared < 0).tolist()
        edges = np.reshape([(j, edge) for j in numbers for edge in self.edges[j]], (-1, 2))
        flags = np.reshape([(j, c) for j in numbers for c in (np.nan, *self.special[j])], (-1, 2))
        firsts = np.unique(self.shared[self.shared >= 0])
        return _Design(
            edges[:, 0].astype(int), edges[:, 1], flags[:, 0].astype(int), flags[:, 1], firsts
        )

    @property
    def sources(self) -> np.ndarray:
        columns = self._columns
        return np.r_[columns.edge_features, columns.flag_features, columns.first_levels]

    def design(self, x: np.ndarray) -> np.ndarray:
        edge_features, edges, flag_features, codes, firsts = self._columns
        flagged = x[:, flag_features]
        flags = (flagged == codes.astype(x.dtype)) | (np.isnan(flagged) & np.isnan(codes))
        passed = x[:, edge_features] >= edges.astype(x.dtype)
        for flag in np.flatnonzero(~np.isnan(codes)):
            passed[:, edge_features == flag_features[flag]] &= ~flags[:, [flag]]
        in_bins = (x > 0).astype(x.dtype) @ (self.shared[:, np.newaxis] == firsts).astype(x.dtype)
        return np.concatenate([passed, flags, in_bins], axis=1, dtype=x.dtype)

    def steps(self, feature: int) -> tuple[Sequence[float], Sequence[float]]:
        # A number with one bin still has no slope, so it gets an edge that nobody reaches.
        return list(map(just_below, self.edges[feature])) or [1e30], self.special[feature]

    def units(self, data: SearchSet, spread: np.ndarray) -> np.ndarray:
        return np.ones_like(spread)

    def ridge(self, design: np.ndarray) -> np.ndarray:
        """It is on the points themselves."""
        share = design.mean(axis=0, dtype=float)
        return 1 / np.where(share % 1, share * (1 - share), 1.0)

    def starts(self, data: SearchSet, ordinary: dict[str, Fitted]) -> dict[str, Fitted]:
        """One has each edge further on by what a typical agent could add to that feature alone.

        Descent cannot move an edge, and those that suit honest rows are within everyone's reach.
        """
        actions = data.actions[0]
        travels = np.median(data.travels, axis=0)
        budget = np.quantile(travels, 0.5, weights=data.shares, method="inverted_cdf")
        edges = list(self.edges)
        for index, column in enumerate(actions.columns):
            if column.empties is not None:
                continue
            feature = column.features[0]
            direction = np.sign(self.signs[self.sources == feature].sum())
            prices, limits = (
                (actions.up, actions.high) if direction > 0 else (actions.down, actions.low)
            )
            step = (budget ** (1 + actions.rooted) / prices[0, index]) ** (1 / actions.power)
            step = min(step, np.median(np.abs(limits[:, index] - actions.home[:, index])))
            step = np.floor(step) if column.whole else float(f"{step:.2g}")
            advanced = [float(f"{edge + direction * step:.6g}") for edge in edges[feature]]
            if direction and (np.diff(advanced) > 0).all():
                edges[feature] = np.array(advanced, edges[feature].dtype)
        if all(map(np.array_equal, edges, self.edges)):
            return ordinary
        return ordinary | {
            "advanced": ordinary["undefended"]._replace(form=replace(self, edges=edges))
        }

    def points(self, model: Fitted) -> Points:
        """In log-odds. A number's first bin gets 0."""
        bins, missing, special = [], [], []
        for feature, first in enumerate(self.shared):
            weights = model.weights[self.sources == (feature if first < 0 else first)]
            steps, flags = np.split(np.append(weights, 0.0), [len(self.edges[feature])])
            bins.append(np.r_[0, np.cumsum(steps)])
            missing.append(flags[0])
            special.append(flags[1:-1])
        return Points(bins, np.array(missing), special, float(model.bias))

    def in_whole_points(
        self,
        model: Fitted,
        x: np.ndarray,
        favourable: np.ndarray,
        blanked: Sequence[int] = (),
        pdo: float = 20.0,
    ) -> Points:
        """For each number the average row gets 0, as does a kind of value that no row has.

        Among these rows, `pdo` points double the odds. The flags of the `blanked` features were
        trained on people's moves, and keep their points.
        """
        sample = slice(None, None, 1 + len(x) // 2**16)
        design = self.design(x[sample])
        _, slope = fit_calibration(design @ model.weights, favourable[sample])
        points_per_unit = max(slope, _LEAST_SLOPE) * pdo / np.log(2)
        shares = design.mean(axis=0, dtype=float)
        of_numbers = self.shared[self.sources] < 0
        means = np.bincount(self.sources, shares * model.weights * of_numbers, len(self.shared))
        is_flag = of_numbers & (np.arange(len(shares)) >= len(self._columns.edges))
        is_untrained = is_flag & (shares == 0) & ~np.isin(self.sources, blanked)
        weights = np.where(is_untrained, means[self.sources], model.weights)
        bins, missing, special, bias = self.points(model._replace(weights=weights))

        def whole(logits: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
            return np.round((logits - mean) * points_per_unit) + 0.0

        return Points(
            list(map(whole, bins, means)),
            whole(missing, means),
            list(map(whole, special, means)),
            float(whole(bias + means.sum(), 0.0)),
        )
