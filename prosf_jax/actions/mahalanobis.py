"""The Mahalanobis cost, and its square."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import divide, dot, root
from prosf_jax._pytree import AnyArray, assign, record
from prosf_jax.actions.box import Box
from prosf_jax.actions.clipped import ClippedPath
from prosf_jax.actions.cost import BuiltInCost
from prosf_jax.actions.paths import Path, SquaredPath, StraightPath

_LEAST_VARIANCE = 1e-4
"""In any direction of the standardised data: moving where nobody varies is dear, yet finite."""


@record
class Mahalanobis(BuiltInCost):
    """`sqrt(step' M step)` for a positive definite (d, d) `metric`, or its (d,) diagonal.

    Examples:
        >>> float(Mahalanobis([1.0, 4.0])(jnp.zeros(2), jnp.array([3.0, 2.0])))
        5.0
    """

    metric: Array

    def __init__(self, metric: ArrayLike) -> None:
        matrix = _checks.floats("metric", metric)
        if matrix.ndim not in (1, 2) or len(set(matrix.shape)) > 1 or matrix.size == 0:
            raise ValueError(f"metric must have shape (d,) or (d, d); got shape {matrix.shape}")
        _checks.require_finite("metric", matrix)
        if matrix.ndim == 1:
            _checks.require("metric", matrix, "above 0", lambda v: v > 0)
        elif (known := _checks.concrete(matrix)) is not None:
            _check_definite(known.astype(float))
        assign(self, metric=matrix)

    @classmethod
    def from_data(cls, x: ArrayLike, *, diagonal: bool = False) -> "Mahalanobis":
        """Measure moves in standard deviations of `x`: the metric is its inverse covariance.

        A direction in which `x` hardly varies (a constant or repeated column, or more columns than
        rows) is given a hundredth of a standard deviation. `diagonal` ignores correlations.
        """
        data = _checks.rows(x)
        if len(data) < 2:
            raise ValueError(f"x needs at least 2 rows to have a covariance; got {len(data)}")
        _checks.require_finite("x", data)
        # Taking out the first row makes a constant column exactly zero, whatever its size.
        centred = data - data[:1]
        centred -= centred.mean(axis=0, keepdims=True)
        spread = root(jnp.sum(centred**2, axis=0) / (len(data) - 1))
        if diagonal:
            return cls(divide(1.0, spread**2, 1 / _LEAST_VARIANCE))
        scale = jnp.where(spread > 0, spread, 1.0)
        standard = centred / scale[np.newaxis]
        variances, axes = jnp.linalg.eigh(dot(standard.T, standard) / (len(data) - 1))
        inverse = dot(axes / jnp.maximum(variances, _LEAST_VARIANCE)[np.newaxis], axes.T)
        return cls((inverse + inverse.T) / (2 * jnp.outer(scale, scale)))

    def __call__(self, row: Array, moved_row: Array) -> Array:
        """The cost of moving one row."""
        step = jnp.subtract(moved_row, row)
        if self.metric.ndim == 1:
            return root(dot(step**2, self.metric))
        return root(jnp.sum(dot(step, self.metric) * step, axis=-1))

    def _check(self, num_features: int) -> None:
        if len(self.metric) != num_features:
            shape = self.metric.shape
            raise ValueError(f"the metric has shape {shape}, but x has {num_features} features")

    def _path(self, row: Array, weights: Array, box: Box) -> Path | None:
        if box.bounded and not box.only_frozen:
            if self.metric.ndim == 2:
                return None
            return ClippedPath.build(row, weights, self.metric, box)
        free = box.high > box.low if box.only_frozen else box.free
        weights = jnp.where(free, weights, 0.0)
        # Squaring very large or very small weights would leave the floating-point range.
        size = jax.lax.stop_gradient(jnp.abs(weights).max())
        weights = weights / jnp.where(size > 0, size, 1.0)
        if self.metric.ndim == 1:
            direction = weights / self.metric
        else:
            identity = jnp.eye(len(row), dtype=row.dtype)
            block = jnp.where(free[:, np.newaxis] & free[np.newaxis], self.metric, identity)
            solved = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(block), weights)
            direction = jnp.where(free, solved, 0.0)
        # Measuring the direction that was found, not the ideal one, keeps gain and cost exact
        # when an ill-conditioned solve is not.
        direction = divide(direction, self(jnp.zeros_like(row), direction))
        return StraightPath(row, direction, size * dot(weights, direction))


@record
class Squared(BuiltInCost):
    """`step' M step`, which makes short moves cheap. `metric` is as in `Mahalanobis`.

    Examples:
        >>> float(Squared([1.0, 4.0])(jnp.zeros(2), jnp.array([3.0, 2.0])))
        25.0
    """

    _norm: Mahalanobis

    def __init__(self, metric: ArrayLike) -> None:
        assign(self, _norm=Mahalanobis(metric))

    @property
    def metric(self) -> Array:
        return self._norm.metric

    def __call__(self, row: Array, moved_row: Array) -> Array:
        """The cost of moving one row."""
        return self._norm(row, moved_row) ** 2

    def _check(self, num_features: int) -> None:
        self._norm._check(num_features)

    def _path(self, row: Array, weights: Array, box: Box) -> Path | None:
        path = self._norm._path(row, weights, box)
        return None if path is None else SquaredPath(path)


@record
class Asymmetric(BuiltInCost):
    """A diagonal `Mahalanobis` cost with one metric for rises, and another for falls."""

    up: Array
    down: Array

    def __init__(self, up: ArrayLike, down: ArrayLike) -> None:
        assign(self, up=Mahalanobis(up).metric, down=Mahalanobis(down).metric)

    def __call__(self, row: Array, moved_row: Array) -> Array:
        return self._towards(jnp.subtract(moved_row, row))(row, moved_row)

    def _towards(self, direction: Array) -> Mahalanobis:
        return Mahalanobis(jnp.where(direction > 0, self.up, self.down))

    def _check(self, num_features: int) -> None:
        self._towards(self.up)._check(num_features)

    def _path(self, row: Array, weights: Array, box: Box) -> Path | None:
        return self._towards(weights)._path(row, weights, box)


def _check_definite(metric: np.ndarray) -> None:
    advice = "Mahalanobis.from_data(x) builds one, also from singular data"
    diagonal = np.diag(metric)
    if (diagonal > 0).all():
        scaled = metric / np.sqrt(np.outer(diagonal, diagonal))
        if not np.allclose(scaled, scaled.T, rtol=0, atol=1e-4):
            raise ValueError(f"metric must be symmetric; {advice}")
        if np.linalg.eigvalsh(scaled)[0] > 1e-12:
            return
    raise ValueError(f"metric must be positive definite, or some moves would be free; {advice}")


def diagonal_if_possible(matrices: AnyArray) -> AnyArray:
    """Diagonal matrices as vectors, in which form they keep the exact solvers under bounds."""
    known = _checks.concrete(matrices)
    if known is None:
        return matrices
    diagonals = np.einsum("...ii->...i", known)
    return diagonals if np.count_nonzero(known) == diagonals.size else matrices
