"""The tabular model, which the estimator, the command line and a saved file all hold."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.scorecard import Scorecard

if TYPE_CHECKING:
    from prosf_jax.agents import Population


@dataclass(frozen=True)
class Assumptions:
    """If only a `reach_range` is known, `reach` is its middle."""

    reach: float = 3.0
    noise: float = 0.05
    seed: int = 0
    reach_range: tuple[float, float] | None = None

    @staticmethod
    def of(reach: float | tuple[float, float], noise: float, seed: int) -> "Assumptions":
        if not isinstance(reach, tuple | list):
            return Assumptions(reach, noise, seed)
        if len(reach) != 2 or not 0 <= reach[0] < reach[1] < np.inf:
            raise ValueError(f"a range of reaches must rise from 0 or more; got {reach}")
        return Assumptions(sum(reach) / 2, noise, seed, (float(reach[0]), float(reach[1])))

    @property
    def reaches(self) -> tuple[float, ...]:
        """Those that are taken as equally likely."""
        ends = self.reach_range
        return (self.reach,) if ends is None else (ends[0], self.reach, ends[1])

    def regimes(self) -> dict[str, "Population"]:
        from prosf_jax.agents.population import REGIMES, Population  # Only now, as it needs JAX.

        return {
            name: Population.regime(name, reach=self.reach, noise=self.noise) for name in REGIMES
        }


@dataclass(frozen=True)
class TabularModel:
    """A model in a table's own units, with the rules of its columns and what it was trained for.

    `labels` end with the favourable one, and `prices` begin with a false acceptance's.
    `typical` is an accepted applicant, and `fingerprints` are of the training rows.
    """

    card: Scorecard | BoostedTrees
    book: RuleBook
    assumptions: Assumptions
    labels: tuple[Any, Any] = (0, 1)
    prices: tuple[float, float] = (1.0, 1.0)
    population: str = "mixed"
    typical: dict[str, Any] = field(default_factory=dict)
    fingerprints: tuple[int, ...] = field(default=(), repr=False)

    @property
    def kind(self) -> str:
        if isinstance(self.card, BoostedTrees):
            return "boosted"
        return "scorecard" if self.card.binned else "linear"

    def shifted(self, cut: float) -> "TabularModel":
        """Accepting what scored `cut` or more. Whole points stay whole."""
        cut = float(np.ceil(cut)) if self.kind == "scorecard" else cut
        return replace(self, card=replace(self.card, intercept=self.card.intercept - cut))

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.card.score(self.book.typed(frame))
