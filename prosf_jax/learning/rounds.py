"""Descending on one objective from one start, a round at a time."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from prosf_jax.learning import loop
from prosf_jax.learning.batches import Batch, Feed
from prosf_jax.learning.coordinates import Coordinates, squared_weights
from prosf_jax.learning.objectives import (
    decision_loss,
    frozen,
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
    team, coordinates = sample.team, sample.coordinates
    context = Context(coordinates, schedule.steps, 1 / team.span(len(sample.x))[1])
    state = loop.begin(coordinates.standard(model), schedule.optimiser)
    renewals = 1 if sample.alone or schedule.objective == "static" else _RENEWALS
    ends = np.linspace(0, schedule.steps, schedule.rounds * renewals + 1)
    counts = np.diff(ends.round().astype(int)).tolist()
    feed, trace = Feed(sample, schedule.batch_size, max(counts), key), np.zeros(0)
    stretch = partial(loop.descend, loss=loss_of(schedule.objective), optimiser=schedule.optimiser)
    yield model, trace
    for done, count in enumerate(counts, start=1):
        data = sample if schedule.objective == "static" else sample.against(model)
        if schedule.objective == "frozen":
            data = frozen(model, sample, key)
        losses = [np.zeros(0)]
        for taken in range(0, count, feed.stretch):
            batches = feed.batches(data, len(trace) + taken)
            with team.working():
                state, own = stretch(
                    *team.share((state, context)), batches, min(count - taken, feed.stretch)
                )
            losses.append(own)
        model = coordinates.original(jax.device_put(team.share(state.parameters)))
        trace = np.r_[trace, np.concatenate(jax.device_get(losses))[:count]]
        if not all(np.isfinite(part).all() for part in (trace, *jax.tree.leaves(model))):
            raise FloatingPointError(
                f"training from the {name} model diverged by step {len(trace)}; "
                "try an optimiser with a smaller learning rate"
            )
        if done % renewals == 0:
            yield model, trace


class Context(NamedTuple):
    coordinates: Coordinates
    steps: int
    ridge: float


@cache
def loss_of(objective: str) -> loop.Loss:
    def on_device(shared: tuple[Model, Array, Array], rows: Sample) -> Array:
        model, smoothing, floor = shared
        if objective == "frozen":
            fit = frozen_loss(model, rows)
        elif objective == "static":
            fit = static_loss(model, rows)
        elif objective == "response":
            fit = response_loss(model, rows, smoothing)
        else:
            fit = decision_loss(model, rows, smoothing, floor)
        return fit[np.newaxis]

    def loss(standard: Model, context: Context, batch: Batch, step: Array) -> Array:
        def annealed(first: float, last: float) -> Array:
            return first * (last / first) ** (step.astype(batch.rows.x.dtype) / context.steps)

        model = context.coordinates.original(standard)
        rows = batch.rows if objective in ("static", "frozen") else batch.briefed(model)
        fits = rows.team.spread(on_device, (model, annealed(*SMOOTHING), annealed(*FLOOR)), rows)
        return fits.mean() + context.ridge * squared_weights(standard) / 2

    return loss
