"""Costs and rules of each row's own, or each type's, against a loop over rows or types."""

import jax
import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import prosf_jax as psf
from tests.support import oracle
from tests.support.problems import KEY, random_network

RANDOM = np.random.default_rng(0)
N = 12
X = RANDOM.integers(-3, 4, (N, 3)).astype(np.float32)
PRICES = RANDOM.uniform(0.2, 1.5, (N, 3))
UPPER, FROZEN = X + RANDOM.uniform(0, 4, (N, 3)), RANDOM.random((N, 3)) < 0.3
METRICS = np.stack([oracle.random_metric(RANDOM, 3, True) for _ in range(N)])
LINE = psf.Linear([1.0, 0.6, -0.8], -1.3)
RATIONAL, PROSPECT = psf.Rational(cost_weight=0.5), psf.Prospect(cost_weight=0.15, noise=0.1)


def trees():
    x = np.random.default_rng(1).uniform(-4, 4, (300, 3))
    return psf.Trees.load(GradientBoostingClassifier(n_estimators=8).fit(x, LINE(x) > 0))


def rows(kind, **options):
    """The `PerRow`, and the same built one row at a time."""
    by_row = {name: v for name, v in options.items() if np.shape(v)[:1] == (N,)}
    singly = [kind(**options | {name: v[i] for name, v in by_row.items()}) for i in range(N)]
    return psf.PerRow(kind, **options), singly


DIAGONAL = psf.Mahalanobis, {"metric": PRICES}
L1 = psf.WeightedL1, {"prices": PRICES, "down": [1.0, 2.0, 0.5]}
CASES = {
    "full metrics": (lambda: LINE, PROSPECT, (psf.Mahalanobis, {"metric": METRICS}), None),
    "frozen": (lambda: LINE, RATIONAL, (psf.Mahalanobis, {"metric": METRICS}), {"frozen": FROZEN}),
    "bounds": (lambda: LINE, RATIONAL, L1, {"upper": UPPER, "increase_only": FROZEN}),
    "counts": (lambda: LINE, RATIONAL, L1, {"upper": UPPER, "integer": [True, True, False]}),
    "trees": (trees, RATIONAL, DIAGONAL, {"upper": UPPER}),
    "network": (
        lambda: random_network(np.random.default_rng(3), X),
        RATIONAL,
        DIAGONAL,
        {"upper": UPPER},
    ),
}
SLOW = {"counts", "trees", "network"}


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=pytest.mark.slow if c in SLOW else ()) for c in CASES]
)
def test_responses_are_those_of_a_loop_over_rows(case):
    make, agent, (kind, prices), limits = CASES[case]
    model = make()
    cost, costs = rows(kind, **prices)
    rules, rules_by_row = rows(psf.Rules, **limits) if limits else (None, [None] * N)
    response = psf.best_response(model, X, agent, cost, rules=rules)
    assert response.moved.sum() >= 3
    assert response.certified.all() == (case != "network")
    for i in range(N):
        if case == "frozen":  # Each mask would compile a program of its own.
            free, weights = ~FROZEN[i], np.asarray(LINE.weights)
            rate = weights[free] @ np.linalg.solve(METRICS[i][np.ix_(free, free)], weights[free])
            needed = max(-float(LINE(X[i])), 0) / max(rate**0.5, 1e-9)
            assert response.cost[i] == pytest.approx(needed * (needed < 4), abs=1e-4)
            continue
        alone = psf.best_response(model, X, agent, costs[i], rules=rules_by_row[i])
        np.testing.assert_allclose(response.features[i], alone.features[i], atol=2e-3)


def test_own_costs_stay_with_their_rows_through_blocks_splits_and_batches():
    # Only the deserving can afford to move, so gaming reveals the label.
    random = np.random.default_rng(0)
    x, y = random.normal(size=(9000, 3)), random.random(9000) < 0.5
    cost = psf.PerRow(psf.Mahalanobis, np.where(y, 1e-3, 1e3)[:, None] * np.ones(3))
    trained = psf.train(LINE, x, y, RATIONAL, cost, key=KEY, steps=100)
    assert psf.evaluate(trained.model, x, y, RATIONAL, cost).accuracy > 0.99


def test_types_pay_their_own_costs():
    shared = psf.Mahalanobis(np.ones(3))
    by_row = psf.PerRow(psf.WeightedL1, PRICES)
    people = psf.Population([(0.3, RATIONAL), (0.7, RATIONAL, by_row)])
    y = X[:, 0] > 0

    def summary(*game):
        metrics = psf.evaluate(LINE, X, y, *game)
        return np.r_[
            metrics.moved, metrics.burden, metrics.social_burden, psf.loss(LINE, X, y, *game)
        ]

    expected = 0.3 * summary(RATIONAL, shared) + 0.7 * summary(RATIONAL, by_row)
    np.testing.assert_allclose(summary(people, shared)[:3], expected[:3], rtol=1e-5)
    hinges = [
        psf.loss(LINE, X, y, *g, None, "hinge")
        for g in ((people, shared), (RATIONAL, shared), (RATIONAL, by_row))
    ]
    np.testing.assert_allclose(hinges[0], 0.3 * hinges[1] + 0.7 * hinges[2], rtol=1e-5)
    drawn = psf.best_response(LINE, X, people, shared, key=KEY).cost
    either = np.stack([psf.best_response(LINE, X, RATIONAL, c).cost for c in (shared, by_row)])
    assert (either == drawn[None]).any(axis=0).all()
    assert (either != drawn[None]).any(axis=1).all()


def test_it_is_indexed_as_an_array_and_differentiated_as_a_pytree():
    cost = psf.PerRow(psf.Mahalanobis, PRICES)
    np.testing.assert_allclose(cost[[4, 2]][1].metric, PRICES[2], rtol=1e-6)
    assert len(cost[3:]) == N - 3

    def total(prices):
        return psf.distance(LINE, X, psf.PerRow(psf.Mahalanobis, prices)).sum()

    weights = np.asarray(LINE.weights)[None] ** 2
    rates = (weights / PRICES).sum(axis=1, keepdims=True)
    expected = -np.asarray(LINE(X))[:, None] * weights / PRICES**2 / rates**1.5 / 2
    np.testing.assert_allclose(jax.grad(total)(PRICES), expected, rtol=1e-4)


def spoilt(array, value):
    copy = np.array(array, float)
    copy[7].flat[0] = value
    return copy


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: psf.PerRow(psf.Mahalanobis, spoilt(PRICES, -1)), "row 7 .* above 0"),
        (lambda: psf.PerRow(psf.WeightedL1, spoilt(PRICES, np.nan)), "row 7 .* finite"),
        (lambda: psf.PerRow(psf.Squared, spoilt(METRICS, 1e-9)), "row 7 .* positive definite"),
        (
            lambda: psf.PerRow(psf.Rules, lower=spoilt(X, 9), upper=UPPER),
            "row 7 .* above its upper",
        ),
        (lambda: psf.PerRow(psf.Rules, integer=FROZEN), "the same for every row"),
        (lambda: psf.PerRow(psf.Rules, upper=[1.0, 2.0]), "one entry per row"),
        (lambda: psf.PerRow(psf.Rules, lower=X[:5], upper=UPPER), "equally many rows"),
        (
            lambda: psf.distance(LINE, X, psf.PerRow(psf.Mahalanobis, PRICES[:5])),
            "5 rows, but x has 12",
        ),
    ],
)
def test_a_bad_row_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
