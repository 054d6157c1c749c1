"""The share who gamed, and how far people go, from a sample before the model and one since."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy

from prosf_jax.report.monitoring import is_gamed
from prosf_jax.report.records import Gamed, TravelShare
from prosf_jax.stress.monitoring.drift import Drift, Estimates, Pooled
from prosf_jax.stress.rates import Z_95

_PILES = 0.03, 0.08, 0.16, 0.3, 0.5, 0.7  # The shares of the accepted that the pile may span.
_LEAST_BEYOND = 0.15  # The share of them that must be left to show the drift.
_SPILL = 3.0, 4.0  # The standard errors by which the next pile, or any wider, must hold more.
_LEAST_PEOPLE = 100
_PEOPLE_IN_BAND = 300
_MOST_BANDS = 16
_CLEAR = 2.5  # Standard errors.
_ALIKE = 2.0  # Likewise.
_MANY = 0.1  # So large a share is kept at one standard error: missing it costs a defence most.
_IMBALANCE, _UNEVEN = 3.5, 4.5  # Standard errors, from which the fit is doubted.
_MISFIT_BINS = 8
_HALVINGS = 60


class HoleAndPile(NamedTuple):
    """`pile` marks the rows within `width` of the cutoff, and `bands` those at each distance."""

    drift: Drift
    pile: np.ndarray
    width: float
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
    return HoleAndPile(drift, piles[:, chosen], float(widths[chosen]), bands, gamed)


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


class TravelLaw(NamedTuple):
    """The share who would go each distance; and the mean travel."""

    lines: list[TravelShare]
    furthest: float
    mean: float
    mean_error: float


def travel_law(rows: Pooled, found: HoleAndPile) -> TravelLaw:
    """From the depth of the hole at each distance, which is made to hold as many as the pile."""
    drift, bands = found.drift, found.bands
    observed, excess = drift.observed(bands), drift.excess(bands)
    expected = (observed.values - excess.values).clip(1e-9)
    staying = observed.values / expected
    influence = ((1 - staying) * observed.influence + staying * excess.influence) / expected
    gone = Estimates(1 - staying, -influence)
    gamers = found.gamed["share"] * rows.people if is_gamed(found.gamed) else 0.0
    shares = _leaving(gone, expected, gamers)
    weights = (rows.weight * drift.expected)[:, np.newaxis] * bands
    distances = np.where(bands.any(axis=1), rows.way_in, 0) @ weights / weights.sum(axis=0)
    errors = np.maximum(gone.errors, 1 / expected)
    lines = [
        TravelShare(
            distance=float(distance),
            share=float(share),
            interval=np.clip([share - Z_95 * error, share + Z_95 * error], 0, 1).tolist(),
            in_units={},
        )
        for distance, share, error in zip(distances, shares, errors, strict=True)
    ]
    furthest = float(rows.way_in[bands[:, -1] & ~rows.is_now].max())
    spans = np.diff(band_ends(distances, furthest), prepend=0.0)
    is_counted = np.append(True, shares[1:] > 0)  # Even if nobody games, some might.
    (mean_error,) = gone.combined((spans * is_counted)[:, np.newaxis]).errors
    return TravelLaw(lines, furthest, float(spans @ shares), float(mean_error))


def _leaving(gone: Estimates, expected: np.ndarray, gamers: float) -> np.ndarray:
    """Shares that fall with the distance, and add up to so many people.

    They end with the last stretch in which the hole is clear. Far out, noise would pass for travel.
    """
    stretches = scipy.optimize.isotonic_regression(1 - gone.values, weights=expected).blocks
    joined = _with_level_tail(gone, expected, stretches)
    pooled = _by_stretch(gone, expected, joined)
    needed = (1.0 if pooled.values[-1] > _MANY else _CLEAR) * pooled.errors[-1]
    if pooled.values[-1] > needed and len(joined) > 2:
        stretches, end = joined, len(expected)
    else:
        pooled = _by_stretch(gone, expected, stretches)
        end = stretches[1 + np.flatnonzero(pooled.values > _CLEAR * pooled.errors).max(initial=0)]
    staying = np.repeat(1 - pooled.values, np.diff(stretches))
    rising = np.where(np.arange(len(expected)) < end, staying.clip(1e-6), 1e30)
    low, high = 0.0, 1 / rising[0]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_too_deep = expected @ (1 - middle * rising).clip(0) > gamers
        low, high = (middle, high) if is_too_deep else (low, middle)
    return (1 - high * rising).clip(0).round(9)


def _by_stretch(gone: Estimates, expected: np.ndarray, stretches: np.ndarray) -> Estimates:
    """The share gone from each run of bands. `stretches` has where each starts, and the end."""
    weights = np.repeat(np.eye(len(stretches) - 1), np.diff(stretches), axis=0)
    weights *= expected[:, np.newaxis]
    return gone.combined(weights / weights.sum(axis=0))


def _with_level_tail(gone: Estimates, expected: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """The last stretches hold few people, so those that do not clearly differ are joined."""
    while len(stretches) > 2:
        last_two = np.r_[np.zeros(len(stretches) - 3), 1.0, -1.0]
        fall = _by_stretch(gone, expected, stretches).combined(last_two[:, np.newaxis])
        if fall.values[0] > _ALIKE * fall.errors[0]:
            break
        stretches = np.delete(stretches, -2)
    return stretches


def band_ends(distances: np.ndarray, furthest: float) -> np.ndarray:
    """Whoever goes one distance and not the next is taken to stop half way.

    Whoever goes them all is taken to go twice the furthest: the median, if no scale is preferred.
    """
    return np.r_[(distances[:-1] + distances[1:]) / 2, 2 * furthest]
