"""Ordinary logistic regression, on rows that may be spread over processes."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy
from jax.typing import ArrayLike

from prosf_jax.learning.coordinates import Coordinates, Total, cache_blocks
from prosf_jax.models import Linear

_MOST_TO_FACTOR = 1000  # With more features, the Hessian is only ever multiplied by.
_MOST_TO_KEEP = 2**24  # Entries that are held in double precision, and not made again.
_MOST_FROM_ZERO = 2**20  # With more rows, starting from the fit to a sample saves passes.
_SAMPLE = 31
_MOST_STEPS = 100
_TOLERANCE = 1e-6  # On the gradient of the mean loss.


def logistic_regression(
    x: ArrayLike,
    favourable: ArrayLike,
    ridge: float = 1.0,
    total: Total = np.asarray,
    weight: ArrayLike = 1.0,
) -> Linear:
    """`fit_logistic`, as a model in the precision of `x`."""
    rows = np.asarray(x)
    parameters = fit_logistic(rows, np.asarray(favourable), ridge, total, weight).astype(rows.dtype)
    return Linear(parameters[:-1], parameters[-1])


def fit_logistic(
    rows: np.ndarray,
    favourable: np.ndarray,
    ridge: float | np.ndarray = 1.0,
    total: Total = np.asarray,
    weight: ArrayLike = 1.0,
    signs: np.ndarray | None = None,
    coordinates: Coordinates | None = None,
) -> np.ndarray:
    """The weights and then the bias. A weight has its sign in `signs`, unless that is 0.

    The loss gains `ridge` times half the squared weights of the standardised features. That is
    scikit-learn's model, whose solvers would need all rows in one process and in double precision.
    They are standardised by these rows, unless other `coordinates` are given.
    """
    side = np.where(favourable, 1.0, -1.0)
    weight = np.broadcast_to(weight, side.shape)
    count = total(len(rows))
    coordinates = (coordinates or Coordinates.of(rows, total)).on_host()
    centre, spread = coordinates.centre, coordinates.spread
    penalty = np.append(np.broadcast_to(ridge, len(centre)), 0.0)

    def blocks() -> Iterator[tuple[np.ndarray, ...]]:
        for block in cache_blocks(rows):
            design = np.ones((len(penalty), len(side[block])))
            np.subtract(rows[block].T, centre[:, np.newaxis], out=design[:-1])
            design[:-1] /= spread[:, np.newaxis]
            yield design, side[block], weight[block]

    kept = list(blocks()) if rows.size <= _MOST_TO_KEEP else None

    def mean(term: Callable[..., np.ndarray], of_penalty: np.ndarray) -> np.ndarray:
        return (total(sum(term(*block) for block in kept or blocks())) + of_penalty) / count

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        def term(design: np.ndarray, side: np.ndarray, weight: np.ndarray) -> np.ndarray:
            wrong = -side * (theta @ design)
            odds = np.exp(-np.abs(wrong))
            value = weight @ (np.maximum(wrong, 0) + np.log1p(odds))
            chance_wrong = np.where(wrong > 0, 1, odds) / (1 + odds)
            return np.append(design @ (-side * weight * chance_wrong), value)

        *gradient, value = mean(term, np.append(penalty * theta, penalty @ theta**2 / 2))
        return value, np.array(gradient)

    def curvature(theta: np.ndarray, design: np.ndarray, weight: np.ndarray) -> np.ndarray:
        odds = np.exp(-np.abs(theta @ design))
        return weight * odds / (1 + odds) ** 2

    def hessian(theta: np.ndarray) -> np.ndarray:
        def term(design: np.ndarray, _: np.ndarray, weight: np.ndarray) -> np.ndarray:
            scaled = design * np.sqrt(curvature(theta, design, weight))
            return scaled @ scaled.T  # NumPy knows that this is symmetric, and does half the work.

        return mean(term, np.diag(penalty))

    def product(theta: np.ndarray, way: np.ndarray) -> np.ndarray:
        return mean(
            lambda design, _, weight: design @ (curvature(theta, design, weight) * (way @ design)),
            penalty * way,
        )

    theta = np.zeros(len(penalty))
    if count > _MOST_FROM_ZERO:
        sample = slice(None, None, _SAMPLE)
        rough = fit_logistic(rows[sample], favourable[sample], ridge, total, weight[sample])
        theta = np.append(*coordinates.standard_line(rough[:-1], rough[-1]))
    if len(centre) <= _MOST_TO_FACTOR:
        theta, gradient = _newton(loss, hessian, theta)
    else:
        options = {"gtol": _TOLERANCE, "initial_trust_radius": 100.0, "max_trust_radius": 1e6}
        solution = scipy.optimize.minimize(
            loss, theta, jac=True, hessp=product, method="trust-ncg", options=options
        )
        theta, gradient = solution.x, solution.jac
    if not np.abs(gradient).max() <= 100 * _TOLERANCE:
        raise FloatingPointError("logistic regression did not converge")
    if signs is not None and (signs * theta[:-1] < 0).any():
        bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (*signs, 0)]
        theta = scipy.optimize.minimize(loss, theta, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.append(*coordinates.original_line(theta[:-1], theta[-1]))


def fit_calibration(scores: np.ndarray, favourable: np.ndarray) -> tuple[float, float]:
    """The intercept and the slope of the log-odds in these scores."""
    slope, intercept = fit_logistic(np.asarray(scores, float)[:, np.newaxis], favourable, 0.1)
    return float(intercept), float(slope) if np.ptp(scores) else 0.0


def _newton(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    hessian: Callable[[np.ndarray], np.ndarray],
    theta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The minimum and its gradient. Importing SciPy's optimisers takes longer than most fits."""
    value, gradient = loss(theta)
    for _ in range(_MOST_STEPS):
        if not np.abs(gradient).max() > _TOLERANCE:
            break
        step = np.linalg.solve(hessian(theta) + 1e-12 * np.eye(len(theta)), gradient)
        while (trial := loss(theta - step))[0] > value:
            step /= 2
        theta = theta - step
        value, gradient = trial
    return theta, gradient
