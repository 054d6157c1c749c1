"""Training losses. Each is a weighted mean over rows, averaged exactly over the types."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._execution.chunks import map_alike
from prosf_jax.agents import Agent
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.response import Instance, RandomDraws
from prosf_jax.response.best import by_type
from prosf_jax.response.smooth import SmoothResponse, smooth_response

Chances = list[tuple[Array, Parameter]]
"""For each option of each type: the rows' scores there, and its chance times the type's share."""


class Softening(NamedTuple):
    """How far a loss is from counting errors.

    Attributes:
        temperature: Of the smooth response.
        floor: Added to the chance of a right decision. It caps what a hopeless row can cost.
    """

    temperature: Parameter
    floor: Parameter


FIRST_STEP, LAST_STEP = Softening(0.1, 0.03), Softening(0.01, 3.0)


def decision_loss(model: Model, data: TrainingSet, softening: Softening) -> Array:
    """Minus the log of the chance that the final decision is right, plus a floor.

    The chance is averaged over types and options inside the log. An agent who acts on distance is
    accepted exactly when the highest score within its travel is at least 0, so it needs no search.
    """
    instance, population = data.instance(model), data.problem.population
    types = list(zip(population.shares, population.agents, data.travels, strict=True))
    shares = [share for share, _, travel in types if travel]
    chances: Chances = list(zip(_within_travel(instance, data), shares, strict=True))
    others = [(share, agent) for share, agent, travel in types if not travel]
    chances += _smooth_chances(instance, data, others, softening)
    right = sum(chance * jax.nn.sigmoid(_signed(score, data)) for score, chance in chances)
    return -(data.weight * jnp.log1p((right - 1) / (1 + softening.floor))).mean()


def response_loss(model: Model, data: TrainingSet, softening: Softening) -> Array:
    """Eq. 14: the cross-entropy where agents end up, through the smooth response."""
    instance, population = (
        data.problem.prepare(data.as_seen(model), data.x),
        data.problem.population,
    )
    types = list(zip(population.shares, population.agents, strict=True))
    return _cross_entropy(_smooth_chances(instance, data, types, softening), data)


def static_loss(model: Model, data: TrainingSet, _: Softening) -> Array:
    """The cross-entropy if nobody moves."""
    return _cross_entropy([(data.instance(model).score, 1.0)], data)


def frozen_loss(model: Model, responses: TrainingSet, _: Softening) -> Array:
    """Algorithm 1: the cross-entropy on `frozen_responses`, which do not follow the model."""
    scores = jax.vmap(jax.vmap(model), in_axes=1)(responses.x)
    shares = responses.problem.population.shares
    return _cross_entropy(list(zip(scores, shares, strict=True)), responses)


def frozen_responses(model: Model, data: TrainingSet, key: Array) -> TrainingSet:
    """With exact responses to `model` in place of the rows, in shape (n, types, d)."""
    return replace(data, x=replace(data, draws=RandomDraws(key)).in_blocks(by_type, model).features)


class Objective(NamedTuple):
    """What descent minimises.

    Attributes:
        loss: Of a model on a minibatch.
        refresh: Gives the rows to draw minibatches from, for a model that training has reached.
        responds: Whether the loss itself solves for responses.
    """

    loss: Callable[[Model, TrainingSet, Softening], Array]
    refresh: Callable[[Model, TrainingSet, Array], TrainingSet]
    responds: bool


OBJECTIVES = {
    "decision": Objective(decision_loss, lambda model, data, _: data.against(model), True),
    "response": Objective(response_loss, lambda model, data, _: data.against(model), True),
    "frozen": Objective(frozen_loss, frozen_responses, False),
}
NO_GAMING = Objective(static_loss, lambda model, data, _: data, False)


def reachable_scores(model: Model, data: TrainingSet) -> Array:
    """The (n, types) highest scores within the travel of each type, all of which have one."""
    return data.in_blocks(_reachable, model)


def _reachable(model: Model, data: TrainingSet) -> Array:
    return jnp.stack(_within_travel(data.instance(model), data), axis=1)


def _within_travel(instance: Instance, data: TrainingSet) -> list[Array]:
    """The highest scores in reach of each type that has a travel."""
    budgets = [jnp.broadcast_to(own.distance, data.weight.shape) for own in data.travels if own]
    return map_alike(partial(_best_score, instance), budgets, vectorise=True)


@jax.jit
def _best_score(instance: Instance, budget: Array) -> Array:
    return instance._solver.best_within(instance, budget).score


def _smooth_chances(
    instance: Instance, data: TrainingSet, types: list[tuple[Parameter, Agent]], by: Softening
) -> Chances:
    def one(agent: Agent) -> SmoothResponse:
        move_noise = data.problem.population.move_noise
        return smooth_response(instance, agent, by.temperature, move_noise, data.draws)

    chances: Chances = []
    for (share, _), own in zip(types, map_alike(one, [agent for _, agent in types]), strict=True):
        chances += zip(own.score, share * jnp.exp(own.log_weight), strict=True)
    return chances


def _signed(score: Array, data: TrainingSet) -> Array:
    """Positive where the decision is right."""
    chex.assert_equal_shape([score, data.favourable, data.weight])
    return jnp.where(data.favourable, 1, -1).astype(score.dtype) * score


def _cross_entropy(chances: Chances, data: TrainingSet) -> Array:
    right = sum(chance * jax.nn.log_sigmoid(_signed(score, data)) for score, chance in chances)
    return -(data.weight * right).mean()
