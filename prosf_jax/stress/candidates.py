"""The models that a labelled table gives, each at the cutoff that its training rows choose."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.agents import Population, Rational
from prosf_jax.data.schema.defaults import without_outliers
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning.history import History
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.undefended import simple_baselines
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.stress.tuning import best_threshold
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.aim import Amounts, DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool, mixture
from prosf_jax.tabular.fingerprints import fingerprints
from prosf_jax.tabular.lowering import LoweredModel, lower
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.odds import CardScale
from prosf_jax.tabular.scorecard import Scorecard
from prosf_jax.tabular.trainer import TableTrainer
from prosf_jax.tabular.training_rows import usual_values

STEPS = 300
_NOT_GAMING = Population([(1.0, Rational(cost_weight=1e30))])  # No move is worth that much.
_SHARE_NOT_GAMING = 0.1  # As a defended model expects.


class Candidates:
    """`prosf train`, `compare` and the estimator all get their models here.

    Only the labels of the rows in `training` are read. With `clip`, a fit takes each outlier as
    the nearest other value. `amounts` multiply each row's prices.
    """

    def __init__(
        self,
        features: pd.DataFrame,
        favourable: np.ndarray,
        training: np.ndarray,
        book: RuleBook,
        people: ApplicantPool,
        aim: DecisionAim,
        kind: str,
        *,
        amounts: Amounts = 1.0,
        scale: CardScale = CardScale(),  # noqa: B008
        clip: bool = True,
        effort: float = 1.0,
    ) -> None:
        self._features = features
        self._truth = Truth(favourable, amounts=amounts)
        self._scale = scale
        self._training = training
        self._people = people
        self._aim = aim
        self._effort = effort
        fitted = features.take(training)
        self._trainer = TableTrainer(
            without_outliers(fitted, book.special) if clip else fitted,
            favourable[training],
            book,
            people.assumptions,
            aim,
            kind,
            self._truth.take(training).amounts,
            scale.pdo,
        )
        self.book = self._trainer.book
        self.tuning_rows = training[self._trainer.unfitted]

    @cached_property
    def _actions(self) -> TableActions:
        """Of every row, since people can switch to a level that only other rows have."""
        return TableActions.of(self._features, Encoder.fit(self._features, self.book).unscaled())

    def _truth_of(self, rows: np.ndarray) -> Truth:
        return self._truth.take(rows).with_outcome(self._trainer.outcome, self._features.take(rows))

    def game_of(self, model: LoweredModel, rows: np.ndarray) -> Game:
        """On those rows, of a model that has been lowered on the whole table."""
        return Game.of(model.take(rows), self._truth_of(rows), self._people, self._effort)

    def on_rows(self, rows: np.ndarray) -> Callable[[TabularModel], Game]:
        """Gives any of these models' games on those rows, which share what they can do."""
        actions = self._actions.take(rows)
        truth = self._truth_of(rows)
        games: dict[int, tuple[TabularModel, Game]] = {}  # The model stays, so that its id does.

        def game(model: TabularModel) -> Game:
            if id(model) not in games:
                lowered = lower(model, actions)
                games[id(model)] = model, Game.of(lowered, truth, self._people, self._effort)
            return games[id(model)][1]

        return game

    @cached_property
    def tuning(self) -> Callable[[TabularModel], Game]:
        return self.on_rows(self.tuning_rows)

    def _threshold(self, model: TabularModel, people: Population, *, safe: bool) -> float:
        return best_threshold(self.tuning(model), people, self._aim, safe=safe)

    @cached_property
    def _memory(self) -> dict[str, Any]:
        """What each model keeps of how it was made."""
        rows = self._features.take(self._training)
        made_on = {"fingerprints": fingerprints(rows), "usual": usual_values(rows)}
        return made_on | {"population": self._people.expected, "amount": self._aim.amount}

    def _finished(self, model: TabularModel) -> TabularModel:
        return replace(self._trainer.calibrated(model).on_scale(self._scale), **self._memory)

    def prepare(self) -> None:
        """Do the work that the models share, so that they can then be fitted side by side."""
        travels_of(self._people.population())
        self._trainer.fit_starts()

    def baselines(self, *, safe: bool = True) -> dict[str, tuple[TabularModel, float]]:
        """The `simple_baselines`, each as an ordinary model and its cutoff."""
        people = self._people.population()

        def fit(frozen: bool) -> tuple[TabularModel, float]:
            model = self._finished(self._trainer.ordinary(frozen))
            return model, model.cutoff

        return simple_baselines(
            fit,
            lambda fitted: (fitted[0], self._threshold(fitted[0], people, safe=safe)),
            partly_movable=self._trainer.partly_movable,
        )

    def against_rational(self) -> TabularModel:
        """As classical strategic classification would train it, with no regard for safety."""
        people = self._people.population("rational")
        model, _ = self._trainer.defended(people, TrainingOptions(steps=STEPS), safe=False)
        return model.shifted(self._threshold(model, people, safe=False))

    def defended(
        self, steps: int | None = None, progress: Callable[[float], object] | None = None
    ) -> tuple[TabularModel, History]:
        expected = self._people.population()
        people = mixture([(_SHARE_NOT_GAMING, _NOT_GAMING), (1 - _SHARE_NOT_GAMING, expected)])
        options = TrainingOptions(steps=steps or STEPS, progress=progress)
        model, history = self._trainer.defended(people, options, safe=True)
        if isinstance(model.card, Scorecard) and model.card.binned:
            model = replace(model, card=model.card.knowing(self._features))
        tuned_for = people if self._aim.approval_rate is None else expected
        model = model.shifted(self._threshold(model, tuned_for, safe=True))
        return self._finished(model).with_typical(self._features.take(self._training)), history
