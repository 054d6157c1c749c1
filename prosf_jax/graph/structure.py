"""A weighted, directed graph as a list of edges."""

from dataclasses import field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import STATIC, AnyArray, assign, record
from prosf_jax.graph.mutual import Mutual


@record
class Graph:
    """Edge e carries the features of `senders[e]` to `receivers[e]`, times `weights[e]`.

    Self-loops are edges like any other, and repeated edges add up. Build a graph outside `jit`,
    and pass it in.

    Examples:
        >>> Graph.from_edges([(0, 1)], 3).averaged().weights.tolist()
        [0.5, 0.5, 0.5, 0.5, 1.0]
    """

    senders: Array
    receivers: Array
    weights: Array
    num_nodes: int = field(metadata=STATIC)
    _mutual: Mutual = field(repr=False)

    def __init__(
        self, senders: ArrayLike, receivers: ArrayLike, weights: ArrayLike, num_nodes: int
    ) -> None:
        num_nodes = _checks.count("num_nodes", num_nodes)
        senders = indices("senders", senders, num_nodes)
        receivers = indices("receivers", receivers, num_nodes)
        weights = _checks.floats("weights", weights)
        if not senders.shape == receivers.shape == weights.shape:
            raise ValueError(
                "senders, receivers and weights must each have one entry per edge; got shapes "
                f"{senders.shape}, {receivers.shape} and {weights.shape}"
            )
        _checks.require_finite("weights", weights)
        mutual = Mutual.of(senders, receivers, num_nodes)
        assign(self, senders=jnp.asarray(senders), receivers=jnp.asarray(receivers))
        assign(self, weights=weights, num_nodes=num_nodes, _mutual=mutual)

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike | list[tuple[int, int]],
        num_nodes: int,
        *,
        weights: ArrayLike | None = None,
        directed: bool = False,
    ) -> "Graph":
        """From (sender, receiver) pairs, which run both ways unless `directed`. Weights are 1."""
        pairs = np.asarray(edges)
        pairs = pairs.reshape(0, 2) if pairs.size == 0 else pairs
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise ValueError(f"edges must have shape (m, 2), a pair per edge; got {pairs.shape}")
        weights = np.ones(len(pairs)) if weights is None else np.asarray(weights)
        if weights.shape != (len(pairs),):
            raise ValueError(
                f"weights must have shape ({len(pairs)},), one per edge; got {weights.shape}"
            )
        mirrored = (pairs[:, 0] != pairs[:, 1]) & (not directed)
        senders, receivers = np.concatenate([pairs, pairs[mirrored, ::-1]]).T
        return cls(senders, receivers, np.r_[weights, weights[mirrored]], num_nodes)

    @classmethod
    def from_sparse(cls, matrix: AnyArray) -> "Graph":
        """From a square SciPy sparse matrix, whose entry [j, i] is the edge from j to i."""
        if not hasattr(matrix, "tocoo"):
            raise TypeError(f"matrix must be a SciPy sparse matrix; got {type(matrix).__name__}")
        if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"matrix must be square; got shape {matrix.shape}")
        entries = matrix.tocoo()
        return cls(entries.row, entries.col, entries.data, matrix.shape[0])

    @classmethod
    def nearest(cls, x: ArrayLike, *, k: int = 8, self_weight: float | None = None) -> "Graph":
        """Each row receives from the `k` others at the least Euclidean distance, `averaged`."""
        from sklearn.neighbors import NearestNeighbors

        rows = _checks.rows(x)
        _checks.require_finite("x", rows)
        if _checks.count("k", k) >= len(rows):
            raise ValueError(f"k must be below the number of rows, {len(rows)}; got {k}")
        search = NearestNeighbors(n_neighbors=k).fit(np.asarray(rows))
        senders = search.kneighbors(return_distance=False).ravel()
        links = cls(senders, np.repeat(np.arange(len(rows)), k), np.ones(len(senders)), len(rows))
        return links.averaged(self_weight=self_weight)

    def averaged(self, *, self_weight: float | None = None) -> "Graph":
        """With one self-loop for every node, and the weights into each summing to 1.

        A node keeps `self_weight` for itself and shares the rest among its senders in proportion.
        By default it counts as one more sender of average weight. With no senders it keeps all.
        """
        _checks.require("weights", self.weights, "at least 0 to be averaged", lambda v: v >= 0)
        senders, receivers, weights = map(np.asarray, (self.senders, self.receivers, self.weights))
        is_link = (senders != receivers) & (weights > 0)
        senders, receivers, weights = senders[is_link], receivers[is_link], weights[is_link]
        degree = np.bincount(receivers, minlength=self.num_nodes)
        kept = 1 / (degree + 1)
        if self_weight is not None:
            kept = np.where(degree > 0, _checks.number("self_weight", self_weight, high=1.0), 1.0)
        shares = weights / np.bincount(receivers, weights, self.num_nodes)[receivers]
        nodes = np.arange(self.num_nodes)
        weights = np.r_[shares * (1 - kept[receivers]), kept]
        return Graph(np.r_[senders, nodes], np.r_[receivers, nodes], weights, self.num_nodes)


def indices(name: str, value: object, num_nodes: int) -> np.ndarray:
    """`value` as a list of nodes."""
    known = _checks.concrete(value)
    if known is None:
        raise TypeError(f"{name} must be known outside jit and vmap")
    if known.dtype.kind not in "iuf" or known.ndim != 1:
        raise ValueError(
            f"{name} must be a flat list of node numbers; got {known.dtype} of shape {known.shape}"
        )
    allowed = f"node numbers from 0 to {num_nodes - 1}"
    _checks.require(name, known, allowed, lambda v: (v >= 0) & (v < num_nodes) & (v == v.round()))
    return known.astype(np.int32)


def received(graph: Graph, values: Array, weights: Array | None = None) -> Array:
    """For each node, the weighted sum of its senders' values."""
    weights = (graph.weights if weights is None else weights).astype(values.dtype)
    messages = values[graph.senders] * weights.reshape((-1,) + (1,) * (values.ndim - 1))
    return jax.ops.segment_sum(messages, graph.receivers, graph.num_nodes)


def link_weights(graph: Graph) -> Array:
    """The weights, with those of self-loops set to 0."""
    return jnp.where(graph.senders == graph.receivers, 0.0, graph.weights)


def self_weights(graph: Graph) -> Array:
    loops = graph.weights - link_weights(graph)
    return jax.ops.segment_sum(loops, graph.receivers, graph.num_nodes)


def least_upstream(graph: Graph, values: Array, hops: int | None, default: ArrayLike) -> Array:
    """For each node, the least value that reaches it from 1 to `hops` links away, or `default`.

    With no `hops`, every value reaches every node.
    """
    if hops is None:
        return jnp.full_like(values, values.min())
    is_link = link_weights(graph) != 0
    least = jnp.full_like(values, default)
    for _ in range(hops):
        sent = jnp.where(is_link, jnp.minimum(values, least)[graph.senders], default)
        least = least.at[graph.receivers].min(sent)
    return least
