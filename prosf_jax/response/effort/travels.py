"""How far agents go: the travel, from which they still end up accepted, and the horizon.

Both depend on the agent alone, so training computes travel once, on the host, and never again.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import PyTreeDef
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.blocks import block_indices, join_blocks
from prosf_jax._execution.devices import outside_trace
from prosf_jax._numerics import divide
from prosf_jax.agents import Agent, Population, Prospect, Rational, noise_of, take
from prosf_jax.agents.agent import acts_on_distance, has_step_utility, is_uniform, map_agents
from prosf_jax.agents.population import as_population
from prosf_jax.response.effort import newton
from prosf_jax.response.effort.plan import Plan, plan
from prosf_jax.response.effort.scan import bisect, from_arcsinh, solve_scalar, to_arcsinh

_FURTHEST = 1e9  # In units of the agent's noise.
_NO_TRAVEL = 1e-20
_LOG_RANGE = 30.0  # A step utility's travel is sought within this many factors of e from 1.
_BLOCK = 1024  # Beliefs that are planned for at once.
_SCANNED_BLOCK = 128  # Without Newton's method each takes far longer, and so does any padding.


class Travel(NamedTuple):
    """The greatest such distance, and whether every shorter one is known to end accepted too.

    Under spot checks, `at_risk` is the same distance for a move that can be caught.
    """

    distance: Any
    gapless: Any
    at_risk: Any = None


def travel(agent: Agent | Population) -> Array:
    """The furthest `distance` from which this agent ends up accepted.

    It is one number, or one per row if the agent's parameters are. A population has its types on
    a first axis. A wide `noise` can leave shorter distances from which the agent falls short.
    It composes with `jit`, `vmap` and `grad`.

    Examples:
        >>> float(travel(Rational(cost_weight=0.5)))
        4.0
    """
    travels = [travel_of(member) for member in as_population(agent).agents]
    if any(member is None for member in travels):
        raise ValueError(
            "an agent whose belief is the score has no travel, since how far it goes depends on "
            "the model; give it a noise"
        )
    distances = jnp.broadcast_arrays(*(member.distance for member in travels if member))
    return jnp.stack(distances) if isinstance(agent, Population) else distances[0]


def travel_of(agent: Agent) -> Travel | None:
    """Of a type, or of each agent; None if it acts on the score instead."""
    if not acts_on_distance(agent):
        return None
    is_abstract = any(_checks.concrete(leaf) is None for leaf in jax.tree.leaves(agent))
    if not is_abstract:
        agent = _on_host(agent)
    if type(agent) is Rational:
        return Travel((jnp if is_abstract else np).asarray(2 / agent.cost_weight), np.asarray(True))
    if has_step_utility(agent):
        if is_abstract:
            return Travel(_break_even(agent), np.asarray(True))
        with outside_trace():
            return Travel(np.asarray(_break_even(agent)), np.asarray(True))
    if is_abstract:
        return Travel(-_last_start(agent) * _noise(agent), np.asarray(False))
    if not is_uniform(agent):
        return _solved_travel(agent)
    leaves, structure = jax.tree.flatten(agent)
    return _remembered_travel(structure, *(leaf[()] for leaf in leaves))


@jax.jit
def _break_even(agent: Agent) -> Array:
    """The cost at which acceptance is just worth having, for an agent with a step utility."""

    def one(person: Agent, zero: Array) -> Array:
        def advantage(log_cost: Array) -> Array:
            entering = person.utility(zero - 1, zero + 1, jnp.exp(log_cost))
            return entering - person.utility(zero - 1, zero - 1, zero)

        def search(_: object, guess: Array) -> Array:
            ends = guess - _LOG_RANGE, guess + _LOG_RANGE
            return bisect(lambda log_cost: advantage(log_cost) > 0, *ends, steps=60)[0]

        log_cost = jax.lax.custom_root(advantage, zero, search, solve_scalar)
        return jnp.where(log_cost > -_LOG_RANGE, jnp.exp(log_cost), 0.0)

    leaves = jax.tree.leaves(agent)
    zeros = jnp.zeros(max(map(jnp.size, leaves), default=1), jnp.result_type(float, *leaves))
    costs = map_agents(one, agent, zeros)
    return costs[0] if is_uniform(agent) else costs


def travels_of(people: Population) -> np.ndarray:
    """Of each type of a population that acts on distance, on the host. A tiny one is 0."""
    travels = np.array(
        [travel.distance for travel in map(travel_of, people.agents) if travel], float
    )
    return np.where(travels < _NO_TRAVEL, 0.0, travels)


@lru_cache(maxsize=1024, typed=True)
def _remembered_travel(structure: PyTreeDef, *leaves: np.floating) -> Travel:
    return _solved_travel(jax.tree.unflatten(structure, map(np.asarray, leaves)))


def _solved_travel(agent: Agent) -> Travel:
    with outside_trace():
        start, gapless = _probe(agent, np, _scan_on_host, plan_on_host)
    return Travel(np.asarray(-start * _noise(agent)), np.asarray(gapless))


def _noise(agent: Agent) -> _checks.Parameter:
    noise = noise_of(agent)
    assert noise is not None
    return noise


def _on_host(agent: Agent) -> Agent:
    return jax.tree.map(partial(_checks.host_floats, "agent"), agent)


def _probe(
    agent: Agent, xp: ModuleType, scan: Callable[..., Any], solve: Callable[..., Plan]
) -> tuple[Array, Array]:
    """The lowest belief that ends accepted: by finer grids for a type, by bisection per agent."""
    uniform = is_uniform(agent)
    dtype = jnp.result_type(*jax.tree.leaves(agent))
    probes, rounds = (_BLOCK, 3) if uniform else (1, 20)
    rounds *= dtype.itemsize // 4  # Double precision has twice the digits to find.
    count = max(np.size(leaf) for leaf in jax.tree.leaves(agent))
    steps = np.arange(1, probes + 1, dtype=dtype)[np.newaxis]

    def narrow(low: Array, width: Array) -> tuple[Array, Array]:
        start = -from_arcsinh(low[:, np.newaxis] + width * steps, xp).ravel()
        leap = solve(agent, start)
        accepted = ((leap.advantage > 0) & (start + leap.rise >= 0)).reshape(count, probes)
        last = xp.where(accepted, steps, 0).max(axis=1)
        return low + width * last, xp.all(accepted.sum(axis=1) == last)

    widths = to_arcsinh(np.asarray(_FURTHEST), np) / (probes + 1.0) ** np.arange(1, rounds + 1)
    low, unbroken = scan(narrow, xp.zeros(count, dtype), widths.astype(dtype))
    return -from_arcsinh(low[0] if uniform else low, xp), unbroken[0] & uniform


def _scan_on_host(step: Callable[..., Any], state: object, items: np.ndarray) -> tuple[Any, Any]:
    results = []
    for item in items:
        state, result = step(state, item)
        results.append(result)
    return state, results


def _plan(agent: Agent, start: Array, reference: Array | None = None) -> Plan:
    return plan(agent, start, 1 / _noise(agent), reference)


def plan_on_host(agent: Agent, start: np.ndarray, reference: np.ndarray | None = None) -> Plan:
    """In blocks of one size, so that a single program serves any number of beliefs."""
    agent = _on_host(agent)
    beliefs = _on_host((start, reference))  # type: ignore[arg-type]
    blocks = block_indices(len(start), _BLOCK if newton.applies(agent) else _SCANNED_BLOCK)
    plans = (_plan(take(agent, rows), *take(beliefs, rows)) for rows in blocks)  # type: ignore[misc]
    return join_blocks(plans, slice(len(start)))


@jax.custom_jvp
def _last_start(agent: Agent) -> Array:
    return _probe(agent, jnp, jax.lax.scan, _plan)[0]


@_last_start.defjvp
def _last_start_jvp(primals: tuple[Agent], tangents: tuple[Agent]) -> tuple[Array, Array]:
    """There the leap is just worth while, or just reaches. If neither, a reference bin ends."""
    (agent,) = primals
    last = _last_start(agent)

    def margins(agent: Agent, start: Array) -> Array:
        leap = _plan(agent, start)
        return jnp.stack([leap.advantage, start + leap.rise])

    start = jnp.atleast_1d(last)
    values, linear = jax.linearize(margins, agent, start)
    slopes = linear(jax.tree.map(jnp.zeros_like, agent), jnp.ones_like(start))
    changes = -linear(*tangents, jnp.zeros_like(start)) * divide(1.0, slopes)
    binding = jnp.abs(values) < 1e-3 * (1 + jnp.abs(start[np.newaxis])) * jnp.abs(slopes)
    change = jnp.where(binding[0], changes[0], jnp.where(binding[1], changes[1], 0.0))
    return last, change.reshape(last.shape)


def horizon(agents: Sequence[Agent], xp: ModuleType = jnp) -> tuple[Array, Array]:
    """How far a search need look, from a rejected row and from an accepted one.

    Beyond that none of the agents would act differently. It is infinite for an unknown kind.
    """
    by_type = [list(map(xp.max, _horizon_of(agent, xp))) for agent in agents]
    if_rejected, if_accepted = xp.array(by_type, float).max(axis=0)
    return if_rejected, if_accepted


def _horizon_of(agent: Agent, xp: ModuleType) -> tuple[ArrayLike, ArrayLike]:
    if type(agent) is Rational:
        return xp.asarray(2 / agent.cost_weight), 0.0
    if has_step_utility(agent):
        return xp.asarray(_break_even(agent)), 0.0
    if type(agent) is not Prospect or agent.noise is None or agent.weighting != "tversky-kahneman":
        return np.inf, np.inf
    price, exponent = agent._effort()
    gamma = agent.gamma if agent.gamma_loss is None else xp.minimum(agent.gamma, agent.gamma_loss)
    # This far from the boundary, the weight of the other decision is lost in rounding.
    certain = agent.noise * (16 + xp.maximum(-xp.log(agent.cost_weight * price), 0)) / gamma
    return (agent.cost_weight * price) ** (-1 / exponent) + certain, certain
