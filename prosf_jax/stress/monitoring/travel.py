"""How far people go, from the depth of the hole at each distance."""

from typing import NamedTuple

import numpy as np
import scipy

from prosf_jax.report.monitoring import is_gamed
from prosf_jax.report.records import TravelShare
from prosf_jax.stress.monitoring.drift import Drift, Estimates, Pooled
from prosf_jax.stress.monitoring.two_samples import HoleAndPile
from prosf_jax.stress.rates import Z_95

_CLEAR, _ALIKE = 2.5, 2.0  # Standard errors.
_SHORT_TAIL = 0.15  # Of the rejected.
_HALVINGS = 60


class TravelLaw(NamedTuple):
    """The share who would go each distance; and the mean travel."""

    lines: list[TravelShare]
    furthest: float
    mean: float
    mean_error: float


def travel_law(rows: Pooled, found: HoleAndPile) -> TravelLaw:
    """The hole is made to hold as many people as the pile.

    Heavy gaming leaves few rows to show the drift, whose noise would then hide the far end of the
    hole. So here the drift is shrunk, by as much as the data ask for.
    """
    bands = found.bands
    drift = Drift(rows, bands, found.pile, found.drift.likeliest_precision())
    observed, excess = drift.observed(bands), drift.excess(bands)
    expected = (observed.values - excess.values).clip(1e-9)
    staying = observed.values / expected
    influence = ((1 - staying) * observed.influence + staying * excess.influence) / expected
    gone = Estimates(1 - staying, -influence)
    (in_pile,) = drift.excess(found.pile[:, np.newaxis]).values
    gamers = in_pile if is_gamed(found.gamed) else 0.0
    shares = _adding_up(_falling(gone, expected), expected, gamers)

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
    counted = spans * np.append(True, shares[1:] > 0)  # Even if nobody games, some might.
    mean_error = max(*gone.combined(counted[:, np.newaxis]).errors, counted @ (1 / expected))
    return TravelLaw(lines, furthest, float(spans @ shares), float(mean_error))


def band_ends(distances: np.ndarray, furthest: float) -> np.ndarray:
    """Whoever goes one distance and not the next is taken to stop half way.

    Whoever goes them all is taken to go twice the furthest: the median, if no scale is preferred.
    """
    return np.r_[(distances[:-1] + distances[1:]) / 2, 2 * furthest]


def _falling(gone: Estimates, expected: np.ndarray) -> np.ndarray:
    """The share gone from each band that the hole reaches, made to fall with the distance.

    Far out, noise would pass for travel, so the hole ends with the last stretch in which it is
    clear. Less is asked of a short tail, since the hole then nearly reaches the furthest rows.
    """
    stretches = scipy.optimize.isotonic_regression(1 - gone.values, weights=expected).blocks
    joined = _with_level_tail(gone, expected, stretches)
    pooled = _by_stretch(gone, expected, joined)
    is_short = expected[joined[-2] :].sum() < _SHORT_TAIL * expected.sum()
    tail = pooled
    if len(joined) == 2 and len(expected) > 1:  # Only its far half shows that a level hole goes on.
        tail = _by_stretch(gone, expected, np.array([0, len(expected) // 2, len(expected)]))
    if tail.values[-1] > (1.0 if is_short else _CLEAR) * tail.errors[-1]:
        return np.repeat(pooled.values, np.diff(joined))
    pooled = _by_stretch(gone, expected, stretches)
    last_clear = np.flatnonzero(pooled.values > _CLEAR * pooled.errors).max(initial=0)
    return np.repeat(pooled.values, np.diff(stretches))[: stretches[last_clear + 1]]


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


def _adding_up(gone: np.ndarray, expected: np.ndarray, gamers: float) -> np.ndarray:
    """The shares who stay are scaled, by bisection, until so many people are gone in all."""
    staying = (1 - gone).clip(1e-6)
    low, high = 0.0, 1 / staying[0]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_too_deep = expected[: len(gone)] @ (1 - middle * staying).clip(0) > gamers
        low, high = (middle, high) if is_too_deep else (low, middle)
    shares = (1 - high * staying).clip(0).round(9)
    return np.pad(shares, (0, len(expected) - len(gone)))
