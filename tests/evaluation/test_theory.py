"""Mismatch and repeated play, against cases worked out by hand and by enumeration."""

from collections import Counter
from dataclasses import astuple
from itertools import product

import jax
import numpy as np
import pytest

import prosf_jax as psf

MODEL, COST, KEY = psf.Linear([1.0], 0.0), psf.Mahalanobis([1.0]), jax.random.key(0)
X = np.array([[-3.0], [-1.5], [-1.5], [-1.2], [-0.5], [1.0], [1.0], [2.0]])
Y = np.array([0, 0, 1, 1, 0, 1, 0, 1])
BOLD, TIMID = psf.Rational(cost_weight=1.0), psf.Rational(cost_weight=2.0)  # They travel 2 and 1.


def test_abstention_on_rows_worked_out_by_hand():
    # Three abstain, and two of them deserved the acceptance that was anticipated for all three.
    mismatch = psf.mismatch(MODEL, X, Y, TIMID, COST, anticipated=BOLD)
    assert astuple(mismatch.abstention) == pytest.approx((3 / 8, 1, 1 / 3, 1 / 3, 1 / 3, 0))
    assert astuple(mismatch.overshoot) == pytest.approx((0, 0, 0, 0, 0, 1 / 8))
    assert (mismatch.deployment_error, mismatch.anticipated_error) == (4 / 8, 3 / 8)
    assert mismatch.total_variation == 3 / 8


def test_the_global_bound_fails_when_the_remainder_is_negative():
    # Half abstain, as Eq. 30 needs. The others go further than anticipated, and deserve to.
    x, y = [[-1.5]] * 2 + [[-3.0]] * 6, np.ones(8)
    people = psf.Rational(cost_weight=np.r_[2.0, 2.0, np.full(6, 0.5)])
    mismatch = psf.mismatch(MODEL, x, y, people, COST, anticipated=BOLD)
    promised = mismatch.abstention.share * mismatch.abstention.bound
    assert mismatch.deployment_error - mismatch.anticipated_error < 0 < promised
    assert mismatch.abstention.remainder == -6 / 8


def test_the_conditional_bounds_hold_and_overshooters_stay_accepted():
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = random.normal(size=(500, 1))
        y = x[:, 0] + random.normal(size=500) > random.normal()
        people = psf.Population.regime("mixed", reach=random.uniform(2, 6))
        mismatch = psf.mismatch(MODEL, x, y, people, COST, anticipated=people.agents[0])
        whole = mismatch.deployment_error - mismatch.anticipated_error
        for part in mismatch.abstention, mismatch.overshoot:
            assert part.share > 0.01
            assert part.gap >= part.bound - 1e-12
            assert part.share * part.gap + part.remainder == pytest.approx(whole)
        assert mismatch.overshoot.disagreement == 0
        accuracy = float(psf.evaluate(MODEL, x, y, people, COST).accuracy)
        assert mismatch.deployment_error == pytest.approx(1 - accuracy, abs=1e-6)


def test_eq_47_against_every_classifier_of_a_small_grid():
    grid, excesses = np.array(list(product([-2.0, -1.0, 0.0, 1.0], [0.0, 1.0]))), []
    model, cost = psf.Linear([1.0, 0.6], -0.5), psf.Mahalanobis([1.0, 2.0])
    menu = {"solver": psf.FiniteChoice(), "candidates": grid}
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = grid[random.integers(8, size=64)]
        y = x.sum(axis=1) + random.normal(size=64) > 0
        weights = random.uniform(0.5, 2.5, 3)
        expected, *types = (psf.Rational(cost_weight=weight) for weight in weights)

        def counts(agent, x=x, y=y):
            ends = psf.best_response(model, x, agent, cost, **menu).features
            seen = Counter(zip(map(tuple, ends.tolist()), y.tolist(), strict=True))
            return np.array([[seen[tuple(p), label] for label in (False, True)] for p in grid]) / 64

        real, assumed = counts(types[0]) / 4 + counts(types[1]) * 3 / 4, counts(expected)
        accepts = np.array(list(product([0, 1], repeat=8)))
        risks = [accepts @ mass[:, 0] + (1 - accepts) @ mass[:, 1] for mass in (real, assumed)]
        people = psf.Population(zip((0.25, 0.75), types, strict=True))
        mismatch = psf.mismatch(model, x, y, people, cost, anticipated=expected, **menu)
        assert mismatch.total_variation == pytest.approx(np.abs(real - assumed).sum() / 2)
        worst = risks[0][risks[1] == risks[1].min()].max()
        assert mismatch.excess_risk == pytest.approx(worst - risks[0].min())
        assert mismatch.excess_risk <= 2 * mismatch.total_variation
        excesses.append(mismatch.excess_risk)
    assert max(excesses) > 0.1


def test_mismatch_needs_one_anticipated_type():
    with pytest.raises(ValueError, match="one type of agent"):
        psf.mismatch(MODEL, X, Y, BOLD, COST, anticipated=psf.Population.regime("mixed"))


def test_against_a_fixed_model_rational_agents_move_once():
    held = np.arange(8) > 0
    play = psf.repeated_play(
        MODEL, X, Y, BOLD, COST, key=KEY, turns=3, retrain=False, held_out=held
    )
    np.testing.assert_allclose(play.movement, [4.7 / 7, 0, 0], atol=1e-5)
    np.testing.assert_allclose([play.moved, play.changed], [[4 / 7, 0, 0]] * 2)
    np.testing.assert_allclose(play.accuracy, 4 / 7)
    assert play.settled


def test_moves_accumulate_and_held_out_labels_never_reach_training():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 1)).astype(np.float32)
    y, held = x[:, 0] + 0.3 * random.normal(size=400) > 0.5, np.arange(400) < 100
    people = psf.Rational(cost_weight=random.uniform(4, 8, 400))
    options = {"key": KEY, "turns": 2, "held_out": held, "steps": 20}
    play = psf.repeated_play(MODEL, x, y, people, COST, **options)
    first = psf.best_response(MODEL, x, people, COST)
    second = psf.best_response(play.model, first.features, people, COST)
    np.testing.assert_array_equal(play.features, second.features)
    assert play.accuracy[1] == np.mean((second.accepted == y)[held]) > play.accuracy[0]
    assert not play.settled
    blind = psf.repeated_play(MODEL, x, y ^ held, people, COST, **options)
    np.testing.assert_array_equal(blind.features, play.features)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"turns": 0}, "turns must be"),
        ({"held_out": 0}, "held_out must be"),
        ({"held_out": 0.01}, "none of the 8 rows"),
        ({"held_out": np.ones(8, bool)}, "boolean mask"),
        ({"held_out": [0, 1]}, "boolean mask"),
        ({"key": 0}, "key must be"),
    ],
)
def test_bad_play_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        psf.repeated_play(MODEL, X, Y, BOLD, COST, **({"key": KEY} | options))
