"""Classifiers that are not trained against gaming."""

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax.learning.coordinates import raised
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.rounds import Schedule, default_optimiser, descend
from prosf_jax.learning.sample import Sample
from prosf_jax.learning.threshold import best_shift
from prosf_jax.models.linear import Affine, Linear
from prosf_jax.response.geometry import Model

_STEPS = 2000


def without_training(model: Model, sample: Sample, key: Array) -> dict[str, Model]:
    """The majority, the undefended model, and that model at its best threshold."""
    plain = undefended(model, sample, key)
    constant = majority(sample.x, sample.team.joined(np.asarray(sample.favourable)))
    return {
        "majority": sample.affine(constant.weights, constant.bias),
        "undefended": plain,
        "shifted": raised(plain, best_shift(plain, sample, key)),
    }


def majority(x: Array, favourable: ArrayLike) -> Linear:
    """Accept everyone or no one, whichever is right more often."""
    bias = 1.0 if np.mean(np.asarray(favourable)) > 0.5 else -1.0
    return Linear(np.zeros(x.shape[1], x.dtype), bias)


def undefended(model: Model, sample: Sample, key: Array) -> Model:
    """A model like the given one, fitted to the rows as they stand.

    A linear one is logistic regression. Any other descends from the given weights, and stops
    where its cross-entropy on a tenth of the rows, held out, is least.
    """
    if isinstance(model, Affine):
        fitted = logistic_regression(sample.inputs(), sample.favourable, team=sample.team)
        return sample.affine(fitted.weights, fitted.bias)
    fitting, judging = sample.split(max(0.1, 4 / sample.team.span(len(sample.x))[1]), key)
    schedule = Schedule("static", default_optimiser(model, _STEPS), _STEPS, _STEPS // 50, 256)
    reached = (candidate for candidate, _ in descend("given", model, fitting, schedule, key))
    sign = np.where(judging.favourable, -1, 1)
    return min(reached, key=lambda own: judging.mean(np.logaddexp(0, sign * judging.scores(own))))
