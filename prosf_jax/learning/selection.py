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
from prosf_jax.models.model import Wrapper, is_registered
from prosf_jax.models.modules import without_output_bias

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
        self._done = 0
        self._work = descents * (self.schedule.rounds + 1)
        return (self._hedge if data.alternatives else self._specialise)(data, held_out)

    def _specialise(self, data: TrainingSet, held_out: TrainingSet) -> History:
        starts = dict(self.starts)
        if self.safeguard:
            plain = starts["undefended"]
            scored = self._in_one_form(plain, data)
            shift = best_shift(data.at_most(_MOST_TO_TUNE), scored, self.noise_key)
            starts["shifted"] = shift_threshold(plain, shift)
        return self._choose(starts, data, held_out, self.schedule, [])

    def _hedge(self, data: TrainingSet, held_out: TrainingSet) -> History:
        """Train a specialist for each scenario, and then descend on the worst regret."""
        specialists = {}
        for index, scenario in enumerate(data.scenarios):
            validation = held_out.under(held_out.scenarios[index])
            history = self._specialise(data.under(scenario), validation)
            specialists[f"scenario {index}"] = history.chosen.model
        tuning = data.at_most(_MOST_TO_TUNE)

        def values(model: Model) -> np.ndarray:
            return self._judge("", 0, model, tuning, exact=False)._values

        best_known = np.max(list(map(values, specialists.values())), axis=0)
        schedule = self.schedule._replace(best_known=tuple(best_known))
        known = [self._judge(name, 0, model, held_out) for name, model in specialists.items()]
        if not self.safeguard:
            return self._choose(self.starts, data, held_out, schedule, known)
        tuned = {name: self._retuned(m, tuning, schedule) for name, m in specialists.items()}
        by_regret = sorted(tuned, key=lambda name: max(best_known - values(tuned[name])))
        starts = {name: tuned[name] for name in by_regret[:_SPECIALISTS_TO_DESCEND]}
        return self._choose(starts, data, held_out, schedule, known)

    def _choose(
        self,
        starts: dict[str, Model],
        data: TrainingSet,
        held_out: TrainingSet,
        schedule: Schedule,
        known: list[Checkpoint],
    ) -> History:
        checkpoints = list(known)
        losses = {}
        is_quick = data.problem.solver.capabilities.closed_form
        tuning = data.at_most(_MOST_TO_TUNE if is_quick else _MOST_TO_SEARCH)
        for name, start in starts.items():
            for reached, trace in descend(name, start, data, schedule, self.step_key):
                losses[name] = trace
                step = len(trace)
                retuning = self.safeguard and step > 0
                models = [self._retuned(reached, tuning, schedule) if retuning else reached]
                if retuning and schedule.penalty is not None:
                    # Retuning looks at accuracy alone, so it has to compete.
                    models.append(reached)
                checkpoints += [self._judge(name, step, model, held_out) for model in models]
                self._done += 1
                if self.progress is not None:
                    self.progress(self._done / self._work)
        history = History._choosing(losses, checkpoints)
        return history if self.safeguard else replace(history, chosen=history.checkpoints[-1])

    def _retuned(self, model: Model, tuning: TrainingSet, schedule: Schedule) -> Model:
        scored = self._in_one_form(model, tuning)
        shift = shift_by_travel(scored, tuning.against(scored), schedule.best_known)
        if shift is None and tuning.needs_trials and not tuning.alternatives:
            shift = nearby_shift(model, tuning, self.noise_key)
        return shift_threshold(model, shift or 0.0)

    def _judge(
        self, name: str, step: int, model: Model, data: TrainingSet, *, exact: bool = True
    ) -> Checkpoint:
        scenarios = map(data.under, data.scenarios)
        # In this form, `evaluate` of the trained model finds its programs compiled already.
        scored = without_output_bias(self._in_one_form(model, data))
        right = [gamed_accuracy(scored, rows, self.noise_key, exact=exact) for rows in scenarios]
        penalty = self.schedule.penalty.on(model, data) if self.schedule.penalty else 0.0
        return Checkpoint(name, step, right[0], model, tuple(right), penalty)

    def _in_one_form(self, model: Model, data: TrainingSet) -> Model:
        """The same scores, in the form that any shift gives it, so that all share their programs.

        A shift wraps a model that has no bias of its own.
        """
        keeps_form = is_registered(shift_threshold, model) and not isinstance(model, Wrapper)
        if keeps_form or not self.safeguard:
            return model
        return shift_threshold(model, data.x.dtype.type(0))  # A weak type would compile apart.
