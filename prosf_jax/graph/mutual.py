"""Pairs of nodes that send to each other: the only way that a move comes back in two hops."""

from dataclasses import field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import STATIC, record

_OWN_WORK = 8  # What a node with no pairs costs to solve, in pairs.


class Partners(NamedTuple):
    """One node's partners, padded with weight 0, and its edges from and to each."""

    nodes: Array
    inward: Array
    outward: Array


@record
class Mutual:
    """The pairs, in compressed rows. Each appears twice, once from each end.

    Arrays are padded to the number of edges, so that graphs of one size share compiled programs.

    Attributes:
        first: Where each node's pairs begin, and at the end their number.
        partner: The other end of each pair.
        mirror: The same pair, from that end.
        pair: For each edge, the pair of its receiver with its sender; past the end if none.
        width: The most pairs that any node has.
        usual: The most that any has which is not a hub.
        hubs: How many nodes have so many more that they are best solved apart.
    """

    first: Array
    partner: Array
    mirror: Array
    pair: Array
    width: int = field(metadata=STATIC)
    usual: int = field(metadata=STATIC)
    hubs: int = field(metadata=STATIC)

    @staticmethod
    def of(senders: np.ndarray, receivers: np.ndarray, num_nodes: int) -> "Mutual":
        def code(node: np.ndarray, other: np.ndarray) -> np.ndarray:
            return node.astype(np.int64) * num_nodes + other

        links = np.flatnonzero(senders != receivers)
        codes, which = np.unique(code(receivers[links], senders[links]), return_inverse=True)
        node, other = np.divmod(codes, num_nodes)
        _, kept, back = np.intersect1d(
            codes, code(other, node), assume_unique=True, return_indices=True
        )
        size = len(senders) + 1
        place = np.full(len(codes), size, np.int32)
        place[kept] = np.arange(len(kept))
        pair = np.full(len(senders), size, np.int32)
        pair[links] = place[which]
        counts = np.bincount(node[kept], minlength=num_nodes)
        padded = (np.pad(part, (0, size - len(kept))) for part in (other[kept], place[back]))
        arrays = (np.r_[0, counts.cumsum()], *padded, pair)
        first, partner, mirror, pair_of = (jnp.asarray(part, jnp.int32) for part in arrays)
        usual = _usual_width(counts)
        sizes = int(counts.max()), usual, int(np.sum(counts > usual))
        return Mutual(first, partner, mirror, pair_of, *sizes)

    def is_hub(self, nodes: Array) -> Array:
        return self.first[nodes + 1] - self.first[nodes] > self.usual

    def totals(self, weights: Array) -> Array:
        """For each pair, the weight of the edges from the partner."""
        return jax.ops.segment_sum(weights, self.pair, len(self.partner))

    def around(self, node: Array, totals: Array) -> Partners:
        pairs = self.first[node] + jnp.arange(self.width, dtype=jnp.int32)
        real = pairs < self.first[node + 1]
        pairs = jnp.where(real, pairs, 0)
        inward, outward = (jnp.where(real, totals[at], 0.0) for at in (pairs, self.mirror[pairs]))
        return Partners(self.partner[pairs], inward, outward)


def _usual_width(counts: np.ndarray) -> int:
    """Where to part the nodes, if each is padded to the most pairs in its part."""
    widths, nodes = np.unique(counts, return_counts=True)
    within = nodes.cumsum()
    work = within * (widths + _OWN_WORK) + (len(counts) - within) * (widths[-1] + _OWN_WORK)
    # A second part is a second program to compile, so it has to save most of the work.
    return int(widths[work.argmin() if 2 * work.min() < work[-1] else -1])
