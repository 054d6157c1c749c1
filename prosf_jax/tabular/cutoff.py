"""Where a model's scores are accepted."""

from typing import NamedTuple

import numpy as np

from prosf_jax._odds import expit, logit

_LEAST_MISS = 1e-300


class Cutoff(NamedTuple):
    """Scores are accepted from `value` up, or with a `side` of -1 down.

    With `probability`, searches work in log-odds, since probabilities are flat far out.
    With `strict`, a score of exactly `value` is rejected.
    """

    value: float = 0.0
    side: int = 1
    probability: bool = False
    strict: bool = False

    def oriented(self, scores: np.ndarray) -> np.ndarray:
        """Scores in the units that searches work in, which rise towards acceptance."""
        if self.probability:
            scores = logit(scores.clip(1e-300, 1 - 1e-15))
        return self.side * scores

    @property
    def threshold(self) -> float:
        """The value in those units."""
        return float(self.oriented(np.array(self.value)))

    def at_threshold(self, threshold: float) -> "Cutoff":
        value = self.side * threshold
        return self._replace(value=float(expit(value) if self.probability else value))

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """Oriented scores less the threshold, which is at least 0 exactly for the accepted."""
        ahead = self.side * (scores - self.value)
        accepted = ahead > 0 if self.strict else ahead >= 0
        margin = self.oriented(scores) - self.threshold
        return np.where(accepted, np.maximum(margin, 0), np.minimum(margin, -_LEAST_MISS))
