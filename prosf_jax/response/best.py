"""The best response: the option of greatest utility (Eqs. 1 and 13)."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import record, select
from prosf_jax.actions.box import box_around
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules, kinds
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population, deal
from prosf_jax.agents.rational import Rational
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Geometry, Model, Move
from prosf_jax.response.options import options
from prosf_jax.response.solvers import FiniteChoice, Solver
from prosf_jax.response.survey import set_up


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
) -> Response:
    """How the rows of `x`, shape (n, d), answer `model`. Composes with `jit`, `vmap` and `grad`.

    `model` is any JAX function of one row, and `cost` any of a row and its moved version. With no
    `solver`, a linear model is solved exactly where it can be, and anything else by
    `ProjectedGradient`. `candidates`, of shape (n, m, d) or (m, d), are extra seeds for that, or
    the whole menu for `FiniteChoice`.

    `key` deals out a population's types and draws its `move_noise`; one agent type needs none.
    Gradients say how far movers go. They cannot say who starts to move, which is a jump.

    >>> from prosf_jax import Linear, Mahalanobis
    >>> model, agent = Linear([1.0, 0.0], -1.0), Rational(cost_weight=1.0)
    >>> x = [[-2.0, 0.0], [0.0, 0.0], [2.0, 0.0]]
    >>> best_response(model, x, agent, Mahalanobis([1.0, 1.0])).moved.tolist()
    [False, True, False]
    """
    model, rows, game = set_up(model, x, agent, cost, rules, solver, candidates)
    population = game.population
    types, noise_key = None, None
    drawn = isinstance(solver, FiniteChoice) and solver.tau is not None
    if drawn or len(population.agents) > 1 or population.move_noise is not None:
        purpose = "to draw a population's types, move noise or a softmax choice"
        type_key, noise_key = jax.random.split(_checks.random_key(key, purpose))
        types = deal(population, type_key, len(rows))
    response = respond_by_type(game.survey(model, rows), population, types, noise_key)
    # Checking the rows only after a failure saves a pass over them.
    converged = _checks.concrete(response.converged)
    if converged is not None and not converged.all():
        _checks.require_finite("x", rows)
    return response


def respond_by_type(
    geometry: Geometry | Menu, population: Population, types: Array | None, key: Array | None
) -> Response:
    """The best response of every row, as the type that `types` gives it."""
    response = respond(geometry, population.agents[0], population.move_noise, key)
    for index, member in enumerate(population.agents[1:], start=1):
        other = respond(geometry, member, population.move_noise, key)
        response = select(jnp.asarray(types == index), other, response)
    return response


@jax.jit
def respond(
    geometry: Geometry | Menu, agent: Agent, move_noise: Parameter | None, key: Array | None
) -> Response:
    """The best response of every row, all being of one type."""
    if isinstance(geometry, Menu):
        choice = geometry.choose(agent, None if key is None else jax.random.fold_in(key, 1))
        moved = choice.possible
    else:
        choice = options(geometry, agent)
        moved = choice.possible & (choice.advantage > 0)
    leap = jitter(geometry, agent, choice.leap, move_noise, key)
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
    key: Array | None,
) -> Move:
    """Eq. 60: the move as carried out, with a Gaussian error in its continuous features."""
    if move_noise is None or key is None or isinstance(agent, Rational):
        return move

    def one(row: Array, aim: Array, error: Array) -> tuple[Array, Array, Array]:
        box = box_around(row, geometry.rules).pinned(kinds(geometry.rules, len(row)).discrete, aim)
        point = box.clip(aim + move_noise * error)
        return point, geometry.model(point), geometry.cost(row, point)

    errors = jax.random.normal(key, move.features.shape, move.features.dtype)
    return Move(*jax.vmap(one)(geometry.x, move.features, errors), move.converged)
