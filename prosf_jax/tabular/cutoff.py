"""Where a model's scores are accepted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from prosf_jax._odds import expit, logit

_LEAST_MISS = 1e-300


class Link(NamedTuple):
    """From a probability to the sum that a model computes, and back."""

    to_sum: Callable[[np.ndarray], np.ndarray]
    to_probability: Callable[[np.ndarray], np.ndarray]


LOGIT = Link(logit, expit)
LINKS = {
    "logit": LOGIT,
    "probit": Link(lambda p: scipy.special.ndtri(p), lambda z: scipy.special.ndtr(z)),
    "cloglog": Link(lambda p: np.log(-np.log1p(-p)), lambda z: -np.expm1(-np.exp(np.fmin(z, 9)))),
}


class Calibration(NamedTuple):
    """From the scores of a model inside another to the outer one's, and back for its `cutoff`."""

    outer_scores: Callable[[np.ndarray], np.ndarray]
    inner_cutoff: Callable[[float], float]
    cutoff: float = 0.5


class Cutoff(NamedTuple):
    """Scores are accepted from `value` up, or with a `side` of -1 down.

    With a `link`, scores are probabilities. Searches work in its sums, which are not flat far out.
    With `strict`, a score of exactly `value` is rejected.
    With a `calibration`, scores are those of an inner model, and results show the outer one's.
    """

    value: float = 0.0
    side: int = 1
    link: Link | None = None
    strict: bool = False
    calibration: Calibration | None = None

    def oriented(self, scores: np.ndarray) -> np.ndarray:
        """Scores in the units that searches work in, which rise towards acceptance."""
        if self.link:
            scores = self.link.to_sum(scores.clip(1e-300, 1 - 1e-15))
        return self.side * scores

    def unoriented(self, sums: np.ndarray) -> np.ndarray:
        return self.link.to_probability(self.side * sums) if self.link else self.side * sums

    def shown(self, scores: np.ndarray) -> np.ndarray:
        return self.calibration.outer_scores(scores) if self.calibration else scores

    @property
    def shown_value(self) -> float:
        return float(self.calibration.cutoff if self.calibration else self.value) + 0.0

    @property
    def threshold(self) -> float:
        """The value in the units of searches."""
        return float(self.oriented(np.array(self.value)))

    def at_threshold(self, threshold: float) -> "Cutoff":
        cutoff = self._replace(value=float(self.unoriented(np.array(threshold))))
        if self.calibration is None:
            return cutoff
        # A calibration may be flat, and then no cutoff divides the scores that it merges.
        calibration = self.calibration._replace(cutoff=float(self.shown(np.array(cutoff.value))))
        return self._replace(
            value=calibration.inner_cutoff(calibration.cutoff), calibration=calibration
        )

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """Oriented scores less the threshold, which is at least 0 exactly for the accepted."""
        ahead = self.side * (scores - self.value)
        accepted = ahead > 0 if self.strict else ahead >= 0
        margin = self.oriented(scores) - self.threshold
        return np.where(accepted, np.maximum(margin, 0), np.minimum(margin, -_LEAST_MISS))


def check_probability(cutoff: float) -> None:
    if not 0 < cutoff < 1:
        raise ValueError(f"cutoff is a probability, so it must be in (0, 1); got {cutoff:g}")
