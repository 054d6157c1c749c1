"""Descending from several starts, and choosing the checkpoint with the least worst regret.

With one scenario, that is simply the most accurate one, less any penalty.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jax import Array

from prosf_jax.learning.history import Checkpoint, History
from prosf_jax.learning.loop import Schedule, descend
from prosf_jax.learning.threshold import best_shift, gamed_accuracy, nearby_shift, shift_by_travel
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model, shift_threshold

_MOST_TO_TUNE = 2**18  # Rows on which a threshold is tuned; more would hardly move it.
_MOST_TO_SEARCH = 2**13  # The same at each checkpoint, if every row takes a search.
_SPECIALISTS_TO_DESCEND = 2


@dataclass
class ModelSearch:
    """One call of `train`.

    Attributes:
        starts: By name. If one is "undefended", the same model at its best threshold is added.
        schedule: Of each descent.
        safeguard: False descends from the starts as they are, and takes the last step.
        step_key: Draws minibatches.
        noise_key: Draws the move noise that checkpoints are judged with.
        progress: Called with the fraction of the work that is done.
    """

    starts: dict[str, Model]
    schedule: Schedule
    safeguard: bool
    step_key: Array
    noise_key: Array
    progress: Callable[[float], object] | None

    def run(self, data: TrainingSet, held_out: TrainingSet) -> History:
        descents = (len(self.starts) + self.safeguard) * len(data.scenarios)
        if data.alternatives:
            descents += _SPECIALISTS_TO_DESCEND if self.safeguard else 1
        self._done, self._work = 0, descents * (self.schedule.rounds + 1)
        return (self._hedge if data.alternatives else self._specialise)(data, held_out)

    def _specialise(self, data: TrainingSet, held_out: TrainingSet) -> History:
        starts = dict(self.starts)
        if self.safeguard:
            plain = starts["undefended"]
            shift = best_shift(data.at_most(_MOST_TO_TUNE), plain, self.noise_key)
            starts["shifted"] = shift_threshold(plain, shift)
        return self._choose(starts, data, held_out, self.schedule, [])

    def _hedge(self, data: TrainingSet, held_out: TrainingSet) -> History:
        """Train a specialist for each scenario, and then descend on the worst regret."""
        specialists = {}
        for index, pair in enumerate(zip(data.scenarios, held_out.scenarios, strict=True)):
            history = self._specialise(data.under(pair[0]), held_out.under(pair[1]))
            specialists[f"scenario {index}"] = history.chosen.model
        tuning = data.at_most(_MOST_TO_TUNE)
        values = [
            _values(self._judge(name, 0, own, tuning, exact=False))
            for name, own in specialists.items()
        ]
        schedule = self.schedule._replace(best_known=tuple(np.max(values, axis=0)))
        known = [self._judge(name, 0, own, held_out) for name, own in specialists.items()]
        if not self.safeguard:
            return self._choose(self.starts, data, held_out, schedule, known)
        tuned = {name: self._retuned(own, tuning, schedule) for name, own in specialists.items()}

        def regret(name: str) -> float:
            point = self._judge(name, 0, tuned[name], tuning, exact=False)
            return max(schedule.best_known - _values(point))

        starts = {name: tuned[name] for name in sorted(tuned, key=regret)[:_SPECIALISTS_TO_DESCEND]}
        return self._choose(starts, data, held_out, schedule, known)

    def _choose(
        self,
        starts: dict[str, Model],
        data: TrainingSet,
        held_out: TrainingSet,
        schedule: Schedule,
        known: list[Checkpoint],
    ) -> History:
        checkpoints, losses = list(known), {}
        tuning = data.at_most(
            _MOST_TO_TUNE if data.problem.solver.capabilities.closed_form else _MOST_TO_SEARCH
        )
        for name, start in starts.items():
            for reached, trace in descend(name, start, data, schedule, self.step_key):
                step, models, losses[name] = len(trace), [reached], trace
                if self.safeguard and step > 0:
                    # Retuning looks at accuracy alone, so under a penalty it has to compete.
                    models = [self._retuned(reached, tuning, schedule)]
                    models += [] if schedule.penalty is None else [reached]
                points = [self._judge(name, step, model, held_out) for model in models]
                checkpoints += points
                self._done += 1
                if self.progress is not None:
                    self.progress(self._done / self._work)
        values = np.array([_values(point) for point in checkpoints])
        with np.errstate(invalid="ignore"):  # Every penalty may be infinite.
            regrets = np.max(values.max(axis=0) - values, axis=1).tolist()
        checkpoints = [replace(c, regret=r) for c, r in zip(checkpoints, regrets, strict=True)]
        # On a tie the earlier step wins, so a start is kept unless training improves on it.
        best = min(checkpoints, key=lambda point: (point.regret, point.step))
        return History(losses, tuple(checkpoints), best if self.safeguard else checkpoints[-1])

    def _retuned(self, model: Model, tuning: TrainingSet, schedule: Schedule) -> Model:
        shift = shift_by_travel(model, tuning.against(model), schedule.best_known)
        if shift is None and tuning.has_levers and not tuning.alternatives:
            shift = nearby_shift(model, tuning, self.noise_key)
        return shift_threshold(model, shift or 0.0)

    def _judge(
        self, name: str, step: int, model: Model, data: TrainingSet, *, exact: bool = True
    ) -> Checkpoint:
        each = (data.under(own) for own in data.scenarios)
        right = tuple(gamed_accuracy(model, own, self.noise_key, exact=exact) for own in each)
        penalty = self.schedule.penalty.on(model, data) if self.schedule.penalty else 0.0
        return Checkpoint(name, step, right[0], model, right, penalty)


def _values(point: Checkpoint) -> np.ndarray:
    return np.array(point.accuracies) - point.penalty
