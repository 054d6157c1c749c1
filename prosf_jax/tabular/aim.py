"""What a cutoff is chosen for: the least cost of errors, or a rate of approval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax._labels import accepting_all_is_better
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.evaluation.outcomes import Outcomes

Amounts = np.ndarray | float


@dataclass(frozen=True)
class DecisionAim:
    """`prices` begin with a false acceptance's. An `approval_rate` is that after gaming.

    `amount` names what multiplies each row's prices.
    """

    prices: tuple[float, float] = (1.0, 1.0)
    approval_rate: float | None = None
    amount: str | None = None

    @staticmethod
    def of(
        false_acceptance: float | None,
        false_rejection: float | None,
        approval_rate: float | None = None,
        usual: tuple[float, float] = (1.0, 1.0),
        amount: str | None = None,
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
            return DecisionAim(prices, amount=amount)
        share = "a share between 0 and 1, such as 0.6"
        _checks.require("approval_rate", approval_rate, share, lambda v: (v > 0) & (v < 1))
        if amount is not None:
            raise ValueError(
                "an amount multiplies the costs of errors, so it takes no approval rate"
            )
        if prices != (1.0, 1.0):
            raise ValueError(
                "give either the costs of the two errors or an approval rate, not both"
            )
        return DecisionAim(prices, float(approval_rate))

    @property
    def is_priced(self) -> bool:
        return self.prices != (1.0, 1.0) or self.amount is not None

    def weights(self, favourable: np.ndarray, amounts: Amounts = 1.0) -> np.ndarray:
        """What an error on each row costs."""
        return np.where(favourable, self.prices[1], self.prices[0]) * amounts

    def costs(self, outcomes: Outcomes, favourable: np.ndarray, amounts: Amounts) -> np.ndarray:
        """What each row is expected to cost."""
        return np.dot(self.prices, outcomes.errors(favourable)) * amounts

    def constant(self, favourable: np.ndarray, amounts: Amounts = 1.0) -> bool:
        """Whether accepting everyone costs less than accepting nobody."""
        return accepting_all_is_better(favourable, self.weights(favourable, amounts))

    def safety_weights(self, favourable: np.ndarray, amounts: Amounts = 1.0) -> np.ndarray:
        """With an approval rate there are no prices, so they are those at which constants tie.

        A safe cutoff then has a bad rate no higher than approving at random would.
        """
        if self.approval_rate is None:
            return self.weights(favourable, amounts)
        return np.where(favourable, 1 - favourable.mean(), favourable.mean())


def checked_amounts(cells: pd.Series, favourable: np.ndarray) -> np.ndarray:
    if not is_number(cells):
        raise ValueError(f"the amount {cells.name!r} must hold numbers")
    amounts = numbers_of(cells)
    if (wrong := ~((amounts >= 0) & (amounts < np.inf))).any():
        found = "is empty" if np.isnan(amounts[wrong][0]) else f"is {amounts[wrong][0]:g}"
        raise ValueError(
            f"the amount {cells.name!r} must be 0 or more in every row; in row "
            f"{wrong.argmax() + 1} of the data it {found} ({wrong.sum():,} such rows)"
        )
    if not (amounts[favourable].any() and amounts[~favourable].any()):
        raise ValueError(f"the amount {cells.name!r} is 0 in every row with one of the outcomes")
    return amounts
