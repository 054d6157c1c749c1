"""What a table's rows deserve, before and after any real change."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.tabular.aim import Amounts
from prosf_jax.tabular.lowering import LoweredModel
from prosf_jax.tabular.outcome import TableOutcome


class Truth(NamedTuple):
    """Each row's label, and any `amounts` that are at stake.

    If some changes are real, it has the outcome model and the odds that it gives.
    """

    favourable: np.ndarray
    outcome: TableOutcome | None = None
    odds: np.ndarray | None = None
    amounts: Amounts = 1.0

    def with_outcome(self, outcome: TableOutcome | None, frame: pd.DataFrame) -> "Truth":
        return self._replace(outcome=outcome, odds=None if outcome is None else outcome.odds(frame))

    def fitted(self, model: LoweredModel) -> "Truth":
        """With an outcome model of that model's columns, if its rules call for one."""
        encoder = model.actions.encoder
        frame = model.actions.frame[[part.name for part in encoder.parts]]
        return self.with_outcome(TableOutcome.fit(frame, self.favourable, encoder.book), frame)

    def take(self, rows: np.ndarray) -> "Truth":
        odds = None if self.odds is None else self.odds[rows]
        amounts = self.amounts[rows] if isinstance(self.amounts, np.ndarray) else self.amounts
        return Truth(self.favourable[rows], self.outcome, odds, amounts)
