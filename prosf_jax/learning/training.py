"""`train`: descend from several starts, and keep the model that does best on exact responses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import jax
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.devices import Devices
from prosf_jax._pytree import require_pytree
from prosf_jax.actions import Cost, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.history import Checkpoint, History, Trained
from prosf_jax.learning.loop import Schedule, default_optimiser, descend
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.threshold import best_shift, gamed_accuracy, shift_by_travel
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.learning.undefended import undefended
from prosf_jax.models import Model, shift_threshold
from prosf_jax.response import Solver

_MOST_TO_TUNE = 2**18  # Rows on which a threshold is tuned; more would hardly move it.


@dataclass(frozen=True)
class TrainingOptions:
    """The defaults and checks of the options that `train` documents."""

    objective: str = "decision"
    optimiser: optax.GradientTransformation | None = None
    steps: int = 600
    batch_size: int | Literal["auto"] | None = "auto"
    rounds: int = 4
    safeguard: bool = True
    validation: float = 0.2
    solver: Solver | None = None
    progress: Callable[[float], object] | None = None

    def __post_init__(self) -> None:
        _checks.choice("objective", self.objective, OBJECTIVES)
        _checks.count("steps", self.steps)
        _checks.count("rounds", self.rounds)
        if self.batch_size not in (None, "auto"):
            _checks.count("batch_size", self.batch_size)
        _checks.number("validation", self.validation, high=0.9)
        if not isinstance(self.optimiser, optax.GradientTransformation | None):
            raise TypeError(
                f"optimiser must be one of optax's, as optax.adam(0.1); got {self.optimiser!r}"
            )
        if self.solver is not None:
            if not isinstance(self.solver, Solver) or self.solver.on_host:
                raise TypeError(f"train needs a Solver that JAX can trace; got {self.solver!r}")
            require_pytree(self.solver)

    def schedule(self, model: Model, data: TrainingSet) -> Schedule:
        steps, usual = int(self.steps), 1024 if data.problem.solver._exact else 256
        size = usual if self.batch_size == "auto" else self.batch_size
        optimiser = self.optimiser or default_optimiser(model, steps)
        return Schedule(OBJECTIVES[self.objective], optimiser, steps, min(self.rounds, steps), size)


def train(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    *,
    key: Array,
    rules: Rules | None = None,
    objective: str = TrainingOptions.objective,
    optimiser: optax.GradientTransformation | None = None,
    steps: int = TrainingOptions.steps,
    batch_size: int | Literal["auto"] | None = TrainingOptions.batch_size,
    rounds: int = TrainingOptions.rounds,
    safeguard: bool = TrainingOptions.safeguard,
    validation: float = TrainingOptions.validation,
    solver: Solver | None = None,
    progress: Callable[[float], object] | None = None,
    devices: Devices | None = None,
) -> Trained:
    """Train a classifier against `population`. The model that is passed in is left as it is.

    Args:
        model: A `Linear`, an `MLP`, or any callable pytree of floating-point arrays. It is one of
            the places that descent starts from, and zero weights will do for a `Linear`.
        x: The (n, d) rows before anyone moves.
        y: Their labels, 1 for favourable and 0 otherwise.
        population: Whom to anticipate.
        cost: What a move costs.
        key: Seeds the validation split, the batches and any move noise.
        rules: What may change.
        objective: "decision", the likelihood of the final decision; "response", Eq. 14 through
            the response; or "frozen", Algorithm 1 on responses that are renewed each round.
        optimiser: Any optax optimiser; by default Adam with a cosine decay. For a linear model it
            sees the weights of standardised features.
        steps: Optimiser steps from each start.
        batch_size: Rows per step, or None for all. "auto" is 1024, or 256 with a search.
        rounds: How many stretches the steps are divided into, each ending in a checkpoint.
        safeguard: Also start from the undefended model and from its shifted threshold, retune the
            threshold at each checkpoint, and return the best checkpoint. False returns the last
            step from `model`, trained on every row.
        validation: The share of rows that the safeguard holds out to choose on. With 0 it chooses
            on the training rows.
        solver: What descent trains against; by default the exact solver, or else a quick search.
            Checkpoints are judged by the default solver at its full strength.
        progress: Called with the fraction of the work that is done.
        devices: Divide each batch among these; by default, those that `x` is sharded over. If they
            span processes, each process passes its own rows, and all get the same model.
    """
    options = TrainingOptions(
        objective, optimiser, steps, batch_size, rounds, safeguard, validation, solver, progress
    )
    return fit(*prepare(model, x, y, population, cost, rules, devices), key, options)


def fit(model: Model, data: TrainingSet, key: Array, options: TrainingOptions) -> Trained:
    """`train`, on a problem that has been checked."""
    split_key, step_key, noise_key = jax.random.split(
        _checks.random_key(key, "to seed training"), 3
    )
    held_out, problem = data, data.problem
    if options.safeguard and options.validation > 0:
        data, held_out = data.split(options.validation, split_key)
    quick = problem.solver._for_training(problem.instance(model, data.x), problem.population.agents)
    data = data.with_solver(options.solver or quick)
    schedule, tuning = options.schedule(model, data), data.at_most(_MOST_TO_TUNE)

    starts = {"given": model}
    if options.safeguard:
        plain = starts["undefended"] = undefended(model, data, noise_key)
        starts["shifted"] = shift_threshold(plain, best_shift(tuning, plain, noise_key))
    checkpoints: list[Checkpoint] = []
    losses: dict[str, np.ndarray] = {}
    for name, start in starts.items():
        for reached, trace in descend(name, start, data, schedule, step_key):
            if options.safeguard and len(trace) > 0:
                shift = shift_by_travel(reached, tuning.against(reached))
                reached = shift_threshold(reached, shift or 0.0)
            right = gamed_accuracy(reached, held_out, noise_key)
            checkpoints.append(Checkpoint(name, len(trace), right, reached))
            losses[name] = trace
            if options.progress is not None:
                options.progress(len(checkpoints) / (len(starts) * (schedule.rounds + 1)))
    # On a tie the earlier step wins, so a start is kept unless training improves on it.
    best = max(checkpoints, key=lambda point: (point.accuracy, -point.step))
    chosen = best if options.safeguard else checkpoints[-1]
    return Trained(chosen.model, History(losses, tuple(checkpoints), chosen))
