"""How far a search need look: the distances beyond which no agent would act differently."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax.agents import Agent, Prospect, Rational


@jax.jit
def horizon(agents: Sequence[Agent]) -> tuple[Array, Array]:
    """For a rejected row and for an accepted one; infinite for agents of an unknown kind."""
    by_type = [_horizon_of(agent) for agent in jax.lax.stop_gradient(agents)]
    if_rejected = jnp.array([jnp.max(distance) for distance, _ in by_type], float)
    if_accepted = jnp.array([jnp.max(distance) for _, distance in by_type], float)
    return if_rejected.max(), if_accepted.max()


def _horizon_of(agent: Agent) -> tuple[ArrayLike, ArrayLike]:
    if isinstance(agent, Rational):
        return jnp.asarray(2 / agent.cost_weight), 0.0
    if type(agent) is not Prospect or agent.noise is None or agent.weighting != "tversky-kahneman":
        return jnp.inf, jnp.inf
    price, exponent = agent._effort()
    gamma = agent.gamma if agent.gamma_loss is None else jnp.minimum(agent.gamma, agent.gamma_loss)
    # This far from the boundary, the weight of the other decision is lost in rounding.
    certain = agent.noise * (16 + jnp.maximum(-jnp.log(agent.cost_weight * price), 0)) / gamma
    return (agent.cost_weight * price) ** (-1 / exponent) + certain, certain
