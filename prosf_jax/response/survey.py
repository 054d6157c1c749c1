"""Check that the parts of a problem fit together, and choose the geometry that solves it."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._pytree import cast, record
from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.rules import Rules, check_features, is_bounded
from prosf_jax.agents.agent import Agent, check_rows
from prosf_jax.agents.population import Population, as_population
from prosf_jax.models.linear import Linear
from prosf_jax.response.geometry import Geometry
from prosf_jax.response.linear import LinearGeometry


@record
class Game:
    """Everything that a classifier is up against: who plays, at what cost, by which rules."""

    population: Population
    cost: Mahalanobis
    rules: Rules

    def survey(self, model: Linear, x: Array) -> Geometry:
        return LinearGeometry(model, x, self.cost, self.rules)


def set_up(
    model: Linear, x: object, agents: Agent | Population, cost: Mahalanobis, rules: Rules | None
) -> tuple[Linear, Array, Game]:
    """The model, rows and game, checked against each other and in one precision."""
    model, rows = check_model(model, x)
    num_rows, num_features = rows.shape
    population = as_population(agents)
    for agent in population.agents:
        check_rows(agent, num_rows)
    if not isinstance(cost, Mahalanobis):
        raise TypeError(f"cost must be a Mahalanobis; got {type(cost).__name__}")
    if len(cost.metric) != num_features:
        raise ValueError(
            f"the metric has shape {cost.metric.shape}, but x has {num_features} features"
        )
    rules = Rules() if rules is None else rules
    if not isinstance(rules, Rules):
        raise TypeError(f"rules must be a Rules or None; got {type(rules).__name__}")
    check_features(rules, num_features)
    if is_bounded(rules, num_features):
        cost = _diagonal_if_possible(cost)
    return model, rows, cast(Game(population, cost, rules), rows.dtype)


def check_model(model: Linear, x: object) -> tuple[Linear, Array]:
    """The model and rows, in the finer of their two precisions."""
    rows = _checks.rows(x)
    if not isinstance(model, Linear):
        raise TypeError(f"model must be a Linear; got {type(model).__name__}")
    if jnp.shape(model.weights) != rows.shape[1:]:
        raise ValueError(
            f"the model's weights have shape {jnp.shape(model.weights)}, "
            f"but x has {rows.shape[1]} features"
        )
    dtype = jnp.promote_types(rows.dtype, jnp.result_type(model.weights))
    return cast(model, dtype), rows.astype(dtype)


def _diagonal_if_possible(cost: Mahalanobis) -> Mahalanobis:
    metric = _checks.concrete(cost.metric)
    if metric is None or metric.ndim == 1 or np.count_nonzero(metric) > len(metric):
        return cost
    return Mahalanobis(np.diag(metric))
