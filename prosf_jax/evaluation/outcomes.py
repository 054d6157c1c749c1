"""What happens to each row on exact responses, averaged over the population's types."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.response.best import respond
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Geometry


class Outcomes(NamedTuple):
    """For each row, the expected cost and the chance of each event."""

    accepted: Array
    moved: Array
    cost: Array
    unconverged: Array


def outcomes(geometry: Geometry | Menu, population: Population, key: Array) -> Outcomes:
    # One compiled function per kind of agent serves all its types, which a single jit would not.
    parts = [
        _weighted(geometry, agent, share, population.move_noise, key)
        for share, agent in zip(population.shares, population.agents, strict=True)
    ]
    return jax.tree.map(lambda *terms: sum(terms), *parts)


def unmoved(score: Array) -> Outcomes:
    nothing = jnp.zeros_like(score)
    return Outcomes((score >= 0) + nothing, nothing, nothing, ~jnp.isfinite(score) + nothing)


@jax.jit
def _weighted(
    geometry: Geometry | Menu,
    agent: Agent,
    share: Parameter,
    move_noise: Parameter | None,
    key: Array,
) -> Outcomes:
    response = respond(geometry, agent, move_noise, key)
    events = response.accepted, response.moved, response.cost, ~response.converged
    return Outcomes(*(share * event.astype(response.cost.dtype) for event in events))


@jax.jit
def accuracy(accepted: Array, favourable: Array, weight: Array | float = 1.0) -> Array:
    return (weight * jnp.where(favourable, accepted, 1 - accepted)).mean()
