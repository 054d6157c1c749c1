"""Each row's cheapest move to the other decision, which all who act on distance share."""

from collections.abc import Sequence
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._pytree import select
from prosf_jax.agents import Agent, noise_of
from prosf_jax.agents.agent import acts_on_distance
from prosf_jax.response.solver import Instance, Move, boundary_of, jit_unless_on_host
from prosf_jax.response.solvers.gradient.solver import ProjectedGradient


def prepared(instance: Instance, agents: Sequence[Agent]) -> Instance:
    """With the boundary stored, if it takes a search and any of these agents needs it."""
    declared = instance._solver.capabilities
    if declared.closed_form or declared.chooses or not any(map(acts_on_distance, agents)):
        return instance
    # A horizon says by itself whether accepted rows matter, so one program serves every type.
    both_sides = declared.uses_horizon or any(noise_of(agent) is not None for agent in agents)
    return replace(instance, _boundary=_search(instance, both_sides))


@jit_unless_on_host
def signed_boundary(instance: Instance) -> Move:
    """The boundary, with a negative cost for an accepted row."""
    boundary = boundary_of(instance)
    return boundary._replace(cost=jnp.where(instance.score < 0, boundary.cost, -boundary.cost))


def way_in(instance: Instance) -> Move:
    """Each rejected row's cheapest accepted move, if it has one. Every other row stays."""
    solver = instance._solver
    if solver.capabilities.closed_form and solver.capabilities.proves:
        return solver.cheapest_accepted(instance)
    boundary = boundary_of(instance)
    score = instance.score
    rejected = score < 0
    moves = rejected & jnp.isfinite(boundary.cost)
    return boundary._replace(
        features=select(moves, boundary.features, instance.x),
        score=jnp.where(moves, boundary.score, score),
        cost=jnp.where(moves, boundary.cost, 0.0),
        # An accepted row has no use for its distance, so that search cannot fail it.
        converged=(boundary.converged | ~rejected) & jnp.isfinite(score),
        certified=(boundary.certified | ~rejected) & jnp.isfinite(score),
    )


def way_in_cost(instance: Instance, cap: ArrayLike = np.inf) -> Array:
    """0 for an accepted row, and `inf` for one with no way in. Above `cap` it may be `inf` too."""
    declared = instance._solver.capabilities
    if declared.uses_horizon:  # A stored search went only as far as its agents would.
        horizon = jnp.asarray(cap, float), jnp.asarray(0, float)
        instance = replace(instance, _horizon=horizon, _boundary=None)
    if instance._boundary is None and not declared.closed_form:
        instance = replace(instance, _boundary=_search(instance, declared.uses_horizon))
    return _positive_distance(instance)


@jit_unless_on_host
def _positive_distance(instance: Instance) -> Array:
    return jnp.maximum(signed_boundary(instance).cost, 0)


def _search(instance: Instance, both_sides: bool) -> Move:
    if instance._solver.capabilities.calls_host:
        return instance._solver.cheapest_crossing(instance, both_sides=both_sides)
    if type(instance._solver) is ProjectedGradient:  # A subclass may branch on `both_sides`.
        return _search_for_any_sides(instance, both_sides)
    return _search_for_given_sides(instance, both_sides)


def _crossing(instance: Instance, both_sides: bool) -> Move:
    return instance._solver.cheapest_crossing(instance, both_sides=both_sides)


_search_for_given_sides = jit_unless_on_host(_crossing, static=1)
# Where `both_sides` only marks the rows to search, one program serves either value.
_search_for_any_sides = jit_unless_on_host(_crossing)
