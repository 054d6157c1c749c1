"""What `fit_outcome` finds, in a table's units: how real changes move the odds of being good."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prosf_jax.data.schema.defaults import without_outliers
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning.logistic import fit_logistic
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.scorecard import Scorecard


@dataclass(frozen=True)
class TableOutcome:
    """`card` gives the log-odds of the favourable label. Only improving columns move them."""

    card: Scorecard
    book: RuleBook

    @staticmethod
    def fit(frame: pd.DataFrame, favourable: np.ndarray, book: RuleBook) -> "TableOutcome | None":
        """None unless the rules mark a column as improving."""
        if not book.improving:
            return None
        features = without_outliers(book.typed(frame), book.special)
        encoder = Encoder.fit(features, book)
        parameters = fit_logistic(encoder.encode(features), favourable)
        return TableOutcome(Scorecard.of(parameters[:-1], parameters[-1], encoder), book)

    def odds(self, frame: pd.DataFrame) -> np.ndarray:
        return self.card.score(self.book.typed(frame))

    def rise(self, actions: TableActions, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """In the log-odds, when these rows move to these points. A blank changes nothing real."""
        names = [name for name in self.book.improving if name in actions.frame]
        before = self.book.typed(actions.frame[names].take(rows))
        real = np.where(actions.left_blank(points), actions.allowed.home[rows], points)
        after = self.book.typed(actions.moved(rows, real)[names])
        rise = np.zeros(len(rows))
        for name in names:
            term = self.card.terms[name]
            rise += term.score(after[name]) - term.score(before[name])
        return rise
