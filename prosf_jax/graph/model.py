"""What the joint response needs of a classifier on a graph, and the linear one."""

from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.graph.structure import Graph, link_weights, received, self_weights
from prosf_jax.models import Affine
from prosf_jax.models.per_node import NodeLinear, NodeModel

ROUNDING = 16
"""A bound on the error of a sum over neighbours, in epsilons of the sum of its terms' sizes.

Agents see their scores lowered by this much, so that one who stops at the boundary is still
accepted when the whole graph is scored in another order.
"""


class GraphModel(ABC):
    """A pytree that scores every node, from the features of those up to `_hops` links away.

    None means that any node may affect any other.
    """

    _hops: int | None

    @abstractmethod
    def __call__(self, x: ArrayLike, graph: Graph) -> Array: ...

    @abstractmethod
    def _node_model(self, x: Array, graph: Graph) -> NodeModel:
        """Each node's score as a function of its own row, with all other rows as in `x`."""


@record
class LinearConv(Affine, GraphModel):
    """`score[i] = sum of a[j, i] * (x[j] @ weights) over senders j, + bias`, accepted from 0.

    A node affects its own score through its self-loop alone.

    Examples:
        >>> LinearConv([2.0], -1.0)([[1.0], [3.0]], Graph([0, 1], [0, 0], [0.5, 0.5], 2)).tolist()
        [3.0, -1.0]
    """

    _hops = 1

    def __init__(self, weights: ArrayLike, bias: ArrayLike) -> None:
        super().__init__(weights, bias)

    def __call__(self, x: ArrayLike, graph: Graph) -> Array:
        """The score of every node."""
        rows = node_rows(x, graph, len(self.weights))
        return received(graph, dot(rows, self.weights)) + self.bias

    def _node_model(self, x: Array, graph: Graph) -> NodeLinear:
        links = link_weights(graph)
        size = received(graph, dot(jnp.abs(x), jnp.abs(self.weights)), jnp.abs(links))
        slack = jax.lax.stop_gradient(ROUNDING * jnp.finfo(x.dtype).eps * size)
        others = received(graph, dot(x, self.weights), links)
        return NodeLinear(self.weights, self_weights(graph), others + self.bias - slack)


def node_rows(x: object, graph: Graph, num_features: int | None = None) -> Array:
    if not isinstance(graph, Graph):
        wanted = "a Graph, as from Graph.from_edges or Graph.from_sparse"
        raise TypeError(f"graph must be {wanted}; got {type(graph).__name__}")
    rows = _checks.rows(x)
    if len(rows) != graph.num_nodes:
        raise ValueError(f"the graph has {graph.num_nodes} nodes, but x has {len(rows)} rows")
    if num_features not in (None, rows.shape[1]):
        raise ValueError(f"the model takes {num_features} features, but x has {rows.shape[1]}")
    return rows
