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
from prosf_jax.learning.objectives import (
    Frozen,
    decision_loss,
    frozen_loss,
    response_loss,
    static_loss,
)
from prosf_jax.learning.sample import Sample
from prosf_jax.models.linear import Affine
from prosf_jax.response.geometry import Model

SMOOTHING = (0.1, 0.01)  # At the first step and the last.
FLOOR = (0.03, 3.0)
_RENEWALS = 5  # How often in a round other people's moves catch up with the model.


class Schedule(NamedTuple):
    """`objective` is one of `train`'s, or "static" for cross-entropy on the unmoved rows."""

    objective: str
    optimiser: optax.GradientTransformation
    steps: int
    rounds: int
    batch_size: int | None


def default_optimiser(model: Model, steps: int) -> optax.GradientTransformation:
    return _adam(0.1 if isinstance(model, Affine) else 0.02, steps)


@cache
def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    # One object per schedule, because a new optimiser would compile the loop again.
    return optax.adam(optax.cosine_decay_schedule(rate, steps, alpha=0.02))


def descend(
    name: str, model: Model, sample: Sample, schedule: Schedule, key: Array
) -> Iterator[tuple[Model, np.ndarray]]:
    """The model and the losses so far: at the start, and after each round."""
    coordinates = Coordinates.of(sample.inputs())
    context = _Context(coordinates, schedule.steps, 1 / len(sample.x))
    state = loop.begin(coordinates.standard(model), schedule.optimiser)
    renewals = 1 if sample.alone or schedule.objective == "static" else _RENEWALS
    ends = np.linspace(0, schedule.steps, schedule.rounds * renewals + 1)
    counts = np.diff(ends.round().astype(int))
    trace = np.zeros(0)
    yield model, trace
    for done, count in enumerate(counts, start=1):
        data: Sample | Frozen = sample if schedule.objective == "static" else sample.against(model)
        if schedule.objective == "frozen":
            data = Frozen.of(model, sample, key)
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
        if done % renewals == 0:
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
        elif objective == "static":
            fit = static_loss(model, batch)
        elif objective == "response":
            fit = response_loss(model, batch, annealed(*SMOOTHING), key)
        else:
            fit = decision_loss(model, batch, annealed(*SMOOTHING), annealed(*FLOOR), key)
        return fit + context.ridge * squared_weights(standard) / 2

    return loss
