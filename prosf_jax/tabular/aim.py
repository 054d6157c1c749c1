"""What a cutoff is chosen for: the least cost of errors, or a rate of approval."""

from dataclasses import dataclass

import numpy as np

from prosf_jax import _checks
from prosf_jax.learning.threshold import Reachable, cheapest_cut, cut_for_approval


@dataclass(frozen=True)
class DecisionAim:
    """`prices` begin with a false acceptance's. An `approval_rate` is that after gaming."""

    prices: tuple[float, float] = (1.0, 1.0)
    approval_rate: float | None = None

    @staticmethod
    def of(
        false_acceptance: float, false_rejection: float, approval_rate: float | None = None
    ) -> "DecisionAim":
        prices = (
            float(_checks.parameter("false_acceptance_cost", false_acceptance)),
            float(_checks.parameter("false_rejection_cost", false_rejection)),
        )
        if approval_rate is None:
            return DecisionAim(prices)
        share = "a share between 0 and 1, such as 0.6"
        _checks.require("approval_rate", approval_rate, share, lambda v: (v > 0) & (v < 1))
        if prices != (1.0, 1.0):
            raise ValueError(
                "give either the costs of the two errors or an approval rate, not both"
            )
        return DecisionAim(prices, float(approval_rate))

    def weights(self, favourable: np.ndarray) -> np.ndarray:
        """What an error on each row costs."""
        return np.where(favourable, self.prices[1], self.prices[0])

    def constant(self, favourable: np.ndarray) -> bool:
        """Whether accepting everyone costs less than accepting nobody."""
        return bool(self.weights(favourable) @ np.where(favourable, 1, -1) > 0)

    def cut(self, reachable: Reachable, standing: np.ndarray, favourable: np.ndarray) -> float:
        """The least accepted score. By cost, it is no worse than a constant if nobody games."""
        if self.approval_rate is not None:
            return cut_for_approval(reachable, self.approval_rate)
        return cheapest_cut([reachable], favourable, self.weights(favourable), standing=standing)
