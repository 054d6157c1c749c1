"""The smooth response: a distribution over an agent's options, for gradients to flow through.

Implicit gradients tell only how far movers go. Who starts to move, and whose reference point
steps up, often matters more, so both choices are softened here.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax.agents import Agent, Prospect
from prosf_jax.agents.value import bin_edges
from prosf_jax.response.best import add_move_noise
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.options import belief_before, options, utilities
from prosf_jax.response.solver import Instance

_NEVER = -1e4  # The logit of a leap that does not exist.


class SmoothResponse(NamedTuple):
    """The (options, n) scores that agents may end with, and the log-probability of each."""

    score: Array
    log_weight: Array


def smooth_response(
    instance: Instance,
    agent: Agent,
    temperature: Parameter,
    move_noise: Parameter | None = None,
    draws: RandomDraws | None = None,
) -> SmoothResponse:
    """Tends to the best response as `temperature` tends to 0."""
    start = belief_before(instance, agent)

    def stay_or_leap(reference: Array) -> SmoothResponse:
        choice = options(instance, agent, reference)
        free = utilities(agent, reference, choice.belief, jnp.zeros_like(start))
        benefit = free - choice.staying
        burden = benefit - choice.advantage
        # Their ratio has no units, so one temperature suits high stakes and low. A difference would
        # leave agents who are nearly sure of acceptance, and have little at stake, on a coin toss.
        least = 8 * jnp.finfo(start.dtype).eps
        real = choice.possible & (benefit > least)
        ratio = jnp.where(real, benefit, 1.0) / jnp.where(real, jnp.maximum(burden, least), 1.0)
        logit = jnp.where(real, jnp.log(ratio) / temperature, _NEVER)
        leap = add_move_noise(instance, agent, choice.leap, move_noise, draws)
        return SmoothResponse(jnp.stack([instance.score, leap.score]), _either(logit))

    if not isinstance(agent, Prospect) or agent.bins == 1:
        return stay_or_leap(start)
    edges = jnp.asarray(bin_edges(agent.bins), start.dtype)
    edge = edges[jnp.argmin(jnp.abs(start[:, jnp.newaxis] - edges[jnp.newaxis]), axis=1)]
    narrowest = 4 / agent.bins  # No bin is narrower than this, in logits.
    sides = jax.vmap(stay_or_leap)(jnp.stack([edge - narrowest / 2, edge + narrowest / 2]))
    above = jnp.clip(start - edge, _NEVER, -_NEVER) / (narrowest * temperature)
    log_weight = sides.log_weight + _either(above)[:, jnp.newaxis]
    return SmoothResponse(sides.score.reshape(4, -1), log_weight.reshape(4, -1))


def _either(logit: Array) -> Array:
    """The log-probabilities of no and of yes."""
    return jax.nn.log_sigmoid(jnp.stack([-logit, logit]))
