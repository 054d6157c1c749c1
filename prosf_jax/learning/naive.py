"""Classifiers that take no notice of gaming."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import cast
from prosf_jax.learning.coordinates import Coordinates
from prosf_jax.models.linear import Linear


def majority(x: Array, favourable: Array) -> Linear:
    """Accept everyone or no one, whichever is right more often."""
    bias = 1.0 if np.mean(np.asarray(favourable)) > 0.5 else -1.0
    return Linear(jnp.zeros(x.shape[1], x.dtype), bias)


def undefended(x: Array, favourable: Array) -> Linear:
    """Logistic regression on the standardised features, with a unit ridge penalty."""
    from sklearn.linear_model import LogisticRegression

    coordinates = Coordinates.of(x)
    standard = np.asarray(x, float) - np.asarray(coordinates.centre)
    standard /= np.asarray(coordinates.spread)
    solver = "newton-cholesky" if x.shape[1] <= 1000 else "newton-cg"
    fitted = LogisticRegression(solver=solver, tol=1e-6).fit(standard, np.asarray(favourable))
    return coordinates.original(cast(Linear(fitted.coef_[0], fitted.intercept_[0]), x.dtype))
