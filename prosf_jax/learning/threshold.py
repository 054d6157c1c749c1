"""Moving a model's threshold to where it is most accurate after gaming."""

import numpy as np
from jax import Array

from prosf_jax.learning.coordinates import raised
from prosf_jax.learning.objectives import reachable_scores
from prosf_jax.learning.sample import Sample
from prosf_jax.response.geometry import Model

_GRID = 24
_ZOOMS = 3


def best_shift(model: Model, sample: Sample, key: Array) -> float:
    """The shift with the greatest accuracy on the sample's exact responses."""
    estimate = shift_by_travel(model, sample)
    if estimate is not None and not sample.alone:
        return _close_in(model, sample, key, estimate)
    if estimate is not None and _by_travel(sample):
        return estimate
    return _search(model, sample, key, 0.0 if estimate is None else estimate)


def _by_travel(sample: Sample) -> bool:
    """Whether agents end up accepted exactly when acceptance is within their travel."""
    gapless = all(travel is not None and travel.gapless for travel in sample.travels)
    return gapless and sample.alone and sample.game.population.move_noise is None


def gamed_accuracy(model: Model, sample: Sample, key: Array) -> float:
    """On exact responses. Where travel settles the decisions, no response need be compiled."""
    if _by_travel(sample) and sample.game.is_exact(model, sample.x.shape[1]):
        reached = np.asarray(reachable_scores(model, sample)) >= 0
        return _accuracy(reached @ np.array(sample.game.population.shares), sample)
    return _accuracy(np.asarray(sample.outcomes(model, key).accepted), sample)


def _accuracy(accepted: np.ndarray, sample: Sample) -> float:
    """In single precision, so that rounding in the sum over processes cannot break a tie."""
    return float(np.float32(sample.mean(np.where(sample.favourable, accepted, 1 - accepted))))


def shift_by_travel(model: Model, sample: Sample) -> float | None:
    """The best shift if each agent gets the highest score within its travel, by one sort.

    That is exact when no type's accepted distances have gaps. None if a type has no travel.
    """
    if any(travel is None for travel in sample.travels):
        return None
    reached = sample.team.joined(np.asarray(reachable_scores(model, sample))).ravel()
    stakes = sample.team.joined(np.where(sample.favourable, 1, -1) * np.asarray(sample.weight))
    worth = np.outer(stakes, np.array(sample.game.population.shares)).ravel()
    levels, level = np.unique(reached, return_inverse=True)
    levels = levels.astype(float)
    # Entry i is the gain from accepting levels i and above; the last accepts nobody.
    gains = np.append(np.cumsum(np.bincount(level, worth)[::-1])[::-1], 0)
    pad = max(np.abs(levels).max(), 1)
    cuts = np.r_[levels[0] - pad, (levels[:-1] + levels[1:]) / 2, levels[-1] + pad]
    return float(cuts[np.argmax(gains)])


class _Trials:
    """The accuracy of each shift that has been tried, on exact responses."""

    def __init__(self, model: Model, sample: Sample, key: Array) -> None:
        self._problem = model, sample, key
        self._tried: dict[float, float] = {}
        self.scores = sample.team.joined(sample.scores(model)).astype(float)
        self.spread = float(self.scores.std()) or 1.0

    def attempt(self, shift: float) -> bool:
        """Note this shift's accuracy, and say whether anybody is accepted."""
        model, sample, key = self._problem
        accepted = np.asarray(sample.outcomes(raised(model, shift), key).accepted)
        self._tried[shift] = _accuracy(accepted, sample)
        return bool(sample.team.total(accepted.any()))

    def top(self) -> float:
        """A shift at which nobody is accepted."""
        for doubling in range(40):
            top = self.scores.max() + self.spread * 2.0**doubling
            if not self.attempt(top):
                break
        return top

    def zoom(self, shifts: np.ndarray, reach: int, points: int) -> float:
        """Try `shifts`, then finer grids that span `reach` tried shifts each side of the best."""
        for _ in range(_ZOOMS + 1):
            for shift in map(float, shifts):
                if shift not in self._tried:
                    self.attempt(shift)
            best, known = max(self._tried, key=self._tried.__getitem__), sorted(self._tried)
            place = known.index(best)
            ends = known[max(place - reach, 0)], known[min(place + reach, len(known) - 1)]
            shifts = np.linspace(*ends, points)
        return best


def _search(model: Model, sample: Sample, key: Array, estimate: float) -> float:
    """A grid from accepting everyone to accepting no one, refined around its best point."""
    trials = _Trials(model, sample, key)
    grid = np.linspace(trials.scores.min() - trials.spread, trials.top(), _GRID)
    middles = np.quantile(trials.scores, np.linspace(0.1, 0.9, 9))
    return trials.zoom(np.r_[estimate, 0.0, grid, middles], 2, 14)


def _close_in(model: Model, sample: Sample, key: Array, estimate: float) -> float:
    """A shorter search, where each trial is a joint response and `estimate` ignores others."""
    trials = _Trials(model, sample, key)
    ends = trials.scores.min() - trials.spread, trials.top()
    around = estimate + trials.spread * np.array([-0.3, -0.1, 0, 0.1, 0.3, 0.7])
    return trials.zoom(np.r_[around, ends], 1, 5)
