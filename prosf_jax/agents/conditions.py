"""What the solvers assume of a user's agent, tried on a grid of beliefs and costs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import with_slope
from prosf_jax._pytree import map_vectors
from prosf_jax.agents.agent import Agent, has_step_utility, map_agents
from prosf_jax.agents.at_risk import ProspectAtRisk, RationalAtRisk
from prosf_jax.agents.linear_utility import LinearUtility
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.rational import Rational

UTILITY_CONDITIONS = (
    "must not fall as the belief rises",
    "must not rise with the cost",
    "must either be smooth in the belief, or depend only on whether beliefs are at least 0",
)

_BUILT_IN = Rational, Prospect, LinearUtility, RationalAtRisk, ProspectAtRisk
_MOST_TRIED = 64  # Agents, if each has parameters of its own.
_ABOVE_ZERO = np.r_[1e-6, np.arange(1, 65) / 8]
_AFTER = np.r_[-_ABOVE_ZERO[::-1], _ABOVE_ZERO]
_BEFORE = np.array([-4, -0.5, -1e-6, 2])
_COSTS = np.array([0, 0.01, 0.1, 1, 10])


def is_built_in(agent: Agent) -> bool:
    """Whether it is known to meet the conditions. A subclass is not."""
    return type(agent) in _BUILT_IN


@jax.jit
def broken_conditions(agent: Agent) -> Array:
    """For each of the `UTILITY_CONDITIONS`, whether the grid shows it to fail."""
    some = map_vectors(lambda leaf: leaf[:: -(-len(leaf) // _MOST_TRIED)], agent)
    count = max((jnp.size(leaf) for leaf in jax.tree.leaves(some)), default=1)
    return map_agents(lambda person, _: _broken(person), some, jnp.zeros(count)).any(axis=0)


def _broken(agent: Agent) -> Array:
    def with_its_slope(before: Array, after: Array, cost: Array) -> tuple[Array, Array]:
        return with_slope(lambda belief: 1.0 * agent.utility(before, belief, cost), after)

    grid = map(jnp.asarray, np.meshgrid(_BEFORE, _AFTER, _COSTS, indexing="ij"))
    utility, slope = jnp.vectorize(with_its_slope)(*grid)
    rounding = 64 * jnp.finfo(utility.dtype).eps * jnp.nanmax(jnp.abs(utility), 1, keepdims=True)
    rises = jnp.diff(utility, axis=1)
    if has_step_utility(agent):
        jumps = jnp.any(jnp.delete(rises, len(_ABOVE_ZERO) - 1, axis=1) > rounding)
        jumps |= jnp.any(jnp.abs(jnp.diff(utility[_BEFORE < 0], axis=0)) > rounding[:1])
    else:
        widths = np.diff(_AFTER).reshape(1, -1, 1)
        explained = 3 * widths * jnp.maximum(slope[:, 1:], slope[:, :-1])
        negligible = rounding + 1e-3 * rises.sum(axis=1, keepdims=True)
        jumps = jnp.any(rises > explained + negligible)
    falls = jnp.any(rises < -rounding)
    likes_cost = jnp.any(jnp.diff(utility, axis=2) > rounding[..., 1:])
    return jnp.stack([falls, likes_cost, jumps])
