"""What a table's rows deserve, before and after any real change."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.tabular.lowering import LoweredModel
from prosf_jax.tabular.outcome import TableOutcome


class Truth(NamedTuple):
    """Each row's label; and if some changes are real, the outcome model and the odds it gives."""

    favourable: np.ndarray
    outcome: TableOutcome | None = None
    odds: np.ndarray | None = None

    @staticmethod
    def of(favourable: np.ndarray, outcome: TableOutcome | None, frame: pd.DataFrame) -> "Truth":
        return Truth(favourable, outcome, None if outcome is None else outcome.odds(frame))

    @staticmethod
    def fitted(model: LoweredModel, favourable: np.ndarray) -> "Truth":
        """With an outcome model of that model's columns, if its rules call for one."""
        encoder = model.actions.encoder
        frame = model.actions.frame[[part.name for part in encoder.parts]]
        return Truth.of(favourable, TableOutcome.fit(frame, favourable, encoder.book), frame)

    def take(self, rows: np.ndarray) -> "Truth":
        odds = None if self.odds is None else self.odds[rows]
        return Truth(self.favourable[rows], self.outcome, odds)
