"""The default outcome model of a table, in its own units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.tabular.scorecard import Scorecard
from prosf_jax.tabular.trainer import without_outliers


@dataclass(frozen=True)
class TableOutcome:
    """As `fit_outcome`: `odds` are of the favourable label, and only some columns move them."""

    odds: Scorecard
    book: RuleBook

    @staticmethod
    def fit(frame: pd.DataFrame, favourable: Any, book: RuleBook) -> "TableOutcome | None":  # noqa: ANN401
        """None unless the rules mark a column as improving."""
        if not book.improving:
            return None
        features = without_outliers(book.typed(frame), book)
        encoder = Encoder.fit(features, book)
        x: Any = encoder.encode(features)
        return TableOutcome(Scorecard.of(logistic_regression(x, favourable), encoder), book)

    def before(self, frame: pd.DataFrame) -> np.ndarray:
        return self.odds.score(self.book.typed(frame))

    def rise(self, old: Mapping[str, np.ndarray], new: Mapping[str, np.ndarray]) -> Any:  # noqa: ANN401
        """In the log-odds, when the columns that can move go from `old` to `new`."""
        terms = ((name, self.odds.terms[name]) for name in self.book.improving if name in old)
        return sum(own.score(pd.Series(new[n])) - own.score(pd.Series(old[n])) for n, own in terms)
