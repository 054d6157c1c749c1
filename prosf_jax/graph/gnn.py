"""A graph neural network, and how it looks from one node."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._pytree import ArrayMap, record
from prosf_jax.graph.model import ROUNDING, GraphModel, node_rows
from prosf_jax.graph.mutual import Mutual, Partners
from prosf_jax.graph.structure import Graph, received, self_weights
from prosf_jax.models import shift_threshold
from prosf_jax.models.mlp import PicklableModule, layer_widths
from prosf_jax.models.model import Unsquashed, ignoring
from prosf_jax.models.per_node import NodeModel, NodePart


class GNN(PicklableModule, GraphModel):
    """A flax NNX network from `d` features on a graph to a score for each node, accepted from 0.

    Its first and last layers pass messages: each adds a map of the node's own values to another of
    the weighted sum of its senders'. Any layers between act on one node at a time, so a score looks
    two hops away however deep the network is. Trying a move then takes time in proportion to the
    neighbours that a node both sends to and receives from, whatever the size of the graph.

    Examples:
        >>> graph = Graph.from_edges([(0, 1), (1, 2)], 3).averaged()
        >>> GNN(4, hidden=(8, 8), key=jax.random.key(0))(jnp.zeros((3, 4)), graph).shape
        (3,)
    """

    _hops = 2

    def __init__(
        self,
        d: int,
        *,
        hidden: Sequence[int] = (16,),
        key: Array,
        activation: Callable[[Array], Array] = jnp.tanh,
    ) -> None:
        widths = self._widths = tuple(layer_widths(d, hidden))
        if len(widths) < 2:
            raise ValueError("hidden needs at least one width; with none, use LinearConv")
        rngs = nnx.Rngs(_checks.random_key(key, "to draw the weights"))
        layer = partial(nnx.Linear, precision=jax.lax.Precision.HIGHEST, rngs=rngs)
        self.first_own = layer(*widths[:2])
        self.first_sent = layer(*widths[:2], use_bias=False)
        self.between = nnx.List(layer(*ends) for ends in pairwise(widths[1:]))
        self.last_own = layer(widths[-1], 1)
        self.last_sent = layer(widths[-1], 1, use_bias=False)
        self.activation = activation

    def __call__(self, x: ArrayLike, graph: Graph) -> Array:
        """The score of every node."""
        rows = node_rows(x, graph, self.first_own.in_features)
        return self._scores(self._embed(self._first(rows, graph)), graph)

    def _first(self, x: Array, graph: Graph) -> Array:
        return self.first_own(x) + received(graph, self.first_sent(x))

    def _embed(self, first: Array) -> Array:
        signal = self.activation(first)
        for layer in self.between:
            signal = self.activation(layer(signal))
        return signal

    def _scores(self, embedded: Array, graph: Graph) -> Array:
        return self.last_own(embedded)[:, 0] + received(graph, self.last_sent(embedded)[:, 0])

    def _node_model(self, x: Array, graph: Graph) -> "_NodeScores":
        first = self._first(x, graph)
        embedded = self._embed(first)
        from_self, from_senders = (dot(jnp.abs(embedded) + 1, jnp.abs(w)) for w in self._outputs())
        size = from_self + received(graph, from_senders, jnp.abs(graph.weights))
        slack = jax.lax.stop_gradient(ROUNDING * jnp.finfo(x.dtype).eps * size)
        score = self._scores(embedded, graph) - slack
        totals = graph._mutual.totals(graph.weights)
        nodes = jnp.arange(len(x))
        return _NodeScores(self, x, first, score, self_weights(graph), graph._mutual, totals, nodes)

    def _outputs(self) -> tuple[Array, Array]:
        """The last layer's weights on a node's embedding, and on the sum of its senders'."""
        return self.last_own.kernel[...][:, 0], self.last_sent.kernel[...][:, 0]


@shift_threshold.register
def _shift_last_bias(model: GNN, shift: float) -> GNN:
    copy = jax.tree.map(jnp.asarray, model)
    copy.last_own.bias[...] -= shift
    return copy


@ignoring.register
def _zero_first_weights(model: GNN, features: np.ndarray) -> GNN:
    copy = jax.tree.map(jnp.asarray, model)
    for layer in copy.first_own, copy.first_sent:
        layer.kernel[...] *= ~features[:, np.newaxis]
    return copy


@record
class _NodeScore(Unsquashed):
    """One node's score as a function of its row.

    `first` holds the first layer's sums at the node and then its partners, while it is at `row`.
    `loop` is the weight of its self-loop, and `rest` the part of the score that it cannot change.
    """

    network: GNN
    row: Array
    first: Array
    loop: Array
    partners: Partners
    rest: Array

    def __call__(self, row: Array) -> Array:
        network = self.network
        step = row - self.row
        message = network.first_sent(step)
        change = dot(step, network.first_own.kernel[...]) + self.loop * message
        at_node = network._embed(self.first[0] + change)
        at_partners = network._embed(self.first[1:] + jnp.outer(self.partners.outward, message))
        # Products and sums fuse, where a batch of tiny matrix products would not.
        on_self, on_senders = network._outputs()
        returned = jnp.sum(at_partners * jnp.outer(self.partners.inward, on_senders))
        return self.rest + jnp.sum(at_node * (on_self + self.loop * on_senders)) + returned


@record
class _NodeScores(NodeModel):
    """The whole graph's first-layer sums and scores at `x`, from which `nodes` take their views."""

    network: GNN
    x: Array
    first: Array
    score: Array
    loops: Array
    mutual: Mutual
    totals: Array
    nodes: Array

    def _of(self, index: Array | int) -> _NodeScore:
        node = self.nodes[index]
        partners = self.mutual.around(node, self.totals)
        first = self.first[jnp.append(node, partners.nodes)]
        zero = jnp.zeros((), self.score.dtype)
        view = _NodeScore(self.network, self.x[node], first, self.loops[node], partners, rest=zero)
        return replace(view, rest=self.score[node] - view(view.row))

    def _map_rows(self, function: ArrayMap) -> "_NodeScores":
        return replace(self, nodes=function(self.nodes))

    def _parts(self) -> list[NodePart]:
        if not self.mutual.hubs:
            return NodeModel._parts(self)
        is_hub = self.mutual.is_hub(self.nodes)
        narrow = replace(self, mutual=replace(self.mutual, width=self.mutual.usual, hubs=0))
        wide = replace(self, mutual=replace(self.mutual, hubs=0))
        return [NodePart(~is_hub, narrow, None), NodePart(is_hub, wide, self.mutual.hubs)]
