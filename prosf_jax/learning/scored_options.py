"""What a loss is taken of: the scores that each type of agent may end with, and their chances."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import repeat
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide
from prosf_jax.agents import Agent
from prosf_jax.agents.agent import acts_on_distance
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response import Instance, RandomDraws
from prosf_jax.response.best import by_type
from prosf_jax.response.boundary import signed_boundary, way_in, way_in_cost
from prosf_jax.response.effort.travels import Travel
from prosf_jax.response.options import belief_from
from prosf_jax.response.problem import map_types
from prosf_jax.response.smooth import SmoothResponse, smooth_options

T = TypeVar("T")
_NO_TRAVEL = 1e-6


class ScoredOption(NamedTuple):
    """One option of one type of agent, for every row; or several of them, on a first axis."""

    score: Array  # Once the option is taken.
    chance: Parameter  # Of the option, times the type's share.
    # The chance of label 1 afterwards. Both are None unless moves change labels.
    label_if_accepted: Array | None = None
    label_if_rejected: Array | None = None


def by_best_score(model: Model, data: TrainingSet, temperature: Parameter) -> list[ScoredOption]:
    """An agent who acts on distance is accepted when the highest score within its travel is.

    That needs no search over what to spend. Any other agent takes the smooth response.
    """
    return _by_travel(_best_score, model, data, temperature)


def by_spare_travel(model: Model, data: TrainingSet, temperature: Parameter) -> list[ScoredOption]:
    """The same, with the travel less the distance in the place of that score."""
    travels = [travel.distance for travel in data.travels or () if travel]
    if len(travels) < len(data.travels or ()):
        cause = "an agent whose belief is the score"
        if data.problem.perception is not None:
            cause = "perceived"
        elif all(map(acts_on_distance, data.problem.population.agents)):
            cause = f"the solver {type(data.problem.solver).__name__}"
        raise ValueError(f"objective='distance' needs a travel, and with {cause} there is none")
    longest = reduce(jnp.maximum, travels)
    unit = temperature * jnp.where(longest > _NO_TRAVEL, longest, 1.0)

    def spare_travel(instance: Instance, travel: Array) -> Array:
        unlimited = replace(instance, _horizon=None, _boundary=None)
        return belief_from(signed_boundary(unlimited).cost - travel, unit)

    return _by_travel(spare_travel, model, data, temperature)


def _by_travel(
    score_within: Callable[[Instance, Array], Array],
    model: Model,
    data: TrainingSet,
    temperature: Parameter,
) -> list[ScoredOption]:
    problem = data.problem
    if data.has_levers:
        instances = problem.softened(temperature).prepare(data.as_seen(model), data.x)
    else:
        instances = data.instances(model)

    def going(instance: Instance, travel: Array) -> ScoredOption:
        """An agent goes only as far as acceptance needs, and stays if it would be rejected."""
        score = score_within(instance, travel)
        if problem.outcome is None:
            return ScoredOption(score, 1.0)
        entry = way_in(instance)
        fraction = jnp.minimum(divide(travel, entry.cost, 1.0), 1)[:, np.newaxis]
        label = problem.outcome.after(data.x, data.x + fraction * (entry.features - data.x))
        return ScoredOption(score, 1.0, label, problem.outcome.labels)

    def of_type(instance: Instance, travel: Travel) -> list[ScoredOption]:
        if problem.checks is None:
            return [going(instance, travel.distance)]
        return _under_checks(going, instance, travel, problem.checks.rate, temperature)

    travels = list(enumerate(data.travels or ()))
    shares = [problem.population.shares[index] for index, travel in travels if travel]
    options = [
        option._replace(chance=share * option.chance)
        for share, of_one in zip(shares, _map_travels(of_type, instances, data), strict=True)
        for option in of_one
    ]
    without_travel = [index for index, travel in travels if travel is None]
    return options + _smooth(instances, data, without_travel, temperature)


def _under_checks(
    going: Callable[[Instance, Array], ScoredOption],
    instance: Instance,
    travel: Travel,
    rate: Parameter,
    temperature: Parameter,
) -> list[ScoredOption]:
    """A faker goes less far, and if it is checked gets no better decision than it had.

    Whoever can also get in honestly takes the way that leaves more of its travel to spare. For a
    rational agent that is the one of greater utility.
    """
    faking = going(instance, travel.at_risk)
    checked = going(instance, jnp.zeros_like(travel.at_risk))
    if instance._honest is None:
        return [faking._replace(chance=1 - rate), checked._replace(chance=rate)]
    honest = going(instance._honest, travel.distance)
    far = 2 * travel.distance
    spare_if_honest = travel.distance - jnp.minimum(way_in_cost(instance._honest), far)
    spare_if_faking = travel.at_risk - jnp.minimum(way_in_cost(instance), far)
    fakes = jax.nn.sigmoid(divide(spare_if_faking - spare_if_honest, temperature * travel.distance))
    return [
        faking._replace(chance=fakes * (1 - rate)),
        checked._replace(chance=fakes * rate),
        honest._replace(chance=1 - fakes),
    ]


def by_smooth_response(
    model: Model, data: TrainingSet, temperature: Parameter
) -> list[ScoredOption]:
    instances = data.problem.softened(temperature).prepare(data.as_seen(model), data.x)
    return _smooth(instances, data, list(range(len(instances))), temperature)


def _smooth(
    instances: list[Instance], data: TrainingSet, types: list[int], temperature: Parameter
) -> list[ScoredOption]:
    """The options in the smooth responses of these types."""
    population = data.problem.population

    def respond(instance: Instance, agent: Agent) -> SmoothResponse:
        noise, checks = population.move_noise, data.problem.checks
        return smooth_options(instance, agent, temperature, noise, data.draws, checks)

    agents = [population.agents[index] for index in types]
    responses = map_types(respond, [instances[index] for index in types], agents)
    options = []
    for index, response in zip(types, responses, strict=True):
        labels = None
        if data.problem.outcome is not None:
            labels = jax.vmap(data.problem.outcome.after, (None, 0))(data.x, response.features)
        chances = population.shares[index] * response.weight
        options.append(ScoredOption(response.score, chances, labels, labels))
    return options


def at_frozen_responses(model: Model, responses: TrainingSet, _: Parameter) -> list[ScoredOption]:
    scores = jax.vmap(score_rows, (None, 1))(model, responses.x)
    outcome = responses.problem.outcome
    labels = repeat(None) if outcome is None else outcome.labels.T
    types = zip(scores, responses.problem.population.shares, labels, strict=False)
    return [ScoredOption(score, share, label, label) for score, share, label in types]


def frozen_responses(model: Model, data: TrainingSet, key: Array) -> TrainingSet:
    """With exact responses to `model` in place of the rows, in shape (n, types, d)."""
    if not data.gamed:
        return data
    moved = replace(data, draws=RandomDraws(key)).in_blocks(by_type, model).features
    if (outcome := data.problem.outcome) is not None:  # Each type's labels go with its rows.
        labels = jax.vmap(outcome.after, (None, 1), 1)(data.x, moved)
        data = replace(data, problem=replace(data.problem, outcome=replace(outcome, labels=labels)))
    return replace(data, x=moved)


def reachable_scores(model: Model, data: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """The (n, k) highest scores within the travel of each type, and the chance of each column.

    Every type has a travel. Under checks it has two columns, for being checked and not, which take
    everyone who could be honest to be so.
    """
    if not data.gamed:
        return data.scores(model)[:, None], data.shares
    scores = np.asarray(data.in_blocks(_reachable, model))
    if (checks := data.problem.checks) is None:
        return scores, data.shares
    return scores, np.outer(data.shares, [checks.rate, 1 - checks.rate]).ravel()


@jax.jit
def _reachable(model: Model, data: TrainingSet) -> Array:
    def best_scores(instance: Instance, travel: Travel) -> list[Array]:
        if data.problem.checks is None:
            return [_best_score(instance, travel.distance)]
        honest = data.problem.honest(instance)
        safe = instance.score if honest is None else _best_score(honest, travel.distance)
        return [safe, jnp.maximum(safe, _best_score(instance, travel.at_risk))]

    by_type = _map_travels(best_scores, data.instances(model), data)
    return jnp.stack([score for scores in by_type for score in scores], axis=1)


def _map_travels(
    function: Callable[[Instance, Travel], T], instances: list[Instance], data: TrainingSet
) -> list[T]:
    """`function(instance, each row's travel)` for each type that has a travel."""
    travels = data.travels or ()
    instances = [instance for instance, travel in zip(instances, travels, strict=True) if travel]
    known = [travel for travel in travels if travel]
    by_row = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, data.weight.shape), known)
    return map_types(function, instances, by_row, vectorise=True)


def _best_score(instance: Instance, budget: Array) -> Array:
    return instance._solver.best_within(instance, budget).score
