"""The best threshold of a JAX model: by `choose_cutoff` where travel decides, and else by trial."""

from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.learning.cutoff import Reachable, choose_cutoff
from prosf_jax.learning.scored_options import reachable_scores
from prosf_jax.learning.splitting import mean_accuracy
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model, shift_threshold

_GRID = 24
_ZOOMS = 3
_MOST_WITH_LEVERS = 4096  # Rows for a search among shifts, when no sort can stand in for it.


def best_shift(data: TrainingSet, model: Model, key: Array) -> float:
    """The shift with the greatest accuracy on exact responses."""
    estimate = shift_by_travel(model, data)
    if estimate is not None and data.travel_decides:
        return estimate
    trials = _ShiftTrials(model, data, key)
    ends = trials.scores.min() - trials.spread, trials.top()  # Everyone is accepted, and no one.
    if estimate is not None and (data.on_graph or data.problem.checks is not None):
        # A short search, since each trial is slow. The estimate ignores neighbours and gamblers.
        around = estimate + trials.spread * np.array([-0.3, -0.1, 0, 0.1, 0.3, 0.7])
        return trials.zoom(np.r_[around, ends], span=1, points=5)
    # Accuracy can have several peaks, and a coarse grid misses the best.
    grid = np.linspace(*ends, _GRID)
    middles = np.quantile(trials.scores, np.linspace(0.1, 0.9, 9))
    return trials.zoom(np.r_[estimate or 0.0, 0.0, grid, middles], span=2, points=14)


def nearby_shift(model: Model, data: TrainingSet, key: Array) -> float:
    """A short search around a threshold that descent has left about right."""
    trials = _ShiftTrials(model, data, key)
    return trials.zoom(trials.spread * np.array([0, -0.3, -0.1, 0.1, 0.3]), span=1, points=4)


def gamed_accuracy(model: Model, data: TrainingSet, key: Array, *, exact: bool = True) -> float:
    """On exact responses, which need not be compiled where travel settles the decisions.

    Unless it must be `exact`, that shortcut is taken with any solver.
    """
    if data.travel_decides and (data.problem.solver.capabilities.proves or not exact):
        reachable = Reachable(*reachable_scores(model, data))
        right = reachable.chance_right(0.0, np.asarray(data.favourable))
        return mean_accuracy(right, data.weight, data.total)
    return _exact_accuracy(data.outcomes(model, key), data)


def _exact_accuracy(outcomes: Outcomes, data: TrainingSet) -> float:
    wrong = np.add(*jax.device_get(outcomes).errors(np.asarray(data.favourable)))
    return mean_accuracy(1 - wrong, data.weight, data.total)


def shift_by_travel(
    model: Model, data: TrainingSet, best_known: Sequence[float] = (1.0,)
) -> float | None:
    """The shift with the least worst regret if each agent gets the highest score within its travel.

    It takes one sort, and is exact when no type's accepted distances have gaps. None if a type has
    no travel, or if the rows need trials.
    `best_known` is the accuracy that regret counts from, in each scenario.
    """
    scenarios = [data.under(scenario) for scenario in data.scenarios]
    if any(rows.needs_trials or None in (rows.travels or ()) for rows in scenarios):
        return None
    found = (reachable_scores(model, rows) for rows in scenarios)
    reachable = [Reachable(data.gather(scores), chances) for scores, chances in found]
    favourable = data.gather(data.favourable)
    return choose_cutoff(reachable, favourable, data.gather(data.weight), best_known=best_known)


class _ShiftTrials:
    """The accuracy of each shift that has been tried, on exact responses."""

    def __init__(self, model: Model, data: TrainingSet, key: Array) -> None:
        if data.has_levers or data.needs_trials:
            data = data.at_most(_MOST_WITH_LEVERS)
        self._respond = lambda shift: data.outcomes(shift_threshold(model, shift), key)
        self._data = data
        self._tried: dict[float, float] = {}
        self.scores = data.gather(data.scores(model)).astype(float)
        self.spread = float(self.scores.std()) or 1.0

    def attempt(self, shift: float) -> bool:
        """Note this shift's accuracy, and say whether anybody is accepted."""
        outcomes = self._respond(shift)
        self._tried[shift] = _exact_accuracy(outcomes, self._data)
        return bool(self._data.total(np.any(outcomes.accepted)))

    def top(self) -> float:
        """A shift at which nobody is accepted."""
        for doubling in range(40):
            top = self.scores.max() + self.spread * 2.0**doubling
            if not self.attempt(top):
                break
        return top

    def zoom(self, shifts: np.ndarray, span: int, points: int) -> float:
        """Try `shifts`, then finer grids that cover `span` tried shifts each side of the best."""
        for _ in range(_ZOOMS + 1):
            for shift in map(float, shifts):
                if shift not in self._tried:
                    self.attempt(shift)
            best = max(self._tried, key=self._tried.__getitem__)
            known = sorted(self._tried)
            place = known.index(best)
            ends = known[max(place - span, 0)], known[min(place + span, len(known) - 1)]
            shifts = np.linspace(*ends, points)
        return best
