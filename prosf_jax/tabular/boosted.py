"""Boosted trees in a table's own units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prosf_jax._text import listing
from prosf_jax.data.schema.columns import places_among
from prosf_jax.data.schema.encoding import Category, Encoder
from prosf_jax.tabular.scorecard import ColumnModel, checked_numbers, own_edge

if TYPE_CHECKING:  # They import JAX, which applying any other saved model does not need.
    from prosf_jax.models.ensemble import Ensemble
    from prosf_jax.models.nodes import Nodes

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
        nodes, values = model._nodes, np.asarray(model.values)
        features = [(part, place) for part, span in encoder.spans for place in range(len(span))]

        def branch(node: int) -> Branch:
            if nodes.input[node] < 0:
                return float(str(values[node]))
            (part, place), (no, yes, missing) = features[nodes.input[node]], nodes.children[node]
            if isinstance(part, Category):
                question: dict[str, Any] = {"level": part.levels[place]}
            else:
                edge = own_edge(nodes.threshold[node], part)
                question = {"at_least": edge, "missing": bool(missing == yes)}
            return {"column": part.name, **question, "yes": branch(yes), "no": branch(no)}

        levels = {p.name: p.levels if isinstance(p, Category) else None for p in encoder.parts}
        return cls(float(model.bias), levels, tuple(map(branch, nodes.roots)))

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: own is None for name, own in self.levels.items()}

    def levels_of(self, name: str) -> tuple[str, ...] | None:
        return self.levels[name]

    @cached_property
    def arrays(self) -> tuple["Nodes", np.ndarray]:
        """The trees as they read `inputs`, and the value of each node."""
        from prosf_jax.models.nodes import Nodes, just_below

        names = [(name, own) for name, levels in self.levels.items() for own in levels or [None]]
        places = {name: place for place, name in enumerate(names)}

        def flat(branch: Branch, at: int) -> Iterator[tuple[int, float, list[int], float]]:
            if not isinstance(branch, dict):
                yield -1, 0.0, [at] * 3, float(branch)
                return
            no = list(flat(branch["no"], at + 1))
            yes, edge = at + 1 + len(no), just_below(branch.get("at_least", 1))
            routes = [at + 1, yes, yes if branch.get("missing") else at + 1]
            yield places[branch["column"], branch.get("level")], edge, routes, 0.0
            yield from (*no, *flat(branch["yes"], yes))

        trees: list[Any] = [[*map(np.array, zip(*flat(own, 0), strict=True))] for own in self.trees]
        values = np.concatenate([tree.pop() for tree in trees])
        return Nodes.join(trees, len(places)), values

    def inputs(self, frame: pd.DataFrame) -> np.ndarray:
        """Each number, and an indicator for each level."""
        blocks = []
        for name, cells in self.columns_of(frame).items():
            if (levels := self.levels[name]) is None:
                blocks.append(checked_numbers(cells))
            else:
                blocks.append(_places(cells, levels)[:, np.newaxis] == np.arange(len(levels)))
        return np.column_stack(blocks).astype(float, copy=False)

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        nodes, values = self.arrays
        return self.intercept + nodes.total(values, self.inputs(frame))

    def surprises(self, frame: pd.DataFrame) -> list[str]:
        notes = []
        for name, levels in self.levels.items():
            if levels is not None and (unknown := np.isnan(_places(frame[name], levels))).any():
                shown = listing(list(frame[name][unknown].astype("string").fillna("").unique()), 5)
                notes.append(
                    f"Rows with a {name!r} that the model does not know ({unknown.sum():,}) are "
                    f"scored as having none of its levels: {shown}."
                )
        return notes

    def renamed(self, names: dict[str, str]) -> "BoostedTrees":
        def rename(branch: Branch) -> Branch:
            if not isinstance(branch, dict):
                return branch
            sides = {side: rename(branch[side]) for side in ("yes", "no")}
            return branch | sides | {"column": names[branch["column"]]}

        levels = {names[name]: own for name, own in self.levels.items()}
        return replace(self, levels=levels, trees=tuple(map(rename, self.trees)))


def _places(cells: pd.Series, levels: Iterable[str]) -> np.ndarray:
    known = list(levels)
    return places_among(cells, known, known.index("") if "" in known else np.nan)
