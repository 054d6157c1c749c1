"""Moving a model's threshold to where it is most accurate after gaming."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np
from jax import Array

from prosf_jax.learning.objectives import reachable_scores
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model, shift_threshold

_GRID = 24
_ZOOMS = 3


@singledispatch
def best_shift(data: TrainingSet, model: Model, key: Array) -> float:
    """The shift with the greatest accuracy on exact responses. Other kinds of set may register."""
    estimate = shift_by_travel(model, data)
    if estimate is not None and data.travel_decides:
        return estimate
    return search_shifts(model, data, key, estimate or 0.0)


def gamed_accuracy(model: Model, data: TrainingSet, key: Array, *, exact: bool = True) -> float:
    """On exact responses, which need not be compiled where travel settles the decisions.

    Unless it must be `exact`, that shortcut is taken with any solver.
    """
    if data.travel_decides and (data.problem.solver._exact or not exact):
        return _accuracy((np.asarray(reachable_scores(model, data)) >= 0) @ data.shares, data)
    return _accuracy(np.asarray(data.outcomes(model, key).accepted), data)


def _accuracy(accepted: np.ndarray, data: TrainingSet) -> float:
    """In single precision, so that rounding in the sum over the table cannot break a tie."""
    return float(np.float32(data.mean(np.where(data.favourable, accepted, 1 - accepted))))


def shift_by_travel(
    model: Model, data: TrainingSet, best_known: Sequence[float] = (1.0,)
) -> float | None:
    """The shift with the least worst regret if each agent gets the highest score within its travel.

    It takes one sort, and is exact when no type's accepted distances have gaps. None if a type has
    no travel. `best_known` is the accuracy that regret counts from, in each scenario.
    """
    each = [data.under(scenario) for scenario in data.scenarios]
    if any(travel is None for own in each for travel in own.travels or ()):
        return None
    reached = [data.gather(reachable_scores(model, own)).ravel() for own in each]
    weight, favourable = data.gather(data.weight).astype(float), data.gather(data.favourable)
    stakes, base = np.where(favourable, weight, -weight), weight @ ~favourable
    levels, level = np.unique(np.concatenate(reached), return_inverse=True)
    places = np.split(level, np.cumsum([len(own) for own in reached])[:-1])
    regret = np.full(len(levels) + 1, -np.inf)
    for own, place, best in zip(each, places, best_known, strict=True):
        worth = np.bincount(place, np.outer(stakes, own.shares).ravel(), len(levels))
        # Entry i is the gain from accepting levels i and above; the last accepts nobody.
        gains = np.append(np.cumsum(worth[::-1])[::-1], 0)
        regret = np.maximum(regret, best - (base + gains) / weight.sum())
    levels = levels.astype(float)
    pad = max(np.abs(levels).max(), 1)
    cuts = np.r_[levels[0] - pad, (levels[:-1] + levels[1:]) / 2, levels[-1] + pad]
    return float(cuts[np.argmin(regret)])


class ShiftTrials:
    """The accuracy of each shift that has been tried, on exact responses."""

    def __init__(self, model: Model, data: TrainingSet, key: Array) -> None:
        self._arguments = model, data, key
        self._tried: dict[float, float] = {}
        self.scores = data.gather(data.scores(model)).astype(float)
        self.spread = float(self.scores.std()) or 1.0

    def attempt(self, shift: float) -> bool:
        """Note this shift's accuracy, and say whether anybody is accepted."""
        model, data, key = self._arguments
        accepted = np.asarray(data.outcomes(shift_threshold(model, shift), key).accepted)
        self._tried[shift] = _accuracy(accepted, data)
        return bool(data.total(accepted.any()))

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


def search_shifts(model: Model, data: TrainingSet, key: Array, estimate: float) -> float:
    """A grid from accepting everyone to accepting no one, refined around its best point."""
    trials = ShiftTrials(model, data, key)
    grid = np.linspace(trials.scores.min() - trials.spread, trials.top(), _GRID)
    middles = np.quantile(trials.scores, np.linspace(0.1, 0.9, 9))
    return trials.zoom(np.r_[estimate, 0.0, grid, middles], 2, 14)
