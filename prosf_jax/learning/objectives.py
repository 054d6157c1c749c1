"""What training minimises: a loss for each row, averaged exactly over types and their options."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide
from prosf_jax.agents import Agent
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response import Instance, RandomDraws
from prosf_jax.response.best import by_type
from prosf_jax.response.boundary import way_in
from prosf_jax.response.effort.travels import Travel
from prosf_jax.response.problem import map_types
from prosf_jax.response.smooth import SmoothResponse, smooth_options


class Ending(NamedTuple):
    """One option of one type, for every row.

    Attributes:
        score: Where it ends.
        chance: Of the option, times the type's share.
        if_accepted: The chance of label 1 if it is accepted there. None for the label as it was.
        if_rejected: The same if it is rejected.
    """

    score: Array
    chance: Parameter
    if_accepted: Array | None = None
    if_rejected: Array | None = None

    def margins(self, favourable: Array) -> "Margins":
        if self.if_accepted is None:
            return [(jnp.where(favourable, self.score, -self.score), self.chance)]
        otherwise = (
            favourable.astype(self.score.dtype) if self.if_rejected is None else self.if_rejected
        )
        return [
            (self.score, self.chance * self.if_accepted),
            (-self.score, self.chance * (1 - otherwise)),
        ]


Chances = list[Ending]
Margins = list[tuple[Array, Parameter]]
"""Scores that are signed so as to be positive for a right decision, each with its chance."""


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
        loss: Of each row, from the margins of those and the floor.
        refresh: Gives the rows to draw minibatches from, for a model that training has reached.
        responds: Whether `chances` itself solves for responses.
        floors: At the first step of training and at the last.
    """

    chances: Callable[[Model, TrainingSet, Parameter], Chances]
    loss: Callable[[Margins, Parameter], Array]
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
            self.chances(model, data, by.temperature)
            if data.gamed
            else [Ending(data.score(model), 1.0)]
        )
        chex.assert_equal_shape([found[0].score, data.favourable])
        losses = self.loss([own for end in found for own in end.margins(data.favourable)], by.floor)
        decided = (
            end._replace(score=jnp.where(end.score >= 0, 1, -1).astype(losses.dtype))
            for end in found
        )
        wrong = 1 - sum(
            chance * (side > 0) for end in decided for side, chance in end.margins(data.favourable)
        )
        return losses, jnp.asarray(wrong, losses.dtype)


def _decision_loss(margins: Margins, floor: Parameter) -> Array:
    """It runs from minus the log-likelihood of the right decision, at 0, to the error rate."""
    right = sum(chance * jax.nn.sigmoid(margin) for margin, chance in margins)
    least = jnp.finfo(margins[0][0].dtype).eps  # Keeps the logarithm finite with no floor.
    return -(1 + floor) * jnp.log1p(jnp.maximum((right - 1) / (1 + floor), least - 1))


def _cross_entropy(margins: Margins, _: Parameter) -> Array:
    return -jnp.asarray(sum(chance * jax.nn.log_sigmoid(margin) for margin, chance in margins))


def _hinge(margins: Margins, _: Parameter) -> Array:
    return jnp.asarray(sum(chance * jax.nn.relu(1 - margin) for margin, chance in margins))


def _within_travel(model: Model, data: TrainingSet, temperature: Parameter) -> Chances:
    """An agent who acts on distance is accepted when the highest score within its travel is.

    That needs no search over what to spend. Any other agent takes the smooth response.
    """
    problem, population = data.problem, data.problem.population
    searched = problem.outcome is not None or problem.perception is not None
    instances = problem.prepare(data.as_seen(model), data.x) if searched else data.instances(model)
    travelling = [index for index, travel in enumerate(data.travels or ()) if travel]
    others = [index for index in range(len(instances)) if index not in travelling]
    shares = [population.shares[index] for index in travelling]
    chances = list(map(Ending, _best_scores(instances, data), shares))
    if data.problem.outcome is not None and travelling:
        labels = _labels_on_entry(instances, data)
        chances = [end._replace(if_accepted=own) for end, own in zip(chances, labels, strict=True)]
    return chances + _smooth_chances(instances, data, others, temperature)


def _labels_on_entry(instances: list[Instance], data: TrainingSet) -> list[Array]:
    """For each type with a travel, the labels once it has gone as far as acceptance needs."""
    outcome, pairs = data.problem.outcome, _with_travel(instances, data)
    assert outcome is not None

    def labels(instance: Instance, budget: Array) -> Array:
        needed = way_in(instance)
        share = jnp.minimum(divide(budget, needed.cost, 1.0), 1)[:, np.newaxis]
        return outcome.after(data.x, data.x + share * (needed.features - data.x))

    return map_types(labels, *pairs, vectorise=True)


def _responses(model: Model, data: TrainingSet, temperature: Parameter) -> Chances:
    instances = data.problem.prepare(data.as_seen(model), data.x)
    return _smooth_chances(instances, data, list(range(len(instances))), temperature)


def _at_frozen_responses(model: Model, responses: TrainingSet, _: Parameter) -> Chances:
    scores, outcome = jax.vmap(score_rows, (None, 1))(model, responses.x), responses.problem.outcome
    labels = [] if outcome is None else [outcome.labels.T] * 2
    return list(map(Ending, scores, responses.problem.population.shares, *labels))


def frozen_responses(model: Model, data: TrainingSet, key: Array) -> TrainingSet:
    """With exact responses to `model` in place of the rows, in shape (n, types, d)."""
    if not data.gamed:
        return data
    moved = replace(data, draws=RandomDraws(key)).in_blocks(by_type, model).features
    if (outcome := data.problem.outcome) is not None:  # Each type's labels go with its rows.
        labels = jax.vmap(outcome.after, (None, 1), 1)(data.x, moved)
        data = replace(data, problem=replace(data.problem, outcome=replace(outcome, labels=labels)))
    return replace(data, x=moved)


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


def _with_travel(
    instances: list[Instance], data: TrainingSet
) -> tuple[list[Instance], list[Array]]:
    """The instance of each type that has a travel, and that travel for each row."""
    pairs: list[tuple[Instance, Travel]] = [
        (instance, own) for instance, own in zip(instances, data.travels or (), strict=True) if own
    ]
    budgets = [jnp.broadcast_to(own.distance, data.weight.shape) for _, own in pairs]
    return [instance for instance, _ in pairs], budgets


def _best_scores(instances: list[Instance], data: TrainingSet) -> list[Array]:
    """The highest scores in reach of each type that has a travel."""
    return map_types(_best_score, *_with_travel(instances, data), vectorise=True)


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
        labels = []
        if (outcome := data.problem.outcome) is not None:
            labels = [jax.vmap(outcome.after, (None, 0))(data.x, own.features)] * 2
        chances += map(Ending, own.score, population.shares[index] * own.weight, *labels)
    return chances
