"""Losses and penalties as pure functions, for a custom training loop."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import cast
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.objectives import OBJECTIVES, Softening, frozen_responses
from prosf_jax.learning.training_set import Scenario, TrainingSet
from prosf_jax.models import Model
from prosf_jax.response import Perception, RandomDraws, Solver, check_model, smooth_response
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
) -> Array:
    """Each row's loss once `population` has answered `model`, of shape (n,).

    It is what `train` descends on, and composes with `jit`, `vmap`, `grad` and `scan`. The model
    may be any that `best_response` takes. The arguments that are not listed are those of `train`.

    Args:
        objective: "decision" is `-(1 + floor) log((p + floor) / (1 + floor))`, where p is the
            smoothed chance of the right decision. "response" is the cross-entropy through
            `smooth_response` (Eq. 14), and "frozen" that at exact responses which are held still.
            "hinge" is `max(0, 1 - y s)`, with y as 1 or -1 and s the best score within `travel`.
        floor: At 0 the decision loss is a negative log-likelihood. As it grows, that tends to the
            chance of an error, so that hopeless rows stop pulling on the model.
        temperature: That of `smooth_response`.
        key: Draws any move noise; seed 0 by default.
        solver: As in `best_response`.
        perceived: Likewise. Every objective but "frozen" then goes through `smooth_response`.
        outcome: As in `evaluate`. The loss is averaged over the labels that it leads to.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis, Rational
        >>> people = Rational(cost_weight=1.0), Mahalanobis([1.0])
        >>> loss(Linear([1.0], 0.0), [[-2.0], [-1.0]], [0, 1], *people, objective="hinge").tolist()
        [1.0, 0.0]
    """
    _checks.choice("objective", objective, OBJECTIVES)
    temperature = _checks.parameter("temperature", temperature)
    softening = Softening(temperature, _checks.number("floor", floor))
    check_traceable(solver)
    model, rows = check_model(model, x)
    check_finite(model, rows)
    favourable = _checks.labels(y, len(rows))
    relabelling = Relabelling.of(outcome, rows, favourable)
    scenario = Scenario.of(model, rows, population, cost, rules, solver, perceived, relabelling)
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))
    data = TrainingSet.of(rows, favourable, scenario, draws=draws)
    if objective == "frozen":
        data = frozen_responses(*jax.lax.stop_gradient((model, data)), draws.key)
    return _losses(objective, model, data, cast(softening, rows.dtype))


@partial(jax.jit, static_argnums=0)
def _losses(objective: str, model: Model, data: TrainingSet, softening: Softening) -> Array:
    losses, _ = OBJECTIVES[objective].per_row(model, data, softening)
    return losses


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
        model, x, population, cost, rules, temperature=temperature, key=key, solver=solver
    )
    rejected = jax.nn.sigmoid(-options.score)
    return jnp.mean(rejected[:, 0] * jnp.sum(options.weight * rejected, axis=1))
