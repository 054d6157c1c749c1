import jax
import jax.numpy as jnp
import numpy as np
import pytest

import prosf_jax as psf
from prosf_jax.response.effort import plan
from tests.support import oracle

BOX = {"lower": [-1.0, -0.3, -np.inf], "upper": [0.1, 2.0, 0.6]}


def features(theta, x, kind, metric, limits):
    """The response as a function of the model, the agent, the metric and the bounds."""
    agent = {
        "rational": lambda: psf.Rational(cost_weight=5 * theta[4]),
        "score": lambda: psf.Prospect(cost_weight=theta[4], noise=None, gamma=theta[5]),
        "distance": lambda: psf.Prospect(cost_weight=theta[4], noise=theta[5] / 5),
    }[kind]()
    limits = {k: v if k == "frozen" else jnp.asarray(v) + (theta[7] - 1) for k, v in limits.items()}
    model, cost = psf.Linear(theta[:3], theta[3]), psf.Mahalanobis(metric * theta[6])
    response = psf.best_response(model, x, agent, cost, rules=psf.Rules(**limits))
    return response.features, response.moved


@pytest.mark.parametrize("kind", ["rational", "score", "distance"])
@pytest.mark.parametrize("limits", [{"frozen": [False, True, False]}, BOX], ids=["frozen", "box"])
def test_implicit_gradients_match_finite_differences(x64, kind, limits):
    random = np.random.default_rng(0)
    x, metric = random.normal(size=(80, 3)) / 2, oracle.random_metric(random, 3, limits is not BOX)
    theta = np.array([3.0, -2.0, 1.5, -0.5, 0.12, 0.7, 1.0, 1.0])

    def function(theta):
        after, moved = features(theta, x, kind, metric, limits)
        return after, (after, moved)

    with_jacobian = jax.jit(jax.jacrev(function, has_aux=True))
    implicit, (after, moved) = jax.device_get(with_jacobian(theta))
    assert moved.sum() > 20
    if limits is BOX:
        assert (after[moved, 0] == 0.1).sum() > 5
    numeric = oracle.central_differences(lambda theta: with_jacobian(theta)[1][0], theta, 1e-6)
    np.testing.assert_allclose(implicit, numeric, atol=1e-5, rtol=1e-5)
    assert np.abs(numeric[moved]).max() > 0.1


def test_gradients_through_the_table_match_finite_differences():
    x = np.random.default_rng(0).normal(size=(plan._LEAST_ROWS, 3)).astype(np.float32) / 2
    theta, direction = np.array([3.0, -2.0, 1.5, -0.5, 0.3, 0.5, 1.0, 1.0]), np.linspace(1, 2, 8)

    def function(theta, rows):
        return features(theta, rows, "distance", np.ones(3, np.float32), {})

    _, implicit, moved = jax.jit(
        lambda theta: jax.jvp(lambda t: function(t, x), (theta,), (direction,), has_aux=True)
    )(theta)
    with jax.enable_x64(True):
        exact = jax.jit(
            lambda step: function(theta + step[0] * direction, x[:500].astype(float))[0]
        )
        numeric = oracle.central_differences(exact, np.zeros(1), 1e-7)[..., 0]
    assert moved[:500].sum() > 100
    np.testing.assert_allclose(implicit[:500], numeric, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("double", [False, True], ids=["float32", "float64"])
@pytest.mark.parametrize(
    ("agent", "limits"),
    [
        (psf.Rational(cost_weight=0.5), {}),
        (psf.Rational(cost_weight=0.5), BOX),
        (psf.Prospect(cost_weight=0.2, noise=None), {}),
        (psf.Prospect(cost_weight=0.2, noise=None, weighting="prelec"), BOX),
        (psf.Prospect(cost_weight=0.2, noise=0.05), BOX),
    ],
)
def test_values_and_gradients_stay_finite(double, agent, limits):
    def total(model, x, agent, cost, rules):
        response = psf.best_response(model, x, agent, cost, rules=rules)
        parts = response.features, response.score, response.cost, response.utility
        return sum(part.sum() for part in parts), response

    gradient = jax.jit(jax.grad(total, argnums=range(5), has_aux=True))
    x = np.outer([-1e4, -100, -1, -0.1, 0, 0.1, 1, 100, 1e4], [1, 0, 0])
    cases = [([0, 0, 0], b) for b in (-1e4, -1, 0, 1e4)]
    cases += [(w, 0) for w in ([1, 0, 0], [1, 1e-20, -1], [1e4, 1, 1], [1e-4, 0, 0])]
    with jax.enable_x64(double):
        for weights, bias in cases:
            cost, rules = psf.Mahalanobis(np.ones(3)), psf.Rules(**limits)
            gradients, response = gradient(psf.Linear(weights, bias), x, agent, cost, rules)
            assert response.features.dtype == (np.float64 if double else np.float32)
            assert response.converged.all()
            assert any(weights) or not response.moved.any()
            for path, leaf in jax.tree.leaves_with_path((gradients, response)):
                assert np.isfinite(leaf).all(), (weights, bias, path)
