"""What a cutoff is chosen for: the least cost of errors, or a rate of approval."""

from dataclasses import dataclass

import numpy as np

from prosf_jax import _checks
from prosf_jax._labels import accepting_all_is_better


@dataclass(frozen=True)
class DecisionAim:
    """`prices` begin with a false acceptance's. An `approval_rate` is that after gaming."""

    prices: tuple[float, float] = (1.0, 1.0)
    approval_rate: float | None = None

    @staticmethod
    def of(
        false_acceptance: float | None,
        false_rejection: float | None,
        approval_rate: float | None = None,
        usual: tuple[float, float] = (1.0, 1.0),
    ) -> "DecisionAim":
        """A price that is not given is the `usual` one, such as a saved model's."""
        usual = usual if approval_rate is None else (1.0, 1.0)
        false_acceptance = usual[0] if false_acceptance is None else false_acceptance
        false_rejection = usual[1] if false_rejection is None else false_rejection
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
        return accepting_all_is_better(favourable, self.weights(favourable))

    def safety_weights(self, favourable: np.ndarray) -> np.ndarray:
        """With an approval rate there are no prices, so they are those at which constants tie.

        A safe cutoff then has a bad rate no higher than approving at random would.
        """
        if self.approval_rate is None:
            return self.weights(favourable)
        return np.where(favourable, 1 - favourable.mean(), favourable.mean())
