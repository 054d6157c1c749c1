"""The share who gamed, from a sample before the model and one since."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from prosf_jax.report.records import Gamed
from prosf_jax.stress.monitoring.drift import Drift, Pooled
from prosf_jax.stress.rates import Z_95

_PILES = 0.03, 0.08, 0.16, 0.3, 0.5, 0.7  # The shares of the accepted that the pile may span.
_LEAST_BEYOND = 0.15  # The share of them that must be left to show the drift.
_SPILL = 3.0, 4.0  # The standard errors by which the next pile, or any wider, must hold more.
_LEAST_PEOPLE = 100
_PEOPLE_IN_BAND = 300
_MOST_BANDS = 16
_IMBALANCE, _UNEVEN = 3.5, 4.5  # Standard errors, from which the fit is doubted.
_MISFIT_BINS = 8


class HoleAndPile(NamedTuple):
    """`pile` marks the rows just past the cutoff, and `bands` those at each distance."""

    drift: Drift
    pile: np.ndarray
    bands: np.ndarray
    gamed: Gamed


def hole_and_pile(rows: Pooled) -> HoleAndPile:
    """The pile is taken one step wider than the narrowest that holds all of the excess."""
    _require_enough(rows)
    bands = _bands(rows)
    widths = _widths(rows)
    piles = rows.way_out[:, np.newaxis] <= widths
    widest = Drift(rows, bands, piles[:, -1])
    excess = widest.excess(piles)

    def holds_all(inner: int) -> bool:
        each = np.eye(len(widths))
        beyond = excess.combined(each[:, inner + 1 :] - each[:, [inner]])
        allowed = np.where(np.arange(len(beyond.values)) == 0, *_SPILL)
        return bool(np.all(beyond.values <= allowed * beyond.errors))

    chosen = min(next(filter(holds_all, range(len(widths)))) + 1, len(widths) - 1)
    drift = widest if chosen == len(widths) - 1 else Drift(rows, bands, piles[:, chosen])
    found = drift.excess(piles[:, [chosen]])
    # The test is on piles that were fixed in advance, since a chosen one would flatter it.
    tested = sorted({min(1, len(widths) - 1), len(widths) - 1})
    strength = (excess.values / excess.errors)[tested].max()
    p_value = min(len(tested) * NormalDist().cdf(-strength), 1.0)
    gamed = gamed_share(found.values[0] / rows.people, found.errors[0] / rows.people, p_value)
    return HoleAndPile(drift, piles[:, chosen], bands, gamed)


def is_misfit(rows: Pooled, found: HoleAndPile) -> bool:
    """Whether the hole and the pile differ in size, or the drift misses the rows past the pile."""
    beyond = (rows.way_in == 0) & ~found.pile
    earlier = beyond & ~rows.is_now
    shares = np.arange(1, _MISFIT_BINS) / _MISFIT_BINS
    edges = _quantiles(rows.way_out[earlier], rows.weight[earlier], shares)
    places = np.searchsorted(edges, rows.way_out)
    bins = beyond[:, np.newaxis] & (places[:, np.newaxis] == np.unique(places[earlier]))
    excess = found.drift.excess(bins)
    is_uneven = np.any(np.abs(excess.values) > _UNEVEN * excess.errors.clip(1))
    return bool(is_uneven or abs(found.drift.imbalance) > _IMBALANCE)


def gamed_share(share: float, error: float, p_value: float) -> Gamed:
    """An estimate below 0 says nothing more than one of 0 does."""
    low, high = share - Z_95 * error, max(share, 0) + Z_95 * error
    ends = [float(np.clip(end, 0, 1)) for end in (low, high)]
    return Gamed(share=float(np.clip(share, 0, 1)), interval=ends, p_value=float(p_value))


def _require_enough(rows: Pooled) -> None:
    accepted = rows.way_in == 0
    counts = {
        "earlier rows that the model accepts": rows.weight @ (accepted & ~rows.is_now),
        "earlier rows that it rejects": rows.weight @ (~accepted & ~rows.is_now),
        "later rows that it accepts": rows.weight @ (accepted & rows.is_now),
    }
    for which, count in counts.items():
        if count < _LEAST_PEOPLE:
            raise ValueError(f"measuring gaming needs {_LEAST_PEOPLE} {which}; there are {count:g}")


def _quantiles(values: np.ndarray, count: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.unique(np.quantile(values, shares, weights=count, method="inverted_cdf"))


def _widths(rows: Pooled) -> np.ndarray:
    earlier = (rows.way_in == 0) & ~rows.is_now
    way_out, count = rows.way_out[earlier], rows.weight[earlier]
    widths = _quantiles(way_out, count, np.array(_PILES))
    if not np.isfinite(widths[0]):  # Few are near the cutoff, so all of those are the pile.
        widths = np.array([rows.way_out[np.isfinite(rows.way_out)].max(initial=0.0)])
    widths = widths[count @ (way_out[:, np.newaxis] > widths) >= _LEAST_BEYOND * count.sum()]
    if not len(widths):
        raise ValueError(
            "the scores are too coarse: nearly all who are accepted are equally near the cutoff, "
            "so a pile there cannot be told from a drift in who applies"
        )
    return widths


def _bands(rows: Pooled) -> np.ndarray:
    """About equal in the earlier sample, but for a narrow first one and two at the far end."""
    can_move = (rows.way_in > 0) & np.isfinite(rows.way_in)
    earlier = can_move & ~rows.is_now
    people = rows.weight[earlier].sum()
    count = int(np.clip(people / _PEOPLE_IN_BAND, 2, _MOST_BANDS))
    shares = np.arange(1, count) / count
    if count == _MOST_BANDS:
        shares = np.r_[0.5 / count, shares, 1 - 0.5 / count, 1 - 0.15 / count]
    edges = _quantiles(rows.way_in[earlier], rows.weight[earlier], shares)
    edges = edges[edges < rows.way_in[earlier].max()]
    band = np.searchsorted(edges, rows.way_in)
    return can_move[:, np.newaxis] & (band[:, np.newaxis] == np.arange(len(edges) + 1))
