"""Moving a model's threshold to where it is most accurate after gaming."""

import jax
import numpy as np
from jax import Array

from prosf_jax.evaluation.outcomes import accuracy
from prosf_jax.learning.coordinates import raised
from prosf_jax.learning.objectives import reachable_scores
from prosf_jax.learning.sample import Sample
from prosf_jax.response.geometry import Model

_GRID = 24
_ZOOMS = 3


def best_shift(model: Model, sample: Sample, key: Array) -> float:
    """The shift with the greatest accuracy on the sample's exact responses."""
    estimate = shift_by_travel(model, sample)
    gapless = all(travel is not None and travel.gapless for travel in sample.travels)
    if estimate is not None and gapless and sample.game.population.move_noise is None:
        return estimate
    return _search(model, sample, key, 0.0 if estimate is None else estimate)


def shift_by_travel(model: Model, sample: Sample) -> float | None:
    """The best shift if each agent gets the highest score within its travel, by one sort.

    That is exact when no type's accepted distances have gaps. None if a type has no travel.
    """
    if any(travel is None for travel in sample.travels):
        return None
    scores = np.asarray(reachable_scores(model, sample), float).ravel()
    shares = np.array(sample.game.population.shares)
    worth = np.outer(shares, np.where(sample.favourable, 1, -1)).ravel()
    levels, level = np.unique(scores, return_inverse=True)
    # Entry i is the gain from accepting levels i and above; the last accepts nobody.
    gains = np.append(np.cumsum(np.bincount(level, worth)[::-1])[::-1], 0)
    pad = max(np.abs(levels).max(), 1)
    cuts = np.r_[levels[0] - pad, (levels[:-1] + levels[1:]) / 2, levels[-1] + pad]
    return float(cuts[np.argmax(gains)])


def _search(model: Model, sample: Sample, key: Array, estimate: float) -> float:
    """A grid from accepting everyone to accepting no one, refined around its best point."""
    tried: dict[float, float] = {}

    def attempt(shift: float) -> Array:
        accepted = sample.outcomes(raised(model, shift), key).accepted
        tried[shift] = float(accuracy(accepted, sample.favourable))
        return accepted

    scores = np.asarray(jax.vmap(model)(sample.x), float)
    spread = float(scores.std()) or 1.0
    for doubling in range(40):
        top = scores.max() + spread * 2.0**doubling
        if not attempt(top).any():
            break
    middles = np.quantile(scores, np.linspace(0.1, 0.9, 9))
    shifts = np.r_[estimate, 0.0, np.linspace(scores.min() - spread, top, _GRID), middles]
    for _ in range(_ZOOMS + 1):
        for shift in map(float, shifts):
            if shift not in tried:
                attempt(shift)
        best, known = max(tried, key=tried.__getitem__), sorted(tried)
        place = known.index(best)
        shifts = np.linspace(known[max(place - 2, 0)], known[min(place + 2, len(known) - 1)], 14)
    return best
