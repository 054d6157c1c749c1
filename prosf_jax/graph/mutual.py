"""Pairs of nodes that send to each other: the only way that a move comes back in two hops."""

from dataclasses import field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import STATIC, record

_BASE_WORK = 8  # What a node with no pairs costs to solve, in pairs.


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
        codes, code_of = np.unique(code(receivers[links], senders[links]), return_inverse=True)
        node, other = np.divmod(codes, num_nodes)
        # A pair is a code whose reverse is there too.
        _, paired, reverse = np.intersect1d(
            codes, code(other, node), assume_unique=True, return_indices=True
        )
        size = len(senders) + 1
        pair_of_code = np.full(len(codes), size)
        pair_of_code[paired] = np.arange(len(paired))
        pair = np.full(len(senders), size)
        pair[links] = pair_of_code[code_of]
        counts = np.bincount(node[paired], minlength=num_nodes)
        usual = _usual_width(counts)
        padding = 0, size - len(paired)
        return Mutual(
            first=jnp.asarray(np.r_[0, counts.cumsum()], jnp.int32),
            partner=jnp.asarray(np.pad(other[paired], padding), jnp.int32),
            mirror=jnp.asarray(np.pad(pair_of_code[reverse], padding), jnp.int32),
            pair=jnp.asarray(pair, jnp.int32),
            width=int(counts.max()),
            usual=usual,
            hubs=int(np.sum(counts > usual)),
        )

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
    """The width that best separates hubs from the rest, if each part is padded to its widest."""
    widths, nodes = np.unique(counts, return_counts=True)
    within = nodes.cumsum()
    work = within * (widths + _BASE_WORK) + (len(counts) - within) * (widths[-1] + _BASE_WORK)
    # A second part is a second program to compile, so it has to save most of the work.
    return int(widths[work.argmin() if 2 * work.min() < work[-1] else -1])
