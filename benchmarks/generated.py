"""Generated tables. No real row is among them."""

import numpy as np

import prosf_jax as psf


def table(rows: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Two Gaussian classes. They differ most in the first features."""
    random = np.random.default_rng(seed)
    favourable = random.random(rows) < 0.6
    x = random.standard_normal((rows, features), np.float32)
    for column, gap in enumerate(np.geomspace(1.5, 0.2, features)):
        x[:, column] += np.float32(gap) * favourable
    return x, favourable


def uneven_cost(features: int) -> psf.Mahalanobis:
    """The first feature is ten times cheaper to change than the rest."""
    return psf.Mahalanobis(np.r_[0.04, np.full(features - 1, 4.0)])
