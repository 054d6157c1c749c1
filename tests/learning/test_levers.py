"""Training when moves change the truth, and when people misjudge the model."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import prosf_jax as psf
from prosf_jax.response import validate
from prosf_jax.response.levers.outcome import label_after
from prosf_jax.response.smooth import smooth_options

KEY = jax.random.key(0)
PEOPLE = psf.Population.regime("mixed")
COST = psf.Mahalanobis([1.0, 1.0])
BLANK = psf.Linear(np.zeros(2), 0.0)


def table(seed, rows=6000):
    """The first feature causes the label. The second only shows it."""
    random = np.random.default_rng(seed)
    cause = random.normal(size=rows)
    y = random.random(rows) < expit(3 * cause)
    return np.float32(np.c_[cause, 1.5 * y + random.normal(size=rows)]), y


def truth(row, moved, label):
    return label_after(label, 3 * row[0], 3 * moved[0])


def same_label(row, moved, label):
    return label


@pytest.mark.slow
def test_training_with_an_outcome_moves_weight_to_the_cause_and_does_better_held_out():
    x, y = table(0)
    cost = psf.Mahalanobis([0.25, 1.0])  # Improving is cheaper than faking.
    outcome = psf.fit_outcome(x, y, [True, False])
    plain = psf.train(BLANK, x, y, PEOPLE, cost, key=KEY).model
    aware = psf.train(BLANK, x, y, PEOPLE, cost, key=KEY, outcome=outcome).model

    def share_on_cause(model):
        return model.weights[0] / np.abs(model.weights).sum()

    assert share_on_cause(aware) > share_on_cause(plain) + 0.03
    before = psf.evaluate(plain, *table(1, 20_000), PEOPLE, cost, outcome=truth)
    after = psf.evaluate(aware, *table(1, 20_000), PEOPLE, cost, outcome=truth)
    assert after.accuracy > before.accuracy + 0.02
    assert after.improved > before.improved


@pytest.mark.long_running
def test_training_for_people_in_the_dark_beats_training_for_people_who_know():
    x, y = table(0)
    other_x, other_y = table(1, 20_000)
    dark = psf.NoisyCutoff(1.0, x, key=KEY)
    trained = (
        psf.train(BLANK, x, y, PEOPLE, COST, key=KEY, steps=200, perceived=p).model
        for p in (None, dark)
    )
    perceived = psf.NoisyCutoff(1.0, other_x, key=jax.random.key(1))
    knowing, guessing = (
        psf.evaluate(model, other_x, other_y, PEOPLE, COST, perceived=perceived)
        for model in trained
    )
    print(knowing.accuracy, guessing.accuracy)
    assert guessing.accuracy > knowing.accuracy + 0.005


@pytest.mark.parametrize("objective", ["decision", "response", "frozen", "hinge"])
def test_an_outcome_that_keeps_labels_changes_no_loss(objective):
    people = psf.Rational(cost_weight=1.0)
    loss = partial(psf.loss, psf.Linear([1.0, 0.5], -1.0), *table(0, 50), people, COST)
    kept = loss(objective=objective, outcome=same_label)
    np.testing.assert_allclose(kept, loss(objective=objective), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("lever", ["outcome", "perceived"])
def test_gradients_match_finite_differences(lever, x64):
    x, y = (array.astype(float) for array in table(0, 60))
    levers = {lever: truth if lever == "outcome" else psf.MisjudgedWeights(0.4, x, key=KEY)}

    @jax.jit
    @jax.value_and_grad
    def total(weights):
        return psf.loss(
            psf.Linear(weights, -1.0), x, y, psf.Rational(cost_weight=1.5), COST, **levers
        ).sum()

    at = np.array([1.0, 0.5])
    numeric = [(total(at + step)[0] - total(at - step)[0]) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(total(at)[1], numeric, rtol=1e-4)


@pytest.mark.parametrize(("agent", "rate"), [(PEOPLE.agents[0], 0.1), (PEOPLE.agents[1], 0.01)])
def test_a_cold_loss_under_spot_checks_has_the_exact_chances(agent, rate):
    x, _ = table(0, 300)
    model, checks = psf.Linear([1.0, 1.5], -1.0), psf.SpotChecks(rate, 0.1, [True, False])
    exact = psf.best_response(model, x, agent, COST, checks=checks)
    assert 0.02 < np.mean(exact.caught > 0) < np.mean(exact.moved) - 0.02
    instance = validate(model, jnp.asarray(x), agent, COST, None, checks=checks).prepare(model, x)[
        0
    ]
    options = smooth_options(instance, agent, 1e-4, None, None, checks)
    accepted = np.sum(options.weight * (options.score >= 0), axis=0)
    chances = exact.accepted * (1 - exact.caught)
    assert np.mean(np.abs(accepted - chances) < 1e-3) > 0.99
    # At a high floor, the loss of a row that should be rejected is its chance of acceptance.
    steep = psf.Linear(1e4 * model.weights, 1e4 * model.bias)
    cold = {"checks": checks, "temperature": 1e-4, "floor": 1e4}
    by_travel = psf.loss(steep, x, np.zeros(300), agent, COST, **cold)
    assert np.mean(np.abs(by_travel - chances) < 1e-3) > 0.95


@pytest.mark.long_running
def test_training_for_spot_checks_beats_ignoring_them():
    x, y = table(0)
    checks = psf.SpotChecks(0.2, 2.0)
    train = partial(psf.train, BLANK, x, y, PEOPLE, COST, key=KEY, steps=200)
    ignoring, knowing = (
        psf.evaluate(train(checks=known).model, *table(1, 20_000), PEOPLE, COST, checks=checks)
        for known in (None, checks)
    )
    print(ignoring.accuracy, knowing.accuracy)
    assert knowing.accuracy > ignoring.accuracy + 0.005


def test_the_gradient_for_people_who_learn_from_others_follows_the_trend():
    x, y = table(0, 2000)
    dark = psf.LearntFromOthers(30, x, key=KEY)

    @jax.jit
    @jax.value_and_grad
    def loss(bias):
        people = psf.Rational(cost_weight=1.0), COST
        return psf.loss(psf.Linear([1.0, 1.0], bias), x, y, *people, perceived=dark).mean()

    for bias in -2.0, -0.5:
        trend = (loss(bias + 0.2)[0] - loss(bias - 0.2)[0]) / 0.4
        assert loss(bias)[1] == pytest.approx(float(trend), rel=0.5)
