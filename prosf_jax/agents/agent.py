"""What makes an object an agent, and helpers for parameters that differ from row to row."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import map_vectors, require_pytree
from prosf_jax.agents.rational import Rational

T = TypeVar("T")


class Agent(Protocol):
    """A pytree whose leaves are scalars or have one entry per agent.

    It may have a `noise`, which says how it forms beliefs; see `Prospect`.
    """

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        """The worth of paying `cost` to change one's belief in acceptance, a logit."""


def noise_of(agent: Agent) -> Parameter | None:
    return getattr(agent, "noise", None)


def acts_on_distance(agent: Agent) -> bool:
    """Whether only the model's decisions matter to it, and not the size of its scores."""
    return isinstance(agent, Rational) or noise_of(agent) is not None


def is_uniform(agents: object) -> bool:
    """Whether everybody shares the same parameters."""
    return all(jnp.ndim(leaf) == 0 for leaf in jax.tree.leaves(agents))


def take(agents: T, index: Array | np.ndarray) -> T:
    """The parameters of the rows in `index`."""
    return map_vectors(lambda leaf: leaf[index], agents)


def map_agents(function: Callable[..., T], agent: object, *arrays: object) -> T:
    """Map `function(agent, *entries)` over rows, giving each row its entry of each parameter."""
    leaves, structure = jax.tree.flatten(agent)

    def for_row(parameters: list[Array], entries: tuple[object, ...]) -> T:
        return function(jax.tree.unflatten(structure, parameters), *entries)

    axes = [0 if jnp.ndim(leaf) else None for leaf in leaves]
    return jax.vmap(for_row, in_axes=(axes, 0))(leaves, arrays)


def check_rows(agent: Agent, num_rows: int) -> None:
    """Refuse parameters that are neither scalars nor one per row."""
    require_pytree(agent)
    for path, leaf in jax.tree.leaves_with_path(agent):
        if jnp.shape(leaf) not in ((), (num_rows,)):
            raise ValueError(
                f"{type(agent).__name__}{jax.tree_util.keystr(path)} must be a number or have "
                f"shape ({num_rows},), one entry per row of x; got shape {jnp.shape(leaf)}"
            )
