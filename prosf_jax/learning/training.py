"""`train`: descend from several starts, and keep the model that does best on exact responses."""

from collections.abc import Callable
from typing import Literal

import jax
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._devices import Devices
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.learning.coordinates import raised
from prosf_jax.learning.history import Checkpoint, History, Trained
from prosf_jax.learning.naive import undefended
from prosf_jax.learning.rounds import Schedule, default_optimiser, descend
from prosf_jax.learning.sample import Sample, prepare
from prosf_jax.learning.threshold import best_shift, gamed_accuracy, shift_by_travel
from prosf_jax.response.geometry import Model
from prosf_jax.response.search import lattice
from prosf_jax.response.solvers import ProjectedGradient

OBJECTIVES = ("decision", "response", "frozen")

_MOST_TO_TUNE = 2**18  # Rows on which a threshold is tuned; more would hardly move it.
_FEW_CHOICES = 64
_QUICK = ProjectedGradient(
    rays=2, neighbours=2, starts=2, steps=6, variations=1, rounds=1, chunk=256
)


def train(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    *,
    key: Array,
    rules: Rules | None = None,
    objective: str = "decision",
    optimiser: optax.GradientTransformation | None = None,
    steps: int = 600,
    batch_size: int | Literal["auto"] | None = "auto",
    rounds: int = 4,
    safeguard: bool = True,
    validation: float = 0.2,
    solver: ProjectedGradient | None = None,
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
        solver: The search that descent trains against where there is no exact solver; by default
            a quick one. Checkpoints are judged by the full `ProjectedGradient()`.
        progress: Called with the fraction of the work that is done.
        devices: Divide each batch among these; by default, those that `x` is sharded over. If they
            span processes, each process passes its own rows, and all get the same model.
    """
    _checks.choice("objective", objective, OBJECTIVES)
    model, sample = prepare(model, x, y, population, cost, rules, devices)
    options = objective, optimiser, steps, batch_size, rounds, safeguard, validation, solver
    return fit(model, sample, key, *options, progress)


def fit(
    model: Model,
    fitting: Sample,
    key: Array,
    objective: str = "decision",
    optimiser: optax.GradientTransformation | None = None,
    steps: int = 600,
    batch_size: int | Literal["auto"] | None = "auto",
    rounds: int = 4,
    safeguard: bool = True,
    validation: float = 0.2,
    solver: ProjectedGradient | None = None,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    """`train`, on a problem that has been checked."""
    steps = _checks.count("steps", steps)
    rounds = min(_checks.count("rounds", rounds), steps)
    if batch_size is not None and batch_size != "auto":
        batch_size = _checks.count("batch_size", batch_size)
    _checks.number("validation", validation, high=0.9)
    if optimiser is not None and not isinstance(optimiser, optax.GradientTransformation):
        raise TypeError(f"optimiser must be one of optax's, as optax.adam(0.1); got {optimiser!r}")
    if not isinstance(solver, ProjectedGradient | None):
        raise TypeError(f"train's solver must be a ProjectedGradient or None; got {solver!r}")
    split_key, step_key, noise_key = jax.random.split(
        _checks.random_key(key, "to seed training"), 3
    )
    judging = fitting
    if safeguard and validation > 0:
        fitting, judging = fitting.split(validation, split_key)

    exact = solver is None and fitting.game.is_exact(fitting.facing(model), fitting.x.shape[1])
    if solver is not None or not (exact or _is_enumerable(model, fitting)):
        fitting = fitting.searched_by(solver or _QUICK)
    if batch_size == "auto":
        batch_size = 1024 if exact else 256

    starts, tuning = {"given": model}, fitting.at_most(_MOST_TO_TUNE)
    if safeguard:
        plain = undefended(model, fitting, noise_key)
        starts |= {
            "undefended": plain,
            "shifted": raised(plain, best_shift(plain, tuning, noise_key)),
        }
    optimiser = optimiser or default_optimiser(model, steps)
    schedule = Schedule(objective, optimiser, steps, rounds, batch_size)
    checkpoints: list[Checkpoint] = []
    losses: dict[str, np.ndarray] = {}
    for name, start in starts.items():
        for reached, trace in descend(name, start, fitting, schedule, step_key):
            step = len(trace)
            if safeguard and step > 0:
                reached = raised(reached, shift_by_travel(reached, tuning.against(reached)) or 0.0)
            right = gamed_accuracy(reached, judging, noise_key)
            checkpoints.append(Checkpoint(name, step, right, reached))
            losses[name] = trace
            if progress is not None:
                progress(len(checkpoints) / (len(starts) * (rounds + 1)))
    # On a tie the earlier step wins, so a start is kept unless training improves on it.
    best = max(checkpoints, key=lambda point: (point.accuracy, -point.step))
    chosen = best if safeguard else checkpoints[-1]
    return Trained(chosen.model, History(losses, tuple(checkpoints), chosen))


def _is_enumerable(model: Model, sample: Sample) -> bool:
    """Whether trying every choice of the discrete features is as quick as a quick search."""
    game, width = sample.game, sample.x.shape[1]
    suited = all(sample.travels) and lattice.suits(model, game.cost, game.rules, width)
    return suited and lattice.count(game.rules, width) <= _FEW_CHOICES
