import dataclasses

import jax
import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import prosf_jax as psf

MODEL, COST = psf.Linear([2.0], 0.0), psf.Mahalanobis([1.0])
X = np.array([[-3.0], [-1.5], [-1.5], [-0.5], [-0.5], [1.0], [1.0], [2.0]])
Y = np.array([0, 0, 1, 0, 1, 1, 0, 1])
BOLD, TIMID = psf.Rational(cost_weight=1.0), psf.Rational(cost_weight=2.0)  # They travel 2 and 1.


def test_every_metric_on_rows_worked_out_by_hand():
    # The timid move from -0.5 only. The bold, who were expected, would also move from -1.5.
    metrics = psf.evaluate(MODEL, X, Y, TIMID, COST, anticipated=BOLD)
    assert dataclasses.asdict(metrics) == pytest.approx(
        {
            "accuracy": 5 / 8,
            "balanced_accuracy": (2 / 4 + 3 / 4) / 2,
            "false_acceptances": 2 / 8,
            "false_rejections": 1 / 8,
            "false_acceptance_rate": 2 / 4,
            "false_rejection_rate": 1 / 4,
            "ode": 1 / 8,
            "ude": 0,
            "moved": 2 / 8,
            "burden": 0.5 / 4,
            "unconverged": 0,
            "social_burden": (1.5 + 0.5) / 4,
            "no_recourse": 0,
            "improved": 0,
        },
        abs=1e-6,
    )
    reverse = psf.evaluate(MODEL, X, Y, BOLD, COST, anticipated=TIMID)
    assert (reverse.ode, reverse.ude) == (0, 1 / 8)


def test_a_population_is_the_exact_average_of_its_types():
    population = psf.Population([(0.25, BOLD), (0.75, TIMID)])
    mixed = psf.evaluate(MODEL, X, Y, population, COST, anticipated=BOLD)
    parts = [psf.evaluate(MODEL, X, Y, agent, COST, anticipated=BOLD) for agent in (BOLD, TIMID)]
    average = jax.tree.map(lambda a, b: 0.25 * a + 0.75 * b, *parts)
    np.testing.assert_allclose(jax.tree.leaves(mixed), jax.tree.leaves(average), atol=1e-6)
    right = psf.evaluate(MODEL, X, Y, population, COST, anticipated=population)
    assert right.ode == right.ude == 0


def test_metrics_agree_with_scikit_learn_on_the_exact_response():
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 1))
    y = x[:, 0] + random.normal(size=500) > 0.7
    agent = psf.Prospect(cost_weight=0.4, noise=0.1)
    for population, decisions in (
        (None, x[:, 0] >= 0),
        (agent, psf.best_response(MODEL, x, agent, COST).accepted),
    ):
        metrics = psf.evaluate(MODEL, x, y, population, COST)
        assert metrics.accuracy == pytest.approx(accuracy_score(y, decisions))
        assert metrics.balanced_accuracy == pytest.approx(balanced_accuracy_score(y, decisions))
    noisy = psf.Population([(1.0, agent)], move_noise=1.0)
    first, again, other = (
        psf.evaluate(MODEL, x, y, noisy, COST, key=jax.random.key(s)) for s in (1, 1, 2)
    )
    assert first.burden == again.burden != other.burden
    assert first.false_rejections > metrics.false_rejections


def test_one_label_gives_no_nan():
    metrics = jax.jit(psf.evaluate)(MODEL, X, np.zeros(8), TIMID, COST)
    assert metrics.accuracy == metrics.balanced_accuracy == 3 / 8
    assert metrics.burden == metrics.false_rejection_rate == 0


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, 2 * Y - 1, r"y must be 1 \(favourable\) or 0; got -1"),
        (X, Y[:3], r"y must have shape \(8,\)"),
        (X * np.inf, Y, "x must be finite"),
        (X[:0], Y[:0], "no rows"),
    ],
)
def test_bad_data_are_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        psf.evaluate(MODEL, x, y, BOLD, COST)


def test_the_social_burden_is_the_cost_needed_whoever_comes():
    capped = psf.Rules(upper=[-1.0]), psf.PerRow(psf.Rules, frozen=(X == -1.5))
    for people in None, TIMID:
        assert psf.evaluate(MODEL, X, Y, people, COST).social_burden == pytest.approx(0.5)
    shut_out = psf.evaluate(MODEL, X, Y, TIMID, COST, rules=capped[1])
    assert (shut_out.social_burden, shut_out.no_recourse) == pytest.approx((0.5 / 3, 1 / 4))
    assert psf.social_burden(MODEL, X, Y, COST) == pytest.approx(0.5)
    assert psf.social_burden(MODEL, X, Y, COST, capped[0]) == np.inf
    assert psf.social_burden(MODEL, X, Y, COST, capped[1], cap=3.0) == pytest.approx(3.5 / 4)


def test_weights_count_as_repeated_rows_and_groups_as_tables_of_their_own():
    counts, groups = np.array([2, 0, 1, 3, 1, 1, 2, 1]), np.array(list("abbabaab"))
    game = {"population": TIMID, "cost": COST, "anticipated": BOLD}
    whole = psf.evaluate(MODEL, X, Y, **game, sample_weight=counts)
    by_group = psf.evaluate(MODEL, X, Y, **game, sample_weight=counts, groups=groups)
    assert list(by_group) == ["a", "b"]
    for metrics, kept in (whole, 1), (by_group["a"], groups == "a"), (by_group["b"], groups == "b"):
        rows = np.repeat(np.arange(8), counts * kept)
        alone = psf.evaluate(MODEL, X[rows], Y[rows], **game)
        np.testing.assert_allclose(jax.tree.leaves(metrics), jax.tree.leaves(alone), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1]}, "one label per row"),
        ({"groups": [np.nan] + [1] * 7}, "missing label"),
        ({"groups": [None] + ["a"] * 7}, "missing label"),
        ({"sample_weight": -np.ones(8)}, "at least 0"),
        ({"sample_weight": np.zeros(8)}, "zero for every row"),
    ],
)
def test_bad_groups_and_weights_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        psf.evaluate(MODEL, X, Y, TIMID, COST, **options)
