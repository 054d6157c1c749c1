"""Agents whose every move risks being caught, rejected and made to pay a penalty."""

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
    """`penalty` is a multiple of what acceptance is worth."""
    if type(agent) is Rational:
        return _RationalAtRisk(rate, penalty, cost_weight=agent.cost_weight)
    if isinstance(agent, Prospect):
        return _ProspectAtRisk(agent, rate, penalty)
    raise TypeError(f"checks need a Rational or a Prospect; got {type(agent).__name__}")


@record
class _RationalAtRisk(Rational):
    rate: Parameter
    penalty: Parameter

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        at_stake = 2 * ((belief_after >= 0) + self.penalty)
        safe = Rational.utility(self, belief_before, belief_after, cost)
        return safe - jnp.where(cost > 0, self.rate * at_stake, 0.0)


@record
class _ProspectAtRisk:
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
        agent, stake = self.agent, reference_point(belief_before, bins=self.agent.bins)
        caught, missed = (jnp.log(jnp.maximum(own, _LEAST)) for own in (self.rate, 1 - self.rate))
        passing, failing = jax.nn.log_sigmoid(belief_after), jax.nn.log_sigmoid(-belief_after)
        accepted = passing + missed - jnp.logaddexp(failing, passing + caught)
        free = jnp.zeros_like(cost)
        fined, unfined = (
            agent._gamble(missed - caught, 0.0, loss, free)
            for loss in (stake + self.penalty, stake)
        )
        risky = agent._gamble(accepted, 1 - stake, stake, cost) + fined - unfined
        return jnp.where(cost > 0, risky, agent.utility(belief_before, belief_after, cost))
