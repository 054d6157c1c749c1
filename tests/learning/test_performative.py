"""Perdomo et al.'s credit game, beside a NumPy version in which the move has a closed form."""

from functools import partial

import jax
import numpy as np
import optax
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import prosf_jax as psf
from tests.support.problems import COST, KEY, RATIONAL, FirstFeature, X, Y

RANDOM = np.random.default_rng(0)
ROWS, STRENGTH, TURNS = 1000, 0.5, 6
STRATEGIC = np.array([True, False, True, False, False])
HELD = np.arange(ROWS + 200) >= ROWS
FEATURES = RANDOM.normal(size=(ROWS + 200, 5)) @ (np.eye(5) + 0.2)
FEATURES = (FEATURES - FEATURES[:ROWS].mean(axis=0)) / FEATURES[:ROWS].std(axis=0)
LABELS = RANDOM.random(ROWS + 200) < expit(FEATURES @ [1.0, -0.7, 0.6, 0.3, 0.0] + 0.5)
START = np.array([0.3, 0.0, -0.2, 0.1, 0.0, 0.0])


def risk(theta, deployed):
    """The penalised log loss of `theta` once people have answered `deployed`, and its slope."""
    x = np.c_[FEATURES[:ROWS] + STRENGTH * STRATEGIC * deployed[:-1], np.ones(ROWS)]
    score, y, weights = x @ theta, LABELS[:ROWS], np.append(theta[:-1], 0)
    value = np.sum(np.logaddexp(0, score) - y * score) + weights @ weights / 2
    return value / ROWS, ((expit(score) - y) @ x + weights) / ROWS


def minimised(theta):
    return minimize(risk, theta, (theta,), jac=True, tol=1e-12).x


def descended(theta):
    return theta - 0.5 * risk(theta, theta)[1]


def descended_through_the_response(theta):
    def performative(theta):
        return risk(theta, theta)[0]

    steps = 1e-6 * np.eye(6)
    slope = [(performative(theta + step) - performative(theta - step)) / 2e-6 for step in steps]
    return theta - 0.5 * np.array(slope)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("update", "options"),
    [
        (minimised, {}),
        (minimised, {"steps": 600}),
        (descended, {"steps": 1}),
        (descended_through_the_response, {"steps": 1, "objective": "response"}),
    ],
)
def test_each_loop_follows_the_numpy_version(update, options):
    game = FEATURES, LABELS, psf.LinearUtility(STRENGTH), psf.Squared(np.ones(5))
    play = psf.repeated_play(
        psf.Linear(START[:-1], START[-1]),
        *game,
        key=KEY,
        rules=psf.Rules(frozen=~STRATEGIC),
        turns=TURNS,
        held_out=HELD,
        restart=True,
        **options,
    )
    theta = START
    for model, accuracy in zip(play.models, play.accuracy, strict=True):
        np.testing.assert_allclose(np.append(model.weights, model.bias), theta, atol=1e-3)
        moved = FEATURES + STRENGTH * STRATEGIC * theta[:-1]
        right = (moved @ theta[:-1] + theta[-1] >= 0) == LABELS
        assert accuracy == pytest.approx(right[HELD].mean(), abs=0.006)
        theta = update(theta)
    np.testing.assert_allclose(play.features, moved, atol=1e-3)
    assert play.settled == (update is minimised)


def improves(row, moved, label):
    return jax.numpy.maximum(label, moved[0] > row[0])


@pytest.mark.parametrize(
    "game",
    [
        {"solver": FirstFeature()},
        {"perceived": psf.NoisyCutoff(1.0, X, key=KEY)},
        {"checks": psf.SpotChecks(0.3)},
        {"outcome": improves},
    ],
    ids=lambda game: next(iter(game)),
)
def test_the_options_of_the_game_reach_the_play(game):
    model, held = psf.Linear([0.3, 2.0, 2.0], -1.0), np.arange(len(X)) % 2 == 0
    problem = model, X, Y, RATIONAL, COST
    play = partial(psf.repeated_play, *problem, key=KEY, turns=1, held_out=held)
    expected = psf.evaluate(*problem, sample_weight=held, **game).accuracy
    assert play(**game).accuracy[0] == pytest.approx(float(expected), abs=1e-5)
    assert abs(play().accuracy[0] - expected) > 0.001


@pytest.mark.slow
def test_later_rounds_train_on_the_rows_and_labels_that_the_play_left():
    levers = {"perceived": psf.NoisyCutoff(0.1, X, key=KEY), "outcome": improves}
    brief = {"steps": 5, "safeguard": False, "optimiser": optax.sgd(0.0)}
    model = psf.Linear([1.0, 0.0, 0.0], -1.0)
    play = psf.repeated_play(model, X, Y, RATIONAL, COST, key=KEY, turns=2, **levers, **brief)
    assert play.moved[0] > 0.3
    assert play.accuracy[1] >= play.accuracy[0]  # Those who improved stay good.


def test_an_option_that_training_lacks_is_refused_even_with_no_training():
    play = partial(psf.repeated_play, psf.Linear(np.ones(3), 0.0), X, Y, RATIONAL, COST, key=KEY)
    with pytest.raises(TypeError, match="nonsense"):
        play(retrain=False, nonsense=3)
    with pytest.raises(ValueError, match="steps"):
        play(steps=0)


def test_exact_refitting_takes_the_sample_weights():
    game = psf.Linear(np.zeros(5), 0.0), FEATURES, LABELS, psf.LinearUtility(1.0)
    weights = np.where(LABELS, 1.0, 4.0)
    options = {"turns": 2, "held_out": HELD, "restart": True, "sample_weight": weights}
    model = psf.repeated_play(*game, psf.Squared(np.ones(5)), key=KEY, **options).model
    scaled = weights[:ROWS] / weights[:ROWS].mean()
    expected = LogisticRegression().fit(FEATURES[:ROWS], LABELS[:ROWS], scaled)
    np.testing.assert_allclose(model.bias, expected.intercept_[0], atol=2e-3)
