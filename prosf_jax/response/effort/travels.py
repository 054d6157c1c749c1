"""Travel: the distance from which an agent who acts on distance still ends up accepted.

It depends on the agent alone, so training computes it once, on the host, and never searches again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._execution.blocks import SEARCH_BLOCK, block_indices, join_blocks
from prosf_jax._execution.devices import outside_trace
from prosf_jax._numerics import divide
from prosf_jax.agents import Agent, Population, Rational, noise_of, take
from prosf_jax.agents.agent import acts_on_distance, is_uniform
from prosf_jax.agents.population import as_population
from prosf_jax.response.effort.plan import Plan, plan
from prosf_jax.response.effort.scan import from_arcsinh, to_arcsinh

_FURTHEST = 1e9  # In units of the agent's noise.


class Travel(NamedTuple):
    """The greatest such distance, and whether every shorter one is known to end accepted too."""

    distance: Any
    gapless: Any


def travel(agent: Agent | Population) -> Array:
    """The furthest `distance` from which this agent ends up accepted.

    It is one number, or one per row if the agent's parameters are. A population has its types on
    a first axis. A wide `noise` can leave shorter distances from which the agent falls short.
    It composes with `jit`, `vmap` and `grad`.

    Examples:
        >>> float(travel(Rational(cost_weight=0.5)))
        4.0
    """
    found = [travel_of(own) for own in as_population(agent).agents]
    if any(own is None for own in found):
        raise ValueError(
            "an agent whose belief is the score has no travel, since how far it goes depends on "
            "the model; give it a noise"
        )
    distances = jnp.broadcast_arrays(*(own.distance for own in found if own))
    return jnp.stack(distances) if isinstance(agent, Population) else distances[0]


def travel_of(agent: Agent) -> Travel | None:
    """Of a type, or of each agent; None if it acts on the score instead."""
    if not acts_on_distance(agent):
        return None
    known = all(_checks.concrete(leaf) is not None for leaf in jax.tree.leaves(agent))
    if known:
        agent = jax.tree.map(partial(_checks.host_floats, "agent"), agent)
    if isinstance(agent, Rational):
        return Travel((np if known else jnp).asarray(2 / agent.cost_weight), np.asarray(True))
    noise: Any = noise_of(agent)
    if not known:
        return Travel(-_last_start(agent) * noise, np.asarray(False))
    with outside_trace():
        start, gapless = _probe(agent, np, _scan_on_host, _plan_in_blocks)
    return Travel(np.asarray(-start * noise), np.asarray(gapless))


def _probe(agent: Agent, xp: Any, scan: Callable[..., Any], solve: Callable[..., Plan]) -> Any:  # noqa: ANN401
    """The lowest belief that ends accepted: by finer grids for a type, by bisection per agent."""
    uniform, dtype = is_uniform(agent), jnp.result_type(*jax.tree.leaves(agent))
    probes, rounds = (1024, 3) if uniform else (1, 20)
    count = max(np.size(leaf) for leaf in jax.tree.leaves(agent))
    steps = np.arange(1, probes + 1, dtype=dtype)[np.newaxis]

    def narrow(low: Any, width: Any) -> tuple[Any, Any]:  # noqa: ANN401
        start = -from_arcsinh(low[:, np.newaxis] + width * steps, xp).ravel()
        found = solve(agent, start)
        accepted = ((found.advantage > 0) & (start + found.rise >= 0)).reshape(count, probes)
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


def _plan(agent: Agent, start: Array) -> Plan:
    return plan(agent, start, jnp.asarray(1 / noise_of(agent)))  # type: ignore[operator]


def _plan_in_blocks(agent: Agent, start: Array) -> Plan:
    """In blocks of a size that responses compile `plan` for anyway."""
    blocks = block_indices(len(start), SEARCH_BLOCK)
    return join_blocks((_plan(take(agent, own), start[own]) for own in blocks), slice(len(start)))


@jax.custom_jvp
def _last_start(agent: Agent) -> Array:
    return _probe(agent, jnp, jax.lax.scan, _plan)[0]


@_last_start.defjvp
def _last_start_jvp(primals: tuple[Agent], tangents: tuple[Agent]) -> tuple[Array, Array]:
    """There the leap is just worth while, or just reaches. If neither, a reference bin ends."""
    (agent,), last = primals, _last_start(*primals)

    def margins(agent: Agent, start: Array) -> Array:
        found = _plan(agent, start)
        return jnp.stack([found.advantage, start + found.rise])

    start = jnp.atleast_1d(last)
    values, linear = jax.linearize(margins, agent, start)
    slopes = linear(jax.tree.map(jnp.zeros_like, agent), jnp.ones_like(start))
    changes = -linear(*tangents, jnp.zeros_like(start)) * divide(1.0, slopes)
    binding = jnp.abs(values) < 1e-3 * (1 + jnp.abs(start[np.newaxis])) * jnp.abs(slopes)
    change = jnp.where(binding[0], changes[0], jnp.where(binding[1], changes[1], 0.0))
    return last, change.reshape(last.shape)
