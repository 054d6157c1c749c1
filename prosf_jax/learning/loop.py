"""One optax loop, for any objective: descending from one start, a round at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from prosf_jax._execution.chunks import map_alike
from prosf_jax._execution.minibatches import BatchSampler, Minibatch
from prosf_jax.learning.coordinates import Coordinates, parameters_of, with_parameters
from prosf_jax.learning.objectives import Objective, Penalty, Softening
from prosf_jax.learning.training_set import Scenario, TrainingSet
from prosf_jax.models import Affine, Binned, Model
from prosf_jax.response import RandomDraws

_REGRET_SCALE = 0.01  # A scenario with this much more regret has e times the weight.
_REGRET_MEMORY = 20  # The steps that a running regret averages over.


class Schedule(NamedTuple):
    objective: Objective
    optimiser: optax.GradientTransformation
    steps: int
    rounds: int
    batch_size: int | None
    penalty: Penalty | None = None
    # For each scenario, the accuracy less the penalty that regret is measured from.
    best_known: tuple[float, ...] = (1.0,)


class LoopState(NamedTuple):
    """What `take_steps` carries from step to step. Only the first four fields change."""

    parameters: Model  # In standard coordinates.
    optimiser_state: optax.OptState
    step: Array
    regrets: Array  # A running mean for each scenario.
    start: Model
    coordinates: Coordinates
    steps: Array
    ridge: Array
    best_known: Array
    penalty: Penalty | None

    @staticmethod
    def of(model: Model, data: TrainingSet, schedule: Schedule) -> "LoopState":
        parameters = parameters_of(data.coordinates.standard(model))
        return LoopState(
            parameters=parameters,
            optimiser_state=schedule.optimiser.init(parameters),
            step=jax.device_put(np.int32(0)),
            regrets=jax.device_put(np.zeros(len(schedule.best_known), data.x.dtype)),
            start=jax.device_put(model),
            coordinates=data.coordinates,
            steps=jax.device_put(np.int32(schedule.steps)),
            ridge=jax.device_put(np.array(1 / data.count, data.x.dtype)),
            best_known=jax.device_put(np.array(schedule.best_known, data.x.dtype)),
            penalty=jax.device_put(schedule.penalty),
        )

    def model(self, parameters: Model) -> Model:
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
    """Yield the model and the loss of every step so far: at the start, and after each round."""
    objective = schedule.objective
    state = initial = LoopState.of(model, data, schedule)
    # A round has one stage or more. Each begins by refreshing the rows for the current model.
    stages_per_round = data.refreshes if objective.responds and data.gamed else 1
    stages = schedule.rounds * stages_per_round
    bounds = np.linspace(0, schedule.steps, stages + 1).round().astype(int).tolist()
    # A penalty has no weights by which to ignore padding.
    full_batch = data.full_batch if schedule.penalty is None else data.count
    batch_size = min(schedule.batch_size or full_batch, full_batch)
    sampler = BatchSampler(data, batch_size, int(np.diff(bounds).max()), key)
    losses = np.zeros(0)
    yield model, losses
    for stage, (begin, end) in enumerate(pairwise(bounds), start=1):
        rows = objective.refresh(model, data, key)
        pending = [losses]  # Fetched together, so that the devices never wait for the host.
        for step in range(begin, end, sampler.steps):
            program = partial(take_steps, objective, schedule.optimiser, sampler.draw(rows, step))
            state, new_losses = data.mesh.call(program, state, min(end - step, sampler.steps))
            pending.append(new_losses)
        parameters = jax.device_put(data.mesh.to_host(state.parameters))
        model = initial.model(parameters)
        losses = np.concatenate(jax.device_get(pending))[:end]
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((losses, parameters))):
            message = f"training from the {name} model diverged by step {end}; "
            if schedule.penalty is not None:
                message += "see that the penalty is finite, as social_burden is with a cap, or "
            message += "see that the model and the cost have finite gradients, or "
            raise FloatingPointError(message + "try an optimiser with a smaller learning rate")
        if stage % stages_per_round == 0:
            yield model, losses


@partial(jax.jit, static_argnums=(0, 1))
def take_steps(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    batches: Minibatch,
    state: LoopState,
    count: int,
) -> tuple[LoopState, Array]:
    """Take a step on each of the first `count` minibatches, and return a loss for each."""
    update = optax.with_extra_args_support(optimiser).update

    def advance(index: Array, carried: tuple[LoopState, Array]) -> tuple[LoopState, Array]:
        state, losses = carried
        loss = partial(_loss, objective, state, batches.at(index, state.step))
        (value, regrets), grad = jax.value_and_grad(loss, has_aux=True)(state.parameters)
        # Line searches, as in L-BFGS, need the extra arguments; other optimisers ignore them.
        extra = {"value": value, "grad": grad, "value_fn": lambda trial: loss(trial)[0]}
        change, optimiser_state = update(grad, state.optimiser_state, state.parameters, **extra)
        state = state._replace(
            parameters=optax.apply_updates(state.parameters, change),
            optimiser_state=optimiser_state,
            step=state.step + 1,
            regrets=state.regrets + (regrets - state.regrets) / _REGRET_MEMORY,
        )
        return state, losses.at[index].set(value)

    losses = jnp.zeros(len(batches.weights), batches.weights.dtype)
    return jax.lax.fori_loop(0, count, advance, (state, losses))


def _loss(
    objective: Objective, state: LoopState, batch: Minibatch, parameters: Model
) -> tuple[Array, Array]:
    """The loss, and each scenario's regret. That leaves out the penalty, which all share."""
    model = state.model(parameters)
    data = _rows_of(batch, objective, model)
    done = state.step.astype(data.x.dtype) / state.steps.astype(data.x.dtype)
    softening = objective.softening(done)

    def on_device(shared: tuple[Model, Softening], rows: TrainingSet) -> Array:
        model, softening = shared

        def mean_loss_and_error(scenario: Scenario) -> Array:
            per_row = objective.per_row(model, rows.under(scenario), softening)
            return jnp.stack([(rows.weight * values).mean() for values in per_row])

        return jnp.stack(map_alike(mean_loss_and_error, rows.scenarios), axis=1)[np.newaxis]

    losses, errors = data.mesh.on_each_device(on_device, (model, softening), data).mean(axis=0)
    loss = jnp.sum(jax.nn.softmax(state.regrets / _REGRET_SCALE) * losses)
    if state.penalty is not None:
        whole, _ = batch.whole()
        loss += state.penalty(model, whole.x, whole.favourable, whole.places)
    total = loss / softening.divisor + state.ridge * _squared_weights(parameters) / 2
    regrets = state.best_known - (1 - errors) if data.alternatives else state.regrets
    return total, regrets


def _squared_weights(model: Model) -> Array:
    """Of a scorecard's points, a linear model's weights, or else of every matrix."""
    if isinstance(model, Binned):
        return jnp.sum(model._points**2)
    if isinstance(model, Affine):
        return jnp.sum(model.weights**2)
    return jnp.asarray(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(model) if leaf.ndim > 1))


def _rows_of(batch: Minibatch, objective: Objective, model: Model) -> TrainingSet:
    """The minibatch's rows, with the weights, draws and seeds that their responses need."""
    data = batch.rows
    scenarios = data.scenarios if objective.responds else ()
    to_solve = [scenario.problem for scenario in scenarios if scenario.travels is not None]
    draws = RandomDraws(batch.key, batch.places)
    if any(problem.population.move_noise is not None for problem in to_solve):
        errors = jax.random.normal(batch.key, (batch.size, data.x.shape[1]), data.x.dtype)
        draws = draws._replace(errors=batch.by_slot(errors))
    data = replace(data, weight=data.weight * batch.weights, draws=draws)
    if any(problem.solver.capabilities.uses_seeds for problem in to_solve):
        return data.seeded(model, batch)
    return data
