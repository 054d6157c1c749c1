"""A caller's own graph network, of which nothing is known but its scores."""

from collections.abc import Callable
from dataclasses import field, replace

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.mappings import release_programs
from prosf_jax._functions import score_dtype
from prosf_jax._pytree import STATIC, ArrayMap, PyTree, cast, record, with_fields
from prosf_jax.graph.model import ROUNDING, GraphModel, LinearConv, node_rows
from prosf_jax.graph.structure import Graph
from prosf_jax.models import shift_threshold
from prosf_jax.models.model import Wrapper, is_registered
from prosf_jax.models.modules import as_model
from prosf_jax.models.per_node import NodeModel

_MOST_AT_ONCE = 2**14  # Nodes and edges, over all the agents who search at the same time.


@record
class CustomGNN(GraphModel, Wrapper):
    """`network(x, graph)`. Trying a move scores the whole graph."""

    network: PyTree
    _hops: int | None = field(metadata=STATIC)

    def __call__(self, x: ArrayLike, graph: Graph) -> Array:
        return self.network(x, graph)

    def _unwrapped(self) -> PyTree:
        return self.network

    def _node_model(self, x: Array, graph: Graph) -> "_Rescored":
        size = 1 + jnp.abs(jax.lax.stop_gradient(self(x, graph))).max()
        slack = ROUNDING * jnp.finfo(x.dtype).eps * size
        return _Rescored(self, x, graph, slack, nodes=jnp.arange(len(x)))


@shift_threshold.register
def _shift_network(model: CustomGNN, shift: float) -> CustomGNN:
    return replace(model, network=shift_threshold(model.network, shift))


@record
class _Rescored(NodeModel):
    """Each of `nodes` puts its row into `x`, and reads its own score of the whole graph."""

    model: CustomGNN
    x: Array
    graph: Graph
    slack: Array
    nodes: Array

    def _of(self, index: Array | int) -> Callable[[Array], Array]:
        return jax.tree_util.Partial(_Rescored._score, self, self.nodes[index])

    def _map_rows(self, function: ArrayMap) -> "_Rescored":
        return replace(self, nodes=function(self.nodes))

    def _score(self, node: Array, row: Array) -> Array:
        return self.model(self.x.at[node].set(row), self.graph)[node] - self.slack

    def __call__(self, rows: Array) -> Array:
        size = min(32 * agents_at_once(self.graph), len(rows))
        return jax.lax.map(lambda pair: self._score(*pair), (self.nodes, rows), batch_size=size)


def agents_at_once(graph: Graph) -> int:
    """How many can search a `CustomGNN` together, when each candidate holds a copy of the graph."""
    return min(max(_MOST_AT_ONCE // (graph.num_nodes + len(graph.senders)), 1), 64)


def check_graph_model(model: PyTree, x: object, graph: Graph) -> tuple[PyTree, Array, Graph]:
    """The model, rows and graph, checked against each other and in one precision."""
    release_programs()
    rows = node_rows(x, graph)
    _checks.require_finite("x", rows)
    if not isinstance(model, GraphModel):
        hops = getattr(model, "hops", None)
        hops = None if hops is None else _checks.count("the model's hops", hops)
        if is_registered(shift_threshold, model):
            raise TypeError(
                "model must be a LinearConv, a GNN or another function of (x, graph); "
                f"got {type(model).__name__}"
            )
        model = CustomGNN(as_model(model, rows, graph), hops)
    promise = "model(x, graph) must be one floating-point score for each node"
    precision = score_dtype(model, rows, graph, shape=(len(rows),), promise=promise)
    if isinstance(model, LinearConv | CustomGNN):
        # Only a GNN needs the pairs, whose static sizes would make each graph compile again.
        graph = with_fields(graph, _mutual=None)
    dtype = jnp.promote_types(rows.dtype, precision)
    return cast(model, dtype), rows.astype(dtype), cast(graph, dtype)
