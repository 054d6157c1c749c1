"""A monotone transformation of the score changes no response."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from sklearn.linear_model import LogisticRegression

import prosf_jax as psf
from prosf_jax.response.solvers.hosted import HostKnapsackSolver
from tests.support.problems import MIXED, random_network

SHAPES = "itself", "sign", "tanh", "sigmoid", "steep"


def transformed(model, shape, row):
    """The shape is a parameter, so that one program serves them all."""
    score = model(row)
    shapes = [jnp.where(score >= 0, 1.0, -1.0), jnp.tanh(score), jax.nn.sigmoid(score) - 0.5]
    return jnp.stack([score, *shapes, jnp.tanh(1000 * score)])[shape.astype(int)]


def each_shape(model):
    return {name: Partial(transformed, model, jnp.float32(i)) for i, name in enumerate(SHAPES)}


@pytest.mark.long_running
def test_a_logistic_score_on_spambase_cannot_hide(real_data):
    split = psf.data.load("spambase").split(seed=0)
    fitted = LogisticRegression(max_iter=1000).fit(split.x_train, split.y_train)
    linear = psf.Linear(fitted.coef_[0], fitted.intercept_[0])
    x, y, cost, rules = split.x_test, split.y_test, split.cost, split.rules
    exact = psf.evaluate(linear, x, y, MIXED, cost, rules=rules)
    assert exact.accuracy < fitted.score(x, y) - 0.1
    for name, model in each_shape(linear).items():
        found = psf.evaluate(model, x, y, MIXED, cost, rules=rules)
        assert found.accuracy == pytest.approx(float(exact.accuracy), abs=0.002), name
        assert found.social_burden == pytest.approx(float(exact.social_burden), rel=0.005), name
        assert found.moved == pytest.approx(float(exact.moved), abs=0.005), name
        assert found.unconverged < 0.01, name


@pytest.mark.slow
def test_the_decisions_of_a_network_give_nearly_its_distances():
    random = np.random.default_rng(0)
    x = random.normal(size=(256, 10)).astype(np.float32)
    cost = psf.Mahalanobis(np.ones(10))
    models = each_shape(random_network(random, x / 0.3))
    distances = {name: np.asarray(psf.distance(model, x, cost)) for name, model in models.items()}
    for name in SHAPES[1:]:
        ratios = distances[name] / distances["itself"]
        print(f"{name}: {np.mean(ratios < 1.01):.0%} within 1%, and at worst {ratios.max():.2f}")
        assert np.mean(ratios < 1.01) > (0.9 if name == "sign" else 0.97), name


@pytest.mark.slow
def test_decisions_alone_give_the_distance_and_its_gradient_under_any_rules(x64):
    random = np.random.default_rng(1)
    x = random.uniform(-1, 0.5, (40, 4))
    x[:, 3] = random.integers(-2, 2, 40)
    linear = psf.Linear([1.0, 0.6, -0.8, 0.3], -0.3)
    rules = psf.Rules(upper=[0.6, 0.7, 9, 2], frozen=[0, 0, 1, 0], integer=[0, 0, 0, 1])

    def with_gradient(model, solver=None):
        def total(metric):
            distances = psf.distance(model, x, psf.Mahalanobis(metric), rules, solver)
            return distances.sum(), distances

        return jax.jit(jax.grad(total, has_aux=True))(np.array([1.0, 2.0, 1.0, 0.3]))

    found = with_gradient(lambda row: jnp.where(linear(row) >= 0, 0.0, -1.0))
    known = with_gradient(linear, HostKnapsackSolver())  # The exact solver that compiles quickly.
    for ours, exact in zip(found[::-1], known[::-1], strict=True):
        np.testing.assert_allclose(ours, exact, rtol=2e-3, atol=1e-4)


@pytest.mark.slow
def test_a_sign_hides_nothing_from_the_loss_even_if_every_row_is_rejected():
    linear = psf.Linear(np.r_[1.0, np.full(19, 0.1)], -30.0)
    x = np.random.default_rng(0).normal(size=(16, 20)).astype(np.float32)
    cost = psf.Mahalanobis(np.ones(20))
    distances = np.sort(psf.distance(linear, x, cost))
    agent = psf.Rational(cost_weight=2 / distances[7:9].mean())
    losses = psf.loss(
        lambda row: jnp.sign(linear(row)), x, np.zeros(16), agent, cost, None, "hinge"
    )
    np.testing.assert_array_equal(losses, 2 * psf.best_response(linear, x, agent, cost).accepted)
