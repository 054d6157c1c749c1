"""What the joint response needs of a classifier on a graph."""

from abc import ABC, abstractmethod
from typing import ClassVar

from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax.graph.structure import Graph
from prosf_jax.models.per_node import NodeModel

ROUNDING = 16
"""A bound on the error of a sum over neighbours, in epsilons of the sum of its terms' sizes.

Agents see their scores lowered by this much, so that one who stops at the boundary is still
accepted when the whole graph is scored in another order.
"""


class GraphModel(ABC):
    """A pytree that scores every node, from the features of those up to `_hops` links away.

    None means that any node may affect any other.
    """

    _hops: ClassVar[int | None]

    @abstractmethod
    def __call__(self, x: ArrayLike, graph: Graph) -> Array: ...

    @abstractmethod
    def _node_model(self, x: Array, graph: Graph) -> NodeModel:
        """Each node's score as a function of its own row, with all other rows as in `x`."""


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
