"""Classifiers that are not trained against gaming."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import cast
from prosf_jax.learning.coordinates import Coordinates, raised
from prosf_jax.learning.objectives import static_loss
from prosf_jax.learning.rounds import Schedule, default_optimiser, descend
from prosf_jax.learning.sample import Sample, hold_out
from prosf_jax.learning.threshold import best_shift
from prosf_jax.models.linear import Affine, Linear
from prosf_jax.response.geometry import Model

_STEPS = 2000


def without_training(model: Model, sample: Sample, key: Array) -> dict[str, Model]:
    """The majority, the undefended model, and that model at its best threshold."""
    plain, constant = undefended(model, sample, key), majority(sample.x, sample.favourable)
    return {
        "majority": sample.affine(constant.weights, constant.bias),
        "undefended": plain,
        "shifted": raised(plain, best_shift(plain, sample, key)),
    }


def majority(x: Array, favourable: Array) -> Linear:
    """Accept everyone or no one, whichever is right more often."""
    bias = 1.0 if np.mean(np.asarray(favourable)) > 0.5 else -1.0
    return Linear(jnp.zeros(x.shape[1], x.dtype), bias)


def undefended(model: Model, sample: Sample, key: Array) -> Model:
    """A model like the given one, fitted to the rows as they stand.

    A linear one is logistic regression. Any other descends from the given weights, and stops
    where its cross-entropy on a tenth of the rows, held out, is least.
    """
    if isinstance(model, Affine):
        fitted = logistic_regression(sample.inputs(), sample.favourable)
        return sample.affine(fitted.weights, fitted.bias)
    share = max(0.1, 4 / len(sample.x))
    fitting, judging = map(sample.take, hold_out(sample.favourable, share, key))
    schedule = Schedule("static", default_optimiser(model, _STEPS), _STEPS, _STEPS // 50, 256)
    reached = (candidate for candidate, _ in descend("given", model, fitting, schedule, key))
    loss = jax.jit(static_loss)
    return min(reached, key=lambda candidate: float(loss(candidate, judging)))


def logistic_regression(x: Array, favourable: Array, ridge: float = 1.0) -> Linear:
    """Logistic regression on the standardised features, with a ridge penalty."""
    from sklearn.linear_model import LogisticRegression

    coordinates = Coordinates.of(x)
    standard = np.asarray(x, float) - np.asarray(coordinates.centre)
    standard /= np.asarray(coordinates.spread)
    solver = "newton-cholesky" if x.shape[1] <= 1000 else "newton-cg"
    fitted = LogisticRegression(C=1 / ridge, solver=solver, tol=1e-6)
    fitted.fit(standard, np.asarray(favourable))
    return coordinates.original(cast(Linear(fitted.coef_[0], fitted.intercept_[0]), x.dtype))
