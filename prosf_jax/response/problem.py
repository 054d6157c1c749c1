"""The problem: who responds, at what cost and by which solver, checked once against the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._execution.chunks import map_alike
from prosf_jax._execution.devices import runs_on_host
from prosf_jax._execution.mappings import release_programs
from prosf_jax._functions import score_dtype, up_to_date
from prosf_jax._pytree import STATIC, as_pytree, cast, record, require_pytree, with_fields
from prosf_jax._rowwise import map_own_rows, of_row
from prosf_jax.actions import Cost, Mahalanobis, PerRow, Rules, Squared, feature_masks
from prosf_jax.actions.cost import check_cost
from prosf_jax.actions.mahalanobis import diagonal_if_possible
from prosf_jax.actions.per_row import check_length, map_each
from prosf_jax.actions.rules import (
    check_features,
    check_values,
    is_bounded,
    with_frozen,
    with_integers,
)
from prosf_jax.actions.separable import as_separable
from prosf_jax.agents import Agent, Population, Rational
from prosf_jax.agents.agent import check_rows
from prosf_jax.agents.population import as_population
from prosf_jax.models import Affine, Binned, Linear, Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.modules import as_model
from prosf_jax.models.stepwise import Stepwise
from prosf_jax.response.assumptions import check_assumptions
from prosf_jax.response.boundary import prepared
from prosf_jax.response.effort.travels import horizon
from prosf_jax.response.levers.checks import SpotChecks
from prosf_jax.response.levers.outcome import Relabelling
from prosf_jax.response.levers.perception import GivenModel, Perception, perceived_model
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solver import Instance, Solver
from prosf_jax.response.solvers.gradient.solver import ProjectedGradient
from prosf_jax.response.solvers.hosted import HostKnapsackSolver, TreeSolver
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver
from prosf_jax.response.solvers.line import LineSolver, has_line

T = TypeVar("T")
M = TypeVar("M", bound=Model)


@record
class Problem:
    """Everything that a classifier is up against.

    Attributes:
        population: Who responds.
        costs: Each cost that some type pays.
        solvers: One for each of the costs.
        cost_of_type: Each type's index into those.
        rules: What may change.
        candidates: The caller's.
        seeds: From everybody's rows, for a search that sees only some of them at a time.
        perception: What people take the model to be, if not what it is.
        checks: Any spot checks.
        outcome: How moves change labels, if they do.
        is_sound: Whether any agents and costs that are being traced meet the solvers' conditions.
        candidates_by_row: Whether each row has candidates of its own.
    """

    population: Population
    costs: tuple[Cost | PerRow, ...]
    solvers: tuple[Solver, ...]
    cost_of_type: tuple[int, ...] = field(metadata=STATIC)
    rules: Rules | PerRow
    candidates: Array | None = None
    seeds: SeedPool | None = None
    perception: Perception | None = None
    checks: SpotChecks | None = None
    outcome: Relabelling | None = None
    is_sound: Array | None = None
    candidates_by_row: bool = field(default=False, metadata=STATIC)

    @property
    def solver(self) -> Solver:
        """The one that needs the most, and so decides how the rows are divided."""
        return max(self.solvers, key=_demands)

    @property
    def is_random(self) -> bool:
        """Whether an agent of a known type may still act by chance."""
        return self.solver.capabilities.stochastic or self.population.move_noise is not None

    def map_rows(self, function: Callable[[Any], Any]) -> "Problem":
        return replace(
            self,
            population=self.population._map_rows(function),
            costs=tuple(map_own_rows(function, cost) for cost in self.costs),
            rules=map_own_rows(function, self.rules),
            candidates=function(self.candidates) if self.candidates_by_row else self.candidates,
            perception=None if self.perception is None else self.perception._map_rows(function),
            outcome=None if self.outcome is None else self.outcome.map_rows(function),
        )

    def softened(self, temperature: Parameter) -> "Problem":
        """With any perception that jumps as the model changes made smooth, for a loss."""
        if self.perception is None:
            return self
        return replace(self, perception=self.perception._softened(jnp.mean(temperature)))

    def instances(self, model: Model, x: Array) -> list[Instance]:
        """One for each type. Types that pay the same cost share an object."""
        distinct = [instance for instance, _ in self._by_cost(model, x)]
        return [distinct[index] for index in self.cost_of_type]

    def prepare(self, model: Model, x: Array) -> list[Instance]:
        """The `instances`, with any search that types share done once."""
        distinct = []
        for instance, agents in self._by_cost(model, x):
            if instance._solver.capabilities.uses_horizon:
                instance = replace(instance, _horizon=_horizon(agents))
            honest = self.honest(instance)
            honest = None if honest is None else prepared(honest, agents)
            distinct.append(replace(prepared(instance, agents), _honest=honest))
        return [distinct[index] for index in self.cost_of_type]

    def honest(self, instance: Instance) -> Instance | None:
        """With only the features that pass a spot check, if there are checks and such features."""
        if self.checks is None or (barred := self.checks._fakeable(instance.x.shape[1])).all():
            return None
        rules = map_each(partial(with_frozen, features=jnp.asarray(barred)), self.rules)
        return replace(instance, rules=rules)

    def for_training(self, model: Model, x: Array, solver: Solver | None) -> "Problem":
        """With `solver`, or else with those that are quick enough to call at every step."""
        solvers = (
            solver or instance._solver.for_training(instance, agents)
            for instance, agents in self._by_cost(model, x)
        )
        return replace(self, solvers=tuple(solvers))

    def _by_cost(self, model: Model, x: Array) -> Iterator[tuple[Instance, tuple[Agent, ...]]]:
        """For each cost, its instance and the types that pay it."""
        types = list(zip(self.population.agents, self.cost_of_type, strict=True))
        real = None if self.perception is None else model
        if self.perception is not None:
            model = perceived_model(self.perception, model, x)
        for index, (cost, solver) in enumerate(zip(self.costs, self.solvers, strict=True)):
            instance = Instance(model, x, cost, self.rules, self.candidates, solver, self.seeds)
            payers = tuple(agent for agent, paid in types if paid == index)
            yield replace(instance, _real=real, _is_sound=self.is_sound), payers


@jax.jit
def _horizon(agents: Sequence[Agent]) -> tuple[Array, Array]:
    return horizon(jax.lax.stop_gradient(agents))


def _demands(solver: Solver) -> tuple[bool, int, bool]:
    declared = solver.capabilities
    return declared.uses_seeds, declared.block_rows or 0, not declared.closed_form


def map_types(
    function: Callable[[Instance, Any], T],
    instances: Sequence[Instance],
    items: Sequence[Any],
    *,
    vectorise: bool = False,
) -> list[T]:
    """`function(instance, its item)` for each type. Neighbours on one instance compile once."""
    results = []
    for instance, pairs in groupby(zip(instances, items, strict=True), itemgetter(0)):
        arguments = [argument for _, argument in pairs]
        results += map_alike(partial(function, instance), arguments, vectorise=vectorise)
    return results


def default_solver(model: object, cost: Cost, rules: Rules, x: Array) -> Solver:
    """The fastest solver that is right for this kind of model, cost and rules."""
    if has_line(model, cost, rules, x):
        return LineSolver()
    if as_separable(cost, feature_masks(rules, x.shape[1])) is not None:
        if isinstance(model, Ensemble):
            return TreeSolver()
        if isinstance(model, Affine | Binned):
            return HostKnapsackSolver() if runs_on_host() else KnapsackSolver()
    return ProjectedGradient()


def validate(
    model: object,
    rows: Array,
    agents: Agent | Population | None,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None,
    solver: Solver | None = None,
    candidates: object = None,
    *,
    perceived: object = None,
    checks: SpotChecks | None = None,
    outcome: Relabelling | None = None,
) -> Problem:
    """The problem, in the precision of a model and rows that have passed `check_model`.

    `agents` may be None where only moves are asked about, and not who would make them.
    """
    population = as_population(Rational(cost_weight=1.0) if agents is None else agents)
    for agent in population.agents:
        check_rows(agent, len(rows))
    rules = _check_rules(model, rows, Rules() if rules is None else rules)
    if not isinstance(checks, SpotChecks | None):
        raise TypeError(f"checks must be SpotChecks or None; got {type(checks).__name__}")
    perception = None if perceived is None else _check_perceived(perceived, rows)
    if perception is not None:  # The solver must suit the model that people answer.
        first = perception._map_rows(itemgetter(slice(1)))
        model = of_row(perceived_model(first, model, rows[:1]))  # type: ignore[arg-type]
    paid = [cost if type_cost is None else type_cost for type_cost in population._costs]
    distinct = {id(type_cost): type_cost for type_cost in paid}
    costs = tuple(_check_cost(model, rows, cost, of_row(rules)) for cost in distinct.values())
    if solver is None:
        solvers = tuple(default_solver(model, of_row(cost), of_row(rules), rows) for cost in costs)
    else:
        solvers = (solver,) * len(costs)
    for solver in solvers:
        _check_solver(model, rows, solver)
    offered = None if candidates is None else _check_candidates(candidates, rows)
    problem = Problem(
        population=with_fields(population, _costs=(None,) * len(paid)),
        costs=costs,
        solvers=solvers,
        cost_of_type=tuple(list(distinct).index(id(type_cost)) for type_cost in paid),
        rules=rules,
        candidates=offered,
        candidates_by_row=offered is not None and offered.ndim == 3,
        perception=perception,
        checks=checks,
        is_sound=check_assumptions(population.agents, costs, solvers, rows.shape[1]),
        outcome=outcome,
    )
    return cast(problem, rows.dtype)


def _check_perceived(perceived: object, rows: Array) -> Perception:
    def check(leaf: Array) -> Array:
        if len(leaf) != len(rows):
            raise ValueError(f"perceived is for {len(leaf)} rows, but x has {len(rows)}")
        return leaf

    if isinstance(perceived, Perception):
        return perceived._map_rows(check)
    model, _ = check_model(of_row(perceived), rows[:1])
    return GivenModel(perceived if isinstance(perceived, PerRow) else model)._map_rows(check)


def _check_rules(model: object, rows: Array, rules: Rules | PerRow) -> Rules | PerRow:
    check_length("rules", rules, len(rows))
    if not isinstance(of_row(rules), Rules):
        raise TypeError(f"rules must be a Rules or None; got {type(of_row(rules)).__name__}")
    check_features(of_row(rules), rows.shape[1])
    if isinstance(model, Stepwise) and model._whole.any():
        rules = map_each(partial(with_integers, whole=model._whole), rules)
    check_values(of_row(rules), rows)
    return rules


def _check_cost(model: object, rows: Array, cost: Cost | PerRow, rules: Rules) -> Cost | PerRow:
    num_rows, width = rows.shape
    row = jax.ShapeDtypeStruct((width,), rows.dtype)
    first = as_pytree("cost", of_row(cost))
    check_length("cost", cost, num_rows)
    check_cost(first, jnp.nan_to_num(rows[0]) if num_rows else jnp.zeros(width, rows.dtype))
    if isinstance(cost, PerRow):
        return cost
    first = up_to_date("cost", first, row, row)
    limited = is_bounded(rules, width) or feature_masks(rules, width).discrete.any()
    if isinstance(first, Mahalanobis | Squared) and (limited or isinstance(model, Stepwise)):
        metric = diagonal_if_possible(first.metric) if first.metric.ndim == 2 else first.metric
        return first if metric is first.metric else type(first)(metric)
    return first


def _check_solver(model: object, rows: Array, solver: object) -> None:
    if not isinstance(solver, Solver):
        kinds = "a ProjectedGradient, a FiniteChoice or another Solver"
        raise TypeError(f"solver must be {kinds}; got {solver!r}")
    require_pytree(solver)
    if isinstance(model, Stepwise) and isinstance(solver, ProjectedGradient):
        remedy = "missing values need a cost that adds up over columns"
        _checks.require("x", rows, f"finite for a gradient search; {remedy}", np.isfinite)
    if len(rows) == 0 and not solver.capabilities.closed_form:
        raise ValueError("x has no rows")


def check_model(model: M, x: object, *, on_host: bool = False) -> tuple[M, Array]:
    """The model and rows, in the finer of their two precisions."""
    release_programs()  # Every call that may compile begins here.
    rows = _checks.rows(x, on_host=on_host)
    row = jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype)
    model = as_model(model, row)
    if isinstance(model, Linear):
        if jnp.shape(model.weights) != rows.shape[1:]:
            raise ValueError(
                f"the model's weights have shape {jnp.shape(model.weights)}, "
                f"but x has {rows.shape[1]} features"
            )
        precision = jnp.result_type(model.weights)
    else:
        promise = "model(row) must be one floating-point score"
        precision = score_dtype(model, row, shape=(), promise=promise)
    dtype = jnp.promote_types(rows.dtype, precision)
    return cast(model, dtype), rows if rows.dtype == dtype else rows.astype(dtype)


def check_finite(model: Model, rows: Array) -> None:
    """Refuse values that are not finite, except NaN for a model that has a score for it."""
    if isinstance(model, Ensemble) or (isinstance(model, Binned) and model.missing is not None):
        _checks.require_finite_or_missing("x", rows)
    else:
        _checks.require_finite("x", rows)


def _check_candidates(candidates: object, rows: Array) -> Array:
    offered = _checks.floats("candidates", candidates)
    n, d = rows.shape
    if offered.ndim < 2 or offered.shape[:-2] not in ((), (n,)) or offered.shape[-1] != d:
        shapes = f"({n}, m, {d}) or (m, {d})"
        raise ValueError(f"candidates must have shape {shapes}; got {offered.shape}")
    _checks.require_finite("candidates", offered)
    return offered
