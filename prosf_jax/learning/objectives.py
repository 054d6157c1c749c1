"""What training minimises: each row's loss, averaged over types and options, and any penalty."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import field, replace
from itertools import repeat
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide
from prosf_jax._pytree import STATIC, as_pytree, record
from prosf_jax.agents import Agent
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows, unwrapped
from prosf_jax.response import Instance, RandomDraws
from prosf_jax.response.best import by_type
from prosf_jax.response.boundary import way_in
from prosf_jax.response.problem import map_types
from prosf_jax.response.smooth import SmoothResponse, smooth_options

Margins = list[tuple[Array, Parameter]]
"""Scores that are signed so as to be positive for a right decision, each with its chance."""


class ScoredOption(NamedTuple):
    """One option of one type of agent, for every row."""

    score: Array  # Once the option is taken.
    chance: Parameter  # Of the option, times the type's share.
    # The chance of label 1 afterwards. Both are None unless moves change labels.
    label_if_accepted: Array | None = None
    label_if_rejected: Array | None = None


class Softening(NamedTuple):
    """How far a loss is from counting errors."""

    temperature: Parameter  # Of the smooth response.
    floor: Parameter  # Added to the chance of a right decision, to cap a hopeless row's loss.


class Objective(NamedTuple):
    """What descent minimises."""

    options: Callable[[Model, TrainingSet, Parameter], list[ScoredOption]]  # At a temperature.
    loss: Callable[[Margins, Parameter], Array]  # Of each row, at a floor.
    # The rows to draw minibatches from, for the model that training has reached.
    refresh: Callable[[Model, TrainingSet, Array], TrainingSet] = lambda m, data, _: data.against(m)
    responds: bool = True  # Whether `options` itself solves for responses.
    floor: Callable[[Parameter], Parameter] = lambda done: 0.0

    def softening(self, done: Parameter) -> Softening:
        """When this share of the steps is done."""
        return Softening(temperature=0.1 * 0.1**done, floor=self.floor(done))

    def per_row(self, model: Model, data: TrainingSet, softening: Softening) -> tuple[Array, Array]:
        """Each row's loss, and its chance of a wrong decision."""
        if data.gamed:
            options = self.options(model, data, softening.temperature)
        else:
            options = [ScoredOption(data.score(model), 1.0)]
        chex.assert_equal_shape([options[0].score, data.favourable])
        losses = self.loss(_margins(options, data.favourable), softening.floor)
        # A score of 0 is accepted, so the sign of its margin would not say whether that is right.
        decided = [option._replace(score=jnp.where(option.score >= 0, 1, -1)) for option in options]
        right = sum(chance * (margin > 0) for margin, chance in _margins(decided, data.favourable))
        return losses, jnp.asarray(1 - right, losses.dtype)


def _margins(options: list[ScoredOption], favourable: Array) -> Margins:
    margins: Margins = []
    for option in options:
        if option.label_if_accepted is None or option.label_if_rejected is None:
            margins.append((jnp.where(favourable, option.score, -option.score), option.chance))
        else:
            margins.append((option.score, option.chance * option.label_if_accepted))
            margins.append((-option.score, option.chance * (1 - option.label_if_rejected)))
    return margins


def _decision_loss(margins: Margins, floor: Parameter) -> Array:
    """A negative log-likelihood at a floor of 0, which tends to the error rate as that grows."""
    right = sum(chance * jax.nn.sigmoid(margin) for margin, chance in margins)
    least = jnp.finfo(margins[0][0].dtype).eps  # Keeps the logarithm finite with no floor.
    return -(1 + floor) * jnp.log1p(jnp.maximum((right - 1) / (1 + floor), least - 1))


def _cross_entropy(margins: Margins, _: Parameter) -> Array:
    return -jnp.asarray(sum(chance * jax.nn.log_sigmoid(margin) for margin, chance in margins))


def _hinge(margins: Margins, _: Parameter) -> Array:
    return jnp.asarray(sum(chance * jax.nn.relu(1 - margin) for margin, chance in margins))


def _within_travel(model: Model, data: TrainingSet, temperature: Parameter) -> list[ScoredOption]:
    """An agent who acts on distance is accepted when the highest score within its travel is.

    That needs no search over what to spend. Any other agent takes the smooth response.
    """
    if data.has_levers:
        instances = data.problem.prepare(data.as_seen(model), data.x)
    else:
        instances = data.instances(model)
    outcome = data.problem.outcome

    def labels_on_entry(instance: Instance, travel: Array) -> Array:
        """An agent goes only as far as acceptance needs."""
        assert outcome is not None
        entry = way_in(instance)
        fraction = jnp.minimum(divide(travel, entry.cost, 1.0), 1)[:, np.newaxis]
        return outcome.after(data.x, data.x + fraction * (entry.features - data.x))

    travels = list(enumerate(data.travels or ()))
    shares = [data.problem.population.shares[index] for index, travel in travels if travel]
    scores = _map_travels(_best_score, instances, data)
    if outcome is None:
        options = _scored(scores, shares)
    else:  # An agent who will be rejected stays, and so keeps its label.
        labels = _map_travels(labels_on_entry, instances, data)
        unchanged = repeat(data.favourable.astype(data.x.dtype))
        options = list(map(ScoredOption, scores, shares, labels, unchanged))
    without_travel = [index for index, travel in travels if travel is None]
    return options + _smooth(instances, data, without_travel, temperature)


def _all_smooth(model: Model, data: TrainingSet, temperature: Parameter) -> list[ScoredOption]:
    instances = data.problem.prepare(data.as_seen(model), data.x)
    return _smooth(instances, data, list(range(len(instances))), temperature)


def _smooth(
    instances: list[Instance], data: TrainingSet, types: list[int], temperature: Parameter
) -> list[ScoredOption]:
    """The options in the smooth responses of these types."""
    population = data.problem.population

    def respond(instance: Instance, agent: Agent) -> SmoothResponse:
        return smooth_options(instance, agent, temperature, population.move_noise, data.draws)

    agents = [population.agents[index] for index in types]
    responses = map_types(respond, [instances[index] for index in types], agents)
    options = []
    for index, response in zip(types, responses, strict=True):
        labels = None
        if data.problem.outcome is not None:
            labels = jax.vmap(data.problem.outcome.after, (None, 0))(data.x, response.features)
        options += _scored(response.score, population.shares[index] * response.weight, labels)
    return options


def _at_frozen_responses(model: Model, responses: TrainingSet, _: Parameter) -> list[ScoredOption]:
    scores = jax.vmap(score_rows, (None, 1))(model, responses.x)
    labels = None if responses.problem.outcome is None else responses.problem.outcome.labels.T
    return _scored(scores, responses.problem.population.shares, labels)


def _scored(
    scores: Iterable[Array], chances: Iterable[Parameter], labels: Array | None = None
) -> list[ScoredOption]:
    """One option for each entry. Its label does not depend on the decision."""
    if labels is None:
        return list(map(ScoredOption, scores, chances))
    return list(map(ScoredOption, scores, chances, labels, labels))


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
    "decision": Objective(_within_travel, _decision_loss, floor=lambda done: 0.03 * 100.0**done),
    "response": Objective(_all_smooth, _cross_entropy),
    "frozen": Objective(_at_frozen_responses, _cross_entropy, frozen_responses, responds=False),
    "hinge": Objective(_within_travel, _hinge),
}


@record
class Penalty:
    """`function(model, x, y)`, which also gets the indices of those `rows` if it asks for them."""

    function: Callable[..., Array]
    takes_rows: bool = field(metadata=STATIC)

    @staticmethod
    def of(function: Callable[..., Array]) -> "Penalty":
        pytree = as_pytree("penalty", function)
        signature = inspect.signature(function)
        takes_rows = "rows" in signature.parameters
        keywords = {"rows": None} if takes_rows else {}
        try:
            signature.bind("model", "x", "y", **keywords)
        except TypeError as error:
            raise TypeError(
                f"penalty is called as penalty(model, x, y), and may also take rows: {error}"
            ) from None
        return Penalty(pytree, takes_rows)

    @jax.jit
    def __call__(self, model: Model, x: Array, favourable: Array, rows: Array) -> Array:
        keywords = {"rows": rows} if self.takes_rows else {}
        return jnp.mean(self.function(unwrapped(model), x, favourable.astype(x.dtype), **keywords))

    def on(self, model: Model, data: TrainingSet) -> float:
        """The penalty on the rows of all processes."""
        value = float(self(model, *map(data.gather, (data.x, data.favourable, data.places))))
        if np.isnan(value):
            raise FloatingPointError("the penalty is NaN")
        return value


def reachable_scores(model: Model, data: TrainingSet) -> Array | np.ndarray:
    """The (n, types) highest scores within the travel of each type, all of which have one."""
    return data.in_blocks(_reachable, model) if data.gamed else data.scores(model)[:, None]


@jax.jit
def _reachable(model: Model, data: TrainingSet) -> Array:
    return jnp.stack(_map_travels(_best_score, data.instances(model), data), axis=1)


def _map_travels(
    function: Callable[[Instance, Array], Array], instances: list[Instance], data: TrainingSet
) -> list[Array]:
    """`function(instance, each row's travel)` for each type that has a travel."""
    travels = data.travels or ()
    instances = [instance for instance, travel in zip(instances, travels, strict=True) if travel]
    budgets = [jnp.broadcast_to(travel.distance, data.weight.shape) for travel in travels if travel]
    return map_types(function, instances, budgets, vectorise=True)


def _best_score(instance: Instance, budget: Array) -> Array:
    return instance._solver.best_within(instance, budget).score
