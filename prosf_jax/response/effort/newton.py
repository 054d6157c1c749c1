"""The best leaps of prospect agents in a few Newton steps, where there is only one peak to find.

A peak is where the marginal benefit of belief equals its marginal cost. With Tversky and Kahneman's
weighting and a gamma of at least `LEAST_CONCAVE_GAMMA`, the logarithm of their ratio is concave in
the belief, whatever the stakes. So it has two roots at most, the upper one is the only peak, and
Newton's method comes down to that without overshooting, or else shows that there is none.
"""

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax.agents import Agent, Prospect, reference_point
from prosf_jax.agents.weighting import tversky_kahneman_slopes
from prosf_jax.response.effort.scan import Leap

LEAST_CONCAVE_GAMMA = 0.58
_MOST_STEPS = 60


def may_apply(agent: Agent) -> bool:
    """Whether only the agent's gamma remains to be checked."""
    usual = type(agent) is Prospect and agent.weighting == "tversky-kahneman"
    return usual and getattr(agent, "gamma_loss", None) is None


def applies(agent: Agent) -> bool | None:
    """Whether there is one peak at most; or None if that depends on a gamma that is traced."""
    if not (isinstance(agent, Prospect) and may_apply(agent)):
        return False
    gamma = _checks.concrete(agent.gamma)
    return None if gamma is None else bool(gamma.min(initial=1) >= LEAST_CONCAVE_GAMMA)


def leaps(agent: Prospect, start: Array, rate: Array, reference: Array) -> Leap:
    """Each agent's peak beyond `start`, when a unit of cost raises its belief by `rate`."""
    stake = reference_point(reference, bins=agent.bins)
    gain, loss = agent._stakes(1 - stake, stake)
    price, exponent = agent._effort()
    log_price = jnp.log(agent.cost_weight * price * exponent) - exponent * jnp.log(rate)
    tolerance = float(jnp.finfo(start.dtype).eps) ** 0.5

    def log_ratio(belief: Array) -> tuple[Array, Array]:
        """With its slope. In closed form, this takes half the time of nested derivatives."""
        gain_weight, loss_weight = agent._weights(belief, agent.gamma)
        rising, falling, bend = tversky_kahneman_slopes(belief, agent.gamma)
        upside, downside = gain * gain_weight, loss * loss_weight
        benefit = upside * rising - downside * falling
        change = upside * (rising**2 + bend) + downside * (falling**2 + bend)
        excess = jnp.log(benefit) + (1 - exponent) * jnp.log(belief - start) - log_price
        return excess, change / benefit + (1 - exponent) / (belief - start)

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        belief, active, steps = state
        excess, slope = log_ratio(belief)
        close = jnp.abs(excess) <= tolerance
        # Where the two roots nearly meet, the slope vanishes and a last step could go anywhere.
        limit = jnp.where(close, tolerance**0.5, jnp.inf)
        following = belief - jnp.clip(excess / slope, -limit, limit)
        following = jnp.where((slope < 0) & (following > start), following, start)
        continues = active & ~close & (following > start)
        return jnp.where(active, following, belief), continues, steps + 1

    # From here up the ratio falls. So far into certainty that it underflows, there is no peak.
    first = jnp.maximum(start, 0) + 4 / agent.gamma
    belief, active, _ = jax.lax.while_loop(
        lambda state: state[1].any() & (state[2] < _MOST_STEPS),
        step,
        (first, jnp.ones(first.shape, bool), jnp.int32(0)),
    )
    return Leap(belief, ~active & ~jnp.isnan(start + log_price))
