"""The pure building blocks: `distance`, `travel`, `smooth_response`, `loss` and the penalties."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.special import expit

import prosf_jax as psf
from tests.support import oracle
from tests.support.problems import COST, MIXED, RATIONAL, X, Y, random_network

LINE = psf.Linear([0.2, 1.0, 0.8], -0.5)
FOND = psf.Prospect(cost_weight=0.3, noise=0.05)
WHOLE = psf.Rules(integer=[True, False, False], upper=[9, 9, 9])
CARD = psf.Binned([[-1.0, 0.5], [0.0], [0.3]], [[-1, 0.2, 1.1], [-0.7, 0.4], [0, 0.35]], -0.9)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("solver", "rules", "people"),
    [
        ("line", psf.Rules(upper=[9, 0.5, 9]), psf.Population([(0.4, RATIONAL), (0.6, FOND)])),
        slow("knapsack", WHOLE, RATIONAL),
        slow("search", None, RATIONAL),
    ],
)
def test_the_gradients_of_distance_and_loss_are_finite_differences(x64, solver, rules, people):
    x, y = X[:16].astype(float), Y[:16]
    x[:, 0] = x[:, 0].round()
    random = np.random.default_rng(0)
    cost = psf.Mahalanobis([0.5, 2.0, 1.0])
    model = random_network(random, x, 3) if solver == "search" else jax.tree.map(np.float64, LINE)
    point, rebuild = ravel_pytree(model)

    def distance(flat):
        distances = psf.distance(rebuild(flat), x, cost, rules)
        return jnp.where(jnp.isfinite(distances), distances, 0.0).mean()

    for function in (
        distance,
        lambda flat: psf.loss(rebuild(flat), x, y, people, cost, rules).mean(),
    ):
        both = jax.jit(jax.value_and_grad(function))
        expected = oracle.central_differences(lambda flat, both=both: both(flat)[0], point, 1e-5)
        assert np.abs(expected).max() > 0.01
        np.testing.assert_allclose(both(point)[1], expected, rtol=2e-3, atol=1e-4)


def test_the_decision_loss_and_the_distance_are_their_closed_forms():
    rate = np.sqrt(np.sum(LINE.weights**2 / COST.metric))
    np.testing.assert_allclose(psf.distance(LINE, X, COST), -LINE(X) / rate, rtol=1e-5)
    reached = np.asarray(LINE(X))[:, None] + rate * np.asarray(psf.travel(MIXED))[None]
    right = expit(np.where(Y, 1, -1)[:, None] * reached) @ np.array(MIXED.shares)
    expected = -1.3 * np.log((right + 0.3) / 1.3)
    np.testing.assert_allclose(psf.loss(LINE, X, Y, MIXED, COST), expected, atol=1e-5)
    plain = np.logaddexp(0, -np.where(Y, 1, -1) * LINE(X))
    np.testing.assert_allclose(psf.loss(LINE, X, Y, None, COST, floor=0.0), plain, atol=1e-5)


@pytest.mark.slow
def test_travel_is_the_same_when_traced_and_has_the_right_gradient(x64):
    def travel(theta):
        return psf.travel(psf.Prospect(cost_weight=theta[0], noise=theta[1], kappa=theta[2]))

    points = np.array([[0.46, 0.05, 2.25], [0.1, 0.05, 1.5], [0.9, 0.1, 2.0]])
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(travel)))(points)
    np.testing.assert_allclose(values, [travel(point.tolist()) for point in points], rtol=1e-6)
    for point, slope in zip(points, slopes, strict=True):
        expected = oracle.central_differences(lambda theta: travel(theta.tolist()), point, 1e-3)
        np.testing.assert_allclose(slope, expected, rtol=2e-3, atol=1e-4)
    with pytest.raises(ValueError, match="give it a noise"):
        psf.travel(psf.Prospect(cost_weight=0.3, noise=None))


def test_the_smooth_response_tends_to_the_best_one():
    people = psf.Population([(0.25, RATIONAL), (0.75, FOND)])
    options = psf.smooth_response(LINE, X, people, COST, temperature=1e-6)
    assert options.features.shape == (len(X), 6, 3)
    np.testing.assert_allclose(options.weight.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(options.features[:, 0], X)
    first, second = (psf.best_response(LINE, X, agent, COST) for agent in people.agents)
    paid = (options.weight * options.cost).sum(axis=1)
    np.testing.assert_allclose(paid, 0.25 * first.cost + 0.75 * second.cost, atol=1e-3)
    stuck = expit(-LINE(X)) * (0.25 * expit(-first.score) + 0.75 * expit(-second.score))
    penalty = psf.recourse_penalty(LINE, X, people, COST, temperature=1e-6)
    assert penalty == pytest.approx(stuck.mean(), abs=1e-4)


@pytest.mark.slow
def test_a_scorecard_is_trained_by_its_points_alone():
    cost = psf.WeightedL1([0.2, 5.0, 5.0])
    trained = psf.train(CARD, X, Y, RATIONAL, cost, key=jax.random.key(0), steps=200).model
    np.testing.assert_array_equal(jnp.concatenate(trained.edges), jnp.concatenate(CARD.edges))
    before, after = (psf.evaluate(card, X, Y, RATIONAL, cost).accuracy for card in (CARD, trained))
    assert after > before + 0.05
