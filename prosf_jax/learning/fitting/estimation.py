"""Maximum likelihood within ranges, with standard errors, for any likelihood of independent rows.

Call it in double precision: near-deterministic choices make the likelihood very sharp.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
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

_BLOCK = 1024  # Rows at a time, which bounds memory and lets any number share one program.
_SETTLED = 0.01  # The most log-likelihood that a Newton step may still promise.
_RESTARTS = 4
_FLAT = 1e-12  # Curvature below this share of the greatest is rounding.
_VAGUE = 0.25  # A 95% interval with this standard error, in spans, is as wide as the span.
_LOG_SPAN = 4.0


class Range(NamedTuple):
    """Where a parameter starts, and its limits. With `log`, it is searched for in ratios.

    If it is unidentified, it goes back to its start, or with `shrinks` to `low`, where that fits as
    well. Parameters do so in order.
    """

    start: float
    low: float
    high: float
    log: bool = False
    shrinks: bool = False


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
    """The likelihood as a function of one vector, which has logarithms where `logged`."""

    function: LogLikelihood
    names: tuple[str, ...] = field(metadata=STATIC)
    logged: tuple[bool, ...] = field(metadata=STATIC)

    def values(self, point: Array | np.ndarray) -> dict[str, Array]:
        entries = zip(self.names, self.logged, point, strict=True)
        return {name: jnp.exp(entry) if log else entry for name, log, entry in entries}

    def total(self, point: Array, rows: object, real: Array) -> tuple[Array, Array]:
        each = jnp.where(real, self.function(self.values(point), rows), 0.0)
        return each.sum(), each


@jax.jit
def _slope(likelihood: _Likelihood, point: Array, rows: object, real: Array) -> tuple[Array, Array]:
    (total, _), gradient = jax.value_and_grad(likelihood.total, has_aux=True)(point, rows, real)
    return total, gradient


@jax.jit
def _curvature(
    likelihood: _Likelihood, point: Array, direction: Array, rows: object, real: Array
) -> tuple[Array, Array]:
    """The Hessian times `direction`, and each row's slope along it."""
    gradient = jax.grad(likelihood.total, has_aux=True)
    return jax.jvp(lambda point: gradient(point, rows, real), (point,), (direction,))[1]


def _blocks(rows: object) -> Iterator[tuple[object, Array]]:
    """Blocks of one size, each with a mask of the rows that are not padding."""
    rows = jax.tree.map(np.asarray, rows)
    count = len(jax.tree.leaves(rows)[0])
    size = min(_BLOCK, 1 << (count - 1).bit_length())
    for block, index in enumerate(block_indices(count, size)):
        real = block * size + np.arange(size) < count
        yield jax.device_put((jax.tree.map(itemgetter(index), rows), real))


def mean_log_likelihood(
    function: LogLikelihood, values: Mapping[str, float], rows: object
) -> float:
    function = as_pytree("function", function)
    each = [np.asarray(_each(function, dict(values), b))[real] for b, real in _blocks(rows)]
    return float(np.concatenate(each).mean())


@jax.jit
def _each(function: LogLikelihood, values: dict[str, Array], rows: object) -> Array:
    return function(values, rows)


def maximise(
    function: LogLikelihood, ranges: Mapping[str, Range], rows: object
) -> MaximumLikelihood:
    """The most likely parameters."""
    from scipy.optimize import minimize

    names, logged = tuple(ranges), np.array([each.log for each in ranges.values()])
    likelihood = _Likelihood(as_pytree("function", function), names, tuple(logged.tolist()))
    blocks, count = list(_blocks(rows)), len(jax.tree.leaves(rows)[0])
    limits = np.array([np.log(r[:3]) if r.log else r[:3] for r in ranges.values()], float)
    start, low, high = limits.T
    point = start
    span = np.where(logged, _LOG_SPAN, high - low)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        totals, gradients = zip(*(_slope(likelihood, point, *b) for b in blocks), strict=True)
        return -np.sum(totals) / count, -np.sum(gradients, axis=0) / count

    options = {"maxiter": 400, "maxcor": 30, "maxls": 50, "ftol": 1e-4 / count, "gtol": 0}
    for _ in range(_RESTARTS):
        found = minimize(
            loss, point, jac=True, bounds=limits[:, 1:], method="L-BFGS-B", options=options
        )
        if not np.isfinite(found.fun):
            raise FloatingPointError("the likelihood is not finite; look for extreme rows or costs")
        point, gradient = found.x, -count * found.jac * span
        curvature, spread = _information(likelihood, point, span, blocks)
        held = ((point <= low) & (gradient <= 0)) | ((point >= high) & (gradient >= 0))
        # No step can go further than a span, so no direction counts as flatter than that.
        step = _inverse(curvature, np.eye(len(point))[:, ~held], 1.0) @ gradient
        converged = bool(gradient @ step / 2 < _SETTLED)
        if converged:
            break
        options["ftol"] /= 100

    errors = _errors(curvature, spread, held)
    least = float(found.fun)
    for index in np.flatnonzero(errors > _VAGUE):
        # Where the data cannot tell, the search may have drifted for no reason.
        home = point.copy()
        home[index] = (low if ranges[names[index]].shrinks else start)[index]
        if (there := loss(home)[0]) < found.fun + _SETTLED / count:
            point, least = home, there
    values = np.clip(np.where(logged, np.exp(point), point), *np.array([*ranges.values()]).T[1:3])
    scaled = errors * span * np.where(logged, values, 1)
    stopped = np.isfinite(errors) & ((point <= low) | (point >= high))
    return MaximumLikelihood(
        values=dict(zip(names, values.tolist(), strict=True)),
        standard_errors=dict(zip(names, scaled.tolist(), strict=True)),
        unidentified=tuple(np.array(names)[errors > _VAGUE].tolist()),
        at_limit=tuple(np.array(names)[stopped].tolist()),
        log_likelihood=-float(least),
        converged=converged,
    )


def _information(
    likelihood: _Likelihood, point: np.ndarray, span: np.ndarray, blocks: list[tuple[object, Array]]
) -> tuple[np.ndarray, np.ndarray]:
    """Minus the Hessian, and the sum of the outer products of the rows' gradients, in spans."""
    curvature, spread = np.zeros((2, len(point), len(point)))
    for block in blocks:
        along = (_curvature(likelihood, point, direction, *block) for direction in np.diag(span))
        bends, slopes = map(np.array, zip(*along, strict=True))
        curvature -= bends * span
        spread += slopes @ slopes.T
    return (curvature + curvature.T) / 2, spread


def _inverse(curvature: np.ndarray, basis: np.ndarray, least: float) -> np.ndarray:
    """The inverse within the span of `basis`, with every direction curved by at least `least`."""
    sizes, axes = np.linalg.eigh(basis.T @ curvature @ basis)
    axes = basis @ axes
    return axes / np.maximum(np.abs(sizes), least) @ axes.T


def _errors(curvature: np.ndarray, spread: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Standard errors in spans; infinite for a parameter that can change with no effect.

    Each is the larger of two: the inverse Hessian's, which holds if the model is right, and the
    sandwich's over the parameters that no limit holds.
    """
    sizes, axes = np.linalg.eigh(spread)
    flat = sizes <= _FLAT * max(sizes[-1], 1)
    idle = (axes[:, flat] ** 2).sum(axis=1) > 1e-6
    plain = _inverse(curvature, axes[:, ~flat], _FLAT)
    inverse_hessian = _inverse(curvature, np.eye(len(held))[:, ~held & ~idle], _FLAT)
    variances = np.maximum(np.diag(plain), np.diag(inverse_hessian @ spread @ inverse_hessian))
    return np.where(idle, np.inf, np.sqrt(variances))
