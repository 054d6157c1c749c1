"""Training tabular models on a labelled table."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from prosf_jax._pytree import record
from prosf_jax.agents import Population
from prosf_jax.data.columns import is_number
from prosf_jax.data.constraints import Following, cost_and_rules
from prosf_jax.data.defaults import Profile
from prosf_jax.data.encoding import Encoder
from prosf_jax.data.rulebook import RuleBook
from prosf_jax.data.scorecard import Scorecard
from prosf_jax.data.tabular import Assumptions, TabularModel
from prosf_jax.learning import History, Trained
from prosf_jax.learning.comparison import first_rational, fit_baselines
from prosf_jax.learning.training import TrainingOptions, fit
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.models import Linear, Model
from prosf_jax.response import ProjectedGradient


class TableTrainer:
    """Encodes a labelled table once, and trains tabular models on it."""

    def __init__(
        self,
        features: pd.DataFrame,
        favourable: np.ndarray,
        book: RuleBook,
        assumptions: Assumptions,
        prices: tuple[float, float] = (1.0, 1.0),
        sample_weight: np.ndarray | None = None,
    ) -> None:
        priced = np.where(favourable, prices[1], prices[0])
        self._weight = priced if sample_weight is None else priced * sample_weight
        self.encoder = Encoder.fit(features, book)
        self._x, self._favourable = self.encoder.encode(features), favourable
        self._cost, self._rules = cost_and_rules(self.encoder, features)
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
        blank, labelled = (
            Linear(np.zeros(self._x.shape[1], np.float32), 0.0),
            (self._x, self._favourable),
        )
        model, data = prepare(blank, *labelled, people, self._cost, self._rules, None, self._weight)
        if not self.encoder.book.following:
            return model, data
        data = replace(data, problem=replace(data.problem, solvers=(ProjectedGradient(),)))
        return model, _FollowingSet(**vars(data), following=Following.of(blank, self.encoder))

    def _tabular(self, model: Linear) -> TabularModel:
        card = Scorecard.of(model, self.encoder)
        book = replace(
            self.encoder.book, movable=self.encoder.priced, codes=card.categories, guessed=False
        )
        return TabularModel(card, book, self._assumptions, prices=self._prices)


@record
class _FollowingSet(TrainingSet):
    """The model stays linear in the columns, but is not so in those that people change."""

    following: Following

    @property
    def movable(self) -> np.ndarray:
        derived = dict(self.following.formulas)
        places = [span[0] for name, _, span in self.following.columns if name in derived]
        return super().movable | np.isin(np.arange(self.x.shape[1]), places)

    def as_seen(self, model: Model) -> Model:
        return replace(self.following, model=model)


def without_outliers(frame: pd.DataFrame, book: RuleBook) -> pd.DataFrame:
    """With each outlier replaced by the nearest other value, so that no one row decides a fit."""
    frame = frame.copy(deep=False)
    for name in frame:
        if is_number(frame[name]):
            profile = Profile.of(frame[name], book.special.get(name, ()))
            if profile.outliers.any():
                values = frame[name].astype(float)
                frame[name] = values.mask(profile.outliers, values.clip(profile.low, profile.high))
    return frame
