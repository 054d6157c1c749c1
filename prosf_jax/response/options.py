"""An agent's two options, to stay or to take its best leap. Everything else reduces over these."""

from types import ModuleType

import chex
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import AnyArray
from prosf_jax.agents import Agent, noise_of
from prosf_jax.agents.agent import has_step_utility, map_agents
from prosf_jax.response.boundary import signed_boundary, way_in
from prosf_jax.response.effort.plan import Plan, plan
from prosf_jax.response.solver import Instance, Options, jit_unless_on_host

_CERTAIN = 1e30  # Stands in for an infinite logit, whose gradient would not be finite.


def belief_before(instance: Instance, agent: Agent) -> Array:
    """Each agent's belief in acceptance where it stands, as a logit."""
    noise = noise_of(agent)
    if noise is None:
        return instance.score
    return belief_from(signed_boundary(instance).cost, noise)


def belief_from(distance: AnyArray, noise: Parameter, xp: ModuleType = jnp) -> AnyArray:
    """The belief of an agent who knows its distance to acceptance to within `noise`."""
    infinite = xp.isinf(distance)
    belief = -xp.where(infinite, 0.0, distance) / noise
    belief = xp.where(infinite, -xp.sign(distance) * _CERTAIN, belief)
    return xp.clip(belief, -_CERTAIN, _CERTAIN)


def utilities(agent: Agent, before: Array, after: Array, cost: Array) -> Array:
    """The utility of one move per row."""
    chex.assert_equal_shape([before, after, cost])
    return map_agents(lambda person, *move: person.utility(*move), agent, before, after, cost)


def belief_line(instance: Instance, agent: Agent) -> tuple[Array, Array] | None:
    """Each agent's belief and what a unit of cost adds to it, if it can plan by such a rate."""
    if has_step_utility(agent) or instance._solver.capabilities.chooses:
        return None
    return _belief_line(instance, agent)


@jit_unless_on_host
def _belief_line(instance: Instance, agent: Agent) -> tuple[Array, Array] | None:
    noise = noise_of(agent)
    rate = instance._solver.score_rate(instance) if noise is None else jnp.asarray(1 / noise)
    if rate is None:
        return None
    return belief_before(instance, agent), jnp.where(rate > 0, rate, 1.0)


def options(
    instance: Instance, agent: Agent, reference: Array | None = None, planned: Plan | None = None
) -> Options:
    """The options of every row, judged from beliefs `reference` if not from its present one."""
    line = belief_line(instance, agent)
    if line is None:
        choice = _searched_options(instance, agent, reference)
    else:
        choice = _planned_options(instance, agent, *line, reference, planned)
    if (holds := instance._is_sound) is None:
        return choice
    leap = choice.leap
    leap = leap._replace(converged=leap.converged & holds, certified=leap.certified & holds)
    return choice._replace(leap=leap)


def _planned_options(
    instance: Instance,
    agent: Agent,
    start: Array,
    rate: Array,
    reference: Array | None,
    planned: Plan | None,
) -> Options:
    """For an agent whose belief rises from `start` at this `rate` as it spends."""
    planned = planned or plan(agent, start, rate, reference)
    move = instance._solver.follow_path(instance, planned.rise / rate)
    # The move of an agent who acts on distance is only as sure as that distance is.
    evidence = move._replace(lower_bound=jnp.zeros_like(start))
    if noise_of(agent) is not None:
        evidence = signed_boundary(instance)
    converged = planned.converged & move.converged & evidence.converged
    certified = converged & evidence.certified
    move = move._replace(converged=converged, certified=certified, lower_bound=evidence.lower_bound)
    possible = move.cost > 0
    taken = possible & (planned.advantage > 0)
    return Options(move, possible, taken, planned.advantage, planned.staying, start + planned.rise)


def _searched_options(instance: Instance, agent: Agent, reference: Array | None) -> Options:
    """For an agent who makes no plan: the solver finds its leap, and it believes the score."""
    start = instance.score
    if reference is None or has_step_utility(agent):
        reference = start
    if has_step_utility(agent):
        move = way_in(instance)
        possible = (start < 0) & (move.score >= 0)
    else:
        move = instance._solver.maximise_utility(instance, agent, reference)
        move = move._replace(lower_bound=jnp.zeros_like(start))
        possible = move.cost > 0
    staying = utilities(agent, reference, start, jnp.zeros_like(start))
    advantage = utilities(agent, reference, move.score, move.cost) - staying
    return Options(move, possible, possible & (advantage > 0), advantage, staying, move.score)
