"""Maximum likelihood within ranges, with standard errors, for any likelihood of independent rows.

Call it in double precision: near-deterministic choices make the likelihood very sharp.
"""

import operator
from collections.abc import Callable
from dataclasses import field
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.blocks import block_indices
from prosf_jax._pytree import STATIC, as_pytree, record

LogLikelihood = Callable[[dict[str, Array], Any], Array]
"""Given the parameters by name and a pytree of rows, the log-likelihood of each row."""
_Block = tuple[object, Array]  # Rows, and a mask of those that are not padding.

_BLOCK = 1024  # Rows at a time, which bounds memory and lets any number share one program.
_TOLERANCE = 0.01  # A change in the total log-likelihood below this is negligible.
_RESTARTS = 4
_FLAT = 1e-12  # Curvature below this share of the greatest is rounding.
# Errors are measured in spans. A parameter's span is the width of its range, or this if logged.
_LOG_SPAN = 4.0
_UNIDENTIFIED = 0.25  # A 95% interval with this standard error is as wide as the span.


class Range(NamedTuple):
    """Where a parameter starts, and its limits."""

    start: float
    low: float
    high: float
    log: bool = False  # Whether to search over its logarithm.
    shrinks: bool = False  # Whether it is reset to `low` if unidentified, and not to `start`.


class MaximumLikelihood(NamedTuple):
    """Attributes are as in `Fit`; `log_likelihood` is the mean over rows."""

    values: dict[str, float]
    standard_errors: dict[str, float]
    unidentified: tuple[str, ...]
    at_limit: tuple[str, ...]
    log_likelihood: float
    converged: bool


@record
class _Likelihood:
    """The likelihood of one block of rows, at a point that has logarithms where `logged`."""

    function: LogLikelihood
    names: tuple[str, ...] = field(metadata=STATIC)
    logged: tuple[bool, ...] = field(metadata=STATIC)

    def total(self, point: Array, block: _Block) -> tuple[Array, Array]:
        """The log-likelihood of the block, and of each of its rows."""
        entries = zip(self.names, self.logged, point, strict=True)
        values = {name: jnp.exp(entry) if log else entry for name, log, entry in entries}
        rows, real = block
        per_row = jnp.where(real, self.function(values, rows), 0.0)
        return per_row.sum(), per_row

    @jax.jit
    def total_and_gradient(self, point: Array, block: _Block) -> tuple[Array, Array]:
        (total, _), gradient = jax.value_and_grad(self.total, has_aux=True)(point, block)
        return total, gradient

    @jax.jit
    def along(self, direction: Array, point: Array, block: _Block) -> tuple[Array, Array]:
        """The Hessian times `direction`, and each row's slope in that direction."""
        gradient = jax.grad(self.total, has_aux=True)
        return jax.jvp(lambda point: gradient(point, block), (point,), (direction,))[1]


def _blocks(rows: object) -> list[_Block]:
    rows = jax.tree.map(np.asarray, rows)
    count = len(jax.tree.leaves(rows)[0])
    size = min(_BLOCK, 1 << (count - 1).bit_length())
    return [
        jax.device_put((jax.tree.map(itemgetter(index), rows), np.arange(size) < count - n * size))
        for n, index in enumerate(block_indices(count, size))
    ]


def mean_log_likelihood(function: LogLikelihood, values: dict[str, float], rows: object) -> float:
    function = as_pytree("function", function)
    per_row = jax.jit(operator.call)
    parts = [np.asarray(per_row(function, values, part))[real] for part, real in _blocks(rows)]
    return float(np.concatenate(parts).mean())


def maximise(function: LogLikelihood, ranges: dict[str, Range], rows: object) -> MaximumLikelihood:
    """The most likely parameters, by L-BFGS-B, which goes on until a Newton step would not help."""
    from scipy.optimize import minimize

    names = tuple(ranges)
    logged = tuple(ranges[name].log for name in names)
    likelihood = _Likelihood(as_pytree("function", function), names, logged)
    blocks = _blocks(rows)
    count = len(jax.tree.leaves(rows)[0])
    limits = np.array([(r.start, r.low, r.high) for r in ranges.values()], float).T
    start, low, high = np.log(limits, where=logged, out=limits.copy())
    span = np.where(logged, _LOG_SPAN, high - low)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        parts = [likelihood.total_and_gradient(point, block) for block in blocks]
        totals, gradients = zip(*parts, strict=True)
        return -np.sum(totals) / count, -np.sum(gradients, axis=0) / count

    point = start
    options = {"maxiter": 400, "maxcor": 30, "maxls": 50, "ftol": 1e-4 / count, "gtol": 0}
    for _ in range(_RESTARTS):
        optimum = minimize(
            loss, point, jac=True, bounds=np.c_[low, high], method="L-BFGS-B", options=options
        )
        if not np.isfinite(optimum.fun):
            raise FloatingPointError("the likelihood is not finite; look for extreme rows or costs")
        point = optimum.x
        gradient = -count * optimum.jac * span
        curvature, outer_products = _information(likelihood, point, span, blocks)
        binding = ((point <= low) & (gradient <= 0)) | ((point >= high) & (gradient >= 0))
        # No step can go further than a span, so no direction counts as flatter than that.
        newton_step = _inverse(curvature, np.eye(len(point))[:, ~binding], 1.0) @ gradient
        converged = bool(gradient @ newton_step / 2 < _TOLERANCE)
        if converged:
            break
        options["ftol"] /= 100

    errors = _standard_errors(curvature, outer_products, binding)
    # Where the data cannot tell, the search may have drifted. Undo that, if the fit is as good.
    for index in np.flatnonzero(errors > _UNIDENTIFIED):
        reset = point.copy()
        reset[index] = low[index] if ranges[names[index]].shrinks else start[index]
        if loss(reset)[0] < optimum.fun + _TOLERANCE / count:
            point = reset
    values = np.where(logged, np.exp(point), point).clip(limits[1], limits[2])
    unscaled_errors = errors * span * np.where(logged, values, 1)
    at_limit = np.isfinite(errors) & ((point <= low) | (point >= high))
    return MaximumLikelihood(
        values=dict(zip(names, values.tolist(), strict=True)),
        standard_errors=dict(zip(names, unscaled_errors.tolist(), strict=True)),
        unidentified=tuple(compress(names, errors > _UNIDENTIFIED)),
        at_limit=tuple(compress(names, at_limit)),
        log_likelihood=-float(loss(point)[0]),
        converged=converged,
    )


def _information(
    likelihood: _Likelihood, point: np.ndarray, span: np.ndarray, blocks: list[_Block]
) -> tuple[np.ndarray, np.ndarray]:
    """Minus the Hessian, and the sum of the outer products of the rows' gradients, in spans."""
    curvature, outer_products = np.zeros((2, len(point), len(point)))
    for block in blocks:
        parts = (likelihood.along(direction, point, block) for direction in np.diag(span))
        hessian, slopes = map(np.array, zip(*parts, strict=True))
        curvature -= hessian * span
        outer_products += slopes @ slopes.T
    return (curvature + curvature.T) / 2, outer_products


def _inverse(curvature: np.ndarray, basis: np.ndarray, least: float) -> np.ndarray:
    """The inverse in the subspace of `basis`, with every direction curved by at least `least`."""
    eigenvalues, axes = np.linalg.eigh(basis.T @ curvature @ basis)
    axes = basis @ axes
    return axes / np.maximum(np.abs(eigenvalues), least) @ axes.T


def _standard_errors(curvature: np.ndarray, outer: np.ndarray, binding: np.ndarray) -> np.ndarray:
    """In spans; infinite for a parameter that can change with no effect.

    Each is the larger of two: the inverse Hessian's, which holds if the model is right, and the
    sandwich estimator's over the parameters whose limits are not `binding`.
    """
    eigenvalues, axes = np.linalg.eigh(outer)
    flat = eigenvalues <= _FLAT * max(eigenvalues[-1], 1)
    no_effect = (axes[:, flat] ** 2).sum(axis=1) > 1e-6
    plain = _inverse(curvature, axes[:, ~flat], _FLAT)
    inverse_hessian = _inverse(curvature, np.eye(len(binding))[:, ~binding & ~no_effect], _FLAT)
    variances = np.maximum(np.diag(plain), np.diag(inverse_hessian @ outer @ inverse_hessian))
    return np.where(no_effect, np.inf, np.sqrt(variances))
