"""Ordinary logistic regression, on rows that may be spread over processes."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy.optimize import minimize
from scipy.special import expit

from prosf_jax._pytree import cast
from prosf_jax.learning.coordinates import Coordinates, Total, cache_blocks
from prosf_jax.models import Linear

_MOST_TO_FACTOR = 1000  # With more features, the Hessian is only ever multiplied by.
_MOST_TO_KEEP = 2**24  # Entries that are held in double precision, and not made again.
_MOST_FROM_ZERO = 2**20  # With more rows, starting from the fit to a sample saves passes.
_SAMPLE = 31
_TOLERANCE = 1e-6  # On the gradient of the mean loss.


def logistic_regression(
    x: Array,
    favourable: Array,
    ridge: float = 1.0,
    total: Total = np.asarray,
    weight: Any = 1.0,  # noqa: ANN401
) -> Linear:
    """On the standardised features, with `ridge` times half the squared weights added to the loss.

    It is scikit-learn's model, whose solvers would need all rows in one process and a double
    precision copy of them.
    """
    rows, sign = np.asarray(x), np.where(np.asarray(favourable), 1.0, -1.0)
    weight = np.broadcast_to(weight, sign.shape)
    coordinates, count = Coordinates.of(x, total), total(len(rows))
    centre, spread = (np.asarray(part, float) for part in (coordinates.centre, coordinates.spread))
    penalty = np.append(np.full(len(centre), ridge), 0.0)

    def designs() -> Iterator[tuple[np.ndarray, ...]]:
        for part in cache_blocks(rows):
            design = np.ones((len(penalty), len(sign[part])))
            np.subtract(rows[part].T, centre[:, np.newaxis], out=design[:-1])
            design[:-1] /= spread[:, np.newaxis]
            yield design, sign[part], weight[part]

    kept = list(designs()) if rows.size <= _MOST_TO_KEEP else None

    def mean(term: Callable[..., Any], own: np.ndarray) -> np.ndarray:
        return (total(sum(term(*slab) for slab in kept or designs())) + own) / count

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        def term(design: np.ndarray, sign: np.ndarray, weight: np.ndarray) -> np.ndarray:
            wrong = -sign * (theta @ design)
            value = weight @ (np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong))))
            return np.append(design @ (-sign * weight * expit(wrong)), value)

        found = mean(term, np.append(penalty * theta, penalty @ theta**2 / 2))
        return found[-1], found[:-1]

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

    how: dict[str, Any] = {"method": "trust-ncg", "hessp": product}
    if len(centre) <= _MOST_TO_FACTOR:
        how = {"method": "trust-exact", "hess": hessian}
    options = {"gtol": _TOLERANCE, "initial_trust_radius": 100.0, "max_trust_radius": 1e6}
    start = np.zeros(len(penalty))
    if count > _MOST_FROM_ZERO:
        some = slice(None, None, _SAMPLE)
        rough = logistic_regression(x[some], favourable[some], ridge, total, weight[some])
        start = np.hstack(jax.tree.leaves(coordinates.standard(rough)), dtype=float)
    found = minimize(loss, start, jac=True, options=options, **how)
    if not np.abs(found.jac).max() <= 100 * _TOLERANCE:
        raise FloatingPointError(f"logistic regression did not converge: {found.message}")
    return coordinates.original(cast(Linear(found.x[:-1], found.x[-1]), rows.dtype))
