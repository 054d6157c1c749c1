"""A model that can only be asked for scores, such as a scikit-learn pipeline."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax._text import listing
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.data.schema.formulas import with_derived
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.models import BlackBox
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.tabular.importers.estimators import final_estimator
from prosf_jax.tabular.importers.trees.trees import check_probability

Scorer = Callable[[pd.DataFrame], Any]

_MOST_ASKED = 100_000  # Rows in one call of the model.
_MOST_ROWS = 2**24  # A row's number is a feature, so single precision must hold it.


def read_predictor(
    model: Any,  # noqa: ANN401
    favourable: object,
    cutoff: float | None,
) -> tuple[Scorer, Cutoff]:
    """How to score a table with `model`, and where those scores are accepted."""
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
    at = classes.index(favourable)
    # A model with a threshold of its own knows better than one half.
    last = final_estimator(model)
    own = cutoff is None and (hasattr(last, "best_threshold_") or hasattr(last, "threshold"))
    if hasattr(model, "predict_proba") and not own:
        limit = Cutoff(0.5 if cutoff is None else cutoff, probability=True)
        check_probability(limit.value)
        return lambda table: np.asarray(model.predict_proba(table))[:, at], limit
    if hasattr(model, "decision_function") and not own:
        return lambda table: (2 * at - 1) * model.decision_function(table), Cutoff(cutoff or 0.0)
    if cutoff is not None:
        raise ValueError("the model gives only decisions, so it takes no cutoff")
    return read_decisions(model, favourable)


def read_decisions(model: Any, favourable: object) -> tuple[Scorer, Cutoff]:  # noqa: ANN401
    return lambda table: np.asarray(model.predict(table)) == favourable, Cutoff(0.5)


def encode_black_box(
    scorer: Scorer,
    frame: pd.DataFrame,
    columns: Encoder,
    cutoff: Cutoff,
    seed: int,
    standing: np.ndarray,
) -> EncodedModel:
    """The features are the columns that can move, and a row's number, which stands for the rest."""
    if len(frame) > _MOST_ROWS:
        raise ValueError(f"a black box is audited on at most {_MOST_ROWS:,} rows; use a sample")
    movable, encoder = columns.priced, columns.movable()
    typed = RuleBook({}, encoder.categories).typed
    x = np.column_stack([encoder.encode(typed(frame)), np.arange(len(frame))]).astype(np.float32)
    spans = encoder.spans
    arrays = {name: cells.array for name, cells in frame.items()}
    # A row that has each level, to copy it from in the table's own type.
    examples = {part.name: x[:, span].argmax(axis=0) for part, span in spans}

    def table_of(points: np.ndarray) -> pd.DataFrame:
        rows = points[:, -1].astype(int)
        table, changed = (
            {name: cells.take(rows) for name, cells in arrays.items()},
            points != x[rows],
        )
        for part, span in spans:
            block, altered = points[:, span], changed[:, span].any(axis=1)
            if isinstance(part, Category):
                source = np.where(altered, examples[part.name][block.argmax(axis=1)], rows)
                table[part.name] = arrays[part.name].take(source)
            elif part.name in movable:
                table[part.name] = _moved_numbers(part, table[part.name], block, altered)
        moved = pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in table.items()})
        if following := columns.book.following:
            return with_derived(moved, frame.take(rows), following, columns.book.special)
        return moved

    def margins(points: np.ndarray) -> np.ndarray:
        rows = points[:, -1].astype(int)
        score, moved = standing[rows], np.flatnonzero((points != x[rows]).any(axis=1))
        for first in range(0, len(moved), _MOST_ASKED):
            asked = moved[first : first + _MOST_ASKED]
            score[asked] = checked_scores(scorer, table_of(points[asked]))
        return cutoff.margin(score)

    return EncodedModel(BlackBox(margins, seed), x, encoder, columns, frame, standing, cutoff)


def _moved_numbers(part: Number, cells: Any, block: np.ndarray, moved: np.ndarray) -> np.ndarray:  # noqa: ANN401
    values = np.where(moved, part.decode(block), cells.to_numpy(float, na_value=np.nan))
    whole = (
        part.rule is not None and part.rule.whole and cells.dtype.name.startswith(("int", "uint"))
    )
    return values.astype(np.int64) if whole else values


def checked_scores(scorer: Scorer, table: pd.DataFrame) -> np.ndarray:
    scores = np.asarray(scorer(table), float)
    if scores.shape != (len(table),):
        raise ValueError(f"the model must give one score per row; got shape {scores.shape}")
    if not np.isfinite(scores).all():
        row = table.iloc[np.argmin(np.isfinite(scores))].to_dict()
        raise ValueError(
            f"the model's score is not finite for {row}; if that row is impossible, say so "
            "with lower and upper limits in the rules"
        )
    return scores
