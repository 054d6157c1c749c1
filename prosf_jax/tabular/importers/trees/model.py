"""A library's tree model in one form, and the splits that have to be spelt out for that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prosf_jax.data.schema.columns import is_number, places_among
from prosf_jax.models.nodes import Branching, Nodes, just_below
from prosf_jax.models.stepwise import round_down

Foreign: TypeAlias = Any  # An object of a library that need not be installed.
Structure = tuple[np.ndarray, np.ndarray, np.ndarray]  # A tree's inputs, thresholds and children.


@dataclass(frozen=True, eq=False)
class TreeModel:
    """`bias` plus one leaf of each tree is the log-odds of class 1."""

    nodes: Nodes
    values: np.ndarray  # Of the leaves, by node.
    bias: float
    averaged: bool = False  # Whether the sum is instead the probability, as in a random forest.
    names: Sequence[str] = ()  # Of the features, if the model knows them.
    # What a categorical feature's codes 0, 1, ... stand for, if the model knows.
    levels: Mapping[int, Sequence[object]] = field(default_factory=dict)
    sparse_is_missing: bool = False  # Whether it takes a sparse matrix's zeros as missing values.

    def total(self, inputs: np.ndarray) -> np.ndarray:
        """For each row of `inputs`, the bias plus a leaf of each tree."""
        return self.bias + self.nodes.total(self.values, inputs)

    def inputs(self, table: Foreign) -> np.ndarray:
        """The numbers that the trees read, from a frame or a matrix of the model's features."""
        if table.shape[1] != self.nodes.width:
            raise ValueError(
                f"the model takes {self.nodes.width} features, but the table has {table.shape[1]}"
            )
        frame = pd.DataFrame(table.toarray() if hasattr(table, "toarray") else table)
        return np.column_stack([self._input(j, frame.iloc[:, j]) for j in range(frame.shape[1])])

    def _input(self, feature: int, cells: pd.Series) -> np.ndarray:
        if feature in self.levels and not is_number(cells):
            return places_among(cells, self.levels[feature])
        if cells.dtype == "category" and not is_number(cells.cat.categories):
            return places_among(cells, cells.cat.categories)
        return cells.to_numpy(float, na_value=np.nan)


def routes(left: ArrayLike, right: ArrayLike, missing_goes_left: ArrayLike) -> np.ndarray:
    """The `children` of one tree."""
    return np.column_stack([left, right, np.where(missing_goes_left, left, right)]).astype(int)


def after_single_precision(limit: np.ndarray) -> np.ndarray:
    """The greatest numbers that are at most `limit` once they are rounded to single precision."""
    last = round_down(limit, np.dtype(np.float32))
    with np.errstate(over="ignore"):
        middle = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > last, np.nextafter(middle, -np.inf), middle)


def by_code(feature: int, targets: Mapping[int, int], other: int) -> Branching:
    """A split that sends each of these whole numbers to its target, and the rest to `other`."""
    starts = sorted({0, *targets, *(code + 1 for code in targets)})
    edges = np.array(list(map(just_below, starts)))
    return Branching(feature, edges, [other, *(targets.get(start, other) for start in starts)])


def with_missing_between(nodes: Nodes, chosen: np.ndarray, low: float, high: float) -> Nodes:
    """With these nodes taking any value above `low` and up to `high` as missing."""
    branchings = {}
    for node in np.flatnonzero(chosen & (nodes.input >= 0)).tolist():
        edges = np.unique([low, high, nodes.threshold[node]])
        ends = np.append(edges, np.inf)
        targets = nodes.targets(node, np.where((ends > low) & (ends <= high), np.nan, ends))
        branchings[node] = Branching(nodes.input[node], edges, targets)
    return nodes.branched(branchings)


def with_missing_code(nodes: Nodes, code: float) -> Nodes:
    """With `code`, in single precision, standing for a missing value in every feature."""
    single = np.float32(code)
    below = min(np.nextafter(single, np.float32(-np.inf)), single - np.finfo(np.float32).tiny)
    low, high = after_single_precision(np.array([below, single]))
    return with_missing_between(nodes, nodes.input >= 0, low, high)
