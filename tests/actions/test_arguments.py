import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

import prosf_jax as psf
from tests.support import oracle


def test_the_cost_matches_scipy_and_has_a_gradient_at_rest():
    random = np.random.default_rng(0)
    metric, (a, b) = oracle.random_metric(random, 4, full=True), random.normal(size=(2, 4))
    assert psf.Mahalanobis(metric)(a, b) == pytest.approx(mahalanobis(a, b, metric), 1e-5)
    diagonal = np.diag(metric)
    assert psf.Mahalanobis(diagonal)(a, b) == pytest.approx(
        mahalanobis(a, b, np.diag(diagonal)), 1e-5
    )
    assert not jax.grad(psf.Mahalanobis(metric))(jnp.asarray(a), jnp.asarray(a)).any()


def test_from_data_inverts_the_covariance_in_any_units():
    random = np.random.default_rng(1)
    x = (random.normal(size=(500, 3)) @ random.normal(size=(3, 3)) + 5) * [1e-4, 1, 1e5]
    np.testing.assert_allclose(
        psf.Mahalanobis.from_data(x).metric, np.linalg.inv(np.cov(x.T)), 2e-3
    )
    diagonal = psf.Mahalanobis.from_data(x, diagonal=True).metric
    np.testing.assert_allclose(diagonal, 1 / x.var(axis=0, ddof=1), 1e-4)


@pytest.mark.parametrize("rows", [3, 300])
def test_singular_data_make_unseen_directions_dear(rows):
    random = np.random.default_rng(2)
    free, flag = random.normal(size=rows), np.arange(rows) % 2
    x = np.column_stack([free, 2 * free, np.full(rows, 1234.56), flag, 1 - flag])
    cost = psf.Mahalanobis.from_data(x)
    assert cost(x[0], x[1]) < 6
    assert cost(np.zeros(5), np.eye(5)[2]) == pytest.approx(100, 1e-2)
    model = psf.Linear([1, -0.2, 0.1, 0.5, 0], -124.5)
    response = psf.best_response(model, x, psf.Rational(cost_weight=0.1), cost)
    assert response.moved.any()
    assert (model(response.features)[response.moved] >= 0).all()
    np.testing.assert_allclose(response.cost, jax.vmap(cost)(x, response.features), atol=5e-3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: psf.Mahalanobis(np.ones((2, 3))), r"metric must have shape \(d,\) or \(d, d\)"),
        (lambda: psf.Mahalanobis(1.0), "metric must have shape"),
        (lambda: psf.Mahalanobis([1.0, 0.0]), r"metric must be above 0; got 0 at metric\[1\]"),
        (lambda: psf.Mahalanobis(np.ones((2, 2))), "positive definite.*from_data"),
        (lambda: psf.Mahalanobis([[1, 0.5], [0, 1]]), "metric must be symmetric"),
        (lambda: psf.Mahalanobis([[1, 0], [0]]), "metric must be a rectangular array"),
        (lambda: psf.Mahalanobis.from_data([[1.0, 2.0]]), "at least 2 rows"),
        (lambda: psf.Mahalanobis.from_data([[1, 2], [np.nan, 3]]), r"nan at x\[1, 0\]"),
        (lambda: psf.Rules(lower=[0, 2], upper=[1, 1]), "feature 1 has its lower bound above"),
        (lambda: psf.Rules(lower=[0, np.nan]), r"lower must be a number, or -inf.*lower\[1\]"),
        (lambda: psf.Rules(upper=3.0), r"upper must have shape \(d,\)"),
        (lambda: psf.Rules(frozen=[0, 2]), "frozen must be a mask"),
        (lambda: psf.Rules(frozen=[True], lower=[0, 0]), "lower has 2, frozen has 1"),
        (lambda: psf.Rules(increase_only=[0, 1], decrease_only=[1, 1]), "feature 1 is both"),
        (lambda: psf.Rules(one_hot=[(0, 1), (1, 2)]), "feature 1 is listed twice"),
        (lambda: psf.Rules(one_hot=[3, 4]), "one_hot must be a list of index groups"),
        (lambda: psf.Rules(one_hot=[(3,)]), "two or more indices"),
        (lambda: psf.Rules(one_hot=[(0, 1)], upper=[1, 0.5]), "feature 1 is one_hot, but"),
        (lambda: psf.Rules(integer=[1], lower=[0.2], upper=[0.8]), "feature 0 is integer, but"),
        (lambda: psf.WeightedL1([1, 0]), r"prices must be finite and above 0; got 0 at prices\[1"),
        (lambda: psf.WeightedL1([1, 1], down=[1]), "prices has 2 entries, but down has 1"),
        (lambda: psf.Switching(max, one_hot=[(0, 1)], prices=[1, 2]), "one_hot has 1 groups"),
        (lambda: psf.ProjectedGradient(starts=0), "starts must be a whole number, at least 1"),
        (lambda: psf.FiniteChoice(tau=-1), "tau must be finite and at least 0"),
        (lambda: psf.Linear([[1.0]], 0), r"weights must have shape \(d,\)"),
        (lambda: psf.Linear([np.inf], 0), "weights must be finite"),
        (lambda: psf.Linear([1.0], [0, 1]), "bias must be a single number"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_single_precision_never_widens_a_bound():
    rules = psf.Rules(lower=[0.7, -np.inf], upper=[1.1, 0.1])
    assert 0.7 <= float(rules.lower[0]) < 0.7 + 1e-7
    assert 0.1 - 1e-7 < float(rules.upper[1]) <= 0.1
