"""A library's tree model in one form, and the splits that have to be spelt out for that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prosf_jax._numerics import round_down
from prosf_jax._odds import expit
from prosf_jax.data.schema.columns import is_number, places_among
from prosf_jax.models.nodes import Branching, Nodes, just_below

Foreign: TypeAlias = Any  # An object of a library that need not be installed.
OneTree = tuple[np.ndarray, np.ndarray, np.ndarray]  # A tree's inputs, thresholds and children.


@dataclass(frozen=True, eq=False)
class TreeModel:
    """`bias` plus one leaf of each tree is the log-odds of class 1.

    Attributes:
        values: Of the leaves, by node.
        averaged: Whether the sum is instead the probability, as in a random forest.
        names: Of the features, if the model knows them.
        levels: What a categorical feature's codes 0, 1, ... stand for, where that is known.
        numbers_are_levels: Whether a category's numbers are the names of levels, and never codes.
        knows_its_categories: Whether a categorical feature with no levels is sure to take codes.
        level_lists: The levels of some features, in order, which the model does not name.
        greatest_codes: Beside those, the least that each feature's greatest code could be.
        sparse_is_missing: Whether it takes a sparse matrix's zeros as missing values.
        missing: The number that it takes as missing, or NaN for none, if that is known.
        may_have_missing_code: Whether it may have been given one that its file does not hold.
        unused_trees: How many more the file has, after its best round.
    """

    nodes: Nodes
    values: np.ndarray
    bias: float
    averaged: bool = False
    names: Sequence[str] = ()
    levels: Mapping[int, Sequence[object]] = field(default_factory=dict)
    numbers_are_levels: bool = False
    knows_its_categories: bool = True
    level_lists: Sequence[Sequence[object]] = ()
    greatest_codes: Sequence[float] = ()
    sparse_is_missing: bool = False
    missing: float | None = None
    may_have_missing_code: bool = False
    unused_trees: int = 0

    def with_missing(self, code: float) -> "TreeModel":
        nodes = self.nodes if np.isnan(code) else with_missing_code(self.nodes, code)
        return replace(self, nodes=nodes, missing=code)

    def gives_ties_to_class_0(self, cutoff: float) -> bool:
        """A forest's own `predict` does that with a tied vote."""
        return self.averaged and cutoff == 0.5

    def probabilities(self, inputs: np.ndarray) -> np.ndarray:
        """Of class 1."""
        return self.total(inputs) if self.averaged else expit(self.total(inputs))

    def total(self, inputs: np.ndarray) -> np.ndarray:
        """For each row of `inputs`, the bias plus a leaf of each tree."""
        return self.bias + self.nodes.total(self.values, inputs)

    def inputs(self, table: Foreign) -> np.ndarray:
        """The numbers that the trees read, from a frame or a matrix of the model's features."""
        check_table_width(self.nodes.width, table)
        frame = pd.DataFrame(table.toarray() if hasattr(table, "toarray") else table)
        return np.column_stack([self._input(j, frame.iloc[:, j]) for j in range(frame.shape[1])])

    def _input(self, feature: int, cells: pd.Series) -> np.ndarray:
        if feature in self.levels and (self.numbers_are_levels or not is_number(cells)):
            return places_among(cells, self.levels[feature])
        if cells.dtype == "category" and not (
            self.knows_its_categories and is_number(cells.cat.categories)
        ):
            return places_among(cells, cells.cat.categories)
        return cells.to_numpy(float, na_value=np.nan)


def check_table_width(width: int, table: Foreign) -> None:
    if width != table.shape[1]:
        raise ValueError(f"the model takes {width} features, but the table has {table.shape[1]}")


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
