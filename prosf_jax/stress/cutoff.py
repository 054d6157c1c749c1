"""Between a model's own scores and the core's, which are accepted from 0."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_LEAST_MISS = 1e-30  # Keeps a rejection below 0 in single precision.


class Cutoff(NamedTuple):
    """Scores are accepted from `value` up, or with a `side` of -1 down.

    With `probability`, margins are in log-odds, since probabilities are flat far out.
    With `strict`, a score of exactly `value` is rejected.
    """

    value: float = 0.0
    side: int = 1
    probability: bool = False
    strict: bool = False

    def margin(self, score: np.ndarray) -> np.ndarray:
        margin = plain = self.side * (score - self.value)
        if self.probability:
            margin = self.side * (logit(score.clip(1e-300, 1 - 1e-15)) - logit(self.value))
        accepted = plain > 0 if self.strict else plain >= 0
        return np.where(accepted, np.maximum(margin, 0), np.minimum(margin, -_LEAST_MISS))

    def score_at(self, margin: np.ndarray) -> np.ndarray:
        change = self.side * margin.astype(float)
        return expit(logit(self.value) + change) if self.probability else self.value + change
