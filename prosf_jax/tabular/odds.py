"""What a score says of the odds, and the scale that a scorecard is asked to have."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prosf_jax._odds import expit


class Odds(NamedTuple):
    """The log-odds of the favourable outcome are `intercept + slope * score`, if nobody games.

    For a model that gives probabilities, the score here is the sum that it computes.
    """

    intercept: float
    slope: float

    @property
    def points_to_double(self) -> float | None:
        return float(np.log(2) / self.slope) if self.slope else None

    def chance_of_default(self, scores: np.ndarray) -> np.ndarray:
        return expit(-self.intercept - self.slope * scores)

    def raised(self, points: float) -> "Odds":
        """For scores that are so much higher."""
        return self._replace(intercept=self.intercept - self.slope * points)


@dataclass(frozen=True)
class CardScale:
    """`pdo` points double the odds. At any `base_score`, they are `base_odds` to 1."""

    pdo: float = 20.0
    base_score: float | None = None
    base_odds: float = 50.0

    @staticmethod
    def of(
        kind: str, pdo: float | None, base_score: float | None, base_odds: float | None
    ) -> "CardScale":
        from prosf_jax import _checks  # Only now, since it imports JAX.

        if kind != "scorecard" and (pdo, base_score, base_odds) != (None, None, None):
            raise ValueError(f"pdo, base_score and base_odds are for a scorecard; got {kind!r}")
        if base_score is None and base_odds is not None:
            raise ValueError("base_odds are the odds at a base_score, so give that too")
        if base_score is not None:
            _checks.require_finite("base_score", base_score)
        pdo = CardScale.pdo if pdo is None else pdo
        _checks.require("pdo", pdo, "from 5 to 10,000", lambda v: (v >= 5) & (v <= 10_000))
        odds = _checks.parameter(
            "base_odds", CardScale.base_odds if base_odds is None else base_odds
        )
        return CardScale(float(pdo), base_score, float(odds))

    def offset(self, odds: Odds) -> float:
        """The whole points to add to scores that have these odds, to put the base in its place."""
        if self.base_score is None:
            return 0.0
        if odds.slope <= 0:  # A card that ranks nobody is taken to have the scale that was asked.
            odds = odds._replace(slope=np.log(2) / self.pdo)
        at_base_odds = (np.log(self.base_odds) - odds.intercept) / odds.slope
        return float(np.round(self.base_score - at_base_odds))
