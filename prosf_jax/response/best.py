"""The best response: the option of greatest utility (Eqs. 1 and 13)."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import record, select
from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.rules import Rules, box_around
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population, deal
from prosf_jax.agents.rational import Rational
from prosf_jax.models.linear import Linear
from prosf_jax.response.geometry import Geometry, Move
from prosf_jax.response.options import options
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
    model: Linear,
    x: ArrayLike,
    agent: Agent | Population,
    cost: Mahalanobis,
    *,
    rules: Rules | None = None,
    key: Array | None = None,
) -> Response:
    """How the rows of `x`, shape (n, d), answer `model`. Composes with `jit`, `vmap` and `grad`.

    `key` deals out a population's types and draws its `move_noise`; one agent type needs none.
    Gradients say how far movers go. They cannot say who starts to move, which is a jump.

    >>> model, agent = Linear([1.0, 0.0], -1.0), Rational(cost_weight=1.0)
    >>> x = [[-2.0, 0.0], [0.0, 0.0], [2.0, 0.0]]
    >>> best_response(model, x, agent, Mahalanobis([1.0, 1.0])).moved.tolist()
    [False, True, False]
    """
    model, rows, game = set_up(model, x, agent, cost, rules)
    population = game.population
    types, noise_key = None, None
    if len(population.agents) > 1 or population.move_noise is not None:
        purpose = "to deal out a population's types and move noise"
        type_key, noise_key = jax.random.split(_checks.random_key(key, purpose))
        types = deal(population, type_key, len(rows))
    geometry = game.survey(model, rows)
    response = respond(geometry, population.agents[0], population.move_noise, noise_key)
    for index, member in enumerate(population.agents[1:], start=1):
        other = respond(geometry, member, population.move_noise, noise_key)
        response = select(jnp.asarray(types == index), other, response)
    # Checking the rows only after a failure saves a pass over them.
    converged = _checks.concrete(response.converged)
    if converged is not None and not converged.all():
        _checks.require_finite("x", rows)
    return response


@jax.jit
def respond(
    geometry: Geometry, agent: Agent, move_noise: Parameter | None, key: Array | None
) -> Response:
    """The best response of every row, all being of one type."""
    choice = options(geometry, agent)
    leap = jitter(geometry, agent, choice.leap, move_noise, key)
    moved = choice.possible & (choice.advantage > 0)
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
    geometry: Geometry, agent: Agent, move: Move, move_noise: Parameter | None, key: Array | None
) -> Move:
    """Eq. 60: the move as carried out, with a Gaussian error and then within the rules again."""
    if move_noise is None or key is None or isinstance(agent, Rational):
        return move

    def one(row: Array, aim: Array, error: Array) -> tuple[Array, Array, Array]:
        point = box_around(row, geometry.rules).clip(aim + move_noise * error)
        return point, geometry.model(point), geometry.cost(row, point)

    errors = jax.random.normal(key, move.features.shape, move.features.dtype)
    return Move(*jax.vmap(one)(geometry.x, move.features, errors), move.converged)
