"""Cutting features into bins at round numbers: many for a tree to choose from, few for a card."""

import numpy as np
import scipy

MOST_EDGES = 63
_LEAST_SHARE = 0.01  # Of the rows, in a bin of a scorecard.
_LEAST_EVIDENCE = 4.0  # A cut must explain this many variances of the label, which is two sigmas.
_PRIOR_ROWS = 20  # A level's rate is drawn towards the mean, as by this many average rows.


def candidate_edges(values: np.ndarray) -> np.ndarray:
    """Round numbers between the quantiles of a column."""
    known = values[~np.isnan(values)][:: 1 + len(values) // 100_000]
    marks = np.unique(known)
    if len(marks) > MOST_EDGES + 1:
        # Half are quantiles of the distinct values, which still differ in a column of many 0s.
        shares = np.linspace(0, 1, (MOST_EDGES + 1) // 2)
        marks = np.unique([np.quantile(pool, shares, method="nearest") for pool in (known, marks)])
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
    edges = candidate_edges(values)
    if not len(edges):
        return edges, 0
    known = ~np.isnan(values)
    bins = np.searchsorted(edges, values[known], side="right")
    counts = np.bincount(bins).astype(float)
    rates = np.bincount(bins, favourable[known]) / counts
    rising = scipy.optimize.isotonic_regression(rates, weights=counts).x
    falling = scipy.optimize.isotonic_regression(rates, weights=counts, increasing=False).x
    if direction is None:
        direction = 1 if counts @ (rising - rates) ** 2 <= counts @ (falling - rates) ** 2 else -1
    fitted = {1: rising, -1: falling}.get(direction, rates)
    return edges[_cuts(fitted, counts, most) - 1], direction


def group_levels(indicators: np.ndarray, favourable: np.ndarray, most: int) -> np.ndarray:
    """For each level of a category, which of at most `most` bins of similar rates it falls in."""
    counts = indicators.sum(axis=0, dtype=float)
    rates = (favourable @ indicators + _PRIOR_ROWS * favourable.mean()) / (counts + _PRIOR_ROWS)
    order = np.argsort(rates, kind="stable")
    cuts = _cuts(rates[order], counts[order], most)
    return np.searchsorted(cuts, np.argsort(order), side="right")


def _cuts(rates: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """Where new bins begin in a sequence: each time, the cut that explains the most variance."""
    rows = np.r_[0, np.cumsum(counts)]  # Before each place.
    good = np.r_[0, np.cumsum(rates * counts)]
    mean = good[-1] / rows[-1]
    places = np.arange(1, len(rates))
    cuts = np.array([0, len(rates)])
    while len(cuts) <= most:
        # A cut at a place divides the bin around it into a left and a right part.
        following = np.searchsorted(cuts, places, side="right")
        start, stop = cuts[following - 1], cuts[following]
        left, right = rows[places] - rows[start], rows[stop] - rows[places]
        with np.errstate(invalid="ignore", divide="ignore"):
            change = (good[stop] - good[places]) / right - (good[places] - good[start]) / left
            explained = change**2 * left * right / (left + right)
        explained[np.minimum(left, right) < _LEAST_SHARE * rows[-1]] = 0
        if not explained.max(initial=0) > _LEAST_EVIDENCE * mean * (1 - mean):
            break
        cuts = np.sort(np.append(cuts, places[explained.argmax()]))
    return cuts[1:-1]
