"""Costs other than the Mahalanobis distance, against linear models."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy.optimize import linprog

import prosf_jax as psf
from prosf_jax.response.solvers.line import has_line
from tests.support import oracle

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(60, 4)) / 2, np.array([3.0, -2.0, 1.5, 0.5])
UP, DOWN = np.array([0.5, 2.0, 1.0, 0.4]), np.array([2.0, 0.7, 1.0, 3.0])
LIMITS = {"lower": np.array([-1, -0.3, -1, -np.inf]), "upper": np.array([0.2, 1, 0.5, np.inf])}
MODEL, RULES = psf.Linear(WEIGHTS, -1.0), psf.Rules(**LIMITS)


def test_l1_moves_match_a_linear_programme():
    cost = psf.WeightedL1(UP, down=DOWN)
    assert has_line(MODEL, cost, RULES, X)
    response = psf.best_response(MODEL, X, psf.Rational(cost_weight=0.01), cost, rules=RULES)
    for row, paid in zip(X, response.cost, strict=True):
        low, high = oracle.intervals(row, **LIMITS)
        rooms = [(0, room) for room in np.r_[high - row, row - low]]
        best = linprog(
            np.r_[UP, DOWN], [np.r_[-WEIGHTS, WEIGHTS]], [row @ WEIGHTS - 1], bounds=rooms
        )
        assert paid == pytest.approx(best.fun, abs=1e-4)
    np.testing.assert_allclose(response.cost, jax.vmap(cost)(X, response.features), atol=1e-5)
    assert response.accepted.all()


def test_a_squared_cost_takes_the_same_path_at_the_square_of_the_price():
    norm, squared = (
        psf.best_response(MODEL, X, psf.Rational(cost_weight=weight), cost(UP), rules=RULES)
        for weight, cost in ((2 / 0.5, psf.Mahalanobis), (2 / 0.25, psf.Squared))
    )
    assert 5 < norm.moved.sum() < (MODEL(X) < 0).sum()
    np.testing.assert_allclose(squared.features, norm.features, atol=1e-6)
    np.testing.assert_allclose(squared.cost, norm.cost**2, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["l1", "squared"])
def test_prospect_agents_find_the_best_point_with_the_right_gradient(x64, name):
    options = {"cost_weight": 0.2, "noise": None}
    cost = psf.WeightedL1(UP, down=DOWN) if name == "l1" else psf.Squared(UP)

    @jax.jit
    @partial(jax.jacrev, has_aux=True)
    def jacobian_and_features(theta):
        rules = psf.Rules(lower=LIMITS["lower"], upper=LIMITS["upper"] + theta[5])
        model, agent = psf.Linear(theta[:4], theta[4]), psf.Prospect(**options)
        features = psf.best_response(model, X, agent, cost, rules=rules).features
        return features, features

    theta = np.r_[WEIGHTS, -1, 0]
    scales = np.geomspace(0.01, 2, 5000)[:, None]
    steps = np.random.default_rng(0).normal(size=(5000, 4)) * scales
    implicit, features = jax.device_get(jacobian_and_features(theta))
    for row, moved in zip(X, features, strict=True):
        points = np.clip(
            np.r_[[moved], moved + steps, row + steps], *oracle.intervals(row, **LIMITS)
        )
        step = points - row
        costs = np.maximum(step * UP, -step * DOWN).sum(axis=1) if name == "l1" else step**2 @ UP
        values = oracle.utility(options, row @ WEIGHTS - 1, points @ WEIGHTS - 1, costs)
        assert values.max() - values[0] < 1e-6
    numeric = oracle.central_differences(lambda theta: jacobian_and_features(theta)[1], theta, 1e-6)
    np.testing.assert_allclose(implicit, numeric, atol=1e-5)
    assert np.abs(numeric).max() > 0.1


def test_a_category_is_switched_only_when_that_is_the_cheaper_way():
    # A score of 1 is needed: 1 a unit from the first feature, or 0.8 at once from the last level.
    model, rules = psf.Linear([1.0, 0.0, 0.3, 0.8], -1.0), psf.Rules(one_hot=[(1, 2, 3)])
    x = [[0, 1, 0, 0], [0.8, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]
    cost = psf.Switching(psf.WeightedL1(np.ones(4)), one_hot=rules.one_hot, prices=[0.5])
    response = psf.best_response(model, x, psf.Rational(cost_weight=1.0), cost, rules=rules)
    expected = [[0.2, 0, 0, 1], [1, 1, 0, 0], [0.2, 0, 0, 1], [0.2, 0, 0, 1]]
    np.testing.assert_allclose(response.features, expected, atol=1e-4)
    np.testing.assert_allclose(response.cost, [0.7, 0.2, 0.7, 0.2], atol=1e-4)
