"""The best response: the option of greatest utility (Eqs. 1 and 13)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._execution.devices import DeviceMesh, Devices
from prosf_jax._pytree import record, select
from prosf_jax._rowwise import of_row, vmap_rows
from prosf_jax.actions import Cost, PerRow, Rules, box_around
from prosf_jax.agents import Agent, Population, Rational
from prosf_jax.agents.at_risk import at_risk
from prosf_jax.agents.population import as_population, sample_types
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.models.stepwise import Stepwise
from prosf_jax.response.batch import Batch
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.effort.plan import Plan, plan
from prosf_jax.response.levers.checks import SpotChecks, chance_caught
from prosf_jax.response.levers.perception import Perception
from prosf_jax.response.options import belief_line, options
from prosf_jax.response.problem import check_finite, check_model, map_types, validate
from prosf_jax.response.solver import Instance, Move, Solver, jit_unless_on_host


@record
class Response:
    """What the agents did. Every array has one entry per agent.

    Attributes:
        features: The (n, d) rows afterwards. A stayer's row is unchanged to the bit.
        score: The model's score of those rows.
        accepted: Whether that score is at least 0.
        moved: Whether the agent left its row.
        cost: The cost of the move that it made.
        utility: The utility that it expected of its choice.
        converged: Whether the solver met its tolerance.
        certified: Whether its move is proved to be the global optimum, and not only a local one.
        lower_bound: No move that is accepted costs less than this. It is 0 where nothing is known.
        caught: With `checks`, the chance that it is caught, and rejected whatever its score.
    """

    features: Array
    score: Array
    accepted: Array
    moved: Array
    cost: Array
    utility: Array
    converged: Array
    certified: Array = None  # type: ignore[assignment]
    lower_bound: Array = None  # type: ignore[assignment]
    caught: Array = None  # type: ignore[assignment]


def best_response(
    model: Model,
    x: ArrayLike,
    agent: Agent | Population,
    cost: Cost | PerRow,
    *,
    rules: Rules | PerRow | None = None,
    key: Array | None = None,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
    devices: Devices | None = None,
    perceived: Model | PerRow | Perception | None = None,
    checks: SpotChecks | None = None,
) -> Response:
    """How the rows of `x`, shape (n, d), answer `model`. Composes with `jit`, `vmap` and `grad`.

    `model` is any JAX function of one row, and `cost` any of a row and its moved version. With no
    `solver`, a `Linear`, `Binned` or `Trees` is solved exactly where the cost allows, and anything
    else by `ProjectedGradient`. `candidates`, of shape (n, m, d) or (m, d), are extra seeds for
    that, or the whole menu for `FiniteChoice`.

    `key` draws a population's types and its `move_noise`; one agent type needs none.
    Gradients say how far movers go. They cannot say who starts to move, which is a jump.

    `devices`, as `jax.devices()`, divides the rows among them. If they span processes, each process
    passes its own rows and gets back their responses. Under a transformation, shard `x` instead.

    With `perceived`, people answer that model and are scored by `model`. It may be a `PerRow` of
    models, a `NoisyCutoff`, `MisjudgedWeights` or `LearntFromOthers`. With `checks`, they choose
    among staying, their best honest move, and their best move of any kind at its risk.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis
        >>> model, agent = Linear([1.0, 0.0], -1.0), Rational(cost_weight=1.0)
        >>> x = [[-2.0, 0.0], [0.0, 0.0], [2.0, 0.0]]
        >>> best_response(model, x, agent, Mahalanobis([1.0, 1.0])).moved.tolist()
        [False, True, False]
    """
    mesh = DeviceMesh.of(devices)
    with_levers = partial(validate, perceived=perceived, checks=checks)

    def solve(x: ArrayLike) -> Response:
        checked, rows = check_model(model, x, on_host=devices is not None)
        problem = with_levers(checked, rows, as_population(agent), cost, rules, solver, candidates)
        response = _with_draws(Batch(rows, mesh, problem, None), key).at_once(as_drawn, checked)
        # Checking the rows only after a failure saves a pass over them.
        converged = _checks.concrete(response.converged)
        if converged is not None and not converged.all():
            check_finite(checked, rows)
        return response

    return mesh.with_automatic_axes(solve, x)


def _with_draws(batch: Batch, key: Array | None) -> Batch:
    population = batch.problem.population
    if len(population.agents) == 1 and not batch.problem.is_random:
        return batch
    purpose = "to draw a population's types, move noise or a softmax choice"
    type_key, noise_key = jax.random.split(_checks.random_key(key, purpose))
    types = batch.local_entries(sample_types(population, type_key, batch.count))
    return replace(batch, draws=RandomDraws(noise_key, types=types))


def as_drawn(model: Model, batch: Batch) -> Response:
    """The best response of every row, as the type that has been drawn for it."""
    instances = batch.problem.prepare(model, batch.x)
    responses = _each_type(instances, batch.problem.population, batch.draws, batch.problem.checks)
    drawn = responses[0]
    for index in range(1, len(responses)):
        assert batch.draws is not None
        drawn = select(jnp.asarray(batch.draws.types == index), responses[index], drawn)
    return drawn


def by_type(model: Model, batch: Batch) -> Response:
    """The best response of every row as every type. The types are on axis 1 of each array."""
    instances = batch.problem.prepare(model, batch.x)
    return respond_by_type(instances, batch.problem.population, batch.draws, batch.problem.checks)


def respond_by_type(
    instances: Sequence[Instance],
    population: Population,
    draws: RandomDraws | None = None,
    checks: SpotChecks | None = None,
) -> Response:
    """As `by_type`, from a prepared instance for each type."""
    return _stack_types(_each_type(instances, population, draws, checks))


@jax.jit
def _stack_types(responses: list[Response]) -> Response:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves, axis=1), *responses)


def _each_type(
    instances: Sequence[Instance],
    population: Population,
    draws: RandomDraws | None,
    checks: SpotChecks | None,
) -> list[Response]:
    def answer(instance: Instance, agent: Agent, reference: Array | None = None) -> Response:
        # Leaving out what is not used lets more callers share one compiled program.
        random = instance._solver.capabilities.stochastic or population.move_noise is not None
        instance = replace(instance, _real=None, _honest=None)
        # A plan is slow to compile and knows nothing of features, so it has a program of its own.
        line = belief_line(instance, agent)
        planned = None if line is None else plan(agent, *line, reference)
        return _respond(instance, agent, planned, population.move_noise, draws if random else None)

    def under_checks(instance: Instance, agent: Agent, checks: SpotChecks) -> Response:
        risky = answer(instance, at_risk(agent, checks.rate, checks.penalty))
        if instance._honest is None:
            return _checked(instance.x, risky, None, checks)
        # Both moves are judged from where the agent stands when anything may change.
        line = belief_line(replace(instance, _real=None), agent)
        honest = answer(instance._honest, agent, None if line is None else line[0])
        return _checked(instance.x, risky, honest, checks)

    def of_type(instance: Instance, agent: Agent) -> Response:
        chosen = under_checks(instance, agent, checks) if checks else answer(instance, agent)
        if (real := instance._real) is None:
            return chosen
        score = score_rows(real, chosen.features)
        return replace(chosen, score=score, accepted=score >= 0, lower_bound=jnp.zeros_like(score))

    return map_types(of_type, instances, population.agents)


def better_of(risky: Response, honest: Response, xp: ModuleType = jnp) -> Response:
    """The choice under spot checks. A tie goes to the honest move."""
    better = select(honest.moved & (honest.utility >= risky.utility), honest, risky, xp)
    proved = honest.certified & risky.certified
    solved = honest.converged & risky.converged
    return replace(better, certified=proved, converged=solved, lower_bound=risky.lower_bound)


@jax.jit
def _checked(x: Array, risky: Response, honest: Response | None, checks: SpotChecks) -> Response:
    """The better move, with its chance of being caught."""
    better = risky if honest is None else better_of(risky, honest)
    return replace(better, caught=chance_caught(checks, x, better.features))


@jit_unless_on_host
def _respond(
    instance: Instance,
    agent: Agent,
    planned: Plan | None,
    move_noise: Parameter | None,
    draws: RandomDraws | None,
) -> Response:
    if planned is not None:  # A leap that will be declined need not be found.
        planned = planned._replace(rise=jnp.where(planned.advantage > 0, planned.rise, 0.0))
    if instance._solver.capabilities.chooses:
        choice = instance._solver.choose(instance, agent, draws)
    else:
        choice = options(instance, agent, planned=planned)
    leap = add_move_noise(instance, agent, choice.leap, move_noise, draws)
    moved = choice.taken
    score = jnp.where(moved, leap.score, instance.score)
    return Response(
        features=select(moved, leap.features, instance.x),
        score=score,
        accepted=score >= 0,
        moved=moved,
        cost=jnp.where(moved, leap.cost, 0.0),
        utility=choice.staying + jnp.where(moved, choice.advantage, 0.0),
        converged=leap.converged,
        certified=choice.leap.certified,
        lower_bound=jnp.where(instance.score < 0, jnp.nan_to_num(choice.leap.lower_bound), 0.0),
    )


def add_move_noise(
    instance: Instance,
    agent: Agent,
    move: Move,
    move_noise: Parameter | None,
    draws: RandomDraws | None,
) -> Move:
    """Eq. 60: the move as carried out, with a Gaussian error in its continuous features."""
    if move_noise is None or draws is None or isinstance(agent, Rational):
        return move
    model = of_row(instance.model)

    def perturb(rules: Rules, row: Array, aim: Array, error: Array) -> Array:
        box = box_around(row, rules).pinned(instance._masks.discrete, aim)
        point = box.clip(aim + move_noise * error)
        return jnp.where(model._held(row), row, point) if isinstance(model, Stepwise) else point

    errors = draws.move_errors(move.features)
    points = vmap_rows(perturb, (instance.rules,), instance.x, move.features, errors)
    return instance.move_to(points, move.converged)
