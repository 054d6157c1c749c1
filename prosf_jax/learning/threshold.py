"""Moving a model's threshold to where it is most accurate after gaming."""

from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.learning.objectives import reachable_scores
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model, shift_threshold

_GRID = 24
_ZOOMS = 3
_MOST_WITH_LEVERS = 4096  # Rows for a search among shifts, when no sort can stand in for it.
_FEW_ROWS = 1000  # With fewer, hardly any cut beats a constant by two standard errors; one will do.


class Reachable(NamedTuple):
    """The (n, types) highest scores within the travel of each type, and the types' shares."""

    scores: np.ndarray
    shares: np.ndarray


@singledispatch
def best_shift(data: TrainingSet, model: Model, key: Array) -> float:
    """The shift with the greatest accuracy on exact responses. Other kinds of set may register."""
    estimate = shift_by_travel(model, data)
    if estimate is not None and data.travel_decides:
        return estimate
    if data.has_levers:
        data = data.at_most(_MOST_WITH_LEVERS)
    return search_shifts(model, data, key, estimate or 0.0)


def gamed_accuracy(model: Model, data: TrainingSet, key: Array, *, exact: bool = True) -> float:
    """On exact responses, which need not be compiled where travel settles the decisions.

    Unless it must be `exact`, that shortcut is taken with any solver.
    """
    if data.travel_decides and (data.problem.solver.capabilities.proves or not exact):
        return accuracy_of((np.asarray(reachable_scores(model, data)) >= 0) @ data.shares, data)
    return _exact_accuracy(data.outcomes(model, key), data)


def _exact_accuracy(found: Outcomes, data: TrainingSet) -> float:
    wrong = np.add(*jax.device_get(found).errors(np.asarray(data.favourable)))
    return float(np.float32(data.mean(1 - wrong)))


def accuracy_of(accepted: np.ndarray, data: TrainingSet) -> float:
    """In single precision, so that rounding in the sum over the table cannot break a tie."""
    return float(np.float32(data.mean(np.where(data.favourable, accepted, 1 - accepted))))


def shift_by_travel(
    model: Model, data: TrainingSet, best_known: Sequence[float] = (1.0,)
) -> float | None:
    """The shift with the least worst regret if each agent gets the highest score within its travel.

    It takes one sort, and is exact when no type's accepted distances have gaps. None if a type has
    no travel, or if moves change labels.
    `best_known` is the accuracy that regret counts from, in each scenario.
    """
    each = [data.under(scenario) for scenario in data.scenarios]
    if any(travel is None for own in each for travel in own.travels or ()):
        return None
    if any(own.has_levers for own in each):
        return None
    reachable = [Reachable(data.gather(reachable_scores(model, own)), own.shares) for own in each]
    standing = data.gather(data.scores(model)) if data.must_beat_constant else None
    labelled = data.gather(data.favourable), data.gather(data.weight)
    return cheapest_cut(reachable, *labelled, best_known, standing)


def cheapest_cut(
    scenarios: Sequence[Reachable],
    favourable: ArrayLike,
    weight: ArrayLike,
    best_known: Sequence[float] = (1.0,),
    standing: np.ndarray | None = None,
) -> float:
    """The least accepted score with the least worst regret, when each error costs its `weight`.

    Given the `standing` scores, it is a constant decision or else clearly beats one on those.
    """
    good, weight = np.asarray(favourable), np.asarray(weight, float)
    stakes = np.where(good, weight, -weight)
    cuts = _cuts(*(own.scores for own in scenarios), *([] if standing is None else [standing]))
    regret = np.full(len(cuts), -np.inf)
    for own, best in zip(scenarios, best_known, strict=True):
        gains = _sums_above(cuts, own.scores, np.outer(stakes, own.shares))
        regret = np.maximum(regret, best - (weight @ ~good + gains) / weight.sum())
    if standing is not None:
        gains, variances = (_sums_above(cuts, standing, own) for own in (stakes, stakes**2))
        constant = 0 if gains[0] > 0 else -1  # Accepting everyone, or nobody.
        doubt = (1 if len(good) < _FEW_ROWS else 2) * np.sqrt(
            np.abs(variances - variances[constant])
        )
        regret[gains - gains[constant] < doubt] = np.inf
    return float(cuts[np.argmin(regret)])


def nearest_safe_cut(standing: np.ndarray, favourable: np.ndarray, weight: np.ndarray) -> float:
    """The cut nearest 0 that is no worse than a constant decision on these rows."""
    stakes, cuts = np.where(favourable, weight, -weight), _cuts(standing)
    gains = _sums_above(cuts, standing, stakes)
    least = max(gains[0], gains[-1]) - 1e-9
    if stakes @ (standing >= 0) >= least:
        return 0.0
    return float(min(cuts[gains >= least], key=abs))


def cut_for_approval(reachable: Reachable, rate: float) -> float:
    """The least accepted score at which the share accepted is nearest to `rate`."""
    cuts, count = _cuts(reachable.scores), len(reachable.scores)
    accepted = _sums_above(cuts, reachable.scores, np.tile(reachable.shares / count, (count, 1)))
    return float(cuts[np.argmin(np.abs(accepted - rate))])


def _cuts(*scores: np.ndarray) -> np.ndarray:
    """One between each score and the next, and one well beyond each end."""
    levels = np.unique(np.concatenate([own.ravel() for own in scores])).astype(float)
    pad = max(np.abs(levels).max(), 1)
    return np.r_[levels[0] - pad, (levels[:-1] + levels[1:]) / 2, levels[-1] + pad]


def _sums_above(cuts: np.ndarray, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each cut, the sum of the values whose scores it accepts."""
    order = np.argsort(scores, axis=None)
    from_each = np.append(np.cumsum(values.ravel()[order[::-1]])[::-1], 0)
    return from_each[np.searchsorted(scores.ravel()[order], cuts)]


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
        found = data.outcomes(shift_threshold(model, shift), key)
        self._tried[shift] = _exact_accuracy(found, data)
        return bool(data.total(np.any(found.accepted)))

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


def nearby_shift(model: Model, data: TrainingSet, key: Array) -> float:
    """A short search around a threshold that descent has left about right."""
    trials = ShiftTrials(model, data.at_most(_MOST_WITH_LEVERS), key)
    return trials.zoom(trials.spread * np.array([0, -0.3, -0.1, 0.1, 0.3]), 1, 4)
