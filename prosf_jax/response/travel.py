"""Travel: the distance from which an agent who acts on distance still ends up accepted.

It depends on the agent alone, so training computes it once, on the host, and never searches again.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from prosf_jax._execution.blocks import SEARCH_BLOCK, block_indices, join_blocks
from prosf_jax.agents import Agent, Rational, noise_of, take
from prosf_jax.agents.agent import is_uniform
from prosf_jax.response.plan import Plan, plan
from prosf_jax.response.scan import from_arcsinh, to_arcsinh

_FURTHEST = 1e9  # In units of the agent's noise.


class Travel(NamedTuple):
    """The greatest such distance, and whether every shorter one is known to end accepted too."""

    distance: Any
    gapless: Any


def travel(agent: Agent) -> Travel | None:
    """The travel of a type, or of each agent; None if it acts on the score instead."""
    agent = jax.device_get(agent)
    if isinstance(agent, Rational):
        return Travel(np.asarray(2 / agent.cost_weight), np.asarray(True))
    return None if noise_of(agent) is None else _probe(agent)


def _probe(agent: Agent) -> Travel:
    """Zoom in on the last accepted distance: by a fine grid for a type, bisection per agent."""
    uniform, noise = is_uniform(agent), np.asarray(noise_of(agent))
    probes, rounds = (1024, 3) if uniform else (1, 20)
    count = max(np.size(leaf) for leaf in jax.tree.leaves(agent))
    steps = np.arange(1, probes + 1, dtype=noise.dtype)
    low, width = np.zeros(count, noise.dtype), float(to_arcsinh(np.asarray(_FURTHEST), np))
    unbroken = []
    for _ in range(rounds):
        width /= probes + 1
        start = -from_arcsinh(low[:, np.newaxis] + width * steps, np).ravel()
        accepted = _ends_accepted(agent, start).reshape(count, probes)
        last = np.where(accepted, steps, 0).max(axis=1)
        low += width * last
        unbroken.append(np.all(accepted.sum(axis=1) == last))
    distance = noise * from_arcsinh(low[0] if uniform else low, np)
    return Travel(np.asarray(distance, noise.dtype), np.asarray(unbroken[0] and uniform))


def _ends_accepted(agent: Agent, start: Any) -> np.ndarray:  # noqa: ANN401
    """In blocks of a size that responses compile `plan` for anyway."""

    def one(index: np.ndarray) -> Plan:
        own = take(agent, index)
        return plan(own, start[index], np.asarray(1 / np.asarray(noise_of(own))))

    found = join_blocks(map(one, block_indices(len(start), SEARCH_BLOCK)), slice(len(start)))
    return (found.advantage > 0) & (start + found.rise >= 0)
