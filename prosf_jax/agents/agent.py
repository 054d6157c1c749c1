"""What makes an object an agent, and helpers for parameters that differ from row to row."""

from collections.abc import Callable
from functools import lru_cache
from typing import Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import PyTreeDef

from prosf_jax._checks import Parameter
from prosf_jax._numerics import has_slope
from prosf_jax._pytree import map_vectors, require_pytree
from prosf_jax.agents.prospect import Prospect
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


def has_step_utility(agent: Agent) -> bool:
    """Whether its utility is flat in the beliefs, so that it goes to the boundary or nowhere."""
    if type(agent) in (Rational, Prospect):
        return type(agent) is Rational
    leaves, structure = jax.tree.flatten(agent)
    return _is_flat(structure, tuple(jnp.result_type(leaf) for leaf in leaves))


@lru_cache(maxsize=256)
def _is_flat(structure: PyTreeDef, dtypes: tuple[np.dtype, ...]) -> bool:
    def utility(fixed: tuple[list[Array], Array], before: Array, after: Array) -> Array:
        parameters, cost = fixed
        return jax.tree.unflatten(structure, parameters).utility(before, after, cost)

    number = jax.ShapeDtypeStruct((), jnp.result_type(float))
    parameters = [jax.ShapeDtypeStruct((), dtype) for dtype in dtypes]
    return not has_slope(utility, (parameters, number), number, number)


def acts_on_distance(agent: Agent) -> bool:
    """Whether only the model's decisions matter to it, and not the size of its scores."""
    return noise_of(agent) is not None or has_step_utility(agent)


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
