"""A scikit-learn classifier that is trained against gaming."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from prosf_jax import _checks
from prosf_jax.data.frames import as_frame, as_labels, ruled_features
from prosf_jax.data.schema.columns import with_missing_as_empty
from prosf_jax.data.schema.entries import TRENDS, Given
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.stress.candidates import Candidates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions, Reach
from prosf_jax.tabular.importers.reader import as_tabular
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.odds import CardScale
from prosf_jax.tabular.saved import load_model, save_model
from prosf_jax.tabular.scorecard import Scorecard

Table = Any  # A data frame, or anything that scikit-learn can make an array of.


class StrategicClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of two labels, for people who will change their columns to be accepted.

    `score` is accuracy on rows as they stand, which such a classifier gives up on purpose. Compare
    and tune it with `gamed_scorer`. Like `prosf train`, it expects a tenth of people not to game,
    clips outliers while fitting, and chooses a cutoff that is no worse than a constant decision if
    nobody games.

    Args:
        favourable: The label that people want; by default the later one in sorted order.
        rules: What may change: a TOML file's path, or the same as a dictionary. By default numbers
            move within the range seen, and categories and the likes of age do not.
        reach: The cost that acceptance is just worth; or the least and the most that it may be.
        noise: How well people know their cost of acceptance.
        population: Whom to anticipate: "rational", "behavioural" or "mixed".
        false_acceptance_cost: What accepting an unfavourable row costs.
        false_rejection_cost: What rejecting a favourable one does.
        steps: Optimiser steps, of which `prosf train` takes 300. Boosting takes none.
        random_state: Seeds the training: a number, a NumPy `RandomState`, or None for NumPy's own.
        model: "linear"; "scorecard", with few bins and whole points; or "boosted" trees.
        pdo: For a scorecard, the points that double the odds; by default 20.
        base_score: The total at which the odds are `base_odds`. By default the cutoff is 0 instead.
        base_odds: Good applicants to each bad one there; by default 50.

    Attributes:
        classes_: The two labels, sorted.
        favourable_: The one that people want.
        scorecard_: The model as a table of points, or None for trees.
        cutoff_: The least total that is accepted.
        notes_: Columns that were set aside, and which checkpoint was chosen.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> frame = pd.DataFrame({"pay": np.linspace(-4, 4, 400)})
        >>> repaid, rules = frame["pay"] > 0, {"pay": {"cost": 3.0}}  # A reach of 3 buys one unit.
        >>> model = psf.StrategicClassifier(rules=rules, population="rational").fit(frame, repaid)
        >>> model.predict(pd.DataFrame({"pay": [0.5, 1.5]})).tolist()
        [False, True]
    """

    def __init__(
        self,
        *,
        favourable: object = None,
        rules: Given = None,
        reach: Reach = Assumptions.reach,
        noise: float = Assumptions.noise,
        population: str = "mixed",
        false_acceptance_cost: float = 1.0,
        false_rejection_cost: float = 1.0,
        steps: int = TrainingOptions.steps,
        random_state: int | np.random.RandomState | None = 0,
        model: str = "linear",
        pdo: float | None = None,
        base_score: float | None = None,
        base_odds: float | None = None,
    ) -> None:
        self.favourable = favourable
        self.rules = rules
        self.reach = reach
        self.noise = noise
        self.population = population
        self.false_acceptance_cost = false_acceptance_cost
        self.false_rejection_cost = false_rejection_cost
        self.steps = steps
        self.random_state = random_state
        self.model = model
        self.pdo = pdo
        self.base_score = base_score
        self.base_odds = base_odds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Table, y: Table, sample_weight: Table = None) -> Self:
        """`sample_weight` multiplies what each row's error costs. Rows of weight 0 are unused."""
        assumptions = Assumptions.of(self.reach, self.noise, self._seed())
        people = ApplicantPool.of(assumptions, self.population)
        aim = DecisionAim.of(self.false_acceptance_cost, self.false_rejection_cost)
        scale = CardScale.of(self.model, self.pdo, self.base_score, self.base_odds)
        table = self._table(X, reset=True)
        classes, y = self._labels(table, y)
        wanted = classes.tolist()[1] if self.favourable is None else self.favourable
        wanted, good = as_labels(y, wanted, len(table))
        if (weight := _checks.weights(sample_weight, len(table))) is not None:
            kept = weight > 0
            table, good, weight = table[kept].reset_index(drop=True), good[kept], weight[kept]
            if len(set(good)) < 2:
                raise ValueError("only one class has a sample_weight above 0; training needs two")
        notes: list[Note] = []
        features, book = ruled_features(table, self.rules, notes)
        everyone = np.arange(len(table))
        amounts = 1.0 if weight is None else weight
        candidates = Candidates(
            features, good, everyone, book, people, aim, self.model, amounts=amounts, scale=scale
        )
        model, history = candidates.defended(_checks.count("steps", self.steps))
        labels = sorted(classes.tolist(), key=lambda label: label == wanted)
        self._adopt(replace(model, labels=tuple(labels)))
        self.notes_ = [*notes, ModelRemark.TRAINING(history=str(history))]
        self.classes_ = classes
        return self

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        return _checks.count("random_state", self.random_state, least=0)

    def _table(self, X: Table, *, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            X = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
        elif reset or hasattr(self, "n_features_in_"):
            validate_data(self, X, reset=reset, skip_check_array=True)
        table = as_frame(X)
        if reset:
            self._columns = list(table)
        return table.set_axis(self._columns, axis=1) if hasattr(self, "_columns") else table

    def _labels(self, table: pd.DataFrame, y: Table) -> tuple[np.ndarray, np.ndarray]:
        if y is None:
            raise ValueError(
                "StrategicClassifier requires y to be passed, but the target y is None"
            )
        y = column_or_1d(y, warn=True)
        check_consistent_length(table, y)
        if pd.isna(y).any():
            raise ValueError(f"Input y contains NaN or None, first in row {np.argmax(pd.isna(y))}")
        with np.errstate(invalid="ignore"):
            check_classification_targets(y)
        classes = np.unique(y)
        if type_of_target(y) != "binary":
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} labels"
            )
        if len(classes) < 2:
            raise ValueError(f"y has one class, {classes[0]}; training needs two")
        return classes, y

    def _adopt(self, model: TabularModel) -> None:
        self._model = model
        self.favourable_ = model.labels[1]
        self.cutoff_ = model.cutoff
        self.scorecard_ = model.card.table() if isinstance(model.card, Scorecard) else None

    def _fitted(self) -> TabularModel:
        check_is_fitted(self)
        return self._model

    def _points(self, X: Table) -> np.ndarray:
        model = self._fitted()
        return model.margins(with_missing_as_empty(self._table(X, reset=False), model.missing))

    def decision_function(self, X: Table) -> np.ndarray:
        """Positive for `classes_[1]`. It is the total less the cutoff, or minus that."""
        points = self._points(X)
        return points if self.classes_[1] == self.favourable_ else -points

    def predict(self, X: Table) -> np.ndarray:
        accepted = self._points(X) >= 0
        return self.classes_[(accepted == (self.classes_[1] == self.favourable_)).astype(int)]

    def save(self, folder: str | PathLike[str]) -> None:
        """Write `folder/model.json`, which `load`, `prosf predict` and `prosf audit` read."""
        save_model(self._fitted(), Path(folder))

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """A fitted classifier, from `save` or `prosf train --out`. It matches columns by name.

        A model that a command saved predicts 1 for the favourable outcome, and 0 for the other.
        """
        model = load_model(Path(folder))
        rules = {
            name: _stated(name, name not in model.levels, model.book) for name in model.card.numeric
        }
        self = cls(
            favourable=model.labels[1],
            rules=rules,
            reach=model.assumptions.stated_reach,
            noise=model.assumptions.noise,
            population=model.population,
            false_acceptance_cost=model.prices[0],
            false_rejection_cost=model.prices[1],
            random_state=model.assumptions.seed,
            model=model.kind,
        )
        self._adopt(model)
        self.classes_ = np.array(sorted(model.labels))
        self.notes_ = []
        return self


@as_tabular.register
def _estimator_as_tabular(model: StrategicClassifier, table: pd.DataFrame) -> TabularModel:
    return model._fitted()


def _stated(name: str, numeric: bool, book: RuleBook) -> dict[str, object]:
    """A rule as it would be written, so that a loaded classifier can be fitted again."""
    entry = book.about(name).stated
    if name in book.special:
        entry["special"] = list(book.special[name])
    if name in book.derived:
        return entry | {"derived": book.derived[name].text}
    if name in book.monotone:
        entry["monotone"] = {way: word for word, way in TRENDS.items()}[book.monotone[name]]
    entry |= {"frozen": name not in book.movable, "category": not numeric}
    if (rule := book.movable.get(name)) is None:
        return entry
    unwritten = ("log", "fillable", "cost", "cost_down") if rule.log else ("log", "fillable")
    for key, value in vars(rule).items():
        # These would be guessed if they were left out.
        guessed = key == "cost_blank" or (numeric and key in ("lower", "upper", "whole"))
        if guessed or (key in rule.stated and key not in unwritten):
            entry[key] = value
    return entry
