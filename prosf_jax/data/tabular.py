"""The tabular model, which the estimator, the command line and a saved file all hold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prosf_jax.data.rulebook import RuleBook
from prosf_jax.data.scorecard import Scorecard

if TYPE_CHECKING:
    from prosf_jax.agents import Population


@dataclass(frozen=True)
class Assumptions:
    reach: float = 3.0
    noise: float = 0.05
    seed: int = 0

    def regimes(self) -> dict[str, "Population"]:
        from prosf_jax.agents.population import REGIMES, Population  # Only now, as it needs JAX.

        return {
            name: Population.regime(name, reach=self.reach, noise=self.noise) for name in REGIMES
        }


@dataclass(frozen=True)
class TabularModel:
    """A model in a table's own units, with the rules of its columns and what it was trained for.

    `labels` end with the favourable one, and `prices` begin with a false acceptance's.
    """

    card: Scorecard
    book: RuleBook
    assumptions: Assumptions
    labels: tuple[Any, Any] = (0, 1)
    prices: tuple[float, float] = (1.0, 1.0)
    population: str = "mixed"

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.card.score(self.book.typed(frame))
