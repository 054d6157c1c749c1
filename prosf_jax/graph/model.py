"""What the joint response needs of a classifier on a graph."""

from abc import ABC, abstractmethod
from typing import ClassVar, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import cast
from prosf_jax.graph.structure import Graph
from prosf_jax.models.per_node import NodeModel

ROUNDING = 16
"""A bound on the error of a sum over neighbours, in epsilons of the sum of its terms' sizes.

Agents see their scores lowered by this much, so that one who stops at the boundary is still
accepted when the whole graph is scored in another order.
"""


class GraphModel(ABC):
    """A pytree that scores every node, from the features of those up to `_hops` links away."""

    _hops: ClassVar[int]

    @abstractmethod
    def __call__(self, x: ArrayLike, graph: Graph) -> Array: ...

    @abstractmethod
    def _node_model(self, x: Array, graph: Graph) -> NodeModel:
        """Each node's score as a function of its own row, with all other rows as in `x`."""


G = TypeVar("G", bound=GraphModel)


def node_rows(x: object, graph: Graph, num_features: int | None = None) -> Array:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be a Graph, as from Graph.from_edges or Graph.from_sparse; "
            f"got {type(graph).__name__}"
        )
    rows = _checks.rows(x)
    if len(rows) != graph.num_nodes:
        raise ValueError(f"the graph has {graph.num_nodes} nodes, but x has {len(rows)} rows")
    if num_features not in (None, rows.shape[1]):
        raise ValueError(f"the model takes {num_features} features, but x has {rows.shape[1]}")
    return rows


def check_graph_model(model: G, x: object, graph: Graph) -> tuple[G, Array, Graph]:
    """The model, rows and graph, checked against each other and in one precision."""
    if not isinstance(model, GraphModel):
        raise TypeError(f"model must be a LinearConv or a GNN; got {type(model).__name__}")
    rows = node_rows(x, graph)
    _checks.require_finite("x", rows)
    score = jax.eval_shape(lambda model, *nodes: model(*nodes), model, rows, graph)
    dtype = jnp.promote_types(rows.dtype, score.dtype)
    return cast(model, dtype), rows.astype(dtype), cast(graph, dtype)
