"""scikit-learn's calibrated classifiers, whose decisions are those of the model inside them."""

from copy import copy
from functools import cache

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from prosf_jax._odds import logit
from prosf_jax.tabular.cutoff import Calibration
from prosf_jax.tabular.importers.adapters import Predictor
from prosf_jax.tabular.importers.predictors import best_of, final_estimator

_HALVINGS = 8  # Each takes the range to a 256th.
_FAR = 1e6  # For scores that are not probabilities.


def inner_model(model: Predictor) -> Predictor:
    """With any steps that come before the calibrated one."""
    model = best_of(model)
    if hasattr(model, "named_steps"):
        return Pipeline([*model.steps[:-1], ("inner", inner_model(model[-1]))])
    if (count := len(model.calibrated_classifiers_)) > 1:
        raise ValueError(
            f"it averages {count} calibrated models; with ensemble=False, it would hold only one"
        )
    inner = model.calibrated_classifiers_[0].estimator
    return best_of(inner.estimator if type(inner).__name__ == "FrozenEstimator" else inner)


class _GivenChances(ClassifierMixin, BaseEstimator):
    """Stands in for the inner model. A row holds its answer for the second class."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = classes

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        return np.c_[1 - rows, rows]


class _GivenScores(_GivenChances):
    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, 0]


def calibration_of(model: Predictor, inner: Predictor, of_class: int, side: int) -> Calibration:
    """For that class's probability, or if the inner model has none, its decision function."""
    has_chances = hasattr(inner, "predict_proba")
    has_scores = hasattr(inner, "decision_function")
    calibrated = copy(final_estimator(model).calibrated_classifiers_[0])
    calibrated.estimator = (_GivenScores if has_scores else _GivenChances)(model.classes_)

    def outer_scores(scores: np.ndarray) -> np.ndarray:
        answers = np.reshape(scores, (-1, 1)).astype(float)
        if has_scores:
            answers = logit(answers.clip(1e-300, 1 - 1e-16)) if has_chances else answers
            answers = answers if of_class else -answers
        elif not of_class:
            answers = 1 - answers
        return calibrated.predict_proba(answers)[:, of_class].reshape(np.shape(scores))

    @cache
    def inner_cutoff(cutoff: float) -> float:
        """The first score, in the direction of acceptance, that the calibration accepts."""
        low, high = (1e-15, 1 - 1e-15) if has_chances else (-_FAR, _FAR)
        rejected, accepted = (low, high) if side > 0 else (high, low)
        for _ in range(_HALVINGS):
            scores = np.linspace(rejected, accepted, 257)
            passes = side * (outer_scores(scores[1:-1]) - cutoff) >= 0
            first = np.append(passes, True).argmax()
            rejected, accepted = scores[first : first + 2]
        return float(accepted)

    return Calibration(outer_scores, inner_cutoff)
