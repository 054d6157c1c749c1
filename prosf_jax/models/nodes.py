"""The structure of a tree ensemble, with one kind of split whichever library it came from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np


def just_below(edge: float) -> float:
    """The threshold that sends `edge` itself right. XLA's threads take a subnormal one as 0."""
    return float(np.nextafter(float(edge), -np.inf)) if edge else -1e-300


class Branching(NamedTuple):
    """It sends values up to `edges[i]` to `targets[i]`, and the rest to the last target."""

    input: int
    edges: Sequence[float] | np.ndarray
    targets: Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Nodes:
    """Node i sends `input[i] <= threshold[i]` to `children[i, 0]`, NaN to 2, and the rest to 1.

    Any other split is spelt as several such nodes, which may share their children. A leaf has an
    input of -1, and is all its own children.

    Attributes:
        input: Below `width`, a feature. From there on, the index of the level that is set in one of
            the `groups`, or -1 if none is.
        threshold: In double precision.
        children: Shape (nodes, 3).
        roots: One for each tree.
        width: The number of features.
        groups: Sets of one-hot features.
        coded: The features that hold the codes of categories.
    """

    input: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    roots: np.ndarray
    width: int
    groups: tuple[tuple[int, ...], ...] = ()
    coded: tuple[int, ...] = ()

    @classmethod
    def join(
        cls, trees: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], width: int
    ) -> "Nodes":
        """From each tree's inputs, thresholds and children, numbered from its own root at 0."""
        inputs, thresholds, children = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, inputs)])[:-1]
        shifted = np.concatenate([own + root for own, root in zip(children, roots, strict=True)])
        joined = np.maximum(np.concatenate(inputs), -1).astype(np.int32)
        leaves = np.flatnonzero(joined < 0)
        shifted[leaves] = leaves[:, np.newaxis]
        threshold = np.concatenate(thresholds).astype(float)
        return cls(joined, threshold, shifted.astype(np.int32), roots.astype(np.int32), width)

    def branched(self, branchings: Mapping[int, Branching]) -> "Nodes":
        """With these nodes replaced by binary searches. Their routes for NaN stay as they are."""
        inputs, threshold, children = self.input.copy(), self.threshold.copy(), self.children.copy()
        added: list[tuple[int, float, int, int]] = []

        def search(own: int, edges: np.ndarray, targets: np.ndarray) -> tuple[int, float, int, int]:
            middle, sides = len(edges) // 2, []
            for part in slice(middle), slice(middle + 1, len(edges)):
                if part.stop > (part.start or 0):
                    added.append(search(own, edges[part], targets[part.start : part.stop + 1]))
                sides.append(
                    len(inputs) + len(added) - 1 if len(edges[part]) else targets[part.stop]
                )
            return own, edges[middle], sides[0], sides[1]

        for node, (own, edges, targets) in branchings.items():
            changes = np.flatnonzero(np.diff(targets))
            cuts = np.asarray(edges, float)[changes] if len(changes) else np.array([np.inf])
            ends = np.asarray(targets)[[*(changes if len(changes) else [0]), -1]]
            inputs[node], threshold[node], children[node, 0], children[node, 1] = search(
                own, cuts, ends
            )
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
        sums, rows = np.zeros(len(inputs)), np.arange(len(inputs))
        for root in self.roots:
            at = np.full(len(inputs), root)
            for _ in range(self.depth):
                at = self.targets(at, inputs[rows, self.input[at]])
            sums += values[at]
        return sums

    @cached_property
    def depth(self) -> int:
        """The most splits between a root and a leaf."""
        level, depth = self.roots, 0
        while len(level := level[self.input[level] >= 0]):
            level, depth = np.unique(self.children[level]), depth + 1
        return depth

    @cached_property
    def _digest(self) -> tuple[object, ...]:
        arrays = self.input, self.threshold, self.children, self.roots
        content = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
        return content, self.width, self.groups, self.coded

    # Equal structures share compiled programs.
    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nodes) and self._digest == other._digest
