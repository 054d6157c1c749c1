"""How a model's score changes with one column, found by asking the model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prosf_jax.tabular.scorecard import PerRange, PerUnit
from prosf_jax.tabular.splits import float_ranks, from_ranks

_GRID = 512
_CURVE_CELLS = 128  # So many of equal width, and as many of equal numbers of rows.
_MOST_STEPS = 2048
_ASKED = 8192  # Values in one round of the search for the steps.
_OUTWARDS = 2.0 ** np.arange(-2, 11)  # Beyond the values seen, in multiples of their range.


class Sums(NamedTuple):
    """A model's sums for some rows, and how far rounding may have moved each."""

    values: np.ndarray
    errors: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Sums":
        return Sums(self.values[rows], self.errors[rows])


Ask = Callable[[np.ndarray], Sums]
"""From values of a column to the sums of one row with each of them."""


class ScoreProfile(NamedTuple):
    """The `sums` at some rising `values` of a number, and the `term` that has those points.

    If it `is_curved`, the term has instead the greatest of the sums in each of many narrow bins.
    """

    values: np.ndarray
    sums: Sums
    term: PerUnit | PerRange
    is_curved: bool = False


def profile_of(
    ask: Ask, seen: np.ndarray, limits: tuple[float, float], whole: bool
) -> ScoreProfile:
    """A line or steps, if either fits the distinct values `seen` and a grid within the limits."""
    values = _probes(seen, limits, whole)
    sums = ask(values)
    if line := _line(values, sums):
        return ScoreProfile(values, sums, line)
    if found := _steps(ask, values, sums, whole):
        edges, points = found
        with_edges = np.union1d(values, [*edges, *(edges - 1 if whole else _before(edges))])
        sums = ask(with_edges)
        # A gentle curve has no step above the rounding, and yet is not flat.
        misses = np.abs(sums.values - points[np.searchsorted(edges, with_edges, side="right")])
        if not (misses > 3 * sums.errors).any():
            return ScoreProfile(with_edges, sums, PerRange(tuple(edges), tuple(points)))
    return _curve(ask, values, seen, whole)


def _before(values: np.ndarray) -> np.ndarray:
    return np.nextafter(values, -np.inf)


def _probes(seen: np.ndarray, limits: tuple[float, float], whole: bool) -> np.ndarray:
    first, last = seen[0], seen[-1]
    span = max(last - first, 1.0)
    further = np.r_[first - span * _OUTWARDS, last + span * _OUTWARDS, 0.0, limits]
    further = further[np.isfinite(further)].clip(*limits)
    near = max(limits[0], first - 4 * span), min(limits[1], last + 4 * span)
    grid = np.r_[np.linspace(first, last, _GRID), np.linspace(*near, _GRID), further]
    return np.union1d(seen, grid.round() if whole else grid)


def _line(values: np.ndarray, sums: Sums) -> PerUnit | None:
    if np.isnan(sums.values).any() or len(values) < 2:
        return None
    weight = (sums.errors.min() / sums.errors) ** 2
    offsets = values - np.average(values, weights=weight)
    rises = sums.values - np.average(sums.values, weights=weight)
    slope = np.sum(weight * offsets * rises) / np.sum(weight * offsets**2)
    is_line = np.all(np.abs(rises - slope * offsets) <= sums.errors)
    is_flat = np.all(np.abs(rises) <= sums.errors)
    return PerUnit(0.0 if is_flat else float(slope), np.nan) if is_line else None


def _steps(
    ask: Ask, values: np.ndarray, sums: Sums, whole: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """Their edges and points. Wherever neighbours differ, values between them are asked about."""
    while True:
        is_gap = np.isnan(sums.values)
        differs = np.abs(np.diff(sums.values)) > sums.errors[1:] + sums.errors[:-1]
        steps = np.flatnonzero(differs | np.diff(is_gap))
        if len(steps) > _MOST_STEPS:
            return None
        between = _between(values[steps], values[steps + 1], whole)
        if not len(between):
            return values[steps + 1], sums.values[np.r_[0, steps + 1]]
        kept = np.union1d([0], np.r_[steps, steps + 1]).astype(int)
        values, order = np.unique(np.r_[values[kept], between], return_index=True)
        sums = Sums(*map(np.append, sums.take(kept), ask(between))).take(order)


def _between(low: np.ndarray, high: np.ndarray, whole: bool) -> np.ndarray:
    """Evenly spread values inside these ranges, none of which has 0 inside it."""
    first, last = (ends.astype(np.int64) if whole else float_ranks(ends) for ends in (low, high))
    count = max(_ASKED // max(len(low), 1), 2)
    step = np.maximum((last - first) // count, 1)
    ranks = first[:, np.newaxis] + step[:, np.newaxis] * np.arange(1, count)
    ranks = ranks[ranks < last[:, np.newaxis]]
    return ranks.astype(float) if whole else from_ranks(ranks)


def _curve(ask: Ask, values: np.ndarray, seen: np.ndarray, whole: bool) -> ScoreProfile:
    shares = np.linspace(0, 1, _CURVE_CELLS + 1)
    outside = values[(values < seen[0]) | (values > seen[-1])]
    edges = np.r_[np.quantile(seen, shares), seen[0] + shares * np.ptp(seen), outside[::4]]
    edges = np.unique(edges.round() if whole else edges)
    values = np.union1d(values, edges)
    sums = ask(values)
    # A bin reaches up to the next one's edge.
    highest = np.full(len(edges) + 1, -np.inf)
    for side in "left", "right":
        np.fmax.at(highest, np.searchsorted(edges, values, side), sums.values + sums.errors)
    return ScoreProfile(values, sums, PerRange(tuple(edges), tuple(highest)), is_curved=True)
