"""Descending on one objective from one start, a round at a time."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from prosf_jax.learning import loop
from prosf_jax.learning.coordinates import Coordinates, squared_weights
from prosf_jax.learning.objectives import Frozen, decision_loss, frozen_loss, response_loss
from prosf_jax.learning.sample import Sample
from prosf_jax.models.linear import Linear
from prosf_jax.response.geometry import Model

SMOOTHING = (0.1, 0.01)  # At the first step and the last.
FLOOR = (0.03, 3.0)


class Schedule(NamedTuple):
    """`objective` is one of `train`'s, or "static" for cross-entropy on the unmoved rows."""

    objective: str
    optimiser: optax.GradientTransformation
    steps: int
    rounds: int
    batch_size: int | None


def default_optimiser(model: Model, steps: int) -> optax.GradientTransformation:
    return _adam(0.1 if isinstance(model, Linear) else 0.02, steps)


@cache
def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    # One object per schedule, because a new optimiser would compile the loop again.
    return optax.adam(optax.cosine_decay_schedule(rate, steps, alpha=0.02))


def descend(
    name: str, model: Model, sample: Sample, schedule: Schedule, key: Array
) -> Iterator[tuple[Model, np.ndarray]]:
    """The model and the losses so far: at the start, and after each round."""
    coordinates = Coordinates.of(sample.x)
    context = _Context(coordinates, schedule.steps, 1 / len(sample.x))
    state = loop.begin(coordinates.standard(model), schedule.optimiser)
    counts = np.diff(np.linspace(0, schedule.steps, schedule.rounds + 1).round().astype(int))
    trace = np.zeros(0)
    yield model, trace
    for count in counts:
        data: Sample | Frozen = sample
        if schedule.objective in ("frozen", "static"):
            moves = schedule.objective == "frozen"
            data = Frozen.of(model, sample, key) if moves else Frozen.unmoved(sample)
        state, losses = loop.descend(
            state,
            context,
            data,
            key,
            int(count),
            loss=_loss(schedule.objective),
            optimiser=schedule.optimiser,
            most_steps=int(counts.max()),
            batch_size=schedule.batch_size,
        )
        model = coordinates.original(state.parameters)
        trace = np.r_[trace, np.asarray(losses)[:count]]
        if not all(np.isfinite(part).all() for part in (trace, *jax.tree.leaves(model))):
            raise FloatingPointError(
                f"training from the {name} model diverged by step {len(trace)}; "
                "try an optimiser with a smaller learning rate"
            )
        yield model, trace


class _Context(NamedTuple):
    coordinates: Coordinates
    steps: int
    ridge: float


@cache
def _loss(objective: str) -> loop.Loss:
    def loss(
        standard: Model, context: _Context, batch: Sample | Frozen, step: Array, key: Array
    ) -> Array:
        def annealed(first: float, last: float) -> Array:
            return first * (last / first) ** (step.astype(batch.x.dtype) / context.steps)

        model = context.coordinates.original(standard)
        if isinstance(batch, Frozen):
            fit = frozen_loss(model, batch)
        elif objective == "response":
            fit = response_loss(model, batch, annealed(*SMOOTHING), key)
        else:
            fit = decision_loss(model, batch, annealed(*SMOOTHING), annealed(*FLOOR), key)
        return fit + context.ridge * squared_weights(standard) / 2

    return loss
