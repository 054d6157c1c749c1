"""Real improvement, spot checks and perceived models, against individuals who list every move."""

from functools import cache
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prosf_jax as psf
from prosf_jax import society
from tests.support.individuals import choose, good_after

KEY, RANDOM = jax.random.key(1), np.random.default_rng(0)
GRID = np.array(list(product(range(8), repeat=3)), float)
X = np.float32(RANDOM.integers(7, size=(200, 3)))
Y = X @ [0.5, 0.6, 0.4] + RANDOM.logistic(size=200) > 5
METRIC, HONEST = np.array([0.31, 0.13, 0.17]) ** 2, np.array([True, False, False])
COST, RULES = psf.Mahalanobis(METRIC), psf.Rules(integer=[True] * 3, lower=[0] * 3, upper=[7] * 3)
LINE = psf.Linear([0.93, 0.51, 0.37], -6.815)
OPTIONS = {"cost_weight": 3**-0.7, "noise": 0.05}
AGENTS = {
    "rational": (psf.Rational(cost_weight=2.0), 1.0),
    "prospect": (psf.Prospect(**OPTIONS), OPTIONS),
}
EACH_AGENT = pytest.mark.parametrize("name", AGENTS)


def simulate(name, perceived, checks=None):
    """Where each person ends, and their chance of being caught. `perceived(i)` scores the grid."""
    choices = []
    for i, row in enumerate(X):
        costs = np.sqrt((GRID - row) ** 2 @ METRIC)
        honest = (row == GRID)[:, ~HONEST].all(axis=1)
        choices.append(choose(AGENTS[name][1], costs, perceived(i) >= 0, honest, checks))
    moves, caught = map(np.array, zip(*choices, strict=True))
    return GRID[moves], caught


def assert_same_moves(response, points, model):
    """Moves of equal cost in opposite directions may tie."""
    np.testing.assert_allclose(response.cost, np.sqrt((points - X) ** 2 @ METRIC), atol=1e-5)
    np.testing.assert_array_equal(response.accepted, model(response.features) >= 0)
    assert np.all(response.features == points, axis=1).mean() > 0.97
    assert response.moved.mean() > 0.1


@EACH_AGENT
@pytest.mark.parametrize("checks", [(0.05, 0.5), (0.1, 1.0)])
def test_spot_checks_and_real_improvement(name, checks):
    scores = np.asarray(LINE(GRID))
    points, caught = simulate(name, lambda i: scores, checks)
    problem = {"rules": RULES, "checks": psf.SpotChecks(*checks, HONEST)}
    response = psf.best_response(LINE, X, AGENTS[name][0], COST, **problem)
    assert_same_moves(response, points, LINE)
    np.testing.assert_allclose(response.caught, caught)
    assert (response.moved & (caught == 0)).any()

    odds = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(X, Y).decision_function
    good = np.array(list(map(good_after, Y, odds(X), odds(np.where(HONEST, points, X)))))
    accepted = (np.asarray(LINE(points)) >= 0) * (1 - caught)
    outcome = psf.fit_outcome(X, Y, HONEST)
    metrics = psf.evaluate(LINE, X, Y, AGENTS[name][0], COST, **problem, outcome=outcome)
    assert metrics.false_acceptances == pytest.approx(np.mean(accepted * (1 - good)), abs=1e-4)
    assert metrics.false_rejection_rate == pytest.approx(
        (1 - accepted) @ good / good.sum(), abs=1e-4
    )
    assert metrics.improved == pytest.approx(np.mean(good - Y), abs=1e-4)


def test_prospect_agents_are_put_off_by_a_smaller_risk_than_expected_value_would_have_it():
    def fakers(gamma):
        agent, checks = psf.Prospect(**OPTIONS, gamma=gamma), psf.SpotChecks(0.02, 2.0)
        return psf.best_response(LINE, X, agent, COST, rules=RULES, checks=checks).moved.sum()

    assert fakers(0.6) < 0.7 * fakers(1.0)


def models(kind):
    if kind == "card":
        points = [[0, 9.3, 21.7], [0, 5.1, 11.9], [0, 4.3, 7.7]]
        return psf.Binned([[2.0, 5.0], [3.0, 6.0], [1.0, 4.0]], points, -25.05)
    if kind == "trees":
        fitted = GradientBoostingClassifier(n_estimators=8, max_depth=2, random_state=0).fit(X, Y)
        return psf.Trees.load(fitted)
    return LINE


@EACH_AGENT
@pytest.mark.parametrize(
    "kind", ["line", *(pytest.param(k, marks=pytest.mark.slow) for k in ("card", "trees"))]
)
def test_a_noisy_cutoff(name, kind):
    model, guesses = models(kind), psf.NoisyCutoff(0.4, X, key=KEY)
    scores = np.asarray(model(GRID))
    start = np.asarray(model(X))
    cutoffs = np.where(start < 0, np.maximum(start - 1e-4, start.std() * guesses.errors), 0)
    response = psf.best_response(model, X, AGENTS[name][0], COST, rules=RULES, perceived=guesses)
    assert_same_moves(response, simulate(name, lambda i: scores - cutoffs[i])[0], model)
    assert (response.moved & ~response.accepted).any()


@EACH_AGENT
def test_misjudged_weights_and_a_model_for_each_row(name):
    errors = psf.MisjudgedWeights(0.5, X, key=KEY)
    weights = np.asarray(errors.factors * LINE.weights[np.newaxis])
    start = np.asarray(LINE(X))
    points, _ = simulate(name, lambda i: start[i] + (GRID - X[i]) @ weights[i])
    for perceived in errors, psf.PerRow(psf.Linear, weights, start - np.sum(weights * X, axis=1)):
        response = psf.best_response(
            LINE, X, AGENTS[name][0], COST, rules=RULES, perceived=perceived
        )
        assert_same_moves(response, points, LINE)


@pytest.mark.slow
@EACH_AGENT
@pytest.mark.parametrize("kind", ["line", "card"])
def test_a_model_learnt_from_other_peoples_decisions(name, kind):
    model, learnt = models(kind), psf.LearntFromOthers(12, X, key=KEY)
    scale = StandardScaler().fit(X).transform
    others, circle = np.asarray(learnt.others), np.asarray(learnt.circle)

    @cache
    def learnt_from(sample):
        seen = others[sample]
        decisions = np.asarray(model(seen)) >= 0
        if len(set(decisions)) < 2:
            return np.full(len(GRID), -1.0)
        return (
            LogisticRegression(tol=1e-8).fit(scale(seen), decisions).decision_function(scale(GRID))
        )

    response = psf.best_response(model, X, AGENTS[name][0], COST, rules=RULES, perceived=learnt)
    assert_same_moves(response, simulate(name, lambda i: learnt_from(circle[i]))[0], model)


def test_levers_that_do_nothing_give_the_results_without_them():
    people, x = psf.Population.regime("mixed"), X + np.float32(RANDOM.random(X.shape))
    plain = jax.tree.leaves(psf.evaluate(LINE, x, Y, people, COST))
    for lever in (
        {"perceived": LINE},
        {"perceived": psf.NoisyCutoff(0.0, x, key=KEY)},
        {"perceived": psf.MisjudgedWeights(0.0, x, key=KEY)},
        {"checks": psf.SpotChecks(0.0, 5.0)},
        {"outcome": psf.fit_outcome(x, Y, [False] * 3)},
    ):
        metrics = psf.evaluate(LINE, x, Y, people, COST, **lever)
        np.testing.assert_allclose(jax.tree.leaves(metrics), plain, atol=1e-5)


@pytest.mark.parametrize("sigma", [0.02, 0.1, 0.3])
def test_with_one_feature_a_noisy_cutoff_is_that_of_the_society(sigma):
    setting = society.Setting(k=0.5, sigma=sigma, phi=0.0, imitators=0, threshold=0.5)
    theirs = society.simulate(KEY, setting, runs=2000).delta_fp
    x = np.float32(np.random.default_rng(1).random((200_000, 1)))
    perceived = psf.NoisyCutoff(sigma / x[::196].std(), x, key=KEY)
    people = psf.Rational(cost_weight=2 * 0.5 * setting.improving_cost), psf.Mahalanobis([1.0])
    rules = psf.Rules(lower=[0.0], upper=[1.0])
    response = psf.best_response(
        psf.Linear([1.0], -0.5), x, *people, rules=rules, perceived=perceived
    )
    ours = 100 * np.asarray(response.accepted & (x[:, 0] < 0.5))
    error = np.hypot(ours.std() / len(ours) ** 0.5, theirs.std() / len(theirs) ** 0.5)
    print(f"sigma {sigma}: {ours.mean():.2f} against {theirs.mean():.2f}, error {error:.2f}")
    assert abs(ours.mean() - theirs.mean()) < 2.5 * error


@pytest.mark.parametrize(
    ("lever", "message"),
    [
        ({"perceived": psf.NoisyCutoff(0.1, X[:5], key=KEY)}, "is for 5 rows, but x has 200"),
        ({"checks": psf.SpotChecks(0.1, honest=[True])}, "honest has 1 entries"),
        ({"outcome": lambda row, moved, label: moved}, "must be one number"),
        ({"outcome": lambda row, moved, label: jnp.sum(moved)}, "a chance, from 0 to 1"),
    ],
    ids=range(4),
)
def test_a_bad_lever_is_named(lever, message):
    with pytest.raises(ValueError, match=message):
        psf.evaluate(LINE, X, Y, AGENTS["rational"][0], COST, **lever)
