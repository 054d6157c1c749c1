"""A scikit-learn scorer of accuracy after gaming."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from prosf_jax import _checks
from prosf_jax.data.schema.rulebook import Given
from prosf_jax.stress.entry import favourable_rows, with_own_outcome
from prosf_jax.stress.models import encode
from prosf_jax.stress.sweeps import rates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.model import Assumptions


@dataclass(frozen=True)
class _Scorer:
    assumptions: Assumptions
    population: str
    rules: Given
    favourable: object
    prices: tuple[float, float]

    def __call__(self, model: Any, frame: Any, labels: Any) -> float:  # noqa: ANN401
        favourable, good = favourable_rows(model, labels, self.favourable, len(frame))
        encoded = encode(model, frame, favourable, None, 1, self.rules, self.assumptions.seed, [])
        people = self.assumptions.regimes()[self.population]
        found = rates(with_own_outcome(encoded, good).against(people).respond(people), good)
        lost = np.dot(self.prices, [found["false_acceptances"], found["false_rejections"]])
        return float(1 - lost / np.dot(self.prices, [1 - good.mean(), good.mean()]))


def gamed_scorer(
    *,
    reach: float = Assumptions.reach,
    noise: float = Assumptions.noise,
    population: str = "mixed",
    rules: Given = None,
    favourable: object = None,
    false_acceptance_cost: float = 1.0,
    false_rejection_cost: float = 1.0,
    seed: int = 0,
) -> Callable[[Any, Any, Any], float]:
    """A scikit-learn scorer of accuracy after gaming, with each row weighted by its error's cost.

    It has its own `reach`, so that every candidate of a search meets the same people. The other
    arguments are those of `audit`, and it takes the same models.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> frame = pd.DataFrame({"pay": np.linspace(-4, 4, 400)})
        >>> repaid, rules = frame["pay"] > 0, {"pay": {"cost": 3.0}}  # A reach of 3 buys one unit.
        >>> scorer = psf.gamed_scorer(rules=rules, population="rational")
        >>> [round(scorer(psf.Linear([1.0], -bar), frame, repaid), 3) for bar in (0.0, 1.0)]
        [0.875, 1.0]
    """
    assumptions = Assumptions(reach, noise, seed)
    _checks.choice("population", population, assumptions.regimes())
    prices = DecisionAim.of(false_acceptance_cost, false_rejection_cost).prices
    return _Scorer(assumptions, population, rules, favourable, prices)
