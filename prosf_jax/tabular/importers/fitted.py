"""A fitted model or a function: as trees, as a sum over columns, or else as a black box."""

from dataclasses import replace

import numpy as np

from prosf_jax.report.model_notes import BlackBoxReason, ModelRemark
from prosf_jax.tabular.cutoff import check_probability
from prosf_jax.tabular.importers.adapters import Predict, Predictor, Scoring
from prosf_jax.tabular.importers.pipelines import recognise
from prosf_jax.tabular.importers.predictors import (
    ModelColumns,
    decisions_of,
    final_estimator,
    scores_of,
    sums_of,
)
from prosf_jax.tabular.importers.recovery import recover
from prosf_jax.tabular.importers.request import Request, cutoff_of_trees
from prosf_jax.tabular.importers.trees.reading import is_tree_model
from prosf_jax.tabular.lowering import LoweredModel, NotAdditiveError, Scorer

_AGREEMENT = 1e-4  # Between the probabilities as they are read, and the model's own.


def read_predictor(
    request: Request, model: Predictor, columns: ModelColumns, favourable: object
) -> LoweredModel:
    """With no cutoff, the decisions on the rows as they stand are those of `model.predict`."""
    predict, cutoff = scores_of(model, favourable, request.cutoff)
    cutoff = cutoff._replace(side=request.side)
    of_class = list(model.classes_).index(favourable) if hasattr(model, "classes_") else 1
    trees = None
    reason: str | None = request.refuted
    if hasattr(final_estimator(model), "calibrated_classifiers_"):
        inside = _calibrated(request, model, columns, predict, cutoff.value, of_class)
        if isinstance(inside, LoweredModel):
            return inside
        reason = inside
    elif is_tree_model(final_estimator(model)):
        try:
            trees, preprocess = recognise(model, columns.select(request.table))
            check_probability(cutoff.value)
            cutoff = cutoff_of_trees(cutoff, trees, of_class)
        except ValueError as error:
            trees, reason = None, str(error)
    coded = () if trees is None or hasattr(model, "named_steps") else trees.nodes.coded
    actions = request.actions(
        columns.names, coded, model.levels if isinstance(model, Scoring) else {}
    )
    lowered = LoweredModel.of(columns.scorer(predict), actions, cutoff)
    if request.cutoff is None and request.side > 0 and hasattr(model, "classes_"):
        decide, at_half = decisions_of(model, favourable)
        decisions = LoweredModel.of(columns.scorer(decide), actions, at_half)
        if differing := np.sum((decisions.margins >= 0) != (lowered.margins >= 0)):
            return request.black_box(decisions, BlackBoxReason.PREDICT(count=differing))
    if trees is not None:
        inputs = columns.scorer(lambda selected: trees.inputs(preprocess(selected)))
        try:
            _check_reading(trees.probabilities(inputs(request.table)), lowered.scores, of_class)
            return request.with_trees(lowered, trees, inputs, of_class)
        except ValueError as error:
            reason = str(error)
    sums = sums_of(model, of_class)
    return _additive(request, lowered, sums and columns.scorer(sums), reason)


def _additive(
    request: Request, model: LoweredModel, sums: Scorer | None, reason: str | None
) -> LoweredModel:
    """Recovered if it can be. If not, a `reason` that is known already comes first."""
    if np.isin(model.scores, (0, 1)).all():
        return request.black_box(model, reason or BlackBoxReason.DECISIONS())
    try:
        if request.refuted is None:
            return recover(model, sums, request.notes)
    except NotAdditiveError as error:
        reason = reason or error.args[0]
    return request.black_box(model, reason or "")


def _calibrated(
    request: Request,
    model: Predictor,
    columns: ModelColumns,
    predict: Predict,
    cutoff: float,
    of_class: int,
) -> LoweredModel | str:
    """Through the model inside it; or else the reason why not."""
    from prosf_jax.tabular.importers.calibrated import calibration_of, inner_model

    try:
        inner = inner_model(model)
    except ValueError as error:
        return str(error)
    calibration = calibration_of(model, inner, of_class, request.side)._replace(cutoff=cutoff)
    # In `predict`, a tie goes to the first class.
    is_strict = request.cutoff is None and request.side > 0 and of_class == 1
    value = calibration.inner_cutoff(np.nextafter(0.5, 1) if is_strict else cutoff)
    inside = replace(request, cutoff=value, notes=[])
    wanted = inner.classes_[of_class]
    lowered = read_predictor(inside, inner, columns, wanted)
    chances = columns.scorer(predict)(request.table)
    is_rising = chances[lowered.scores.argmax()] >= chances[lowered.scores.argmin()]
    is_same = np.allclose(calibration.outer_scores(lowered.scores), chances, 0, _AGREEMENT)
    if not (is_rising and is_same):
        return BlackBoxReason.CALIBRATION()
    request.notes += [
        ModelRemark.CALIBRATED(kind=type(final_estimator(inner)).__name__),
        *inside.notes,
    ]
    return replace(lowered, cutoff=lowered.cutoff._replace(calibration=calibration, strict=False))


def _check_reading(read: np.ndarray, original: np.ndarray, of_class: int) -> None:
    if wrong := np.sum(np.abs((read if of_class else 1 - read) - original) > _AGREEMENT):
        raise ValueError(
            f"its trees, as they were read, score {wrong:,} of the rows differently from the model "
            "itself; if a column's numbers are codes, say category = true in its rules"
        )
