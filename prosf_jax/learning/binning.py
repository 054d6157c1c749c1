"""Cutting features into bins at round numbers: many for a tree to choose from, few for a card."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

MOST_EDGES = 63
_LEAST_SHARE = 0.01  # Of the rows, in a bin of a scorecard.
_LEAST_EVIDENCE = 4.0  # A cut must explain this many variances of the label, which is two sigmas.
_PRIOR_ROWS = 20  # A level's rate is drawn towards the mean, as by this many average rows.


def candidate_edges(values: np.ndarray) -> np.ndarray:
    """Round numbers between quantiles. Those of the distinct values serve a column of many 0s."""
    known = values[~np.isnan(values)][:: 1 + len(values) // 100_000]
    marks = np.unique(known)
    if len(marks) > MOST_EDGES + 1:
        shares = np.linspace(0, 1, (MOST_EDGES + 1) // 2)
        marks = np.unique([np.quantile(own, shares, method="nearest") for own in (known, marks)])
    return np.array(list(map(_roundest, marks[:-1], marks[1:])), values.dtype)


def _roundest(low: np.floating, high: np.floating) -> np.floating:
    """The number with the fewest digits that is above `low` and at most `high`."""
    first = -int(np.ceil(np.log10(max(abs(low), abs(high))))) - 1
    for digits in range(first, first + 17):
        edge = type(high)(round(np.floor(float(high) * 10.0**digits + 1e-6) / 10.0**digits, digits))
        if low < edge <= high:
            return edge
    return high


def few_edges(
    values: np.ndarray, favourable: np.ndarray, most: int, direction: int | None
) -> tuple[np.ndarray, int]:
    """The edges of at most `most` bins, and whether the rate rises (1), falls (-1) or is free (0).

    With no `direction`, it is whichever of the first two fits better.
    """
    edges, known = candidate_edges(values), ~np.isnan(values)
    if not len(edges):
        return edges, 0
    bins = np.searchsorted(edges, values[known], side="right")
    counts = np.bincount(bins).astype(float)
    rates = np.bincount(bins, favourable[known]) / counts
    fits = {
        way: isotonic_regression(rates, weights=counts, increasing=way > 0).x for way in (1, -1)
    }
    if direction is None:
        direction = min(fits, key=lambda way: counts @ (fits[way] - rates) ** 2)
    return edges[_cuts(fits.get(direction, rates), counts, most) - 1], direction


def group_levels(indicators: np.ndarray, favourable: np.ndarray, most: int) -> np.ndarray:
    """For each level of a category, which of at most `most` bins of like rates it falls in."""
    counts = indicators.sum(axis=0, dtype=float)
    rates = (favourable @ indicators + _PRIOR_ROWS * favourable.mean()) / (counts + _PRIOR_ROWS)
    order = np.argsort(rates, kind="stable")
    cuts = _cuts(rates[order], counts[order], most)
    return np.searchsorted(cuts, np.argsort(order), side="right")


def _cuts(rates: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """Where new bins begin in a sequence: each time, the cut that explains the most variance."""
    rows, good = (np.r_[0, np.cumsum(own)] for own in (counts, rates * counts))
    mean, cuts = good[-1] / rows[-1], [0, len(rates)]

    def gains(ends: Sequence[int]) -> np.ndarray:
        places = np.arange(1, len(rates))
        after = np.searchsorted(ends, places, side="right")
        sides = (np.take(ends, after - 1), places), (places, np.take(ends, after))
        left, right = (rows[b] - rows[a] for a, b in sides)
        with np.errstate(invalid="ignore", divide="ignore"):
            low, high = ((good[b] - good[a]) / (rows[b] - rows[a]) for a, b in sides)
            explained = (high - low) ** 2 * left * right / (left + right)
        return np.r_[0, np.where(np.minimum(left, right) >= _LEAST_SHARE * rows[-1], explained, 0)]

    while len(cuts) <= most and (found := gains(cuts)).max() > _LEAST_EVIDENCE * mean * (1 - mean):
        cuts = sorted([*cuts, int(found.argmax())])
    return np.array(cuts[1:-1], int)
