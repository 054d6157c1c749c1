"""Boosted trees in a table's own units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.encoding import Category, Encoder
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.tabular.scorecard import (
    ColumnModel,
    checked_numbers,
    decoded_edge,
    level_places,
    on_unknown_levels,
)

if TYPE_CHECKING:  # They import JAX, which applying any other saved model does not need.
    from prosf_jax.models.ensemble import Ensemble
    from prosf_jax.tabular.importers.trees.model import TreeModel

Branch = float | dict[str, Any]
"""A leaf's points, or a question about a `column` with a branch for `yes` and one for `no`.

It asks whether a category is a `level`, or a number `at_least` so much. The answer for an empty
number is `missing`.
"""


@dataclass(frozen=True)
class BoostedTrees(ColumnModel):
    """The score is `intercept` plus a leaf of each tree. `levels` has None for a number."""

    intercept: float
    levels: dict[str, tuple[str, ...] | None]
    trees: tuple[Branch, ...]

    @classmethod
    def of(cls, model: "Ensemble", encoder: Encoder) -> "BoostedTrees":
        nodes = model._nodes
        features = [(part, place) for part, span in encoder.spans for place in range(len(span))]

        def branch(node: int) -> Branch:
            if nodes.input[node] < 0:
                return float(str(model.values[node]))
            part, place = features[nodes.input[node]]
            no, yes, missing = nodes.children[node]
            if isinstance(part, Category):
                question: dict[str, Any] = {"level": part.levels[place]}
            else:
                edge = decoded_edge(nodes.threshold[node], part)
                question = {"at_least": edge, "missing": bool(missing == yes)}
            return {"column": part.name, **question, "yes": branch(yes), "no": branch(no)}

        levels = {p.name: p.levels if isinstance(p, Category) else None for p in encoder.parts}
        return cls(float(model.bias), levels, tuple(map(branch, nodes.roots)))

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: known is None for name, known in self.levels.items()}

    def levels_of(self, name: str) -> tuple[str, ...] | None:
        return self.levels[name]

    @cached_property
    def arrays(self) -> "TreeModel":
        """The trees as they read `inputs`."""
        from prosf_jax.models.nodes import Nodes, just_below
        from prosf_jax.tabular.importers.trees.model import TreeModel

        inputs = [(name, level) for name, known in self.levels.items() for level in known or [None]]
        places = {name_and_level: place for place, name_and_level in enumerate(inputs)}

        def flat(branch: Branch, at: int) -> Iterator[tuple[int, float, list[int], float]]:
            """The input, threshold, children and value of each node, numbered from `at`."""
            if not isinstance(branch, dict):
                yield -1, 0.0, [at] * 3, float(branch)
                return
            no = list(flat(branch["no"], at + 1))
            yes = at + 1 + len(no)
            threshold = just_below(branch.get("at_least", 1))
            children = [at + 1, yes, yes if branch.get("missing") else at + 1]
            yield places[branch["column"], branch.get("level")], threshold, children, 0.0
            yield from (*no, *flat(branch["yes"], yes))

        trees = [tuple(map(np.array, zip(*flat(tree, 0), strict=True))) for tree in self.trees]
        nodes = Nodes.join((tree[:3] for tree in trees), len(places))
        values = np.concatenate([tree[3] for tree in trees])
        return TreeModel(nodes, values, self.intercept)

    def inputs(self, frame: pd.DataFrame) -> np.ndarray:
        """Each number, and an indicator for each level."""
        inputs = np.zeros((len(frame), self.arrays.nodes.width))
        first = 0
        for name, cells in self.columns_of(frame).items():
            if (levels := self.levels[name]) is None:
                inputs[:, first] = checked_numbers(cells)
            else:
                places = level_places(cells, levels)
                known = np.flatnonzero(~np.isnan(places))
                inputs[known, first + places[known].astype(int)] = 1
            first += len(levels or [None])
        return inputs

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.arrays.total(self.inputs(frame))

    def surprises(self, frame: pd.DataFrame) -> list[Note]:
        notes = []
        for name in self.categories:
            levels = self.levels[name] or ()
            notes += on_unknown_levels(ModelRemark.UNKNOWN_TO_TREES, frame[name], levels)
        return notes

    def renamed(self, names: dict[str, str]) -> "BoostedTrees":
        def rename(branch: Branch) -> Branch:
            if not isinstance(branch, dict):
                return branch
            sides = {side: rename(branch[side]) for side in ("yes", "no")}
            return branch | sides | {"column": names[branch["column"]]}

        levels = {names[name]: known for name, known in self.levels.items()}
        return replace(self, levels=levels, trees=tuple(map(rename, self.trees)))
