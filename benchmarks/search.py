"""The default search on trained ReLU networks, with an L1 cost and bounds, beside `milp`."""

import warnings
from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import prosf_jax as psf
from benchmarks.timing import measured, once
from prosf_jax.data import load
from tests.support.integer_programs import cheapest_against_relu

COLUMNS = {
    "people": "",
    "within_1_percent": ".0%",
    "target": ".0%",
    "worst_excess": ".1%",
    "converged": ".0%",
    "microseconds": ",.0f",
    "milp_microseconds": ",.0f",
    "compile_seconds": ".1f",
}
CASES = (
    ("spambase", 10, (32,)),
    ("spambase", 12, (10, 10)),
    ("credit", 12, (16,)),
    ("diabetes", 10, (12, 8)),
)
"""A data set, how many of its features are used, and the widths of the hidden layers."""

Layers = list[tuple[np.ndarray, np.ndarray]]


def _score(layers: Layers, row: Array) -> Array:
    for weights, bias in layers[:-1]:
        row = jax.nn.relu(jnp.dot(row, weights, precision="highest") + bias)
    return (jnp.dot(row, layers[-1][0], precision="highest") + layers[-1][1])[0]


def trained(name: str, d: int, hidden: tuple[int, ...], seed: int) -> tuple[Layers, np.ndarray]:
    """A network on the features that go most with the label, and held-out rows of those."""
    split = load(name).split(seed=seed)
    x, y = np.asarray(split.x_train)[:4000], np.asarray(split.y_train)[:4000]
    kept = np.argsort(-np.abs((y - y.mean()) @ x))[:d]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = MLPClassifier(hidden, learning_rate_init=0.01, max_iter=60, random_state=seed)
        fitted.fit(x[:, kept], y)
    return list(zip(fitted.coefs_, fitted.intercepts_, strict=True)), split.x_test[:2048, kept]


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    for name, d, hidden in CASES[: 1 if quick else None]:
        layers, x = trained(name, d, hidden, seed=0)
        prices = np.random.default_rng(0).uniform(0.5, 2, d)
        low, high = x.min(axis=0), x.max(axis=0)
        model, cost = Partial(_score, layers), psf.WeightedL1(prices)
        anyone, rules = psf.Rational(cost_weight=1e-3), psf.Rules(lower=low, upper=high)
        respond = partial(psf.best_response, model, x, anyone, cost, rules=rules)
        (first, _), seconds, found = measured(respond), once(respond), respond()
        rejected = np.flatnonzero(jax.vmap(model)(x) < 0)
        some = rejected[: 4 if quick else 100]
        paid, least = np.where(found.accepted, found.cost, np.inf)[some], list[float]()

        def solve(row: np.ndarray, most: float) -> None:
            # No cheaper move can go further than this in any feature, which speeds `milp` up.
            far = 1.01 * most / prices  # noqa: B023
            box = np.maximum(low, row - far), np.minimum(high, row + far)  # noqa: B023
            least.append(cheapest_against_relu(layers, row, prices, *box))  # noqa: B023

        theirs = sum(once(partial(solve, *own)) for own in zip(x[some], paid, strict=True))
        excess = (paid / least - 1)[np.isfinite(least)]
        yield {
            "case": f"{name}, {'-'.join(map(str, (d, *hidden, 1)))}",
            "people": len(excess),
            "within_1_percent": float(np.mean(excess <= 0.01)),
            "target": 0.98,
            "worst_excess": float(excess.max()),
            "converged": float(np.mean(found.converged[some])),
            "microseconds": 1e6 * seconds / len(rejected),
            "milp_microseconds": 1e6 * theirs / len(some),
            "compile_seconds": max(first - seconds, 0),
        }
