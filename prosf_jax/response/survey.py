"""Check that the parts of a problem fit together, and choose the solver for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._pytree import as_pytree, cast, map_vectors, record
from prosf_jax.actions.cost import Cost, check_cost
from prosf_jax.actions.mahalanobis import Mahalanobis, Squared
from prosf_jax.actions.rules import Rules, check_features, check_values, is_bounded, kinds
from prosf_jax.agents.agent import Agent, acts_on_distance, check_rows, noise_of
from prosf_jax.agents.population import Population, as_population
from prosf_jax.models.linear import Linear
from prosf_jax.models.personal import Levered
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Geometry, Model
from prosf_jax.response.linear import LinearGeometry, is_exact
from prosf_jax.response.search.seeds import Bank
from prosf_jax.response.searched import SearchedGeometry
from prosf_jax.response.solvers import FiniteChoice, ProjectedGradient, Solver

M = TypeVar("M", bound=Model)


@record
class Game:
    """Everything that a classifier is up against: who plays, at what cost, and how they search.

    `bank` seeds the search from everybody's rows, where only some of them are being solved.
    """

    population: Population
    cost: Cost
    rules: Rules
    solver: Solver | None = None
    candidates: Array | None = None
    bank: Bank | None = None

    def map_rows(self, function: Callable[[Any], Any]) -> "Game":
        own = self.candidates is not None and self.candidates.ndim == 3
        candidates = function(self.candidates) if own else self.candidates
        population = map_vectors(function, self.population)
        return replace(self, population=population, candidates=candidates)

    def is_searched(self, model: Model, num_features: int) -> bool:
        return not (isinstance(self.solver, FiniteChoice) or self.is_exact(model, num_features))

    def is_exact(self, model: Model, num_features: int) -> bool:
        return self.solver is None and is_exact(model, self.cost, self.rules, num_features)

    def geometry(self, model: Model, x: Array) -> Geometry:
        """The fastest geometry that is right, with nothing searched for yet."""
        assert not isinstance(self.solver, FiniteChoice)
        if isinstance(model, Linear | Levered) and self.is_exact(model, x.shape[1]):
            return LinearGeometry(model, x, self.cost, self.rules)
        offered = x[:0] if self.candidates is None else self.candidates
        solver = self.solver or ProjectedGradient()
        return SearchedGeometry(model, x, self.cost, self.rules, solver, offered, bank=self.bank)

    def survey(self, model: Model, x: Array) -> Geometry | Menu:
        """What the population chooses from, with any search that its types share done once."""
        if isinstance(self.solver, FiniteChoice):
            assert self.candidates is not None
            return Menu(model, x, self.cost, self.rules, self.solver, self.candidates)
        geometry = self.geometry(model, x)
        agents = self.population.agents
        if isinstance(geometry, SearchedGeometry) and any(map(acts_on_distance, agents)):
            # A linear model's accepted rows need no search, so one program may as well serve all.
            free = geometry.retreats_exactly
            both = free or any(noise_of(agent) is not None for agent in agents)
            return geometry.surveyed(both_sides=both)
        return geometry


def set_up(
    model: M,
    x: object,
    agents: Agent | Population,
    cost: Cost,
    rules: Rules | None,
    solver: Solver | None = None,
    candidates: object = None,
    *,
    on_host: bool = False,
) -> tuple[M, Array, Game]:
    """The model, rows and game, checked against each other and in one precision."""
    model, rows = check_model(model, x, on_host=on_host)
    game = check_game(rows, agents, cost, rules, solver, candidates)
    if len(rows) == 0 and not game.is_exact(model, rows.shape[1]):
        raise ValueError("x has no rows")
    return model, rows, game


def check_game(
    rows: Array,
    agents: Agent | Population,
    cost: Cost,
    rules: Rules | None,
    solver: Solver | None = None,
    candidates: object = None,
) -> Game:
    """The game, checked against the rows and in their precision."""
    num_rows, num_features = rows.shape
    population = as_population(agents)
    for agent in population.agents:
        check_rows(agent, num_rows)
    rules = Rules() if rules is None else rules
    if not isinstance(rules, Rules):
        raise TypeError(f"rules must be a Rules or None; got {type(rules).__name__}")
    check_features(rules, num_features)
    check_values(rules, rows)
    cost = as_pytree("cost", cost)
    check_cost(cost, jnp.nan_to_num(rows[0]) if num_rows else jnp.zeros(num_features, rows.dtype))
    if is_bounded(rules, num_features) or kinds(rules, num_features).discrete.any():
        cost = _diagonal_if_possible(cost)
    if not isinstance(solver, Solver | None):
        raise TypeError(
            f"solver must be a ProjectedGradient, a FiniteChoice or None; got {solver!r}"
        )
    if candidates is None and isinstance(solver, FiniteChoice):
        raise ValueError("FiniteChoice needs candidates, of shape (n, m, d) or (m, d)")
    offered = None if candidates is None else _check_candidates(candidates, rows)
    return cast(Game(population, cost, rules, solver, offered), rows.dtype)


def check_model(model: M, x: object, *, on_host: bool = False) -> tuple[M, Array]:
    """The model and rows, in the finer of their two precisions."""
    rows, model = _checks.rows(x, on_host=on_host), as_pytree("model", model)
    if isinstance(model, Linear):
        if jnp.shape(model.weights) != rows.shape[1:]:
            raise ValueError(
                f"the model's weights have shape {jnp.shape(model.weights)}, "
                f"but x has {rows.shape[1]} features"
            )
        precision = jnp.result_type(model.weights)
    else:
        row = jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype)
        score = jax.eval_shape(lambda model, row: model(row), model, row)
        if getattr(score, "shape", None) != () or not jnp.issubdtype(score.dtype, jnp.floating):
            raise ValueError(f"model(row) must be one floating-point score; got {score}")
        precision = score.dtype
    dtype = jnp.promote_types(rows.dtype, precision)
    return cast(model, dtype), rows if rows.dtype == dtype else rows.astype(dtype)


def _check_candidates(candidates: object, rows: Array) -> Array:
    offered, (n, d) = _checks.floats("candidates", candidates), rows.shape
    if offered.ndim < 2 or offered.shape[:-2] not in ((), (n,)) or offered.shape[-1] != d:
        raise ValueError(
            f"candidates must have shape ({n}, m, {d}) or (m, {d}); got {offered.shape}"
        )
    _checks.require_finite("candidates", offered)
    return offered


def _diagonal_if_possible(cost: Cost) -> Cost:
    """A diagonal matrix as a vector, in which form it keeps the exact solver under bounds."""
    if not isinstance(cost, Mahalanobis | Squared):
        return cost
    metric = _checks.concrete(cost.metric)
    if metric is None or metric.ndim == 1 or np.count_nonzero(metric) > len(metric):
        return cost
    return type(cost)(np.diag(metric))
