"""Agents whose every move risks being caught, rejected and made to pay a penalty."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import record
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.rational import Rational
from prosf_jax.agents.valuation import reference_point

_LEAST = 1e-30  # Keeps the log-odds of a chance of 0 or 1 finite.


def at_risk(agent: Agent, rate: Parameter, penalty: Parameter) -> Agent:
    """`agent`, caught at this `rate`. `penalty` is a multiple of what acceptance is worth."""
    if type(agent) is Rational:
        return RationalAtRisk(rate, penalty, cost_weight=agent.cost_weight)
    if isinstance(agent, Prospect) and type(agent).utility is Prospect.utility:
        return ProspectAtRisk(agent, rate, penalty)
    raise TypeError(f"checks need a Rational or a Prospect; got {type(agent).__name__}")


@record
class RationalAtRisk(Rational):
    """Any move risks what acceptance is worth, and the penalty."""

    rate: Parameter
    penalty: Parameter

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        at_stake = 2 * ((belief_after >= 0) + self.penalty)
        safe = Rational.utility(self, belief_before, belief_after, cost)
        return safe - jnp.where(cost > 0, self.rate * at_stake, 0.0)


@record
class ProspectAtRisk:
    """There are three outcomes, weighted by rank as in cumulative prospect theory.

    Acceptance needs a score that passes and no check. Any rejection loses the reference point, and
    being caught loses the penalty as well. With no reference point and no doubt about the score,
    that is the gamble of `society`.
    """

    agent: Prospect
    rate: Parameter
    penalty: Parameter

    @property
    def noise(self) -> Parameter | None:
        return self.agent.noise

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        agent = self.agent
        stake = reference_point(belief_before, bins=agent.bins)
        log_caught = jnp.log(jnp.maximum(self.rate, _LEAST))
        log_missed = jnp.log(jnp.maximum(1 - self.rate, _LEAST))
        log_passing = jax.nn.log_sigmoid(belief_after)
        log_rejected = jnp.logaddexp(jax.nn.log_sigmoid(-belief_after), log_passing + log_caught)
        gamble = agent._gamble(log_passing + log_missed - log_rejected, 1 - stake, stake, cost)
        # Being caught is the worst outcome, so only its weight applies to the further loss.
        losing = partial(agent._gamble, log_missed - log_caught, 0.0, cost=jnp.zeros_like(cost))
        risky = gamble + losing(stake + self.penalty) - losing(stake)
        return jnp.where(cost > 0, risky, agent.utility(belief_before, belief_after, cost))
