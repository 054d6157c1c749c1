import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, logit

import prosf_jax as psf
from prosf_jax.agents import prelec, reference_point, tversky_kahneman, value
from prosf_jax.response.effort.travels import travel_of
from tests.support import oracle

BASE = {"cost_weight": 0.2, "noise": None}


def test_value_follows_the_papers_example_and_curves():
    np.testing.assert_allclose(
        value(np.array([9.0, -8, 0]), alpha=1, beta=1, kappa=1.25), [9, -10, 0], 1e-6
    )
    np.testing.assert_allclose(value(np.array([2.0, -2])), [2**0.8, -2.25 * 2**0.7], 1e-6)
    assert np.isfinite(jax.grad(value)(0.0))


def test_weights_match_their_closed_forms():
    np.testing.assert_allclose(
        tversky_kahneman(logit([0.05, 0.8]), gamma=0.6), [0.1341, 0.5987], atol=1e-4
    )
    # Prelec's function crosses the diagonal at 1/e whatever its curvature.
    np.testing.assert_allclose(prelec(logit(1 / np.e), gamma=np.array([0.3, 0.65])), 1 / np.e, 1e-6)
    beliefs = np.linspace(-9, 9, 37)
    for weigh in tversky_kahneman, prelec:
        np.testing.assert_allclose(weigh(beliefs, gamma=1.0), expit(beliefs), 1e-5)


@pytest.mark.parametrize("weigh", [tversky_kahneman, prelec])
def test_weights_rise_from_zero_to_one_with_finite_slopes(weigh):
    beliefs = jnp.asarray(np.r_[-1e30, -1e4, np.linspace(-120, 120, 961), 1e4, 1e30])
    weights, slopes = jax.vmap(jax.value_and_grad(lambda z: weigh(z, gamma=0.28)))(beliefs)
    assert (weights[0], weights[-1]) == (0, 1)
    assert np.isfinite(slopes).all()
    assert (slopes >= 0).all()


def test_reference_point_floors_and_never_reaches_one():
    beliefs = np.r_[-1e4, logit([0.19, 0.21, 0.5, 0.79, 0.81]), 1e4]
    np.testing.assert_allclose(reference_point(beliefs), [0, 0, 0.2, 0.4, 0.6, 0.8, 0.8])
    assert not reference_point(beliefs, bins=1).any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kappa": 1.0},
        {"gamma": 1.0},
        {"bins": 1},
        {"bins": 3, "cost_is_loss": False},
        {"gamma_loss": 0.5},
        {"cost_exponent": 0.5, "cost_is_loss": False},
        {"weighting": "prelec", "eta": 1.3, "gamma": 0.2},
    ],
)
def test_utility_is_equation_12(options):
    before, after, cost = np.random.default_rng(0).normal(size=(3, 200)) * 3
    got = psf.Prospect(**BASE, **options).utility(before, after, abs(cost))
    np.testing.assert_allclose(
        got, oracle.utility(BASE | options, before, after, abs(cost)), atol=3e-6
    )


def test_neutral_parameters_leave_probability_less_reference_and_cost():
    agent = psf.Prospect(**BASE, alpha=1, beta=1, kappa=1, gamma=1)
    assert agent.utility(logit(0.45), logit(0.9), 2.0) == pytest.approx(
        0.9 - 0.4 - 0.2 * 2, abs=1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.2}, r"alpha must be in \(0, 1\]; got 1.2"),
        ({"beta": 0}, r"beta must be in \(0, 1\]"),
        ({"kappa": -1}, "kappa must be finite and above 0"),
        ({"gamma": 0.2}, r"gamma must be in \[0.28, 1\]"),
        ({"cost_exponent": 1.5}, "cost_exponent must be"),
        ({"gamma_loss": 0.2}, "gamma_loss must be"),
        ({"noise": 0.0}, "noise must be finite and above 0"),
        ({"cost_weight": np.nan}, "cost_weight must be finite"),
        ({"cost_weight": None}, "cost_weight must hold real numbers"),
        ({"cost_weight": "high"}, "cost_weight must hold real numbers"),
        ({"kappa": [2.0, -3.0]}, r"got -3 at kappa\[1\]"),
        ({"kappa": np.ones((2, 2))}, r"kappa must be a number or .* shape \(n,\)"),
        ({"bins": 2.5}, "bins must be a whole number, at least 1"),
        ({"weighting": "linear"}, "weighting must be one of 'tversky-kahneman', 'prelec'"),
        ({"eta": 2.0}, "eta must be 1 unless weighting='prelec'"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        psf.Prospect(**BASE | options)


def test_a_gradient_may_lie_outside_the_parameters_range():
    gradient = jax.grad(lambda agent: agent.utility(0.0, 1.0, 2.0))(psf.Prospect(**BASE))
    assert gradient.cost_weight == pytest.approx(-2.25 * 2**0.7)
    with pytest.raises(ValueError, match="alpha"):
        dataclasses.replace(psf.Prospect(**BASE), alpha=-1.0)


def test_the_regimes_are_the_papers():
    mixed = psf.Population.regime("mixed", reach=2.0)
    np.testing.assert_allclose(mixed.shares, [0.2] + [0.8 / 3] * 3)
    assert mixed.agents[0].cost_weight == 1
    assert [(a.kappa, a.gamma) for a in mixed.agents[1:]] == [(2, 0.7), (2.25, 0.75), (1.8, 0.65)]
    assert mixed.agents[1].cost_weight == pytest.approx(2**-0.7)
    assert len(psf.Population.regime("rational").agents) == 1
    assert len(psf.Population.regime("behavioural").agents) == 3


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda a: psf.Population([(0.5, a), (0.4, a)]), "sum of the shares must be 1; got 0.9"),
        (lambda a: psf.Population([(-0.5, a), (1.5, a)]), r"share must be in \[0, 1\]"),
        (lambda a: psf.Population([]), r"\(share, agent\) pairs"),
        (lambda a: psf.Population([(a, 1.0)]), r"\(share, agent\) pairs"),
        (
            lambda a: psf.Population([(1, a)], move_noise=-1),
            "move_noise must be finite and at least 0",
        ),
        (lambda a: psf.Population.regime("greedy"), "regime must be one of"),
        (lambda a: psf.Population.regime("mixed", reach=0), "reach must be"),
    ],
)
def test_a_bad_population_is_explained(build, message):
    with pytest.raises(ValueError, match=message):
        build(psf.Rational(cost_weight=1.0))


@pytest.mark.parametrize(
    ("options", "gapless"),
    [({"noise": 0.05}, True), ({"noise": 0.2, "kappa": 1.8, "gamma": 0.65}, False)],
)
def test_travel_is_the_furthest_distance_that_ends_accepted(options, gapless):
    options = options | {"cost_weight": 3**-0.7}
    rate, distances = 1 / options["noise"], np.arange(0.001, 1.2, 0.002)
    accepted = [oracle.best_on_line(options, -d * rate, rate)[1] >= d for d in distances]
    travel = travel_of(psf.Prospect(**options))
    assert travel.distance == pytest.approx(distances[accepted].max(), abs=0.003)
    assert travel.gapless == gapless


def test_each_agent_has_the_travel_of_its_own_parameters():
    weights = np.array([0.1, 0.3, 0.9])
    alone = [psf.travel(psf.Prospect(cost_weight=w, noise=0.05)) for w in weights]
    np.testing.assert_allclose(
        psf.travel(psf.Prospect(cost_weight=weights, noise=0.05)), alone, 1e-3
    )
