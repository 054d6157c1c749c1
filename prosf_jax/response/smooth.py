"""The smooth response: a distribution over an agent's options, for gradients to flow through.

Implicit gradients tell only how far movers go. Who starts to move, and whose reference point
steps up, often matters more, so both choices are softened here.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.value import bin_edges
from prosf_jax.response.best import jitter
from prosf_jax.response.geometry import Geometry
from prosf_jax.response.luck import Luck
from prosf_jax.response.options import belief_before, options, utilities

_NEVER = -1e4  # The logit of a leap that does not exist.


class Lottery(NamedTuple):
    """The (options, n) scores that agents may end with, and the log-probability of each."""

    score: Array
    log_weight: Array


def smooth_response(
    geometry: Geometry,
    agent: Agent,
    smoothing: Parameter,
    move_noise: Parameter | None = None,
    luck: Luck | None = None,
) -> Lottery:
    """Tends to the best response as `smoothing` tends to 0."""
    start = belief_before(geometry, agent)

    def stay_or_leap(reference: Array) -> Lottery:
        choice = options(geometry, agent, reference)
        free = utilities(agent, reference, choice.belief, jnp.zeros_like(start))
        benefit = free - choice.staying
        burden = benefit - choice.advantage
        # Their ratio has no units, so one smoothing suits high stakes and low. A difference would
        # leave agents who are nearly sure of acceptance, and have little at stake, on a coin toss.
        least = 8 * jnp.finfo(start.dtype).eps
        real = choice.possible & (benefit > least)
        ratio = jnp.where(real, benefit, 1.0) / jnp.where(real, jnp.maximum(burden, least), 1.0)
        logit = jnp.where(real, jnp.log(ratio) / smoothing, _NEVER)
        leap = jitter(geometry, agent, choice.leap, move_noise, luck)
        return Lottery(jnp.stack([geometry.score, leap.score]), _either(logit))

    if not isinstance(agent, Prospect) or agent.bins == 1:
        return stay_or_leap(start)
    edges = jnp.asarray(bin_edges(agent.bins), start.dtype)
    edge = edges[jnp.argmin(jnp.abs(start[:, jnp.newaxis] - edges[jnp.newaxis]), axis=1)]
    narrowest = 4 / agent.bins  # No bin is narrower than this, in logits.
    sides = jax.vmap(stay_or_leap)(jnp.stack([edge - narrowest / 2, edge + narrowest / 2]))
    above = jnp.clip(start - edge, _NEVER, -_NEVER) / (narrowest * smoothing)
    log_weight = sides.log_weight + _either(above)[:, jnp.newaxis]
    return Lottery(sides.score.reshape(4, -1), log_weight.reshape(4, -1))


def _either(logit: Array) -> Array:
    """The log-probabilities of no and of yes."""
    return jax.nn.log_sigmoid(jnp.stack([-logit, logit]))
