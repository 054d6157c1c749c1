"""The linear graph convolution."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.graph.model import ROUNDING, GraphModel, node_rows
from prosf_jax.graph.structure import Graph, link_weights, received, self_weights
from prosf_jax.models import Affine
from prosf_jax.models.per_node import NodeLinear


@record
class LinearConv(Affine, GraphModel):
    """`score[i] = sum of a[j, i] * (x[j] @ weights) over senders j, + bias`, accepted from 0.

    A node affects its own score through its self-loop alone.

    Examples:
        >>> LinearConv([2.0], -1.0)([[1.0], [3.0]], Graph([0, 1], [0, 0], [0.5, 0.5], 2)).tolist()
        [3.0, -1.0]
    """

    _hops: ClassVar[int] = 1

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
