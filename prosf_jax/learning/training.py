"""`train`: descend from several starts, and keep the model that does best on exact responses."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.evaluation.outcomes import accuracy
from prosf_jax.learning import loop
from prosf_jax.learning.coordinates import Coordinates
from prosf_jax.learning.history import Checkpoint, History, Trained
from prosf_jax.learning.naive import undefended
from prosf_jax.learning.objectives import Frozen, decision_loss, frozen_loss, response_loss
from prosf_jax.learning.sample import Sample, hold_out, prepare
from prosf_jax.learning.threshold import best_shift, raised, shift_by_travel
from prosf_jax.models.linear import Linear

OBJECTIVES = ("decision", "response", "frozen")

_LEARNING_RATE = 0.1
_SMOOTHING = (0.1, 0.01)  # At the first step and the last.
_FLOOR = (0.03, 3.0)
_RIDGE = 1.0


def train(
    model: Linear,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Mahalanobis,
    *,
    key: Array,
    rules: Rules | None = None,
    objective: str = "decision",
    optimiser: optax.GradientTransformation | None = None,
    steps: int = 600,
    batch_size: int | None = 1024,
    rounds: int = 4,
    safeguard: bool = True,
    validation: float = 0.2,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    """Train a classifier against `population`. The model that is passed in is left as it is.

    Args:
        model: One of the places that descent starts from; zero weights will do.
        x: The (n, d) rows before anyone moves.
        y: Their labels, 1 for favourable and 0 otherwise.
        population: Whom to anticipate.
        cost: What a move costs.
        key: Seeds the validation split, the batches and any move noise.
        rules: What may change.
        objective: "decision", the likelihood of the final decision; "response", Eq. 14 through
            the response; or "frozen", Algorithm 1 on responses that are renewed each round.
        optimiser: Any optax optimiser; it sees the weights of standardised features. The default
            is Adam with a cosine decay.
        steps: Optimiser steps from each start.
        batch_size: Rows per step, or None for all of them.
        rounds: How many stretches the steps are divided into, each ending in a checkpoint.
        safeguard: Also start from logistic regression and from its shifted threshold, retune the
            threshold at each checkpoint, and return the best checkpoint. False returns the last
            step from `model`, trained on every row.
        validation: The share of rows that the safeguard holds out to choose on. With 0 it chooses
            on the training rows.
        progress: Called with the fraction of the work that is done.
    """
    _checks.choice("objective", objective, OBJECTIVES)
    steps = _checks.count("steps", steps)
    rounds = min(_checks.count("rounds", rounds), steps)
    if batch_size is not None:
        batch_size = _checks.count("batch_size", batch_size)
    _checks.number("validation", validation, high=0.9)
    if optimiser is not None and not isinstance(optimiser, optax.GradientTransformation):
        raise TypeError(f"optimiser must be one of optax's, as optax.adam(0.1); got {optimiser!r}")
    split_key, step_key, noise_key = jax.random.split(
        _checks.random_key(key, "to seed training"), 3
    )
    model, fitting = prepare(model, x, y, population, cost, rules)
    judging = fitting
    if safeguard and validation > 0:
        fitting, judging = map(fitting.take, hold_out(fitting.favourable, validation, split_key))

    starts = _starts(model, fitting, noise_key) if safeguard else {"given": model}
    schedule = _Schedule(objective, optimiser or _adam(steps), steps, rounds, batch_size)
    checkpoints: list[Checkpoint] = []
    losses: dict[str, np.ndarray] = {}
    for name, start in starts.items():
        for step, reached, trace in _descend(name, start, fitting, schedule, step_key):
            if safeguard and step > 0:
                reached = raised(reached, shift_by_travel(reached, fitting) or 0.0)
            result = judging.outcomes(reached, noise_key)
            right = float(accuracy(result.accepted, judging.favourable))
            checkpoints.append(Checkpoint(name, step, right, reached))
            losses[name] = trace
            if progress is not None:
                progress(len(checkpoints) / (len(starts) * (rounds + 1)))
    # On a tie the earlier step wins, so a start is kept unless training improves on it.
    best = max(checkpoints, key=lambda point: (point.accuracy, -point.step))
    chosen = best if safeguard else checkpoints[-1]
    return Trained(chosen.model, History(losses, tuple(checkpoints), chosen))


def _starts(model: Linear, sample: Sample, key: Array) -> dict[str, Linear]:
    plain = undefended(sample.x, sample.favourable)
    return {
        "given": model,
        "undefended": plain,
        "shifted": raised(plain, best_shift(plain, sample, key)),
    }


@cache
def _adam(steps: int) -> optax.GradientTransformation:
    # One object per schedule, because a new optimiser would compile the loop again.
    return optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, steps, alpha=0.02))


class _Schedule(NamedTuple):
    objective: str
    optimiser: optax.GradientTransformation
    steps: int
    rounds: int
    batch_size: int | None


def _descend(
    name: str, model: Linear, sample: Sample, schedule: _Schedule, key: Array
) -> Iterator[tuple[int, Linear, np.ndarray]]:
    """The step, the model and the losses so far: at the start, and after each round."""
    coordinates = Coordinates.of(sample.x)
    context = _Context(coordinates, schedule.steps, _RIDGE / len(sample.x))
    state = loop.begin(coordinates.standard(model), schedule.optimiser)
    ends = np.linspace(0, schedule.steps, schedule.rounds + 1).round().astype(int)
    trace = np.zeros(0)
    yield 0, model, trace
    for count in np.diff(ends):
        frozen = schedule.objective == "frozen"
        state, losses = loop.descend(
            state,
            context,
            Frozen.of(model, sample, key) if frozen else sample,
            key,
            int(count),
            loss=_loss(schedule.objective),
            optimiser=schedule.optimiser,
            most_steps=int(np.diff(ends).max()),
            batch_size=schedule.batch_size,
        )
        model, trace = (
            coordinates.original(state.parameters),
            np.r_[trace, np.asarray(losses)[:count]],
        )
        if not all(np.isfinite(part).all() for part in (trace, *jax.tree.leaves(model))):
            raise FloatingPointError(
                f"training from the {name} model diverged by step {len(trace)}; "
                "try an optimiser with a smaller learning rate"
            )
        yield len(trace), model, trace


class _Context(NamedTuple):
    coordinates: Coordinates
    steps: int
    ridge: float


@cache
def _loss(objective: str) -> loop.Loss:
    def loss(
        standard: Linear, context: _Context, batch: Sample | Frozen, step: Array, key: Array
    ) -> Array:
        def annealed(first: float, last: float) -> Array:
            return first * (last / first) ** (step.astype(batch.x.dtype) / context.steps)

        model = context.coordinates.original(standard)
        if isinstance(batch, Frozen):
            fit = frozen_loss(model, batch)
        elif objective == "response":
            fit = response_loss(model, batch, annealed(*_SMOOTHING), key)
        else:
            fit = decision_loss(model, batch, annealed(*_SMOOTHING), annealed(*_FLOOR), key)
        return fit + context.ridge * jnp.sum(standard.weights**2) / 2

    return loss
