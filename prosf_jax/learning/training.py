"""`train`: descend from several starts, and keep the model that does best on exact responses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import jax
import optax
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.devices import Devices, refuse_traced
from prosf_jax._pytree import PyTree
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.history import Trained
from prosf_jax.learning.loop import Schedule, default_optimiser
from prosf_jax.learning.objectives import OBJECTIVES, Penalty
from prosf_jax.learning.selection import ModelSearch
from prosf_jax.learning.training_set import TRACED, GivenScenario, TrainingSet, prepare
from prosf_jax.learning.undefended import on_frozen_features, undefended
from prosf_jax.models import Model
from prosf_jax.models.model import ignoring, is_registered, unwrapped
from prosf_jax.models.stepwise import Stepwise
from prosf_jax.response import Perception, Solver, SpotChecks
from prosf_jax.response.levers.outcome import OutcomeModel
from prosf_jax.response.solver import check_traceable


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
    penalty: Callable[..., Array] | None = None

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
        check_traceable(self.solver)

    def schedule(self, model: Model, data: TrainingSet) -> Schedule:
        steps = int(self.steps)
        batch_size = self.batch_size
        if batch_size == "auto":
            batch_size = 1024 if data.problem.solver.capabilities.closed_form else 256
        optimiser = self.optimiser or default_optimiser(model, steps)
        penalty = None if self.penalty is None else Penalty.of(self.penalty, model, data)
        rounds = min(self.rounds, steps)
        return Schedule(OBJECTIVES[self.objective], optimiser, steps, rounds, batch_size, penalty)


def train(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    *,
    key: Array,
    rules: Rules | PerRow | None = None,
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
    sample_weight: ArrayLike | None = None,
    penalty: Callable[..., Array] | None = None,
    scenarios: Iterable[GivenScenario] = (),
    perceived: Model | PerRow | Perception | None = None,
    outcome: OutcomeModel | None = None,
    checks: SpotChecks | None = None,
    candidates: ArrayLike | None = None,
) -> Trained:
    """Train a classifier against `population`. The model that is passed in is left as it is.

    Args:
        model: A `Linear`, a flax or equinox module, or any other callable pytree. It is one of the
            places that descent starts from, and zero weights will do for a `Linear`.
        x: The (n, d) rows before anyone moves.
        y: Their labels, 1 for favourable and 0 otherwise.
        population: Whom to anticipate. None means that nobody games.
        cost: What a move costs.
        key: Seeds the validation split, the batches and any move noise.
        rules: What may change.
        objective: One of those of `loss`. With "frozen", which is the paper's Algorithm 1,
            responses are renewed each round.
        optimiser: Any optax optimiser. By default it is Adam with a cosine decay, from 0.1 for a
            `Linear` or `Binned` and else 0.02. For a linear model it sees the weights of
            standardised features.
        steps: Optimiser steps from each start.
        batch_size: Rows per step, drawn with replacement, or None for all. "auto" is 1024, or 256
            with a search.
        rounds: How many parts the steps are divided into. Each ends in a checkpoint.
        safeguard: Also start from the undefended model, its shifted threshold and the model of the
            frozen features, retune the threshold at each checkpoint, and return the best
            checkpoint. False returns the last step from `model`, trained on every row.
        validation: The share of rows that the safeguard holds out to choose on. With 0 it chooses
            on the training rows.
        solver: A solver of your own defines the game, both for descent and for judging checkpoints.
            One that only `approximates`, as `ProjectedGradient` does, is used for descent alone.
            By default descent has the exact solver, or else a quick search.
        progress: Called with the fraction of the work that is done.
        devices: Divide each batch among these; by default, those that `x` is sharded over. If they
            span processes, each process passes its own rows, and all get the same model.
        sample_weight: What an error on each row costs. Only their ratios matter.
        penalty: `penalty(model, x, y)` is added to the loss of each batch, and taken from the
            accuracy of each checkpoint, so 0.01 of it is worth a point of accuracy. If it has a
            parameter `rows`, that gets the indices of those rows in `x`.
        scenarios: Others who may come instead: each a population, a `(population, cost)` pair, or
            None for nobody gaming. Training then minimises the worst regret, the shortfall from
            the best model that it knows for each scenario.
        perceived: The model that people answer, as in `best_response`. The three that are made
            from the real model follow it as it is trained.
        outcome: `outcome(row, moved_row, label)` is a row's chance of label 1 after its move.
        checks: Spot checks, as in `best_response`.
        candidates: Likewise.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> model = psf.train(psf.Linear([0.0], 0.0), x, y, people, cost, key=key).model
        >>> bool(psf.evaluate(model, x, y, people, cost).accuracy > 0.97)
        True
        >>> round(float(-model.bias / model.weights[0]), 1)  # The bar is raised by as much.
        1.0
    """
    check_traceable(solver)
    is_for_descent = solver is not None and solver.capabilities.approximates
    options = TrainingOptions(
        objective,
        optimiser,
        steps,
        batch_size,
        rounds,
        safeguard,
        validation,
        solver if is_for_descent else None,
        progress,
        penalty,
    )
    model, data = prepare(
        model,
        x,
        y,
        population,
        cost,
        rules,
        devices,
        sample_weight,
        scenarios,
        solver=None if is_for_descent else solver,
        candidates=candidates,
        perceived=perceived,
        checks=checks,
        outcome=outcome,
    )
    return fit(model, data, key, options)


def fit(
    model: Model,
    data: TrainingSet,
    key: Array,
    options: TrainingOptions,
    starts: dict[str, PyTree] | None = None,
) -> Trained:
    """`train`, on a problem that has been checked. `starts` replace the usual ones."""
    refuse_traced(TRACED, key, options.penalty)
    key = _checks.random_key(key, "to seed training")
    split_key, step_key, noise_key = jax.random.split(key, 3)
    if data.alternatives and options.objective == "frozen":
        raise ValueError("scenarios need an objective that follows the responses, not 'frozen'")
    if options.objective == "distance" and isinstance(model, Stepwise):
        raise ValueError("a distance has no gradient in points or leaves; use objective='decision'")
    held_out = data
    if options.safeguard and options.validation > 0:
        data, held_out = data.split(options.validation, split_key)
    data = data.for_training(model, options.solver)
    if starts is None:
        starts = {"given": model}
        if options.safeguard:
            starts["undefended"] = undefended(model, data, noise_key)
            # A kind of model that has not registered would go on ignoring the rest for good.
            if data.partly_movable and is_registered(ignoring, model):
                starts["frozen"] = on_frozen_features(model, data, noise_key)
    schedule = options.schedule(model, data)
    search = ModelSearch(starts, schedule, options.safeguard, step_key, noise_key, options.progress)
    history = search.run(data, held_out)
    # The caller gets back the kind of model that it passed, without our wrapper.
    history = history._with_models(unwrapped)
    return Trained(history.chosen.model, history)
