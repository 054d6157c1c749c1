"""One optax loop, for any objective: descending from one start, a round at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from prosf_jax._execution.minibatches import BatchSampler, Minibatch
from prosf_jax.learning.coordinates import Coordinates, squared_weights
from prosf_jax.learning.objectives import FIRST_STEP, LAST_STEP, Objective, Softening
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Affine, Model
from prosf_jax.response import RandomDraws


class Schedule(NamedTuple):
    objective: Objective
    optimiser: optax.GradientTransformation
    steps: int
    rounds: int
    batch_size: int | None


class LoopState(NamedTuple):
    """`parameters` are the model in standard coordinates. The last three do not change."""

    parameters: Any
    optimiser: optax.OptState
    step: Array
    coordinates: Coordinates
    steps: Array
    ridge: Array

    @staticmethod
    def of(model: Model, data: TrainingSet, schedule: Schedule) -> "LoopState":
        parameters, ridge = data.coordinates.standard(model), data.x.dtype.type(1 / data.count)
        step, steps, ridge = jax.device_put((np.int32(0), np.int32(schedule.steps), ridge))
        optimiser = schedule.optimiser.init(parameters)
        return LoopState(parameters, optimiser, step, data.coordinates, steps, ridge)


def default_optimiser(model: Model, steps: int) -> optax.GradientTransformation:
    return _adam(0.1 if isinstance(model, Affine) else 0.02, steps)


@cache
def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    # One object per schedule, because a new optimiser would compile the loop again.
    return optax.adam(optax.cosine_decay_schedule(rate, steps, alpha=0.02))


def descend(
    name: str, model: Model, data: TrainingSet, schedule: Schedule, key: Array
) -> Iterator[tuple[Model, np.ndarray]]:
    """The model and the losses so far: at the start, and after each round."""
    objective, state, trace = schedule.objective, LoopState.of(model, data, schedule), np.zeros(0)
    refreshes = data.refreshes if objective.responds else 1
    ends = np.linspace(0, schedule.steps, schedule.rounds * refreshes + 1)
    counts = np.diff(ends.round().astype(int)).tolist()
    size = min(schedule.batch_size or data.full_batch, data.full_batch)
    sampler = BatchSampler(data, size, max(counts), key)
    yield model, trace
    for done, count in enumerate(counts, start=1):
        current, losses = objective.refresh(model, data, key), [np.zeros(0)]
        for taken in range(0, count, sampler.steps):
            batches = sampler.draw(current, len(trace) + taken)
            program = partial(take_steps, objective, schedule.optimiser, batches)
            state, own = data.mesh.call(program, state, min(count - taken, sampler.steps))
            losses.append(own)
        model = data.coordinates.original(jax.device_put(data.mesh.to_host(state.parameters)))
        trace = np.r_[trace, np.concatenate(jax.device_get(losses))[:count]]
        if not all(np.isfinite(part).all() for part in (trace, *jax.tree.leaves(model))):
            raise FloatingPointError(
                f"training from the {name} model diverged by step {len(trace)}; "
                "try an optimiser with a smaller learning rate"
            )
        if done % refreshes == 0:
            yield model, trace


@partial(jax.jit, static_argnums=(0, 1))
def take_steps(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    batches: Minibatch,
    first: LoopState,
    count: int,
) -> tuple[LoopState, Array]:
    """Take a step on each of the first `count` minibatches, and return a loss for each."""
    update = optax.with_extra_args_support(optimiser).update

    def advance(index: Array, carried: tuple[LoopState, Array]) -> tuple[LoopState, Array]:
        state, losses = carried
        loss = partial(_loss, objective, state, batches.at(index, state.step))
        value, grad = jax.value_and_grad(loss)(state.parameters)
        # Line searches, as in L-BFGS, need the extra arguments; other optimisers ignore them.
        change, inner = update(
            grad, state.optimiser, state.parameters, value=value, grad=grad, value_fn=loss
        )
        parameters = optax.apply_updates(state.parameters, change)
        following = state._replace(parameters=parameters, optimiser=inner, step=state.step + 1)
        return following, losses.at[index].set(value)

    losses = jnp.zeros(len(batches.weights), batches.weights.dtype)
    return jax.lax.fori_loop(0, count, advance, (first, losses))


def _loss(objective: Objective, state: LoopState, batch: Minibatch, parameters: Model) -> Array:
    model, data = state.coordinates.original(parameters), batch.rows
    draws = RandomDraws(batch.key, batch.places)
    if objective.responds and data.problem.population.move_noise is not None:
        errors = jax.random.normal(batch.key, (batch.size, data.x.shape[1]), data.x.dtype)
        draws = draws._replace(errors=batch.own(errors))
    data = replace(data, weight=data.weight * batch.weights, draws=draws)
    if objective.responds and data.problem.solver._seeded:
        data = data.seeded(model, batch)
    done = state.step.astype(data.x.dtype) / state.steps.astype(data.x.dtype)
    softening = jax.tree.map(
        lambda first, last: first * (last / first) ** done, FIRST_STEP, LAST_STEP
    )

    def on_device(shared: tuple[Model, Softening], own: TrainingSet) -> Array:
        return objective.loss(shared[0], own, shared[1])[np.newaxis]

    fit = data.on_each_device(on_device, (model, softening)).mean()
    return fit + state.ridge * squared_weights(parameters) / 2
