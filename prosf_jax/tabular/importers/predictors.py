"""What a scikit-learn-style model says of itself, also from inside a search or a pipeline."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, listing
from prosf_jax.learning.history import Trained
from prosf_jax.tabular.cutoff import LOGIT, Cutoff, check_probability
from prosf_jax.tabular.importers.adapters import Predict, Predictor, Scoring, libraries_of


def best_of(model: Predictor) -> Predictor:
    """What a fitted search, such as `GridSearchCV`, decides by; or what training chose."""
    if isinstance(model, Trained):
        return model.model
    return best_of(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def final_estimator(model: Predictor) -> Predictor:
    """The part that makes the decisions."""
    model = best_of(model)
    return final_estimator(model[-1]) if hasattr(model, "named_steps") else model


def scores_of(model: Predictor, favourable: object, cutoff: float | None) -> tuple[Predict, Cutoff]:
    """How to score a table with `model`, and where those scores are accepted."""
    if isinstance(model, Scoring):
        if model.link is None and cutoff is None:
            raise ValueError("this model needs a cutoff, the least score that is accepted")
        limit = Cutoff(0.5 if cutoff is None else cutoff, link=model.link)
        if model.link:
            check_probability(limit.value)
        return model.score, limit
    if not hasattr(model, "predict"):
        if not callable(model):
            raise TypeError(
                "model must have a predict method, or be a function from a table to scores; "
                f"got {type(model).__name__}"
            )
        if cutoff is None:
            raise ValueError("a function needs a cutoff, the least score that is accepted")
        return model, Cutoff(cutoff)
    if type(model).__name__ == "Booster":  # Its scores are the probabilities of class 1.
        predict = model.inplace_predict if hasattr(model, "inplace_predict") else model.predict
        return predict, Cutoff(0.5 if cutoff is None else cutoff)
    if not hasattr(model, "classes_"):
        if cutoff is None:
            raise ValueError("the model has no classes_: fit it, or pass a cutoff on predict")
        return model.predict, Cutoff(cutoff)
    classes = np.asarray(model.classes_).tolist()
    if favourable not in classes or len(classes) != 2:
        raise ValueError(
            f"the model must have two classes, one of them {favourable!r}; "
            f"it has {listing(classes)}"
        )
    index = classes.index(favourable)
    # A model with a threshold of its own knows better than one half.
    last = final_estimator(model)
    is_tuned = cutoff is None and (hasattr(last, "best_threshold_") or hasattr(last, "threshold"))
    if hasattr(model, "predict_proba") and not is_tuned:
        limit = Cutoff(0.5 if cutoff is None else cutoff, link=LOGIT)
        check_probability(limit.value)
        return lambda table: np.asarray(model.predict_proba(table))[:, index], limit
    if hasattr(model, "decision_function") and not is_tuned:
        return lambda table: (2 * index - 1) * model.decision_function(table), Cutoff(cutoff or 0.0)
    if cutoff is not None:
        raise ValueError("the model gives only decisions, so it takes no cutoff")
    return decisions_of(model, favourable)


def sums_of(model: Predictor, of_class: int) -> Predict | None:
    """What may be its probabilities of that class before their link, if it gives such a thing."""
    if isinstance(model, Scoring):
        return model.sums
    if not hasattr(model, "decision_function"):
        return None
    return lambda table: (2 * of_class - 1) * np.ravel(model.decision_function(table))


def decisions_of(model: Predictor, favourable: object) -> tuple[Predict, Cutoff]:
    return lambda table: np.asarray(model.predict(table)) == favourable, Cutoff(0.5)


class ModelColumns(NamedTuple):
    """The columns of a table that a model reads. It takes them under `labels`, or as an array."""

    names: list[str]
    labels: list[object] | None

    @staticmethod
    def of(model: Predictor, original: object, table: pd.DataFrame) -> "ModelColumns":
        """By the names that it was fitted with, or by position. `table` is made from `original`."""
        labels = {}
        if isinstance(original, pd.DataFrame):
            labels = dict(zip(table, original.columns, strict=True))
        fitted = _feature_names(model)
        stated = model.width if isinstance(model, Scoring) else getattr(model, "n_features_in_", 0)
        width = len(fitted) or stated or table.shape[1]
        matches = {name: column_called(table, name) for name in fitted}
        absent = [name for name, match in matches.items() if match is None]
        if labels and fitted and not absent:
            names = [str(matches[name]) for name in fitted]
            is_ours = isinstance(model, Scoring)  # It asks for a column as it spells it.
            return ModelColumns(
                names, list(fitted) if is_ours else [labels[name] for name in names]
            )
        if labels and fitted and not fitted[0].startswith("Column_"):  # LightGBM names an array so.
            raise ValueError(f"the model needs the columns {listing(absent)}")
        if width != table.shape[1]:
            raise ValueError(
                f"the model takes {width} features by position, but the table has {table.shape[1]}"
            )
        takes_array = not labels or fitted or stated
        return ModelColumns(list(table), None if takes_array else list(labels.values()))

    def scorer(self, predict: Predict) -> Predict:
        """As a function of the whole table."""
        return lambda rows: predict(self.select(rows))

    def select(self, rows: pd.DataFrame) -> pd.DataFrame | np.ndarray:
        read = rows[self.names]
        return read.to_numpy() if self.labels is None else read.set_axis(self.labels, axis=1)


def _feature_names(model: Predictor) -> list[str]:
    if isinstance(model, Scoring):
        return list(model.names)
    if "catboost" in libraries_of(model) and not all(map(str.isdigit, model.feature_names_)):
        return list(model.feature_names_)
    if type(model).__name__ != "Booster":
        return list(map(str, getattr(model, "feature_names_in_", ())))
    return list(
        model.feature_name() if hasattr(model, "feature_name") else model.feature_names or ()
    )
