"""The tabular model, which the estimator, the command line and a saved file all hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from prosf_jax.agents import Population
from prosf_jax.agents.population import REGIMES
from prosf_jax.data.encoding import Column, Encoder
from prosf_jax.data.rulebook import RuleBook
from prosf_jax.data.scorecard import Scorecard
from prosf_jax.learning import History, Trained
from prosf_jax.learning.comparison import first_rational, fit_baselines
from prosf_jax.learning.training import TrainingOptions, fit
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.models import Linear


@dataclass(frozen=True)
class Assumptions:
    reach: float = 3.0
    noise: float = 0.05
    seed: int = 0

    def regimes(self) -> dict[str, Population]:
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


class TableTrainer:
    """Encodes a labelled table once, and trains tabular models on it."""

    def __init__(
        self,
        features: pd.DataFrame,
        favourable: np.ndarray,
        movable: Mapping[str, Column],
        assumptions: Assumptions,
        prices: tuple[float, float] = (1.0, 1.0),
        sample_weight: np.ndarray | None = None,
    ) -> None:
        priced = np.where(favourable, prices[1], prices[0])
        self._weight = priced if sample_weight is None else priced * sample_weight
        self.encoder = Encoder.fit(features, movable)
        self._x, self._favourable = self.encoder.encode(features), favourable
        self._assumptions, self._prices = assumptions, prices
        self._key = jax.random.key(assumptions.seed)

    def train(self, people: Population, options: TrainingOptions) -> tuple[TabularModel, History]:
        trained = self._fit(people, options)
        return self._tabular(trained.model), trained.history

    def baselines(self, people: Population) -> dict[str, TabularModel]:
        defend = partial(self._fit, options=TrainingOptions())
        models = fit_baselines(*self._prepare(people), self._key, first_rational(people), defend)
        return {name: self._tabular(model) for name, model in models.items()}

    def _fit(self, people: Any, options: TrainingOptions) -> Trained:  # noqa: ANN401
        return fit(*self._prepare(people), self._key, options)

    def _prepare(self, people: Population) -> tuple[Any, TrainingSet]:
        blank, encoder = Linear(np.zeros(self._x.shape[1], np.float32), 0.0), self.encoder
        labelled = self._x, self._favourable
        return prepare(blank, *labelled, people, encoder.cost, encoder.rules, None, self._weight)

    def _tabular(self, model: Linear) -> TabularModel:
        card = Scorecard.of(model, self.encoder)
        book = RuleBook(self.encoder.priced, card.categories)
        return TabularModel(card, book, self._assumptions, prices=self._prices)
