"""Searching a score that adds up over columns, which is a multiple-choice knapsack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from prosf_jax._execution.threads import map_blocks
from prosf_jax.models.nodes import just_below
from prosf_jax.response.host.action_set import (
    ActionSet,
    Best,
    Cheapest,
    MovableColumn,
    SearchSettings,
    beside_thresholds,
)
from prosf_jax.response.solver import OPTIMALITY_GAP

FULL_WORK = 200_000
QUICK_WORK = 16
"""The nodes that a search may visit for a row: to prove its move, or to train on it."""

_BLOCKS = 512, 4096  # The least and the most rows for one thread.
_LEAST_TO_SHARE = 2**16  # With fewer nodes, as in a step of training, a thread only adds delay.


class Cells(NamedTuple):
    """The stretches of each column on which its points are constant. A level is one too.

    Attributes:
        first: Where each column's cells begin, and where the last one's end.
        start: Each cell begins just above this.
        low: The least value in it that anyone can move to.
        high: The greatest.
        bins: Its bin or level, counted through all the columns.
    """

    first: np.ndarray
    start: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bins: np.ndarray

    @staticmethod
    def of(
        columns: Sequence[MovableColumn],
        thresholds: Sequence[Sequence[float] | np.ndarray],
        codes: Sequence[Sequence[float] | np.ndarray],
        dtype: np.dtype,
    ) -> "Cells":
        """A bin ends at its threshold, and a number that has none has no cells.

        A special code is in no cell.
        """
        cells: list[np.ndarray] = [np.zeros((4, 0))]
        first = [0]
        bins_before = 0
        for column, ends, skipped in zip(columns, thresholds, codes, strict=True):
            if column.is_category:
                levels = np.arange(len(column.features))
                cells.append(np.stack([levels - 0.5, levels, levels, bins_before + levels]))
                bins_before += len(levels)
            elif len(ends):
                cuts = np.unique([*ends, *skipped, *map(just_below, skipped)])
                below, above = beside_thresholds(cuts, column.whole, dtype)
                start = np.r_[-np.inf, cuts]
                bins = bins_before + np.searchsorted(ends, start, side="right")
                ranges = np.stack([start, np.r_[-np.inf, above], np.r_[below, np.inf], bins])
                cells.append(ranges[:, ~np.isin(np.r_[cuts, np.inf], skipped)])
                bins_before += len(ends) + 1
            first.append(sum(part.shape[1] for part in cells))
        start, low, high, bins = np.ascontiguousarray(np.concatenate(cells, axis=1))
        return Cells(np.array(first), start, low, high, bins.astype(np.int64))


@dataclass(frozen=True, eq=False)
class AdditiveScore:
    """The score of some rows, as their movable columns change.

    Attributes:
        cells: Of the columns that have bins or levels.
        points: Of each cell, in one row for everybody or one for each.
        slopes: The points per unit of each other column, likewise. A blank's are what it gains.
        standing: Each row's score as it stands.
        rounding: More than the error of summing a score in another order.
    """

    cells: Cells
    points: np.ndarray
    slopes: np.ndarray
    standing: np.ndarray
    rounding: float = 0.0

    def take(self, rows: np.ndarray | slice) -> "AdditiveScore":
        points = self.points if len(self.points) == 1 else self.points[rows]
        slopes = self.slopes if len(self.slopes) == 1 else self.slopes[rows]
        return replace(self, points=points, slopes=slopes, standing=self.standing[rows])

    def is_linear(self, actions: ActionSet) -> bool:
        """Whether only its categories have cells."""
        return not np.diff(self.cells.first)[~actions.is_category].any()

    def at(self, actions: ActionSet, points: np.ndarray) -> np.ndarray:
        """Each row's score at its point."""
        points = actions.without_wasted(points)
        scores = self.standing + np.sum(self.slopes * (points - actions.home), axis=1)
        rows = np.arange(len(points)) % len(self.points)
        for column in np.flatnonzero(np.diff(self.cells.first)):
            first, last = self.cells.first[column : column + 2]
            for sign, values in (1, points[:, column]), (-1, actions.home[:, column]):
                cell = np.searchsorted(self.cells.start[first:last], values) - 1
                scores += sign * np.where(cell < 0, 0.0, self.points[rows, first + cell])
        return scores

    def cheapest(
        self,
        actions: ActionSet,
        sign: np.ndarray,
        threshold: np.ndarray,
        horizon: np.ndarray,
        settings: SearchSettings,
    ) -> Cheapest:
        """The cheapest moves that make `sign * (score - threshold)` at least 0.

        None that costs more than `horizon` need be found. A continuous column goes a little
        further, so that rounding cannot leave it short.
        """
        work = round(settings.effort * FULL_WORK)
        gain = sign * (threshold - self.standing)
        points, cost, bound = self._search(actions, sign, gain[:, np.newaxis], horizon, False, work)
        points, cost, bound = points[:, 0], cost[:, 0], bound[:, 0]
        has_room = ~actions.whole & (points > actions.low) & (points < actions.high)
        has_room &= points != actions.home
        slopes = np.where(has_room, sign[:, np.newaxis] * self.slopes, 0.0)
        direction = slopes / np.where(slopes > 0, actions.up, actions.down).clip(1e-300)
        rate = np.sum(slopes * direction, axis=1, keepdims=True)
        extra = 2 * self.rounding * direction / np.where(rate > 0, rate, np.inf)
        points = np.clip(points + extra, actions.low, actions.high)
        return Cheapest(points, cost, bound, np.ones(len(cost), bool))

    def best_within(
        self, actions: ActionSet, budgets: np.ndarray, effort: float = 1.0, *, proved: bool = False
    ) -> Best:
        """For each of every row's (n, k) budgets."""
        ones = np.ones(len(budgets))
        work = round(effort * (FULL_WORK if proved else QUICK_WORK))
        points, loss, bound = self._search(actions, ones, budgets, ones, True, work)
        is_proved = bound >= loss * (1 + OPTIMALITY_GAP)
        return Best(points, self.standing[:, np.newaxis] - loss, is_proved)

    def _search(
        self,
        actions: ActionSet,
        sign: np.ndarray,
        amounts: np.ndarray,
        horizon: np.ndarray,
        budgeted: bool,
        work: int,
    ) -> tuple[np.ndarray, ...]:
        # Only now, as they import numba.
        from prosf_jax.response.host.knapsack_kernel import search_knapsacks
        from prosf_jax.response.host.query import Query

        query = Query.of(actions, budgeted=budgeted, tolerance=OPTIMALITY_GAP / 2, work=work)

        def search(rows: slice) -> tuple[np.ndarray, ...]:
            score = self.take(rows)
            by_row = score.points, score.slopes, sign[rows], amounts[rows], horizon[rows]
            return search_knapsacks(query, actions.take(rows), self.cells, *by_row)

        if amounts.size * work <= _LEAST_TO_SHARE:
            return search(slice(None))
        return map_blocks(search, len(sign), _BLOCKS, query.interrupted)
