"""Labelled rows together with the people behind them, in a form that can be subsampled."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.devices import ONE_DEVICE, DeviceMesh, Devices, bucket, refuse_traced
from prosf_jax._execution.minibatches import Minibatch
from prosf_jax._pytree import map_vectors, record
from prosf_jax._rowwise import of_row
from prosf_jax.actions import Cost, PerRow, Rules, feature_masks
from prosf_jax.agents import Agent, Population
from prosf_jax.agents.at_risk import at_risk
from prosf_jax.agents.population import as_population
from prosf_jax.evaluation.outcomes import Outcomes, outcomes, unmoved
from prosf_jax.learning.coordinates import Coordinates, parameters_of, with_level_units
from prosf_jax.learning.splitting import sample_rows, validation_split, weighted_mean
from prosf_jax.models import Linear, Model
from prosf_jax.models.model import score_rows
from prosf_jax.models.modules import with_output_bias
from prosf_jax.response import Batch, Instance, RandomDraws, Solver, check_model, validate
from prosf_jax.response.batch import standing_scores
from prosf_jax.response.effort.travels import Travel, travel_of
from prosf_jax.response.levers.checks import SpotChecks
from prosf_jax.response.levers.outcome import OutcomeModel, Relabelling
from prosf_jax.response.problem import Problem, check_finite
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solver import can_raise_accepted_scores

People = Agent | Population | None
GivenScenario = People | tuple[People, Cost | PerRow]

TRACED = (
    "training chooses among checkpoints on the host, so it cannot run under jit, vmap, grad or "
    "scan; descend on prosf_jax.loss in a loop of your own, which can"
)


class Scenario(NamedTuple):
    """A problem, and the travel of each of its types. With no `travels`, nobody games."""

    problem: Problem
    travels: tuple[Travel | None, ...] | None  # A type has none unless it acts on distance.

    @staticmethod
    def of(
        model: object,
        rows: Array,
        people: People,
        cost: Cost | PerRow,
        rules: Rules | PerRow | None,
        solver: Solver | None = None,
        candidates: ArrayLike | None = None,
        **levers: Any,  # noqa: ANN401
    ) -> "Scenario":
        """`levers` are the keywords of `validate`."""
        if people is None:
            return Scenario(validate(model, rows, people, cost, rules, solver, candidates), None)
        problem = validate(model, rows, people, cost, rules, solver, candidates, **levers)
        chooses = problem.solver.capabilities.chooses
        if chooses and problem.checks is not None:
            raise ValueError(f"no loss has both checks and a {type(solver).__name__}")
        knows_best = all(map(can_raise_accepted_scores, problem.solvers))
        if chooses or not knows_best or problem.perception is not None:
            # Travel says only who could pass the model that they see, by any move.
            return Scenario(problem, (None,) * len(problem.population.agents))
        # The caller's agents may be concrete where the problem's copies are being traced.
        agents = as_population(people).agents
        checks = levers.get("checks")
        return Scenario(problem, tuple(_travel(agent, checks, rows.dtype) for agent in agents))

    def map_rows(self, function: Callable[[Any], Any]) -> "Scenario":
        return Scenario(self.problem.map_rows(function), map_vectors(function, self.travels))


def _travel(agent: Agent, checks: SpotChecks | None, dtype: np.dtype) -> Travel | None:
    gambler = None if checks is None else at_risk(agent, checks.rate, checks.penalty)
    if (travel := travel_of(agent)) is None:
        return None
    risky = None if gambler is None else travel_of(gambler)
    at_risk_distance = None if risky is None else risky.distance.astype(dtype)
    return Travel(travel.distance.astype(dtype), travel.gapless, at_risk_distance)


@record
class TrainingSet(Batch):
    """All that training knows of its rows. A graph's `NodeSet` overrides some of its methods."""

    favourable: Array  # The labels.
    travels: tuple[Travel | None, ...] | None  # As in `Scenario`.
    weight: Array  # What an error on each row costs, 1 on average.
    places: Array  # Each row's index in the caller's table.
    alternatives: tuple[Scenario, ...]  # The scenarios other than that of `problem`.

    linear_type: ClassVar[type] = Linear  # The kind of linear model that scores these rows.
    refreshes: ClassVar[int] = 1  # How often in a round `against` is called.
    on_graph: ClassVar[bool] = False  # Whether the moves of neighbours change a row's score.

    @staticmethod
    def of(
        x: Array,
        favourable: Array,
        scenario: Scenario,
        *alternatives: Scenario,
        mesh: DeviceMesh = ONE_DEVICE,
        draws: RandomDraws | None = None,
    ) -> "TrainingSet":
        problem, travels = scenario
        weight: Any = np.ones(len(x), x.dtype)
        places: Any = np.arange(len(x), dtype=np.int32)
        return TrainingSet(
            x, mesh, problem, draws, favourable, travels, weight, places, alternatives
        )

    def weighted(self, sample_weight: np.ndarray | None) -> Self:
        """A copy on the host with these weights, scaled to a mean of 1. Both labels need some."""
        data = self.map_rows(np.asarray)
        weight = data.weight if sample_weight is None else sample_weight
        subtotals = [np.sum(weight, where=data.favourable == y, dtype=float) for y in (0, 1)]
        totals = data.total(subtotals)
        if not totals.all():
            rows = "row" if sample_weight is None else "row with a weight above zero"
            raise ValueError(f"y needs both labels to train on; every {rows} is {totals.argmax()}")
        return replace(data, weight=(weight / (totals.sum() / data.count)).astype(data.x.dtype))

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        names = "favourable", "travels", "weight", "places"
        mapped = {name: map_vectors(function, getattr(self, name)) for name in names}
        alternatives = tuple(scenario.map_rows(function) for scenario in self.alternatives)
        return replace(Batch.map_rows(self, function), **mapped, alternatives=alternatives)

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        return Scenario(self.problem, self.travels), *self.alternatives

    def under(self, scenario: Scenario) -> Self:
        """These rows in that scenario alone."""
        problem = replace(scenario.problem, seeds=self.problem.seeds)
        return replace(self, problem=problem, travels=scenario.travels, alternatives=())

    def ungamed(self) -> Self:
        return self.under(Scenario(self.problem, None))

    @property
    def gamed(self) -> bool:
        return self.travels is not None

    @property
    def shares(self) -> np.ndarray:
        return np.array(self.problem.population.shares if self.gamed else [1.0])

    def split(self, share: float, key: Array) -> tuple[Self, Self]:
        """Rows to fit on and rows to validate on."""
        kept, held = validation_split(self.gather(self.favourable), share, key)
        return self.pick(kept), self.pick(held)

    def at_most(self, count: int) -> Self:
        return self if self.count <= count else self.pick(sample_rows(self.count, count))

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean over the whole table."""
        return weighted_mean(values, self.weight, self.total)

    @property
    def movable(self) -> np.ndarray:
        """The features that some move can change."""
        return ~feature_masks(of_row(self.problem.rules), self.x.shape[1]).frozen

    @property
    def partly_movable(self) -> bool:
        return is_partly_movable(self.movable)

    @cached_property
    def coordinates(self) -> Coordinates:
        coordinates = Coordinates.of(self.inputs(), self.total)
        levels = feature_masks(of_row(self.problem.rules), self.x.shape[1]).grouped
        units = with_level_units(coordinates.spread, levels)
        return replace(coordinates, spread=jax.device_put(units))

    def instances(self, model: Model) -> list[Instance]:
        return self.problem.instances(self.as_seen(model), self.x)

    def for_training(self, model: Model, solver: Solver | None) -> Self:
        """With `solver`, or else with solvers that are quick enough to call at every step."""
        first, *others = (
            Scenario(problem.for_training(model, self.x, solver), travels)
            for problem, travels in self.scenarios
        )
        return replace(self, problem=first.problem, alternatives=tuple(others))

    def seeded(self, model: Model, minibatch: Minibatch) -> Self:
        """With a search's seeds from all of the minibatch that these rows are part of."""
        rows, real = minibatch.whole()
        seeds = SeedPool.of(rows.x, jnp.where(real, score_rows(model, rows.x), jnp.nan))
        return self.with_seeds(jax.lax.stop_gradient(seeds))

    @property
    def full_batch(self) -> int:
        """The size of a minibatch of every row, padded so that nearby sizes share a program."""
        return bucket(self.count, 1024)

    @property
    def has_levers(self) -> bool:
        """Whether moves change labels, are checked, or answer some other model."""
        levers = self.problem.outcome, self.problem.perception, self.problem.checks
        return self.gamed and any(lever is not None for lever in levers)

    @property
    def needs_trials(self) -> bool:
        """Whether only responding again shows what another threshold does."""
        problem = self.problem
        has_own_solver = any(map(defines_game, problem.solvers))
        return self.gamed and bool(problem.outcome or problem.perception or has_own_solver)

    @property
    def travel_decides(self) -> bool:
        """Whether an agent is accepted exactly when the real boundary is within its travel."""
        if self.on_graph or self.has_levers or self.needs_trials:
            return False
        if self.problem.population.move_noise is not None:
            return False
        return all(travel is not None and travel.gapless for travel in self.travels or ())

    def inputs(self) -> Array:
        """What a linear model's weights multiply."""
        return self.x

    def without(self, features: np.ndarray) -> Self:
        """With the features in this mask set to 0."""
        x: Any = np.where(features, 0, self.x)
        return replace(self, x=x)

    def against(self, model: Model) -> Self:
        """These rows once everybody else has answered `model`."""
        return self

    def as_seen(self, model: Model) -> Model:
        """`model` as a function of these rows alone."""
        return model

    def score(self, model: Model) -> Array:
        """The scores of the rows as they stand, inside a compiled program."""
        return score_rows(model, self.x)

    def scores(self, model: Model) -> np.ndarray:
        """The same scores, computed in blocks and returned on the host."""
        return np.asarray(standing_scores(model, self))

    def outcomes(self, model: Model, key: Array) -> Outcomes:
        if not self.gamed:
            return unmoved(self.scores(model))
        batch = Batch(self.x, self.mesh, self.problem, RandomDraws(key))
        return outcomes(self.as_seen(model), batch)


def defines_game(solver: Solver) -> bool:
    """Whether its moves may be other than the best that the cost and the rules allow."""
    return not (solver.capabilities.proves or solver.capabilities.approximates)


def prepare(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: People,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None,
    devices: Devices | None = None,
    sample_weight: ArrayLike | None = None,
    scenarios: Iterable[GivenScenario] = (),
    *,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
    perceived: object = None,
    checks: SpotChecks | None = None,
    outcome: OutcomeModel | None = None,
) -> tuple[Model, TrainingSet]:
    """Check a training problem, and return the model and rows in the form that `fit` takes."""
    refuse_traced(TRACED, model, x, y, population, cost, rules, sample_weight, scenarios)
    refuse_traced(TRACED, solver, candidates, perceived, checks, outcome)
    mesh = DeviceMesh.of(devices, x)
    model, rows = check_model(model, x, on_host=True)
    check_finite(model, rows)
    check_trainable(model)
    model = with_output_bias(model, lambda network: score_rows(network, rows[:16]))
    if not isinstance(scenarios, Iterable):
        raise TypeError("scenarios must be a list of populations, (population, cost) pairs or None")
    favourable = _checks.labels(y, len(rows))
    relabelling = Relabelling.of(outcome, rows, favourable)
    levers = {"perceived": perceived, "checks": checks, "outcome": relabelling}
    checked = []
    for scenario in population, *scenarios:
        # An agent may be a named tuple, which isinstance would take for a pair.
        pair: Any = scenario if type(scenario) in (tuple, list) else (scenario, cost)
        if len(pair) != 2:
            raise ValueError(f"a scenario with a cost is (population, cost); got {len(pair)} items")
        people, paid = pair
        checked.append(Scenario.of(model, rows, people, paid, rules, solver, candidates, **levers))
    model, checked = mesh.to_host((model, checked))
    data = TrainingSet.of(rows, favourable, *checked, mesh=mesh)
    data = replace(data, places=data.local_entries(np.arange(data.count, dtype=np.int32)))
    return jax.device_put(model), data.weighted(_checks.weights(sample_weight, len(rows)))


def check_trainable(model: object) -> None:
    if not jax.tree.leaves(parameters_of(model)):
        raise TypeError(
            "a model to train must be a pytree of floating-point arrays, such as a Linear, a flax "
            "or equinox module, or jax.tree_util.Partial(function, parameters)"
        )


def is_partly_movable(movable: np.ndarray) -> bool:
    """Only then is there a "frozen" model, of the features that cannot move."""
    return bool(movable.any() and not movable.all())
