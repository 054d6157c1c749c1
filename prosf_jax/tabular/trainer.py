"""Training tabular models on a labelled table."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.agents import Population, Rational
from prosf_jax.data.schema.columns import is_number
from prosf_jax.data.schema.constraints import cost_and_rules
from prosf_jax.data.schema.defaults import Profile
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning import History, fit_outcome
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.fingerprints import fingerprints
from prosf_jax.tabular.kinds import KINDS
from prosf_jax.tabular.model import Assumptions, TabularModel

_STAYERS = 0.1  # The share of people that a safe model expects not to game at all.
_MOST_ODDS = 50.0  # Between the prices that an approval rate implies.
_MOST_FOR_TYPICAL = 20_000


class TableTrainer:
    """Encodes a labelled table once, and trains tabular models of one kind on it.

    With `clip`, outliers are taken as the nearest other value.
    """

    def __init__(
        self,
        features: pd.DataFrame,
        favourable: np.ndarray,
        book: RuleBook,
        assumptions: Assumptions,
        aim: DecisionAim,
        kind: str = "linear",
        sample_weight: np.ndarray | None = None,
        *,
        clip: bool = True,
    ) -> None:
        _checks.choice("model", kind, KINDS)
        self._seen, self._favourable = fingerprints(features), np.asarray(favourable, bool)
        self._features = features = without_outliers(features, book) if clip else features
        encoder = Encoder.fit(features, book)
        self.book = replace(book, movable=encoder.priced, codes=encoder.categories, guessed=False)
        self._assumptions, self._key = assumptions, jax.random.key(assumptions.seed)
        self._aim = aim if aim.approval_rate is None else self._priced(aim.approval_rate, encoder)
        weight = self._aim.weights(self._favourable)
        self._weight = weight if sample_weight is None else weight * sample_weight
        self._kind = KINDS[kind](encoder, features, self._favourable)
        self._cost, self._rules = cost_and_rules(self._kind.encoder, features)

    def ordinary(self) -> dict[str, TabularModel]:
        """The "undefended" model, and if only some columns can move, the "frozen" one without."""
        data = self._prepare(None)
        return {
            name: self._tabular(self._kind.ordinary(data, self._key, frozen=name == "frozen"))
            for name in ("undefended", "frozen")[: 1 + data.partly_movable]
        }

    def rows_for_cutoffs(self) -> np.ndarray:
        return self._kind.for_cutoffs(self._prepare(None), self._key)

    def train(
        self, people: Population, options: TrainingOptions, *, safe: bool = True
    ) -> tuple[TabularModel, History]:
        """A `safe` model does not depend on being gamed: if nobody games, it beats a constant."""
        if safe:
            others = zip(np.array(people.shares) * (1 - _STAYERS), people.agents, strict=True)
            people = Population([(_STAYERS, Rational(cost_weight=1e30)), *others])
        constrained = safe and self._aim.approval_rate is None
        data = replace(self._prepare(people), must_beat_constant=constrained)
        trained = self._kind.defended(data, self._key, options)
        return self._tabular(trained.model), trained.history

    def _priced(self, rate: float, encoder: Encoder) -> DecisionAim:
        """With the prices at which a logistic regression would approve that share."""
        x: Any = encoder.encode(self._features)
        scores = np.asarray(logistic_regression(x, self._favourable)(x))  # type: ignore[arg-type]
        odds = np.clip(np.exp(np.quantile(scores, 1 - rate)), 1 / _MOST_ODDS, _MOST_ODDS)
        return DecisionAim((float(odds), 1.0), rate)

    def _prepare(self, people: Population | None) -> TrainingSet:
        kind, setting = self._kind, (people, self._cost, self._rules, None, self._weight)
        improving = [p.name in self.book.improving for p, span in kind.encoder.spans for _ in span]
        outcome = (
            fit_outcome(kind.x, self._favourable, improving) if people and any(improving) else None
        )
        return kind.as_seen(
            prepare(kind.blank, kind.x, self._favourable, *setting, outcome=outcome)[1]
        )

    def _tabular(self, model: object) -> TabularModel:
        card, every = self._kind.in_own_units(model), 1 + len(self._features) // _MOST_FOR_TYPICAL
        rows = self._features[::every]
        scores = card.score(rows)
        accepted = rows[scores >= min(0, np.quantile(scores, 0.9))]
        return TabularModel(
            card,
            self.book,
            self._assumptions,
            prices=self._aim.prices,
            typical={name: _typical(cells) for name, cells in accepted.items()},
            fingerprints=self._seen,
        )


def _typical(cells: pd.Series) -> float | str | None:
    """The median, or the commonest level. None stands for an empty cell."""
    if cells.isna().mean() > 0.5:
        return None
    return (
        float(cells.dropna().astype(float).quantile(0.5, "nearest"))
        if is_number(cells)
        else str(cells.mode()[0])
    )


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
