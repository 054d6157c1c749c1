"""The problem: who responds, at what cost and by which solver, checked once against the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._pytree import as_pytree, cast, map_vectors, record, require_pytree
from prosf_jax.actions import Cost, Mahalanobis, Rules, Squared, feature_masks
from prosf_jax.actions.cost import check_cost
from prosf_jax.actions.rules import check_features, check_values, is_bounded, with_integers
from prosf_jax.actions.separable import as_separable
from prosf_jax.agents import Agent, Population
from prosf_jax.agents.agent import check_rows
from prosf_jax.agents.population import as_population
from prosf_jax.models import Affine, Binned, BlackBox, Linear, Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.stepwise import Stepwise
from prosf_jax.response.horizon import horizon
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solver import Instance, Solver
from prosf_jax.response.solvers.blackbox.solver import BlackBoxSearch
from prosf_jax.response.solvers.combinatorial import CombinatorialSolver
from prosf_jax.response.solvers.gradient.solver import ProjectedGradient
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver
from prosf_jax.response.solvers.line import LineSolver, has_line
from prosf_jax.response.solvers.trees.solver import TreeSolver

M = TypeVar("M", bound=Model)


@record
class Problem:
    """Everything that a classifier is up against.

    `seeds` come from everybody's rows, for a search that sees only some of them at a time.
    """

    population: Population
    cost: Cost
    rules: Rules
    solver: Solver
    candidates: Array | None = None
    seeds: SeedPool | None = None

    @property
    def is_random(self) -> bool:
        """Whether an agent of a known type may still act by chance."""
        return self.solver._random or self.population.move_noise is not None

    def map_rows(self, function: Callable[[Any], Any]) -> "Problem":
        own = self.candidates is not None and self.candidates.ndim == 3
        candidates = function(self.candidates) if own else self.candidates
        population = map_vectors(function, self.population)
        return replace(self, population=population, candidates=candidates)

    def instance(self, model: Model, x: Array) -> Instance:
        return Instance(model, x, self.cost, self.rules, self.candidates, self.solver, self.seeds)

    def prepare(self, model: Model, x: Array) -> Instance:
        """The instance, with any search that the population's types share done once."""
        instance, agents = self.instance(model, x), self.population.agents
        if isinstance(self.solver, CombinatorialSolver):
            instance = replace(instance, _horizon=horizon(agents))
        return self.solver._prepare(instance, agents)


def default_solver(model: object, cost: Cost, rules: Rules, x: Array) -> Solver:
    """The fastest solver that is right for this kind of model, cost and rules."""
    if has_line(model, cost, rules, x):
        return LineSolver()
    if isinstance(model, BlackBox):
        return BlackBoxSearch(model.seed)
    if as_separable(cost, feature_masks(rules, x.shape[1])) is not None:
        if isinstance(model, Ensemble):
            return TreeSolver()
        if isinstance(model, Affine | Binned):
            return KnapsackSolver()
    return ProjectedGradient()


def validate(
    model: object,
    rows: Array,
    agents: Agent | Population,
    cost: Cost,
    rules: Rules | None,
    solver: Solver | None = None,
    candidates: object = None,
) -> Problem:
    """The problem, in the precision of a model and rows that have passed `check_model`."""
    num_rows, num_features = rows.shape
    population = as_population(agents)
    for agent in population.agents:
        check_rows(agent, num_rows)
    rules = Rules() if rules is None else rules
    if not isinstance(rules, Rules):
        raise TypeError(f"rules must be a Rules or None; got {type(rules).__name__}")
    check_features(rules, num_features)
    stepwise = isinstance(model, Stepwise)
    if isinstance(model, Stepwise) and model._whole.any():
        rules = with_integers(rules, model._whole)
    check_values(rules, rows)
    cost = as_pytree("cost", cost)
    check_cost(cost, jnp.nan_to_num(rows[0]) if num_rows else jnp.zeros(num_features, rows.dtype))
    if (
        stepwise
        or is_bounded(rules, num_features)
        or feature_masks(rules, num_features).discrete.any()
    ):
        cost = _diagonal_if_possible(cost)
    solver = default_solver(model, cost, rules, rows) if solver is None else solver
    if not isinstance(solver, Solver):
        raise TypeError(
            f"solver must be a ProjectedGradient, a FiniteChoice or another Solver; got {solver!r}"
        )
    require_pytree(solver)
    if stepwise and isinstance(solver, ProjectedGradient):
        allowed = (
            "finite for a gradient search; missing values need a cost that adds up over columns"
        )
        _checks.require("x", rows, allowed, np.isfinite)
    if num_rows == 0 and not solver._exact:
        raise ValueError("x has no rows")
    offered = None if candidates is None else _check_candidates(candidates, rows)
    return cast(Problem(population, cost, rules, solver, offered), rows.dtype)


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
    elif isinstance(model, BlackBox):
        precision = rows.dtype
    else:
        row = jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype)
        score = jax.eval_shape(lambda model, row: model(row), model, row)
        if getattr(score, "shape", None) != () or not jnp.issubdtype(score.dtype, jnp.floating):
            raise ValueError(f"model(row) must be one floating-point score; got {score}")
        precision = score.dtype
    dtype = jnp.promote_types(rows.dtype, precision)
    return cast(model, dtype), rows if rows.dtype == dtype else rows.astype(dtype)


def check_finite(model: Model, rows: Array) -> None:
    """Refuse values that are not finite, except NaN for a model that has a score for it."""
    if isinstance(model, Ensemble) or (isinstance(model, Binned) and model.missing is not None):
        _checks.require("x", rows, "finite, or NaN where it is missing", lambda v: ~np.isinf(v))
    else:
        _checks.require_finite("x", rows)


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
