"""Training the three kinds of tabular model on a labelled table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax._execution.threads import map_threads
from prosf_jax.agents import Population
from prosf_jax.data.dataset import hold_out
from prosf_jax.data.schema.columns import warp
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning.additive import Fitted, LinearForm, fit_additive
from prosf_jax.learning.boosting import Boosting
from prosf_jax.learning.card_form import MOST_BINS, CardForm
from prosf_jax.learning.cutoff import Improvement
from prosf_jax.learning.history import History
from prosf_jax.learning.logistic import fit_calibration, fit_logistic
from prosf_jax.learning.search_set import SearchSet
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import is_partly_movable
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.derivation import derivation_of
from prosf_jax.tabular.model import KINDS, TabularModel
from prosf_jax.tabular.odds import CardScale, Odds
from prosf_jax.tabular.outcome import TableOutcome
from prosf_jax.tabular.scorecard import Scorecard

_MOST_ODDS = 50.0  # Between the prices that an approval rate implies.
_MOST_FOR_ODDS = 20_000
_LEAST_TO_VALIDATE = 100  # With fewer rows, checkpoints are chosen on the training rows.
_LEAST_FOR_DEEP_TREES = 1000


class TableTrainer:
    """Encodes a labelled table once, and trains models of one kind on it.

    Attributes:
        book: The rules, with every cost spelt out.
        outcome: How real changes move the labels, if any do.
        unfitted: The rows whose scores a model's fit does not flatter, to choose cutoffs on.
    """

    def __init__(
        self,
        features: pd.DataFrame,
        favourable: np.ndarray,
        book: RuleBook,
        assumptions: Assumptions,
        aim: DecisionAim,
        kind: str,
        sample_weight: np.ndarray | float = 1.0,
        pdo: float = CardScale.pdo,
    ) -> None:
        _checks.choice("model", kind, KINDS)
        encoder = Encoder.fit(features, book)
        self.book = replace(book, movable=encoder.priced, codes=encoder.categories, guessed=False)
        self._kind = kind
        self._pdo = pdo
        self._assumptions = assumptions
        self._aim = (
            aim if aim.approval_rate is None else _priced(aim, features, favourable, encoder)
        )
        self._encoder = encoder if kind == "linear" else encoder.unscaled()
        self._actions = TableActions.of(features, self._encoder)
        self.outcome = TableOutcome.fit(features, favourable, self.book)
        weight = self._aim.weights(favourable) * sample_weight
        self._rows = SearchSet(
            x=self._encoder.encode(features),
            favourable=favourable,
            weight=weight / weight.mean(),
            places=np.arange(len(features)),
            actions=(self._actions.allowed,),
            cost_of_type=np.zeros(1, int),
            travels=np.zeros((len(features), 1)),
            shares=np.ones(1),
            derivation=derivation_of(self._actions) if self.book.following else None,
        )
        self._fitting = self._validation = self._rows
        if len(features) >= _LEAST_TO_VALIDATE:
            share = TrainingOptions.validation
            held = hold_out("the table", self._rows.places, favourable, assumptions.seed, share)
            self._fitting = self._rows.take(np.flatnonzero(~held))
            self._validation = self._rows.take(np.flatnonzero(held))
        self.unfitted = (self._validation if kind == "boosted" else self._rows).places

    @property
    def partly_movable(self) -> bool:
        return is_partly_movable(self._rows.movable)

    def fit_starts(self) -> None:
        """Fit and keep the ordinary models from which descent begins. Boosting needs none."""
        if self._kind != "boosted":
            _ = self._ordinary

    def ordinary(self, frozen: bool = False) -> TabularModel:
        """Fitted to the rows as they stand; if `frozen`, to only the columns that cannot move."""
        models = self._ordinary_trees if self._kind == "boosted" else self._ordinary
        return self._tabular(models["frozen" if frozen else "undefended"])

    def defended(
        self, people: Population, options: TrainingOptions, *, safe: bool
    ) -> tuple[TabularModel, History]:
        """If `safe`, its checkpoints are compared at safe cutoffs."""
        improvement = None
        if self.outcome is not None:
            rise = partial(self.outcome.rise, self._actions)
            improvement = Improvement(self.outcome.odds(self._actions.frame), rise)
        travels = travels_of(people)
        fitting, validation = (
            replace(
                rows,
                cost_of_type=np.zeros(len(travels), int),
                travels=np.broadcast_to(travels, (len(rows.x), len(travels))),
                shares=np.array(people.shares, float),
                safe=safe and self._aim.approval_rate is None,
                improvement=improvement,
            )
            for rows in (self._fitting, self._validation)
        )
        seed = self._assumptions.seed
        if self._kind == "boosted":
            history = self._boosting.fit(fitting, validation, options, seed)
        else:
            starts = self._form.starts(fitting, self._ordinary)
            history = fit_additive(starts, fitting, validation, options, seed)
        blanked = [column.features[0] for column in fitting.columns if column.empties is not None]
        return self._tabular(history.chosen.model, blanked), history

    @cached_property
    def _directions(self) -> list[int | None]:
        """For each feature, the way that its rule says its points must run."""
        directions: list[int | None] = [None] * len(self._encoder.names)
        for part, span in self._encoder.spans:
            directions[span[0]] = self.book.monotone.get(part.name)
        return directions

    @property
    def _signs(self) -> np.ndarray:
        return np.array([direction or 0 for direction in self._directions])

    @property
    def _boosting(self) -> Boosting:
        if len(self._rows.x) < _LEAST_FOR_DEEP_TREES:
            return Boosting(depth=2, learning_rate=0.15, directions=self._signs)
        return Boosting(directions=self._signs)

    @cached_property
    def _form(self) -> LinearForm:
        if self._kind == "linear":
            return LinearForm(self._signs)
        spans = self._encoder.spans
        categories = [span for part, span in spans if isinstance(part, Category)]
        codes = [
            warp(np.array(part.special), part.rule).astype(np.float32).tolist()
            if isinstance(part, Number)
            else ()
            for part, span in spans
            for _ in span
        ]
        rows = self._rows
        return CardForm.of(rows.x, rows.favourable, MOST_BINS, self._directions, categories, codes)

    @cached_property
    def _ordinary(self) -> dict[str, Fitted]:
        rows = self._rows if self._kind == "linear" else self._rows.at_most(2**17)
        return self._form.ordinary_models(rows.x, rows.favourable, rows.weight, rows.movable)

    @cached_property
    def _ordinary_trees(self) -> dict[str, Ensemble]:
        def fit(name: str) -> Ensemble:
            arguments = self._fitting, self._validation, TrainingOptions(), self._assumptions.seed
            return self._boosting.fit(*arguments, frozen=name == "frozen").chosen.model

        names = ["undefended", "frozen"] if self.partly_movable else ["undefended"]
        return dict(zip(names, map_threads(fit, names), strict=True))

    def _in_table_units(
        self, model: Fitted | Ensemble, blanked: Sequence[int]
    ) -> Scorecard | BoostedTrees:
        if isinstance(model, Ensemble):
            return BoostedTrees.of(model, self._encoder)
        if not isinstance(model.form, CardForm):
            return Scorecard.of(model.weights, model.bias, self._encoder)
        rows = self._rows
        points = model.form.in_whole_points(model, rows.x, rows.favourable, blanked, self._pdo)
        return Scorecard.of_bins(model.form.edges, points, self._encoder, rows.x.mean(axis=0))

    def _tabular(self, model: Fitted | Ensemble, blanked: Sequence[int] = ()) -> TabularModel:
        """`blanked` are the features that it was trained to expect people to leave blank."""
        card = self._in_table_units(model, blanked)
        return TabularModel(card, self.book, self._assumptions, prices=self._aim.prices)

    def calibrated(self, model: TabularModel) -> TabularModel:
        """With the odds that its scores have among rows that do not flatter it."""
        rows = self.unfitted[:: 1 + len(self.unfitted) // _MOST_FOR_ODDS]
        scores = model.score(self._actions.frame.take(rows))
        return replace(model, odds=Odds(*fit_calibration(scores, self._rows.favourable[rows])))


def _priced(
    aim: DecisionAim, features: pd.DataFrame, favourable: np.ndarray, encoder: Encoder
) -> DecisionAim:
    """With the prices at which a logistic regression would approve the share that it asks for."""
    assert aim.approval_rate is not None
    x = encoder.encode(features)
    parameters = fit_logistic(x, favourable)
    odds = np.exp(np.quantile(x @ parameters[:-1] + parameters[-1], 1 - aim.approval_rate))
    return replace(aim, prices=(float(np.clip(odds, 1 / _MOST_ODDS, _MOST_ODDS)), 1.0))
