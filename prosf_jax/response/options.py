"""An agent's two options, to stay or to take its best leap. Everything else reduces over these."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax.agents.agent import Agent, each, noise_of
from prosf_jax.agents.rational import Rational
from prosf_jax.response.geometry import Geometry, Move
from prosf_jax.response.plan import Plan, plan

_CERTAIN = 1e30  # Stands in for an infinite logit, whose gradient would not be finite.


class Options(NamedTuple):
    """Staying and leaping, for each row.

    Attributes:
        leap: The best move other than staying.
        possible: Whether there is such a move.
        advantage: The utility that the agent expects of it, less that of staying.
        staying: The utility of staying.
        belief: The belief that the agent expects to end with.
    """

    leap: Move
    possible: Array
    advantage: Array
    staying: Array
    belief: Array


def belief_before(geometry: Geometry, agent: Agent) -> Array:
    """Each agent's belief in acceptance where it stands, as a logit."""
    noise = noise_of(agent)
    if noise is None:
        return geometry.score
    return belief_from(geometry.distance()[0], noise)


def belief_from(distance: Array, noise: Parameter) -> Array:
    """The belief of an agent who knows its distance to acceptance to within `noise`."""
    endless = jnp.isinf(distance)
    belief = -jnp.where(endless, 0.0, distance) / noise
    belief = jnp.where(endless, -jnp.sign(distance) * _CERTAIN, belief)
    return jnp.clip(belief, -_CERTAIN, _CERTAIN)


def utilities(agent: Agent, before: Array, after: Array, cost: Array) -> Array:
    """The utility of one move per row."""
    return each(lambda own, *move: own.utility(*move), agent, before, after, cost)


@jax.jit
def outlook(geometry: Geometry, agent: Agent) -> tuple[Array, Array | None]:
    """Each agent's belief, and what a unit of cost adds to it if it has such a rate to plan by."""
    noise = noise_of(agent)
    rate = geometry.rate if noise is None else jnp.asarray(1 / noise)
    if rate is None or isinstance(agent, Rational):
        return belief_before(geometry, agent), None
    return belief_before(geometry, agent), jnp.where(rate > 0, rate, 1.0)


def options(
    geometry: Geometry, agent: Agent, reference: Array | None = None, planned: Plan | None = None
) -> Options:
    """The options of every row, judged from beliefs `reference` if not from their own."""
    start, rate = outlook(geometry, agent)
    if isinstance(agent, Rational):
        move = geometry.arrive()
        return _weigh(agent, start, start, move, (start < 0) & (move.score >= 0))
    if rate is None:
        reference = start if reference is None else reference
        move = geometry.climb(agent, reference)
        return _weigh(agent, reference, start, move, move.cost > 0)
    planned = planned or plan(agent, start, rate, reference)
    move = geometry.walk(planned.rise / rate)
    converged = move.converged & planned.converged
    if noise_of(agent) is not None:
        converged &= geometry.distance()[1]
    move = move._replace(converged=converged)
    return Options(move, move.cost > 0, planned.advantage, planned.staying, start + planned.rise)


def _weigh(agent: Agent, reference: Array, start: Array, move: Move, possible: Array) -> Options:
    staying = utilities(agent, reference, start, jnp.zeros_like(start))
    leaping = utilities(agent, reference, move.score, move.cost)
    return Options(move, possible, leaping - staying, staying, move.score)
