"""The structure of a tree ensemble, with one kind of split whichever library it came from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prosf_jax._execution.threads import map_blocks

_BLOCKS = 512, 4096  # The least and the most rows for one thread.


def beside(value: float, way: float) -> float:
    """The next number up or down, but never a subnormal one, which XLA's threads take as 0."""
    return np.nextafter(value, way * np.inf) if value else way * 1e-300


def just_below(edge: float) -> float:
    """The threshold that sends `edge` itself right."""
    return float(beside(float(edge), -1.0))


class Branching(NamedTuple):
    """A split many ways: values up to `edges[i]` go to `targets[i]`, and the rest to the last."""

    input: int
    edges: Sequence[float] | np.ndarray
    targets: Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Nodes:
    """Node i sends `input[i] <= threshold[i]` to `children[i, 0]`, NaN to 2, and the rest to 1.

    Any other split is written as several such nodes, which may share their children. A leaf has an
    input of -1, and all three of its children are the leaf itself.

    Attributes:
        input: The feature that each node reads.
        threshold: In double precision.
        children: Shape (nodes, 3).
        roots: One for each tree.
        width: The number of features.
        coded: The features that hold the codes of categories.
    """

    input: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    roots: np.ndarray
    width: int
    coded: tuple[int, ...] = ()

    @classmethod
    def join(cls, trees: Iterable[Sequence[np.ndarray]], width: int) -> "Nodes":
        """From each tree's inputs, thresholds and children, numbered from its own root at 0."""
        inputs, thresholds, children = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, inputs)])[:-1]
        shifted = np.concatenate(list(map(np.add, children, roots)))
        joined = np.maximum(np.concatenate(inputs), -1).astype(np.int32)
        leaves = np.flatnonzero(joined < 0)
        shifted[leaves] = leaves[:, np.newaxis]
        threshold = np.concatenate(thresholds).astype(float)
        return cls(joined, threshold, shifted.astype(np.int32), roots.astype(np.int32), width)

    def branched(self, branchings: Mapping[int, Branching]) -> "Nodes":
        """With these nodes replaced by binary searches. Their routes for NaN stay as they are."""
        inputs = self.input.copy()
        threshold = self.threshold.copy()
        children = self.children.copy()
        added: list[tuple[int, float, int, int]] = []

        def split(index: int, edges: np.ndarray, targets: np.ndarray) -> tuple:
            """The input, the threshold and the two children of a node at the middle edge."""
            middle = len(edges) // 2
            left = subtree(index, edges[:middle], targets[: middle + 1])
            right = subtree(index, edges[middle + 1 :], targets[middle + 1 :])
            return index, edges[middle], left, right

        def subtree(index: int, edges: np.ndarray, targets: np.ndarray) -> int:
            if len(edges) == 0:
                return targets[0]
            added.append(split(index, edges, targets))
            return len(inputs) + len(added) - 1

        for node, (index, edges, targets) in branchings.items():
            needed = np.flatnonzero(np.diff(targets))  # The edges between different targets.
            cuts = np.asarray(edges, float)[needed] if len(needed) else np.array([np.inf])
            ends = np.asarray(targets)[np.append(needed if len(needed) else 0, -1)]
            inputs[node], threshold[node], left, right = split(index, cuts, ends)
            children[node, :2] = left, right
        new = np.reshape(added, (-1, 4))
        return replace(
            self,
            input=np.append(inputs, new[:, 0].astype(np.int32)),
            threshold=np.append(threshold, new[:, 1]),
            children=np.concatenate([children, new[:, [2, 3, 3]].astype(np.int32)]),
        )

    def targets(self, node: int | np.ndarray, values: np.ndarray) -> np.ndarray:
        """Where this node sends each of these values."""
        return self.children[node, np.where(np.isnan(values), 2, values > self.threshold[node])]

    def total(self, values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """For each row of inputs, the sum of the `values` of the leaves that it reaches."""
        from prosf_jax.models.tree_sums import add_leaves  # Only now, since it imports numba.

        arrays = self.input, self.threshold, self.children, self.roots, np.array(values, float)
        inputs = np.require(inputs, None, ["C", "W"])

        def add(rows: slice) -> tuple[np.ndarray]:
            sums = np.zeros(len(inputs[rows]))
            add_leaves(*arrays, inputs[rows], sums)
            return (sums,)

        return map_blocks(add, len(inputs), _BLOCKS)[0]

    @cached_property
    def depth(self) -> int:
        """The most splits between a root and a leaf."""
        nodes = self.roots
        depth = 0
        while len(splits := nodes[self.input[nodes] >= 0]):
            nodes = np.unique(self.children[splits])
            depth += 1
        return depth

    @cached_property
    def _digest(self) -> tuple[object, ...]:
        arrays = self.input, self.threshold, self.children, self.roots
        content = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
        return content, self.width, self.coded

    # Equal structures share compiled programs.
    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nodes) and self._digest == other._digest
