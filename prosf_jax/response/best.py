"""The best response: the option of greatest utility (Eqs. 1 and 13)."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._devices import Devices, Team, with_automatic_axes
from prosf_jax._pytree import record, select
from prosf_jax.actions.box import box_around
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules, kinds
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population, deal
from prosf_jax.agents.rational import Rational
from prosf_jax.response.crowd import Crowd
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Geometry, Model, Move
from prosf_jax.response.luck import Luck
from prosf_jax.response.options import options, outlook
from prosf_jax.response.plan import Plan, plan
from prosf_jax.response.solvers import FiniteChoice, Solver
from prosf_jax.response.survey import Game, set_up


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
    """

    features: Array
    score: Array
    accepted: Array
    moved: Array
    cost: Array
    utility: Array
    converged: Array


def best_response(
    model: Model,
    x: ArrayLike,
    agent: Agent | Population,
    cost: Cost,
    *,
    rules: Rules | None = None,
    key: Array | None = None,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
    devices: Devices | None = None,
) -> Response:
    """How the rows of `x`, shape (n, d), answer `model`. Composes with `jit`, `vmap` and `grad`.

    `model` is any JAX function of one row, and `cost` any of a row and its moved version. With no
    `solver`, a linear model is solved exactly where it can be, and anything else by
    `ProjectedGradient`. `candidates`, of shape (n, m, d) or (m, d), are extra seeds for that, or
    the whole menu for `FiniteChoice`.

    `key` deals out a population's types and draws its `move_noise`; one agent type needs none.
    Gradients say how far movers go. They cannot say who starts to move, which is a jump.

    `devices`, as `jax.devices()`, divides the rows among them. If they span processes, each process
    passes its own rows and gets back their responses. Under a transformation, shard `x` instead.

    >>> from prosf_jax import Linear, Mahalanobis
    >>> model, agent = Linear([1.0, 0.0], -1.0), Rational(cost_weight=1.0)
    >>> x = [[-2.0, 0.0], [0.0, 0.0], [2.0, 0.0]]
    >>> best_response(model, x, agent, Mahalanobis([1.0, 1.0])).moved.tolist()
    [False, True, False]
    """
    team, problem = Team.of(devices), (agent, cost, rules, solver, candidates)

    def solve(x: ArrayLike) -> Response:
        return _dealt(*set_up(model, x, *problem, on_host=bool(team.devices)), key, team)

    return solve(x) if team.devices else with_automatic_axes(solve, x)


def _dealt(model: Model, rows: Array, game: Game, key: Array | None, team: Team) -> Response:
    """The responses of rows whose types and errors `key` draws."""
    population, luck = game.population, None
    drawn = isinstance(game.solver, FiniteChoice) and game.solver.tau is not None
    if drawn or len(population.agents) > 1 or population.move_noise is not None:
        purpose = "to draw a population's types, move noise or a softmax choice"
        type_key, noise_key = jax.random.split(_checks.random_key(key, purpose))
        first, total = team.span(len(rows))
        luck = Luck(noise_key, types=deal(population, type_key, total)[first : first + len(rows)])
    crowd = Crowd(rows, game, luck, team)
    if team.devices and len(rows):
        response = jax.device_put(crowd.in_blocks(respond_by_type, model))
    else:
        response = respond_by_type(model, crowd)
    # Checking the rows only after a failure saves a pass over them.
    converged = _checks.concrete(response.converged)
    if converged is not None and not converged.all():
        _checks.require_finite("x", rows)
    return response


def respond_by_type(model: Model, crowd: Crowd) -> Response:
    """The best response of every row, as the type that its luck has dealt it."""
    population, geometry = crowd.game.population, crowd.game.survey(model, crowd.x)
    response = respond(geometry, population.agents[0], population.move_noise, crowd.luck)
    for index, member in enumerate(population.agents[1:], start=1):
        assert crowd.luck is not None
        other = respond(geometry, member, population.move_noise, crowd.luck)
        response = select(jnp.asarray(crowd.luck.types == index), other, response)
    return response


def respond(
    geometry: Geometry | Menu, agent: Agent, move_noise: Parameter | None, luck: Luck | None
) -> Response:
    """The best response of every row, all being of one type."""
    # Leaving out what is not used lets more callers share one compiled program.
    used = move_noise is not None or isinstance(geometry, Menu)
    planned = None
    if not isinstance(geometry, Menu) and not isinstance(agent, Rational):
        # A plan is slow to compile and knows nothing of features, so it has a program of its own.
        start, rate = outlook(geometry, agent)
        planned = None if rate is None else plan(agent, start, rate)
    return _respond(geometry, agent, planned, move_noise, luck if used else None)


@jax.jit
def _respond(
    geometry: Geometry | Menu,
    agent: Agent,
    planned: Plan | None,
    move_noise: Parameter | None,
    luck: Luck | None,
) -> Response:
    if isinstance(geometry, Menu):
        choice = geometry.choose(agent, luck)
        moved = choice.possible
    else:
        choice = options(geometry, agent, planned=planned)
        moved = choice.possible & (choice.advantage > 0)
    leap = jitter(geometry, agent, choice.leap, move_noise, luck)
    score = jnp.where(moved, leap.score, geometry.score)
    return Response(
        features=select(moved, leap.features, geometry.x),
        score=score,
        accepted=score >= 0,
        moved=moved,
        cost=jnp.where(moved, leap.cost, 0.0),
        utility=choice.staying + jnp.where(moved, choice.advantage, 0.0),
        converged=leap.converged,
    )


def jitter(
    geometry: Geometry | Menu,
    agent: Agent,
    move: Move,
    move_noise: Parameter | None,
    luck: Luck | None,
) -> Move:
    """Eq. 60: the move as carried out, with a Gaussian error in its continuous features."""
    if move_noise is None or luck is None or isinstance(agent, Rational):
        return move

    def one(row: Array, aim: Array, error: Array) -> tuple[Array, Array, Array]:
        box = box_around(row, geometry.rules).pinned(kinds(geometry.rules, len(row)).discrete, aim)
        point = box.clip(aim + move_noise * error)
        return point, geometry.model(point), geometry.cost(row, point)

    errors = luck.slips(move.features)
    return Move(*jax.vmap(one)(geometry.x, move.features, errors), move.converged)
