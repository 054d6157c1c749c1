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
from benchmarks.suites import Row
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
    *hidden, (last_weights, last_bias) = layers
    for weights, bias in hidden:
        row = jax.nn.relu(jnp.dot(row, weights, precision="highest") + bias)
    return (jnp.dot(row, last_weights, precision="highest") + last_bias)[0]


def _network(name: str, features: int, hidden: tuple[int, ...]) -> tuple[Layers, np.ndarray]:
    """A network on the features that covary most with the label, and held-out rows of those."""
    split = load(name).split(seed=0)
    x = np.asarray(split.x_train)[:4000]
    y = np.asarray(split.y_train)[:4000]
    kept = np.argsort(-np.abs((y - y.mean()) @ x))[:features]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = MLPClassifier(hidden, learning_rate_init=0.01, max_iter=60, random_state=0)
        fitted.fit(x[:, kept], y)
    return list(zip(fitted.coefs_, fitted.intercepts_, strict=True)), split.x_test[:2048, kept]


def _case(name: str, features: int, hidden: tuple[int, ...], sample_size: int) -> Row:
    """The search answers all rows, and `milp` the first `sample_size` that are rejected."""
    layers, x = _network(name, features, hidden)
    model = Partial(_score, layers)
    prices = np.random.default_rng(0).uniform(0.5, 2, features)
    lower = x.min(axis=0)
    upper = x.max(axis=0)
    rules = psf.Rules(lower=lower, upper=upper)
    always_moves = psf.Rational(cost_weight=1e-3)
    respond = partial(
        psf.best_response, model, x, always_moves, psf.WeightedL1(prices), rules=rules
    )
    first_seconds, _ = measured(respond)
    seconds = once(respond)
    response = respond()

    rejected = np.flatnonzero(jax.vmap(model)(x) < 0)
    sample = rejected[:sample_size]
    paid = np.where(response.accepted, response.cost, np.inf)[sample]
    least: list[float] = []

    def solve_exactly() -> None:
        for row, our_cost in zip(x[sample], paid, strict=True):
            # No cheaper move can go further than this in any feature, which speeds `milp` up.
            furthest = 1.01 * our_cost / prices
            low = np.maximum(lower, row - furthest)
            high = np.minimum(upper, row + furthest)
            least.append(cheapest_against_relu(layers, row, prices, low, high))

    milp_seconds = once(solve_exactly)
    excess = (paid / least - 1)[np.isfinite(least)]
    widths = "-".join(str(width) for width in (features, *hidden, 1))
    return {
        "case": f"{name}, {widths}",
        "people": len(excess),
        "within_1_percent": float(np.mean(excess <= 0.01)),
        "target": 0.98,
        "worst_excess": float(excess.max()),
        "converged": float(np.mean(response.converged[sample])),
        "microseconds": 1e6 * seconds / len(rejected),
        "milp_microseconds": 1e6 * milp_seconds / len(sample),
        "compile_seconds": max(first_seconds - seconds, 0),
    }


def run(*, quick: bool) -> Iterator[Row]:
    cases = CASES[:1] if quick else CASES
    for name, features, hidden in cases:
        yield _case(name, features, hidden, sample_size=4 if quick else 100)
