import jax
import numpy as np
import pytest

import prosf_jax as psf
from prosf_jax.learning.cutoff import Reachable
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.search_set import SearchSet
from tests.support import oracle

KEY = jax.random.key(0)
COST = psf.Mahalanobis([1.0, 2.0, 0.5])


def population_data(rows):
    random = np.random.default_rng(0)
    y = random.random(rows) < 0.5
    x = random.normal(size=(rows, 3)) + np.outer(y - 0.5, [1.6, 1.2, -0.8])
    return x.astype(np.float32), y


def linear(theta):
    return psf.Linear(theta[:3], theta[3])


def cross_entropy(model, x, y, agent):
    """Eq. 14 on exact responses, for each row."""
    return jax.nn.softplus(-(2 * y - 1) * psf.best_response(model, x, agent, COST).score)


def cosine(a, b):
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


@pytest.mark.research
@pytest.mark.parametrize(
    "agent",
    [
        psf.Prospect(cost_weight=0.2, noise=None),
        psf.Prospect(cost_weight=3**-0.7, noise=0.125),
        psf.Rational(cost_weight=1.5),
    ],
    ids=["paper", "distance", "rational"],
)
def test_the_smoothed_gradient_points_the_way_of_the_exact_population_loss(agent):
    x, y = population_data(200_000)
    plain = logistic_regression(x, y)
    sample = x[:50_000], y[:50_000]
    exact = jax.jit(lambda theta, x, y: cross_entropy(linear(theta), x, y, agent))
    smooth = jax.jit(
        jax.grad(
            lambda theta, sample: psf.loss(
                linear(theta), *sample, agent, COST, objective="response", temperature=0.01
            ).mean()
        )
    )
    cosines = []
    for theta in (
        np.r_[plain.weights, plain.bias],
        np.array([2, 0.5, -1, -2.0]),
        np.array([0.5, 2, 0.5, 0.5]),
    ):
        numeric = oracle.central_differences(
            lambda t: np.mean(exact(t, x, y), dtype=float), theta, 0.05
        )
        cosines.append(cosine(smooth(theta, sample), numeric))
    assert min(cosines) >= 0.95, cosines


def test_the_losses_tend_to_those_of_exact_responses():
    x, y = population_data(2000)
    model = linear(np.array([2, 1, -1, -1.0]))
    members = [
        (0.3, psf.Rational(cost_weight=1.0)),
        (0.7, psf.Prospect(cost_weight=0.4, noise=0.05)),
    ]
    population = psf.Population(members)
    exact = sum(share * cross_entropy(model, x, y, agent) for share, agent in members)
    problem = x, y, population, COST
    smooth = psf.loss(model, *problem, objective="response", temperature=1e-8)
    assert smooth.mean() == pytest.approx(float(exact.mean()), 1e-4)
    np.testing.assert_allclose(psf.loss(model, *problem, objective="frozen"), exact, atol=1e-5)
    # With a sharp model and a high floor, the decision loss is the error rate.
    sharp = psf.Linear(model.weights * 1e4, model.bias * 1e4)
    error = 1 - psf.evaluate(model, *problem).accuracy
    assert psf.loss(sharp, *problem, floor=300.0).mean() == pytest.approx(float(error), abs=2e-3)


@pytest.mark.parametrize("floor", [0.0, 0.03, 3.0])
def test_the_hosts_decision_loss_has_the_value_and_gradient_of_the_cores(x64, floor):
    random = np.random.default_rng(0)
    scores, rise = random.normal(size=(50, 3)) * 3, random.random((50, 3))
    good, weight, shares = random.random(50) < 0.5, random.random(50), np.array([0.2, 0.3, 0.5])
    reachable = Reachable(scores, shares, scores.min(axis=1) - 1, random.normal(size=50), rise)
    if_accepted = reachable.labels_on_entry(0.0, good)

    def total(scores):
        margins = [(scores.T, (shares * if_accepted).T), (-scores.T, np.outer(shares, ~good))]
        return weight @ OBJECTIVES["decision"].loss(margins, floor)

    rows = SearchSet(scores, good, weight, np.arange(50), (), np.zeros(3, int), rise, shares)
    expected = jax.jit(jax.value_and_grad(total))(scores)
    for ours, theirs in zip(rows.loss_and_slopes(reachable, floor), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)
