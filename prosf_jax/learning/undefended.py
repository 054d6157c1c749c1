"""Classifiers that are not trained against gaming."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.devices import refuse_traced
from prosf_jax._labels import accepting_all_is_better
from prosf_jax._pytree import PyTree
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.loop import Schedule, default_optimiser, descend
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.threshold import best_shift
from prosf_jax.learning.training_set import TRACED, TrainingSet
from prosf_jax.models import Affine, Linear, Model, shift_threshold
from prosf_jax.models.model import ignoring, unwrapped

M = TypeVar("M")
_STEPS = 2000


def simple_baselines(
    fit: Callable[[bool], M], tune: Callable[[M], M], *, partly_movable: bool
) -> dict[str, M]:
    """An ordinary model as it is and at its best cutoff, and one that nobody can game at its own.

    `fit(frozen)` gives an ordinary model, of only the features that cannot move if `frozen`.
    """
    plain = fit(False)
    models = {"undefended": plain, "shifted": tune(plain)}
    return models | {"frozen": tune(fit(True))} if partly_movable else models


def without_training(model: Model, data: TrainingSet, key: Array) -> dict[str, PyTree]:
    """The majority, and the `simple_baselines` of the kind of model that the caller gave."""
    refuse_traced(TRACED, key)
    key = _checks.random_key(key, "to seed training")

    def fit(frozen: bool) -> Model:
        return on_frozen_features(model, data, key) if frozen else undefended(model, data, key)

    def tune(fitted: Model) -> Model:
        return shift_threshold(fitted, best_shift(data, fitted, key))

    constant = majority(data.x, data.mean(np.asarray(data.favourable)))
    models = {"majority": data.linear_type(constant.weights, constant.bias)}
    models |= simple_baselines(fit, tune, partly_movable=data.partly_movable)
    return {name: unwrapped(baseline) for name, baseline in models.items()}


def on_frozen_features(model: Model, data: TrainingSet, key: Array) -> Model:
    """The undefended model of the features that cannot move."""
    return ignoring(undefended(model, data.without(data.movable), key), data.movable)


def majority(x: Array, favourable: ArrayLike) -> Linear:
    """Accept everyone or no one, whichever is right more often, given the labels or their mean."""
    bias = 1.0 if accepting_all_is_better(np.asarray(favourable)) else -1.0
    return Linear(np.zeros(x.shape[1], x.dtype), bias)


def undefended(model: Model, data: TrainingSet, key: Array) -> Model:
    """A model like the given one, fitted to the rows as they stand.

    A linear one is logistic regression. Any other descends from the given weights, and stops
    where its cross-entropy on a tenth of the rows, held out, is least.
    """
    if isinstance(model, Affine):
        fitted = logistic_regression(
            data.inputs(), data.favourable, total=data.total, weight=data.weight
        )
        return data.linear_type(fitted.weights, fitted.bias)
    fitting, held_out = data.ungamed().split(max(0.1, 4 / data.count), key)
    optimiser = default_optimiser(model, _STEPS)
    schedule = Schedule(OBJECTIVES["response"], optimiser, _STEPS, _STEPS // 50, 256)
    reached = (candidate for candidate, _ in descend("given", model, fitting, schedule, key))
    sign = np.where(held_out.favourable, -1, 1)
    return min(reached, key=lambda m: held_out.mean(np.logaddexp(0, sign * held_out.scores(m))))
