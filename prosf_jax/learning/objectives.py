"""What training minimises: a loss for each row, averaged exactly over types and their options."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax.agents import Agent
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response import Instance, RandomDraws
from prosf_jax.response.best import by_type
from prosf_jax.response.problem import map_types
from prosf_jax.response.smooth import SmoothResponse, smooth_options
from prosf_jax.response.travels import Travel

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


class Objective(NamedTuple):
    """What descent minimises.

    Attributes:
        chances: Where the rows of a minibatch end up, for a model and a temperature.
        loss: Of each row, from those chances with the scores signed by the label, and the floor.
        refresh: Gives the rows to draw minibatches from, for a model that training has reached.
        responds: Whether `chances` itself solves for responses.
        floors: At the first step of training and at the last.
    """

    chances: Callable[[Model, TrainingSet, Parameter], Chances]
    loss: Callable[[Chances, Parameter], Array]
    refresh: Callable[[Model, TrainingSet, Array], TrainingSet] = lambda m, data, _: data.against(m)
    responds: bool = True
    floors: tuple[float, float] | None = None

    def softening(self, done: Parameter) -> Softening:
        """When this share of the steps is done."""
        first, last = self.floors or (0.0, 0.0)
        return Softening(0.1 * 0.1**done, first and first * (last / first) ** done)

    def per_row(self, model: Model, data: TrainingSet, by: Softening) -> tuple[Array, Array]:
        """Each row's loss, and its chance of a wrong decision."""
        found = (
            self.chances(model, data, by.temperature) if data.gamed else [(data.score(model), 1.0)]
        )
        chex.assert_equal_shape([found[0][0], data.favourable])
        sign = jnp.where(data.favourable, 1, -1).astype(found[0][0].dtype)
        wrong = sum(chance * ((score >= 0) != data.favourable) for score, chance in found)
        losses = self.loss([(sign * score, chance) for score, chance in found], by.floor)
        return losses, jnp.asarray(wrong, losses.dtype)


def _decision_loss(margins: Chances, floor: Parameter) -> Array:
    """It runs from minus the log-likelihood of the right decision, at 0, to the error rate."""
    right = sum(chance * jax.nn.sigmoid(margin) for margin, chance in margins)
    least = jnp.finfo(margins[0][0].dtype).eps  # Keeps the logarithm finite with no floor.
    return -(1 + floor) * jnp.log1p(jnp.maximum((right - 1) / (1 + floor), least - 1))


def _cross_entropy(margins: Chances, _: Parameter) -> Array:
    return -jnp.asarray(sum(chance * jax.nn.log_sigmoid(margin) for margin, chance in margins))


def _hinge(margins: Chances, _: Parameter) -> Array:
    return jnp.asarray(sum(chance * jax.nn.relu(1 - margin) for margin, chance in margins))


def _within_travel(model: Model, data: TrainingSet, temperature: Parameter) -> Chances:
    """An agent who acts on distance is accepted when the highest score within its travel is.

    That needs no search over what to spend. Any other agent takes the smooth response.
    """
    instances, population = data.instances(model), data.problem.population
    travelling = [index for index, travel in enumerate(data.travels or ()) if travel]
    others = [index for index in range(len(instances)) if index not in travelling]
    shares = [population.shares[index] for index in travelling]
    chances: Chances = list(zip(_best_scores(instances, data), shares, strict=True))
    return chances + _smooth_chances(instances, data, others, temperature)


def _responses(model: Model, data: TrainingSet, temperature: Parameter) -> Chances:
    instances = data.problem.prepare(data.as_seen(model), data.x)
    return _smooth_chances(instances, data, list(range(len(instances))), temperature)


def _at_frozen_responses(model: Model, responses: TrainingSet, _: Parameter) -> Chances:
    scores = jax.vmap(score_rows, (None, 1))(model, responses.x)
    return list(zip(scores, responses.problem.population.shares, strict=True))


def frozen_responses(model: Model, data: TrainingSet, key: Array) -> TrainingSet:
    """With exact responses to `model` in place of the rows, in shape (n, types, d)."""
    if not data.gamed:
        return data
    return replace(data, x=replace(data, draws=RandomDraws(key)).in_blocks(by_type, model).features)


OBJECTIVES = {
    "decision": Objective(_within_travel, _decision_loss, floors=(0.03, 3.0)),
    "response": Objective(_responses, _cross_entropy),
    "frozen": Objective(_at_frozen_responses, _cross_entropy, frozen_responses, responds=False),
    "hinge": Objective(_within_travel, _hinge),
}


def reachable_scores(model: Model, data: TrainingSet) -> Array:
    """The (n, types) highest scores within the travel of each type, all of which have one."""
    return data.in_blocks(_reachable, model) if data.gamed else data.scores(model)[:, None]


@jax.jit
def _reachable(model: Model, data: TrainingSet) -> Array:
    return jnp.stack(_best_scores(data.instances(model), data), axis=1)


def _best_scores(instances: list[Instance], data: TrainingSet) -> list[Array]:
    """The highest scores in reach of each type that has a travel."""
    pairs: list[tuple[Instance, Travel]] = [
        (instance, own) for instance, own in zip(instances, data.travels or (), strict=True) if own
    ]
    budgets = [jnp.broadcast_to(own.distance, data.weight.shape) for _, own in pairs]
    return map_types(_best_score, [instance for instance, _ in pairs], budgets, vectorise=True)


def _best_score(instance: Instance, budget: Array) -> Array:
    return instance._solver.best_within(instance, budget).score


def _smooth_chances(
    instances: list[Instance], data: TrainingSet, types: list[int], temperature: Parameter
) -> Chances:
    population = data.problem.population

    def one(instance: Instance, agent: Agent) -> SmoothResponse:
        return smooth_options(instance, agent, temperature, population.move_noise, data.draws)

    chances: Chances = []
    found = map_types(one, [instances[i] for i in types], [population.agents[i] for i in types])
    for index, own in zip(types, found, strict=True):
        chances += zip(own.score, population.shares[index] * own.weight, strict=True)
    return chances
