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

from prosf_jax._execution.chunks import map_alike
from prosf_jax._execution.minibatches import BatchSampler, Minibatch
from prosf_jax.learning.coordinates import (
    Coordinates,
    parameters_of,
    squared_weights,
    with_parameters,
)
from prosf_jax.learning.objectives import Objective, Softening
from prosf_jax.learning.penalty import Penalty
from prosf_jax.learning.training_set import Scenario, TrainingSet
from prosf_jax.models import Affine, Binned, Model
from prosf_jax.response import RandomDraws

_REGRET_SCALE = 0.01  # A scenario with this much more regret has e times the weight.
_REGRET_MEMORY = 20  # The steps that a running regret averages over.


class Schedule(NamedTuple):
    """`best_known` is the accuracy, less the penalty, that regret counts from in each scenario."""

    objective: Objective
    optimiser: optax.GradientTransformation
    steps: int
    rounds: int
    batch_size: int | None
    penalty: Penalty | None = None
    best_known: tuple[float, ...] = (1.0,)


class LoopState(NamedTuple):
    """`parameters` are the model's, in standard coordinates. From `start` on, nothing changes."""

    parameters: Any
    optimiser: optax.OptState
    step: Array
    regrets: Array
    start: Model
    coordinates: Coordinates
    steps: Array
    ridge: Array
    best_known: Array
    penalty: Penalty | None

    @staticmethod
    def of(model: Model, data: TrainingSet, schedule: Schedule) -> "LoopState":
        parameters = parameters_of(data.coordinates.standard(model))
        best, ridge = (np.array(own, data.x.dtype) for own in (schedule.best_known, 1 / data.count))
        constants = data.coordinates, np.int32(schedule.steps), ridge, best, schedule.penalty
        rest = jax.device_put((np.int32(0), np.zeros_like(best), model, *constants))
        return LoopState(parameters, schedule.optimiser.init(parameters), *rest)

    def model(self, parameters: Any) -> Model:  # noqa: ANN401
        return self.coordinates.original(with_parameters(self.start, parameters))


def default_optimiser(model: Model, steps: int) -> optax.GradientTransformation:
    return _adam(0.1 if isinstance(model, Affine | Binned) else 0.02, steps)


@cache
def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    # One object per schedule, because a new optimiser would compile the loop again.
    return optax.adam(optax.cosine_decay_schedule(rate, steps, alpha=0.02))


def descend(
    name: str, model: Model, data: TrainingSet, schedule: Schedule, key: Array
) -> Iterator[tuple[Model, np.ndarray]]:
    """The model and the losses so far: at the start, and after each round."""
    objective, first = schedule.objective, LoopState.of(model, data, schedule)
    state, trace = first, np.zeros(0)
    refreshes = data.refreshes if objective.responds and data.gamed else 1
    ends = np.linspace(0, schedule.steps, schedule.rounds * refreshes + 1)
    counts = np.diff(ends.round().astype(int)).tolist()
    # A penalty has no weights by which to ignore padding.
    most = data.full_batch if schedule.penalty is None else data.count
    sampler = BatchSampler(data, min(schedule.batch_size or most, most), max(counts), key)
    yield model, trace
    for done, count in enumerate(counts, start=1):
        current, losses = objective.refresh(model, data, key), [np.zeros(0)]
        for taken in range(0, count, sampler.steps):
            batches = sampler.draw(current, len(trace) + taken)
            program = partial(take_steps, objective, schedule.optimiser, batches)
            state, own = data.mesh.call(program, state, min(count - taken, sampler.steps))
            losses.append(own)
        parameters = jax.device_put(data.mesh.to_host(state.parameters))
        model = first.model(parameters)
        trace = np.r_[trace, np.concatenate(jax.device_get(losses))[:count]]
        if not all(np.isfinite(part).all() for part in (trace, *jax.tree.leaves(parameters))):
            advice = "try an optimiser with a smaller learning rate"
            if schedule.penalty is not None:
                advice = (
                    f"see that the penalty is finite, as social_burden is with a cap, or {advice}"
                )
            raise FloatingPointError(
                f"training from the {name} model diverged by step {len(trace)}; {advice}"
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
        (value, regrets), grad = jax.value_and_grad(loss, has_aux=True)(state.parameters)
        # Line searches, as in L-BFGS, need the extra arguments; other optimisers ignore them.
        extra = {"value": value, "grad": grad, "value_fn": lambda own: loss(own)[0]}
        change, inner = update(grad, state.optimiser, state.parameters, **extra)
        following = state._replace(
            parameters=optax.apply_updates(state.parameters, change),
            optimiser=inner,
            step=state.step + 1,
            regrets=state.regrets + (regrets - state.regrets) / _REGRET_MEMORY,
        )
        return following, losses.at[index].set(value)

    losses = jnp.zeros(len(batches.weights), batches.weights.dtype)
    return jax.lax.fori_loop(0, count, advance, (first, losses))


def _loss(
    objective: Objective, state: LoopState, batch: Minibatch, parameters: Model
) -> tuple[Array, Array]:
    """With the regret in each scenario, short of the penalty, which is the same in all."""
    model = state.model(parameters)
    data = _ready(objective, model, batch)
    softening = objective.softening(
        state.step.astype(data.x.dtype) / state.steps.astype(data.x.dtype)
    )

    def on_device(shared: tuple[Model, Softening], own: TrainingSet) -> Array:
        def means(scenario: Scenario) -> Array:
            found = objective.per_row(shared[0], own.under(scenario), shared[1])
            return jnp.stack([(own.weight * each).mean() for each in found])

        return jnp.stack(map_alike(means, own.scenarios), axis=1)[np.newaxis]

    losses, errors = data.on_each_device(on_device, (model, softening)).mean(axis=0)
    fit = jnp.sum(jax.nn.softmax(state.regrets / _REGRET_SCALE) * losses)
    if state.penalty is not None:
        rows, _ = batch.whole()
        fit += state.penalty(model, rows.x, rows.favourable, rows.places)
    # The ridge gains on the rest as the floor rises, which keeps the scores from saturating.
    total = fit / (1 + softening.floor) + state.ridge * squared_weights(parameters) / 2
    return total, state.best_known - (1 - errors) if data.alternatives else state.regrets


def _ready(objective: Objective, model: Model, batch: Minibatch) -> TrainingSet:
    """The minibatch's rows, with the weights, draws and seeds that their responses need."""
    data, draws = batch.rows, RandomDraws(batch.key, batch.places)
    gamed = [
        own.problem for own in data.scenarios if objective.responds and own.travels is not None
    ]
    if any(problem.population.move_noise is not None for problem in gamed):
        errors = jax.random.normal(batch.key, (batch.size, data.x.shape[1]), data.x.dtype)
        draws = draws._replace(errors=batch.own(errors))
    data = replace(data, weight=data.weight * batch.weights, draws=draws)
    return (
        data.seeded(model, batch)
        if any(own.solver.capabilities.uses_seeds for own in gamed)
        else data
    )
