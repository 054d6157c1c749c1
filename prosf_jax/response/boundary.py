"""Each row's cheapest move to the other decision, which all who act on distance share."""

from collections.abc import Sequence

from prosf_jax.agents import Agent
from prosf_jax.response.solver import Instance, Move


def prepared(instance: Instance, agents: Sequence[Agent]) -> Instance:
    return instance._solver._prepare(instance, agents)


def signed_boundary(instance: Instance) -> Move:
    return instance._solver._distance(instance)


def way_in(instance: Instance) -> Move:
    return instance._solver._way_in(instance)
