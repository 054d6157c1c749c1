"""The tabular model, which the estimator, the command line and a saved file all hold."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.cutoff import Cutoff
from prosf_jax.tabular.odds import CardScale, Odds
from prosf_jax.tabular.scorecard import ColumnModel, Scorecard
from prosf_jax.tabular.training_rows import Typical, Usual, sample_of, typical_accepted

KINDS = ("linear", "scorecard", "boosted")


@dataclass(frozen=True)
class TabularModel:
    """A model in a table's own units, with the rules of its columns and how it is to be used.

    Attributes:
        card: What gives the scores.
        labels: The two outcomes, the favourable one last.
        prices: Of the errors, a false acceptance's first.
        typical: An accepted applicant.
        fingerprints: Of the training rows.
        usual: Their values.
        odds: What its scores say of the outcome, if that has been measured.
        cutoff: Scores are accepted from this up, or with `accept_below`, down.
        missing: A number that stands for an empty cell.
        is_imported: Whether it was read from someone else's file.
        amount: The column that multiplies the prices.
        verified: Columns that are checked, so that nobody can fake them.
        leaks: Those of its columns that were named as likely leaks.
        levers: The spot checks or the secret that it relies on, as the arguments of `audit`.
    """

    card: ColumnModel
    book: RuleBook
    assumptions: Assumptions
    labels: tuple[Any, Any] = (0, 1)
    prices: tuple[float, float] = (1.0, 1.0)
    population: str = "mixed"
    typical: Typical = field(default_factory=dict)
    fingerprints: tuple[int, ...] = field(default=(), repr=False)
    usual: dict[str, Usual] = field(default_factory=dict, repr=False)
    odds: Odds | None = None
    cutoff: float = 0.0
    accept_below: bool = False
    missing: float | None = None
    is_imported: bool = False
    amount: str | None = None
    verified: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()
    levers: dict[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        if isinstance(self.card, Scorecard):
            return "scorecard" if self.card.binned else "linear"
        return "boosted"

    @property
    def decider(self) -> Cutoff:
        return self.card.decider(self.cutoff, -1 if self.accept_below else 1)

    def deciding(self, cutoff: float | None, accept_below: bool) -> "TabularModel":
        """As a person has said, or else as before."""
        cutoff = self.cutoff if cutoff is None else cutoff
        if not np.isfinite(cutoff):
            raise ValueError(f"cutoff must be finite; got {cutoff}")
        return replace(self, cutoff=cutoff, accept_below=accept_below or self.accept_below)

    def _raised(self, points: float) -> "TabularModel":
        assert isinstance(self.card, Scorecard | BoostedTrees)
        card = replace(self.card, intercept=self.card.intercept + points)
        return replace(self, card=card, odds=self.odds and self.odds.raised(points))

    def shifted(self, cutoff: float) -> "TabularModel":
        """Accepting from 0 what scored `cutoff` or more. Whole points stay whole."""
        return self._raised(-(float(np.ceil(cutoff)) if self.kind == "scorecard" else cutoff))

    def on_scale(self, scale: CardScale) -> "TabularModel":
        """With the base score in its place. No decision changes."""
        offset = scale.offset(self.odds) if self.odds else 0.0
        return replace(self._raised(offset), cutoff=self.cutoff + offset)

    def with_typical(self, frame: pd.DataFrame) -> "TabularModel":
        rows = self.card.columns_of(sample_of(frame))
        return replace(self, typical=typical_accepted(rows, self.margins(rows)))

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.card.score(RuleBook({}, self.card.categories).typed(frame))

    @property
    def known_odds(self) -> Odds:
        if self.odds is None:
            raise ValueError(
                "this model's scores have not been calibrated; prosf train does that, and so does "
                "prosf audit for the options that it saves"
            )
        return self.odds

    def sums(self, scores: np.ndarray) -> np.ndarray:
        """The scores, or if they are probabilities, what the model adds up to get them."""
        return self.decider._replace(side=1).oriented(scores)

    def chances_of_default(self, scores: np.ndarray) -> np.ndarray:
        return self.known_odds.chance_of_default(self.sums(scores))

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        """At least 0 exactly for the accepted."""
        return self.decider.margin(self.score(frame))

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Those that it knows of each category."""
        return {name: self.card.levels_of(name) or () for name in self.card.categories}

    def by_position(self, columns: list[str]) -> "TabularModel":
        """If it was fitted to an array, the same model under the names of a table's columns."""
        names = {f"column {place + 1}": name for place, name in enumerate(columns)}
        read = set(self.card.numeric)
        if self.is_imported or read <= set(columns) or not read <= set(names):
            return self
        assert isinstance(self.card, Scorecard | BoostedTrees)
        return replace(
            self,
            card=self.card.renamed(names),
            book=self.book.renamed(names.__getitem__),
            typical={names[name]: cell for name, cell in self.typical.items()},
            usual={names[name]: values for name, values in self.usual.items()},
        )
