"""What `best_response` promises besides optimality."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prosf_jax as psf
from tests.support import oracle

X = np.random.default_rng(0).normal(size=(2000, 4)).astype(np.float32)
WEIGHTS = np.array([1.0, -2.0, 0.5, 1.5])
MODEL, COST = psf.Linear(WEIGHTS, -0.3), psf.Mahalanobis([1.0, 2.0, 0.5, 1.0])
RATIONAL, PROSPECT = psf.Rational(cost_weight=1.0), psf.Prospect(cost_weight=0.3, noise=0.05)
MASKS = dict(zip(("frozen", "increase_only", "decrease_only"), np.eye(4, dtype=bool), strict=False))
KEY = jax.random.key(0)


@pytest.mark.parametrize("rules", [None, psf.Rules(upper=np.ones(4), lower=-np.ones(4), **MASKS)])
@pytest.mark.parametrize("agent", [RATIONAL, PROSPECT])
def test_rescaling_the_model_changes_no_response(agent, rules):
    plain = psf.best_response(MODEL, X, agent, COST, rules=rules)
    assert 0.1 < plain.moved.mean() < 0.9
    for scale in 1e-25, 1e-3, 0.05, 7.0, 1e25:
        scaled = psf.best_response(
            psf.Linear(WEIGHTS * scale, -0.3 * scale), X, agent, COST, rules=rules
        )
        np.testing.assert_array_equal(scaled.moved, plain.moved)
        np.testing.assert_array_equal(scaled.accepted, plain.accepted)
        np.testing.assert_allclose(scaled.features, plain.features, atol=3e-5)


def test_under_the_papers_belief_a_shrunken_model_deters_everyone():
    agent = psf.Prospect(cost_weight=0.2, noise=None)
    assert psf.best_response(MODEL, X, agent, COST).moved.mean() > 0.2
    assert not psf.best_response(psf.Linear(WEIGHTS / 20, -0.015), X, agent, COST).moved.any()


@given(seed=st.integers(0, 2**31), move_noise=st.sampled_from([None, 0.5]))
def test_every_row_obeys_every_rule(seed, move_noise):
    random = np.random.default_rng(seed)
    limits = MASKS | {"lower": -random.uniform(0, 2, 4), "upper": random.uniform(0, 2, 4)}
    model = psf.Linear(random.normal(size=4) * 3, random.normal())
    population = psf.Population([(0.5, RATIONAL), (0.5, PROSPECT)], move_noise=move_noise)
    response = psf.best_response(model, X, population, COST, rules=psf.Rules(**limits), key=KEY)
    after = np.asarray(response.features, float)
    low, high = (end.T for end in intervals(limits))
    assert ((low <= after) & (after <= high)).all()
    np.testing.assert_array_equal(after[~response.moved], X[~response.moved])
    np.testing.assert_allclose(response.score, model(after), atol=2e-5)
    np.testing.assert_allclose(response.cost, oracle.norm(after - X, COST.metric), atol=2e-5)


def intervals(limits):
    columns = {
        name: rule[:, None] if name in ("lower", "upper") else rule for name, rule in limits.items()
    }
    return oracle.intervals(X.T.astype(float), **columns)


def test_a_tie_stays_and_a_bound_on_the_boundary_is_reached():
    model, cost = psf.Linear([1.0], -1.0), psf.Mahalanobis([1.0])
    x = [[-1.0], [-0.99], [1.0]]
    assert psf.best_response(model, x, RATIONAL, cost).moved.tolist() == [False, True, False]
    capped = psf.best_response(model, x, RATIONAL, cost, rules=psf.Rules(upper=[1.0]))
    assert capped.features[:, 0].tolist() == [-1, 1, 1]
    assert not psf.best_response(
        model, x, RATIONAL, cost, rules=psf.Rules(upper=[0.99])
    ).moved.any()


@pytest.mark.parametrize("metric", [np.ones(4), np.eye(4) + 0.1])
def test_nobody_moves_when_everything_is_frozen(metric):
    rules = psf.Rules(frozen=np.ones(4, bool), upper=np.ones(4))
    response = psf.best_response(MODEL, X, PROSPECT, psf.Mahalanobis(metric), rules=rules)
    np.testing.assert_array_equal(response.features, X)
    assert not response.moved.any()


def test_types_are_dealt_in_their_shares_and_only_behavioural_movers_are_noisy():
    members = [(0.3, RATIONAL), (0.7, PROSPECT)]
    rational, prospect = (psf.best_response(MODEL, X, agent, COST) for _, agent in members)
    mixed = psf.best_response(MODEL, X, psf.Population(members), COST, key=KEY)
    is_rational = np.asarray(mixed.utility == rational.utility)
    assert is_rational.mean() == pytest.approx(0.3, abs=0.04)
    np.testing.assert_array_equal(mixed.features[~is_rational], prospect.features[~is_rational])

    noisy = psf.best_response(MODEL, X, psf.Population(members, move_noise=0.2), COST, key=KEY)
    errors, shaken = np.asarray(noisy.features - mixed.features), mixed.moved & ~is_rational
    assert errors[shaken].std() == pytest.approx(0.2, abs=0.01)
    assert np.abs(errors[~shaken]).max() < 1e-6


def test_a_sweep_vmaps_and_new_values_do_not_retrace():
    @jax.jit
    @chex.assert_max_traces(1)
    def moved(agent):
        return psf.best_response(MODEL, X, agent, COST).moved.mean()

    weights = jnp.array([0.5, 1.0, 4.0])
    one_by_one = [moved(psf.Rational(cost_weight=w)) for w in weights.tolist()]
    assert one_by_one[0] > one_by_one[1] > one_by_one[2]
    chex.clear_trace_counter()
    np.testing.assert_allclose(
        jax.vmap(lambda w: moved(psf.Rational(cost_weight=w)))(weights), one_by_one
    )


def test_plain_inputs_work():
    response = psf.best_response(
        psf.Linear([1, 0], 0),
        [[-1, 5]],
        RATIONAL,
        psf.Mahalanobis(np.eye(2)),
        rules=psf.Rules(lower=[-3, 0]),
    )
    np.testing.assert_allclose(response.features, [[0, 5]], atol=1e-5)
    assert psf.best_response(MODEL, np.zeros((0, 4)), RATIONAL, COST).features.shape == (0, 4)


def test_single_precision_stays_single_when_double_is_enabled():
    with jax.enable_x64(True):
        response = psf.best_response(MODEL, X, PROSPECT, psf.Mahalanobis(np.ones(4)))
    assert response.features.dtype == response.utility.dtype == np.float32


def test_a_missing_value_is_an_error_or_under_jit_a_flag():
    x = X.copy()
    x[7, 2] = np.nan
    for agent in RATIONAL, PROSPECT:
        with pytest.raises(ValueError, match=r"x must be finite; got nan at x\[7, 2\]"):
            psf.best_response(MODEL, x, agent, COST)
    assert np.flatnonzero(~jax.jit(psf.best_response)(MODEL, x, RATIONAL, COST).converged) == [7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[0]}, r"x must have shape \(n, d\)"),
        ({"x": X[:, :3]}, r"weights have shape \(4,\), but x has 3 features"),
        ({"x": [["a"] * 4]}, "x must hold real numbers"),
        ({"cost": psf.Mahalanobis(np.ones(3))}, r"metric has shape \(3,\), but x has 4"),
        ({"rules": psf.Rules(frozen=[True])}, "rules.frozen has 1 entries, but x has 4"),
        ({"agent": psf.Rational(cost_weight=[1, 2])}, r"Rational.cost_weight must .* \(2000,\)"),
        ({"agent": "rational"}, "agent must be a Prospect"),
        ({"agent": psf.Population.regime("mixed")}, "key must be one PRNG key"),
        ({"model": lambda row: row}, r"model\(row\) must be one floating-point score"),
        ({"model": WEIGHTS}, "model must be a function"),
        ({"model": psf.MLP(3, key=KEY)}, "the model takes 3 features"),
        ({"cost": lambda row, moved: moved - row}, "must be one number"),
        ({"cost": lambda row, moved: moved @ moved}, r"cost\(row, row\) must be 0"),
        ({"cost": psf.WeightedL1([1.0])}, "prices has 1 entries, but x has 4"),
        ({"rules": psf.Rules(one_hot=[(3, 4)])}, "one_hot names feature 4"),
        ({"rules": psf.Rules(integer=[0, 1, 0, 0])}, r"x must be whole.* at x\[0, 1\]"),
        ({"rules": psf.Rules(one_hot=[(0, 1)]), "x": np.ones((2, 4))}, r"one_hot, but x\[0\] has"),
        ({"solver": "fast"}, "solver must be a ProjectedGradient"),
        ({"solver": psf.FiniteChoice()}, "FiniteChoice needs candidates"),
        ({"solver": psf.FiniteChoice(tau=1.0), "candidates": X[:3]}, "key must be one PRNG key"),
        ({"candidates": np.ones((5, 2, 4))}, r"candidates must have shape \(2000, m, 4\)"),
    ],
)
def test_parts_that_do_not_fit_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        psf.best_response(**{"model": MODEL, "x": X, "agent": RATIONAL, "cost": COST} | change)
