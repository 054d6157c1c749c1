"""The tabular model, which the estimator, the command line and a saved file all hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.scorecard import Scorecard

KINDS = ("linear", "scorecard", "boosted")


@dataclass(frozen=True)
class TabularModel:
    """A model in a table's own units, with the rules of its columns and what it was trained for.

    `labels` end with the favourable one, and `prices` begin with a false acceptance's.
    `typical` is an accepted applicant, and `fingerprints` are of the training rows.
    """

    card: Scorecard | BoostedTrees
    book: RuleBook
    assumptions: Assumptions
    labels: tuple[Any, Any] = (0, 1)
    prices: tuple[float, float] = (1.0, 1.0)
    population: str = "mixed"
    typical: dict[str, float | str | None] = field(default_factory=dict)
    fingerprints: tuple[int, ...] = field(default=(), repr=False)

    @property
    def kind(self) -> str:
        if isinstance(self.card, BoostedTrees):
            return "boosted"
        return "scorecard" if self.card.binned else "linear"

    def shifted(self, cutoff: float) -> "TabularModel":
        """Accepting what scored `cutoff` or more. Whole points stay whole."""
        cutoff = float(np.ceil(cutoff)) if self.kind == "scorecard" else cutoff
        return replace(self, card=replace(self.card, intercept=self.card.intercept - cutoff))

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.card.score(self.book.typed(frame))

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Those that it knows of each category."""
        return {name: self.card.levels_of(name) or () for name in self.card.categories}

    def by_position(self, columns: list[str]) -> "TabularModel":
        """If it was fitted to an array, the same model under the names of a table's columns."""
        names = {f"column {place + 1}": name for place, name in enumerate(columns)}
        if set(self.card.numeric) <= set(columns) or not set(self.card.numeric) <= set(names):
            return self

        def renamed(by_name: Mapping[str, Any]) -> dict[str, Any]:
            return {names[name]: value for name, value in by_name.items()}

        book = self.book
        derived = {
            name: formula.renamed(names.__getitem__) for name, formula in book.derived.items()
        }
        codes = tuple(names[name] for name in book.codes)
        book = RuleBook(renamed(book.movable), codes, renamed(book.special), renamed(derived))
        return replace(
            self, card=self.card.renamed(names), book=book, typical=renamed(self.typical)
        )
