"""Implicit gradients of searched responses."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from jax.tree_util import Partial

import prosf_jax as psf
from prosf_jax.response.solvers.gradient import solver as gradient_solver
from tests.support.problems import random_network

KEY = jax.random.key(0)
LOWER, UPPER = np.array([-1.0, -1.2, -0.8]), np.array([0.3, 9.0, 0.5])
AGENTS = {
    "rational": psf.Rational(cost_weight=0.5),
    "score": psf.Prospect(cost_weight=0.1, noise=None),
    "distance": psf.Prospect(cost_weight=0.2, noise=0.1),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "cost", "rules"),
    [
        ("rational", "full", "bounds"),
        ("score", "full", "bounds"),
        ("distance", "full", "none"),
        ("rational", "l1", "bounds"),
        ("rational", "diagonal", "integer"),
    ],
)
def test_implicit_gradients_match_finite_differences(x64, agent, cost, rules):
    random = np.random.default_rng(1)
    x = np.minimum(random.normal(size=(64, 3)), UPPER - 0.1)
    if rules == "integer":
        x[:, 1] = x[:, 1].round()
    else:  # With whole numbers too, repeated rows would put the threshold exactly on one of them.
        x = np.maximum(x, LOWER + 0.1)
    parts = (
        random_network(random, x),
        AGENTS[agent],
        {
            "full": psf.Mahalanobis(np.eye(3) + 0.3),
            "diagonal": psf.Mahalanobis([1.0, 0.5, 2.0]),
            "l1": psf.WeightedL1([0.3, 3.0, 0.2], down=[0.2, 2.5, 0.4]),
        }[cost],
        {
            "none": None,
            "bounds": psf.Rules(lower=LOWER, upper=UPPER),
            "integer": psf.Rules(integer=[0, 1, 0]),
        }[rules],
    )
    theta, unravel = ravel_pytree(parts)

    def features(theta):
        model, agent, cost, rules = unravel(theta)
        if isinstance(cost, psf.Mahalanobis) and cost.metric.ndim == 2:
            cost = psf.Mahalanobis((cost.metric + cost.metric.T) / 2)
        response = psf.best_response(model, x, agent, cost, rules=rules)
        return response.features, response

    with_slope = jax.jit(lambda theta, way: jax.jvp(features, (theta,), (way,), has_aux=True))
    for way in random.normal(size=(3, len(theta))):
        after, implicit, response = with_slope(theta, way)
        ahead, behind = (with_slope(theta + step * way, way)[0] for step in (1e-5, -1e-5))
        numeric = (ahead - behind) / 2e-5
        print(f"worst {np.abs(implicit - numeric).max():.2g} of {np.abs(numeric).max():.2g}")
        np.testing.assert_allclose(implicit, numeric, atol=1e-3, rtol=1e-3)
    assert response.moved.sum() > 20
    if rules == "bounds":
        assert np.isin(after, [LOWER, UPPER]).sum() > 5


@pytest.mark.slow
def test_gradients_are_finite_at_singular_and_flat_points():
    def ring(parameters, row):
        return parameters[0] * (jnp.sum(row**2) - parameters[1])

    def total(parameters, x):
        # A plain closure and a plain norm, which has no gradient at rest.
        response = psf.best_response(
            lambda row: ring(parameters, row),
            x,
            psf.Population([(0.5, AGENTS["rational"]), (0.5, AGENTS["distance"])]),
            lambda row, moved: jnp.linalg.norm(moved - row),
            key=KEY,
        )
        return response.features.sum() + response.cost.sum() + response.utility.sum(), response

    # From the centre every direction is as good as any other; with no scale, nothing is.
    x = jnp.tile(jnp.array([[0.0, 0.0], [0.1, 0.0], [50.0, 0.0], [1.0, 0.0]]), (4, 1))
    gradient = jax.jit(jax.grad(total, argnums=(0, 1), has_aux=True))
    for parameters in [1.0, 1.0], [0.0, 1.0], [-1.0, -1.0], [1e4, 1.0]:
        gradients, response = gradient(jnp.array(parameters), x)
        for leaf in jax.tree.leaves((gradients, response)):
            assert np.isfinite(leaf).all(), parameters
        assert response.moved[::4].all() == (parameters[0] > 0)


@pytest.mark.slow
def test_memory_depends_on_neither_steps_nor_all_the_candidates():
    def memory(rows, steps):
        def total(model, x):
            solver = psf.ProjectedGradient(steps=steps)
            return psf.best_response(model, x, AGENTS["rational"], cost, solver=solver).cost.sum()

        x, cost = jax.ShapeDtypeStruct((rows, 3), jnp.float32), psf.Mahalanobis(np.ones(3))
        compiled = jax.jit(jax.grad(total)).lower(psf.MLP(3, key=KEY), x).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    small, large = memory(1024, 10), memory(65_536, 10_000)
    # Probing takes 37 lines of 12 points through 32 hidden units: 57 kB an agent if all at once.
    assert (large - small) / (65_536 - 1024) < 3000


@pytest.mark.slow
def test_cutting_the_implicit_term_changes_the_gradient_of_equation_14(monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=(256, 3)).astype(np.float32)
    model = jax.tree.map(lambda leaf: 2 * leaf, psf.MLP(3, hidden=(8,), key=KEY))
    problem = x, x[:, 0] > 0, AGENTS["score"], psf.Mahalanobis(np.ones(3)), None, "response"

    def gradient():
        # A new function each time, so that no trace from before the patch is used again.
        fresh = Partial(lambda model, row: model(row), model)
        return ravel_pytree(jax.jit(jax.grad(lambda m: psf.loss(m, *problem).mean()))(fresh))[0]

    whole = gradient()
    monkeypatch.setattr(gradient_solver, "with_gradient", lambda space, goal, optimum: optimum)
    change = np.linalg.norm(whole - gradient()) / np.linalg.norm(whole)
    print(f"changed by {change:.0%}")
    assert change > 0.1
