"""Losses and penalties as pure functions, for a custom training loop."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._numerics import refusing_gradients
from prosf_jax._pytree import cast
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.objectives import OBJECTIVES, Softening
from prosf_jax.learning.scored_options import frozen_responses
from prosf_jax.learning.training_set import Scenario, TrainingSet
from prosf_jax.models import Model
from prosf_jax.response import Perception, RandomDraws, Solver, check_model, smooth_response
from prosf_jax.response.levers.checks import SpotChecks
from prosf_jax.response.levers.outcome import OutcomeModel, Relabelling
from prosf_jax.response.problem import check_finite
from prosf_jax.response.smooth import TEMPERATURE
from prosf_jax.response.solver import check_traceable


def loss(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    objective: str = "decision",
    *,
    floor: Parameter = 0.3,
    temperature: Parameter = TEMPERATURE,
    key: Array | None = None,
    solver: Solver | None = None,
    perceived: Model | PerRow | Perception | None = None,
    outcome: OutcomeModel | None = None,
    checks: SpotChecks | None = None,
    candidates: ArrayLike | None = None,
) -> Array:
    """Each row's loss once `population` has answered `model`, of shape (n,).

    It is what `train` descends on, and composes with `jit`, `vmap`, `grad` and `scan`. The model
    may be any that `best_response` takes. The arguments that are not listed are those of `train`.

    Args:
        objective: "decision" is `-(1 + floor) log((p + floor) / (1 + floor))`, where p is the
            smoothed chance of the right decision. "response" is the cross-entropy through
            `smooth_response` (Eq. 14), and "frozen" that at exact responses which are held still.
            "hinge" is `max(0, 1 - y s)`, with y as 1 or -1 and s the best score within `travel`.
            "distance" is the decision loss with `travel - distance` in the place of that score, in
            units of `temperature` times the longest travel. It has a gradient in the cost even for
            a scorecard or trees.
        floor: At 0 the decision loss is a negative log-likelihood. As it grows, that tends to the
            chance of an error, so that hopeless rows stop pulling on the model.
        temperature: That of `smooth_response`.
        key: Draws any move noise; seed 0 by default.
        solver: As in `best_response`.
        perceived: Likewise. The loss then goes through `smooth_response`, unless it is "frozen";
            "distance" is refused.
        outcome: As in `evaluate`. The loss is averaged over the labels that it leads to.
        checks: As in `best_response`. Whoever is caught counts as rejected, except that "frozen"
            only scores the rows that arrive.
        candidates: As in `best_response`.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis, Rational
        >>> people = Rational(cost_weight=1.0), Mahalanobis([1.0])
        >>> loss(Linear([1.0], 0.0), [[-2.0], [-1.0]], [0, 1], *people, objective="hinge").tolist()
        [1.0, 0.0]
    """
    softening = check_softening(objective, floor, temperature)
    check_traceable(solver)
    model, rows = check_model(model, x)
    check_finite(model, rows)
    favourable = _checks.labels(y, len(rows))
    relabelling = Relabelling.of(outcome, rows, favourable)
    levers = {"perceived": perceived, "checks": checks, "outcome": relabelling}
    scenario = Scenario.of(model, rows, population, cost, rules, solver, candidates, **levers)
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))
    data = TrainingSet.of(rows, favourable, scenario, draws=draws)
    if objective == "frozen" and data.gamed:
        _refuse_gradients_in_game(data)
        data = frozen_responses(*jax.lax.stop_gradient((model, data)), draws.key)
    return _checks.unless_mislabelled(y, losses_of(objective, model, data, softening))


def check_softening(objective: str, floor: Parameter, temperature: Parameter) -> Softening:
    _checks.choice("objective", objective, OBJECTIVES)
    return Softening(_checks.parameter("temperature", temperature), _checks.number("floor", floor))


def _refuse_gradients_in_game(data: TrainingSet) -> None:
    reason = (
        "objective='frozen' holds the responses still, so it has a gradient only in the model; "
        "use 'decision' or 'response'"
    )
    game = replace(data.problem, perception=None)  # What people perceive may follow the model.
    for parameter in jax.tree.leaves((data.x, game)):
        refusing_gradients(parameter, reason)


@partial(jax.jit, static_argnums=0)
def losses_of(objective: str, model: Model, data: TrainingSet, softening: Softening) -> Array:
    losses, _ = OBJECTIVES[objective].per_row(model, data, cast(softening, data.x.dtype))
    return _checks.nan_unless(data.problem.is_sound, losses)


def recourse_penalty(
    model: Model,
    x: ArrayLike,
    population: Agent | Population,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    *,
    temperature: Parameter = TEMPERATURE,
    key: Array | None = None,
    solver: Solver | None = None,
    perceived: Model | PerRow | Perception | None = None,
    candidates: ArrayLike | None = None,
) -> Array:
    """Levanon and Rosenfeld's mean of `sigmoid(-score before) * sigmoid(-score after)`.

    It is a smooth share of people who are rejected and stay so. The second factor is averaged over
    the options of `smooth_response`, whose arguments these are.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis, Rational
        >>> people = Rational(cost_weight=1.0), Mahalanobis([1.0])
        >>> round(float(recourse_penalty(Linear([9.0], 0.0), [[-5.0], [5.0]], *people)), 3)
        0.5
    """
    options = smooth_response(
        model,
        x,
        population,
        cost,
        rules,
        temperature=temperature,
        key=key,
        solver=solver,
        perceived=perceived,
        candidates=candidates,
    )
    rejected = jax.nn.sigmoid(-options.score)
    return jnp.mean(rejected[:, 0] * jnp.sum(options.weight * rejected, axis=1))
