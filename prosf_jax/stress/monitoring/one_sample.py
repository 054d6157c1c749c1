"""Gaming from one sample's scores: the jump in their density at the cutoff, and the pile past it.

Both take the density without gaming to be smooth there, but for heaps at round numbers.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from prosf_jax.report.monitoring import is_gamed
from prosf_jax.report.records import Gamed
from prosf_jax.stress.monitoring.two_samples import gamed_share

_BINS_PER_SPREAD = 25
_LEAST_BINS = 8  # With people in them, on each side.
_LEAST_PEOPLE = 100
_JUMP_SPREADS, _PILE_SPREADS, _WINDOW_SPREADS = 0.5, 0.5, 2.0
_SPILL = 1.5  # The standard errors by which the next bins must be fuller, to join the pile.
_NARROWEST_PILE = 3
_LEAST_HEAPS = 2  # Round numbers of one kind, away from the cutoff, that show what a heap is.


class Histogram(NamedTuple):
    """`places` count bins from the cutoff, the first accepted one being 0.

    `heaps` marks, for each kind of round number, the bins that hold one.
    """

    places: np.ndarray
    counts: np.ndarray
    heaps: np.ndarray
    width: float
    spread: float  # Of the scores, in bins.


class Bunching(NamedTuple):
    """`expected` has the counts without gaming in the accepted bins, and NaN in the others."""

    histogram: Histogram
    expected: np.ndarray
    pile: int
    gamed: Gamed


class _Fit(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray
    dispersion: float


def bunching(scores: np.ndarray, count: np.ndarray, cutoff: float) -> Bunching:
    """Scores are accepted from `cutoff` up."""
    bins = _histogram(scores, count, cutoff)
    most = max(round(_PILE_SPREADS * bins.spread), 1)
    pile = min(_NARROWEST_PILE, most)
    while pile < most:
        wider = min(2 * pile + 1, most)
        excess, error, *_ = _excess(bins, pile, wider)
        if excess < _SPILL * error:
            break
        pile = wider
    excess, error, expected, dispersion = _excess(bins, 0, pile)
    # A steep rise can pass for a jump, and a bend for a pile. Gaming shows both.
    p_value = NormalDist().cdf(-min(_jump(bins, dispersion), excess / error))
    gamed = gamed_share(excess / count.sum(), error / count.sum(), p_value)
    if not is_gamed(gamed):
        gamed["interval"][0] = 0.0
    return Bunching(bins, expected, pile, gamed)


def _histogram(scores: np.ndarray, count: np.ndarray, cutoff: float) -> Histogram:
    scores, count = scores[count > 0], count[count > 0]
    low, first, third, high = np.quantile(
        scores, [0.002, 0.25, 0.75, 0.998], weights=count, method="inverted_cdf"
    )
    spread = max((third - first) / 1.35, (high - low) / 8)
    near = np.unique(scores[np.abs(scores - cutoff) <= _WINDOW_SPREADS * spread].round(9))
    step = float(np.median(np.diff(near))) if len(near) > 1 else np.inf
    width = spread / _BINS_PER_SPREAD
    if len(near) < 2000 and np.isfinite(step):  # Each bin holds as many of the possible scores.
        width = step * max(round(width / step), 1)
    places = np.floor((scores - cutoff) / (width or np.inf) + 1e-6)
    reach = _WINDOW_SPREADS * spread / (width or np.inf)
    # The bins at the two ends may be cut short, or hold all the scores that were capped.
    first_bin = max(np.floor((low - cutoff) / (width or np.inf)) + 1, -np.ceil(reach))
    last_bin = min(np.floor((high - cutoff) / (width or np.inf)) - 1, np.ceil(reach))
    shown = np.arange(first_bin, last_bin + 1).astype(int)
    inside = (places >= first_bin) & (places <= last_bin)
    counts = np.bincount((places[inside] - first_bin).astype(int), count[inside], len(shown))
    for side, name in (shown < 0, "below"), (shown >= 0, "past"):
        if np.count_nonzero(counts[side]) < _LEAST_BINS or counts[side].sum() < _LEAST_PEOPLE:
            raise ValueError(
                f"the scores are too coarse or too few for one sample: {name} the cutoff it needs "
                f"{_LEAST_PEOPLE} people and {_LEAST_BINS} different scores nearby, and has "
                f"{counts[side].sum():g} and {np.count_nonzero(counts[side])}; give an "
                "earlier sample"
            )
    heaps = _heaps(cutoff + shown * width, width, shown)
    return Histogram(shown, counts, heaps, width, spread / width)


def _heaps(starts: np.ndarray, width: float, places: np.ndarray) -> np.ndarray:
    periods = np.outer(10.0 ** (np.floor(np.log10(width)) + np.arange(3)), [1, 2.5, 5]).ravel()
    kinds = [np.zeros((len(starts), 0), bool)]
    for period in periods[periods > 1.01 * width]:
        holds = np.ceil(starts / period - 1e-6) * period < starts + width * (1 - 1e-6)
        if np.sum(holds & (places > 0)) >= _LEAST_HEAPS:
            kinds.append(holds[:, np.newaxis])
    return np.hstack(kinds)


def _fit_counts(design: np.ndarray, counts: np.ndarray) -> _Fit:
    """Poisson regression. Lumpy scores vary more than that, which is their `dispersion`."""
    ridge = 1e-6 * np.eye(design.shape[1])
    coefficients = np.linalg.lstsq(design, np.log(counts + 0.5), rcond=None)[0]
    for _ in range(30):
        means = np.exp(design @ coefficients)
        information = (design.T * means) @ design + ridge
        step = np.linalg.solve(information, design.T @ (counts - means))
        coefficients = coefficients + step / max(np.abs(step).max(), 1)
    misfit = np.sum((counts - means) ** 2 / means) / max(len(counts) - design.shape[1], 1)
    return _Fit(coefficients, np.linalg.inv(information), max(float(misfit), 1.0))


def _excess(bins: Histogram, first: int, end: int) -> tuple[float, float, np.ndarray, float]:
    """In these bins, over a curve through those further on; its error; the curve; the dispersion.

    The hole may be of any width, so the rejected side is no guide. The curve's logarithm is
    straight for a while, so that a natural peak near the cutoff does not pass for a pile.
    """
    position = bins.places / bins.spread
    bend = (bins.places - end - max(2 * end, _LEAST_BINS)).clip(0) / bins.spread
    design = np.c_[np.ones(len(position)), position, bend, bend**2, bend**3, bins.heaps]
    further = bins.places >= end
    fit = _fit_counts(design[further], bins.counts[further])
    expected = np.exp(design * (bins.places >= 0)[:, np.newaxis] @ fit.coefficients)
    inside = (bins.places >= first) & ~further
    gradient = expected[inside] @ design[inside]
    excess = np.sum((bins.counts - expected)[inside])
    variance = fit.dispersion * (expected[inside].sum() + gradient @ fit.covariance @ gradient)
    curve = np.where(bins.places >= 0, expected, np.nan)
    return float(excess), float(np.sqrt(variance + max(excess, 0))), curve, fit.dispersion


def _jump(bins: Histogram, dispersion: float) -> float:
    """In standard errors. The logarithm of the density is a line on each side, and one curve."""
    position = (bins.places + 0.5) / bins.spread
    accepted = bins.places >= 0
    near = (np.abs(position) <= _JUMP_SPREADS) | (np.abs(bins.places) <= _LEAST_BINS)
    terms = accepted, np.ones(len(position)), position, position * accepted, position**2
    fit = _fit_counts(np.c_[*terms, bins.heaps][near], bins.counts[near])
    return float(fit.coefficients[0] / np.sqrt(dispersion * fit.covariance[0, 0]))
