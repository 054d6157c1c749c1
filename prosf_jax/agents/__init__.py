"""What people want. Nothing here knows about features."""

from prosf_jax.agents.agent import Agent, noise_of, take
from prosf_jax.agents.linear_utility import LinearUtility
from prosf_jax.agents.population import Population
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.rational import Rational
from prosf_jax.agents.valuation import reference_point, value
from prosf_jax.agents.weighting import prelec, tversky_kahneman

__all__ = [
    "LinearUtility",
    "Population",
    "Prospect",
    "Rational",
    "prelec",
    "reference_point",
    "tversky_kahneman",
    "value",
]
