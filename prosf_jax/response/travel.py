"""Travel: the distance from which an agent who acts on distance still ends up accepted.

It depends on the agent alone, so training computes it once and never searches again.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax.agents.agent import Agent, is_uniform, noise_of, take
from prosf_jax.agents.rational import Rational
from prosf_jax.response.line import stretch, unstretch
from prosf_jax.response.plan import plan

_FURTHEST = 1e9  # In units of the agent's noise.


class Travel(NamedTuple):
    """The greatest such distance, and whether every shorter one is known to end accepted too."""

    distance: Array
    gapless: Array


def travel(agent: Agent) -> Travel | None:
    """The travel of a type, or of each agent; None if it acts on the score instead."""
    if isinstance(agent, Rational):
        return Travel(2 / jnp.asarray(agent.cost_weight), jnp.asarray(True))
    return None if noise_of(agent) is None else _probe(agent)


@jax.jit
def _probe(agent: Agent) -> Travel:
    """Zoom in on the last accepted distance: by a fine grid for a type, bisection per agent."""
    uniform = is_uniform(agent)
    probes, rounds = (1024, 3) if uniform else (1, 20)
    count = max(jnp.size(leaf) for leaf in jax.tree.leaves(agent))
    repeated = take(agent, jnp.repeat(jnp.arange(count), probes))
    noise = jnp.asarray(noise_of(agent))
    rate = 1 / jnp.asarray(noise_of(repeated))
    steps = jnp.arange(1, probes + 1, dtype=noise.dtype)[jnp.newaxis]

    def zoom(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        low, width = state
        width /= probes + 1
        start = -unstretch(low[:, jnp.newaxis] + width * steps).ravel()
        planned = plan(repeated, start, rate)
        accepted = ((planned.advantage > 0) & (start + planned.rise >= 0)).reshape(count, probes)
        last = jnp.max(jnp.where(accepted, steps, 0), axis=1)
        return (low + width * last, width), jnp.all(accepted.sum(axis=1).astype(last.dtype) == last)

    whole = jnp.zeros(count, noise.dtype), stretch(jnp.asarray(_FURTHEST, noise.dtype))
    (low, _), unbroken = jax.lax.scan(zoom, whole, length=rounds)
    return Travel(noise * unstretch(low[0] if uniform else low), unbroken[0] & uniform)
