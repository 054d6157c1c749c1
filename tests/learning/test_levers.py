"""Training when moves change the truth, and when people misjudge the model."""

import jax
import numpy as np
import pytest
from scipy.special import expit

import prosf_jax as psf
from prosf_jax.response.levers.outcome import label_after

KEY, PEOPLE, COST = jax.random.key(0), psf.Population.regime("mixed"), psf.Mahalanobis([1.0, 1.0])
BLANK = psf.Linear(np.zeros(2), 0.0)


def table(seed, rows=6000):
    """The first feature causes the label. The second only shows it."""
    random = np.random.default_rng(seed)
    cause = random.normal(size=rows)
    y = random.random(rows) < expit(3 * cause)
    return np.float32(np.c_[cause, 1.5 * y + random.normal(size=rows)]), y


def truth(row, moved, label):
    return label_after(label, 3 * row[0], 3 * moved[0])


@pytest.mark.slow
def test_training_with_an_outcome_moves_weight_to_the_cause_and_does_better_held_out():
    (x, y), cost = table(0), psf.Mahalanobis([0.25, 1.0])  # Improving is cheaper than faking.
    outcome = psf.fit_outcome(x, y, [True, False])
    blind, seeing = (
        psf.train(BLANK, x, y, PEOPLE, cost, key=KEY, outcome=own).model for own in (None, outcome)
    )
    shares = [float(own.weights[0] / np.abs(own.weights).sum()) for own in (blind, seeing)]
    found = [
        psf.evaluate(own, *table(1, 20_000), PEOPLE, cost, outcome=truth) for own in (blind, seeing)
    ]
    print(shares, [(float(own.accuracy), float(own.improved)) for own in found])
    assert shares[1] > shares[0] + 0.03
    assert found[1].accuracy > found[0].accuracy + 0.02
    assert found[1].improved > found[0].improved


@pytest.mark.research
def test_training_for_people_in_the_dark_beats_training_for_people_who_know():
    (x, y), (other_x, other_y) = table(0), table(1, 20_000)
    dark = psf.NoisyCutoff(1.0, x, key=KEY)
    trained = (
        psf.train(BLANK, x, y, PEOPLE, COST, key=KEY, steps=200, perceived=p).model
        for p in (None, dark)
    )
    perceived = psf.NoisyCutoff(1.0, other_x, key=jax.random.key(1))
    knowing, guessing = (
        psf.evaluate(own, other_x, other_y, PEOPLE, COST, perceived=perceived) for own in trained
    )
    print(knowing.accuracy, guessing.accuracy)
    assert guessing.accuracy > knowing.accuracy + 0.005


@pytest.mark.parametrize("objective", ["decision", "response", "frozen", "hinge"])
def test_an_outcome_that_keeps_labels_changes_no_loss(objective):
    problem = (
        psf.Linear([1.0, 0.5], -1.0),
        *table(0, 50),
        psf.Rational(cost_weight=1.0),
        COST,
        None,
        objective,
    )
    kept = psf.loss(*problem, outcome=lambda row, moved, label: label)
    np.testing.assert_allclose(kept, psf.loss(*problem), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("lever", ["outcome", "perceived"])
def test_gradients_match_finite_differences(lever, x64):
    x, y = (own.astype(float) for own in table(0, 60))
    given = {lever: truth if lever == "outcome" else psf.MisjudgedWeights(0.4, x, key=KEY)}

    @jax.jit
    def total(weights):
        return psf.loss(
            psf.Linear(weights, -1.0), x, y, psf.Rational(cost_weight=1.5), COST, **given
        ).sum()

    at = np.array([1.0, 0.5])
    numeric = [(total(at + step) - total(at - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(jax.grad(total)(at), numeric, rtol=1e-4)
