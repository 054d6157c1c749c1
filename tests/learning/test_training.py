import jax
import numpy as np
import optax
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import prosf_jax as psf
from prosf_jax.learning import loop
from prosf_jax.models.model import shift_threshold
from tests.support.problems import BLANK, COST, KEY, MIXED, RATIONAL, X, Y, table


def held_out(model, population=MIXED, rules=None):
    return float(psf.evaluate(model, *table(1), population, COST, rules=rules).accuracy)


@pytest.fixture(scope="module")
def simple():
    return psf.baselines(BLANK, X, Y, MIXED, COST, key=KEY)


def test_default_training_beats_every_baseline_by_ignoring_the_cheap_feature(simple):
    calls = []
    trained = psf.train(BLANK, X, Y, MIXED, COST, key=KEY, progress=calls.append)
    assert (
        held_out(trained.model)
        > max(held_out(simple[name]) for name in ("majority", "undefended", "shifted")) + 0.02
    )
    assert abs(trained.model.weights[0]) < 0.2 * trained.model.weights[1]
    assert not trained.history.kept_start
    assert trained.history.chosen.accuracy == max(c.accuracy for c in trained.history.checkpoints)
    assert {name: len(loss) for name, loss in trained.history.loss.items()} == dict.fromkeys(
        ("given", "undefended", "shifted"), 600
    )
    assert calls == sorted(calls)
    assert calls[-1] == 1
    assert not BLANK.weights.any()


def test_training_is_seeded_and_new_values_do_not_recompile():
    first = psf.train(BLANK, X, Y, MIXED, COST, key=KEY).model
    compiled = loop.take_steps._cache_size()
    again, other = (
        psf.train(BLANK, X, Y, MIXED, COST, key=jax.random.key(s)).model for s in (0, 1)
    )
    psf.train(first, X, Y, psf.Population.regime("mixed", reach=2.0), COST, key=KEY)
    np.testing.assert_array_equal(first.weights, again.weights)
    assert (first.weights != other.weights).any()
    assert loop.take_steps._cache_size() == compiled


def test_the_features_units_do_not_matter():
    units = np.array([1e4, 1e-3, 1], np.float32)
    plain = psf.train(BLANK, X, Y, MIXED, COST, key=KEY).model
    scaled = psf.train(
        BLANK, (X + 3) * units, Y, MIXED, psf.Mahalanobis(COST.metric / units**2), key=KEY
    ).model
    assert np.mean((plain(X) >= 0) == (scaled((X + 3) * units) >= 0)) > 0.98


def test_the_history_says_when_a_start_was_kept(simple):
    trained = psf.train(
        simple["undefended"],
        X,
        Y,
        RATIONAL,
        COST,
        key=KEY,
        optimiser=optax.sgd(0.0),
        steps=4,
        objective="frozen",
        validation=0,
    )
    assert trained.history.kept_start
    assert "kept the shifted starting model" in str(trained.history)


@pytest.mark.parametrize(
    ("objective", "agent", "options"),
    [
        ("response", psf.Prospect(cost_weight=0.3, noise=0.05), {"batch_size": 256}),
        ("frozen", RATIONAL, {"rounds": 30}),
        ("decision", psf.Prospect(cost_weight=0.3, noise=None), {"batch_size": 256}),
        ("decision", RATIONAL, {"optimiser": optax.lbfgs(), "batch_size": None, "steps": 30}),
        ("decision", RATIONAL, {"optimiser": optax.sgd(0.5, momentum=0.9), "batch_size": 64}),
    ],
)
def test_each_objective_and_optimiser_improves_without_the_safeguard(
    simple, objective, agent, options
):
    start = simple["undefended"]
    trained = psf.train(
        start,
        X,
        Y,
        agent,
        COST,
        key=KEY,
        objective=objective,
        safeguard=False,
        **{"steps": 300} | options,
    )
    assert trained.history.chosen is trained.history.checkpoints[-1]
    assert held_out(trained.model, agent) > held_out(start, agent) + 0.1


def test_per_agent_parameters_stay_with_their_rows():
    # Only the deserving can afford to move, so gaming reveals the label.
    agent = psf.Rational(cost_weight=np.where(Y, 0.02, 100.0))
    trained = psf.train(BLANK, X, Y, agent, COST, key=KEY, steps=100)
    assert trained.history.chosen.accuracy > 0.99


def test_the_baselines_are_what_they_say(simple):
    assert list(simple) == ["majority", "undefended", "shifted", "rational", "hinge"]
    assert held_out(simple["majority"]) == pytest.approx(1 - table(1)[1].mean())
    reference = LogisticRegression(tol=1e-8).fit(X / X.std(axis=0), Y)
    np.testing.assert_allclose(
        simple["undefended"](X), reference.decision_function(X / X.std(axis=0)), atol=1e-3
    )
    rational = MIXED.agents[0]
    assert held_out(simple["rational"], rational) > held_out(simple["shifted"], rational)


@pytest.mark.slow
@pytest.mark.parametrize(
    "population",
    [
        MIXED,
        psf.Prospect(cost_weight=3**-0.7, noise=0.2, kappa=1.8, gamma=0.65),
        psf.Prospect(cost_weight=0.3, noise=None),
    ],
    ids=["gapless", "gaps", "paper"],
)
def test_no_threshold_on_a_fine_grid_beats_the_shifted_one(simple, population):
    shifted = (
        simple["shifted"]
        if population is MIXED
        else psf.baselines(BLANK, X, Y, population, COST, key=KEY)["shifted"]
    )
    np.testing.assert_array_equal(shifted.weights, simple["undefended"].weights)
    best = max(
        psf.evaluate(shift_threshold(simple["undefended"], shift), X, Y, population, COST).accuracy
        for shift in np.linspace(-3, 25, 141)
    )
    assert psf.evaluate(shifted, X, Y, population, COST).accuracy >= best - 1e-6


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"objective": "squared"}, ValueError, "objective must be one of 'decision', 'response'"),
        ({"steps": 0}, ValueError, "steps must be a whole number"),
        ({"validation": 1.0}, ValueError, r"validation must be in \[0, 0.9\]"),
        ({"validation": 1e-5}, ValueError, "holds out none"),
        ({"key": 0}, ValueError, "key must be one PRNG key"),
        ({"y": np.ones(len(Y))}, ValueError, "needs both labels"),
        ({"penalty": lambda model: 0.0}, TypeError, r"penalty\(model, x, y\)"),
        ({"sample_weight": Y}, ValueError, "every row with a weight above zero is 1"),
        ({"scenarios": MIXED}, TypeError, "scenarios must be a list"),
        ({"scenarios": [None], "objective": "frozen"}, ValueError, "scenarios need"),
        ({"optimiser": optax.adam}, TypeError, "optimiser must be"),
        ({"optimiser": optax.sgd(1e38), "steps": 8}, FloatingPointError, "diverged"),
    ],
)
def test_bad_settings_are_named(change, error, message):
    arguments = {"model": BLANK, "x": X, "y": Y, "population": RATIONAL, "cost": COST, "key": KEY}
    with pytest.raises(error, match=message):
        psf.train(**arguments | change)


def test_on_spambase_descent_gains_what_an_idle_optimiser_does_not(real_data):
    split = psf.data.load("spambase").split()
    people = MIXED, split.cost
    problem = psf.Linear(np.zeros(57), 0.0), split.x_train, split.y_train, *people
    trained, idle = (
        psf.train(*problem, key=KEY, optimiser=optimiser).model
        for optimiser in (None, optax.sgd(0))
    )
    ours, theirs = (psf.evaluate(m, split.x_test, split.y_test, *people) for m in (trained, idle))
    assert ours.accuracy > theirs.accuracy + 0.015


@pytest.mark.parametrize("function", [psf.train, psf.baselines])
def test_under_a_transformation_it_points_to_loss(function):
    with pytest.raises(ValueError, match=r"descend on prosf_jax\.loss"):
        jax.vmap(lambda key: function(BLANK, X, Y, RATIONAL, COST, key=key))(jax.random.split(KEY))
    with pytest.raises(ValueError, match=r"descend on prosf_jax\.loss"):
        jax.jit(lambda x: function(BLANK, x, Y, RATIONAL, COST, key=KEY))(X)


def test_the_hinge_baseline_is_the_minimum_of_the_published_loss(simple):
    def hinge(theta):
        reach, dual = 3.0, np.sqrt(theta[:3] ** 2 @ (1 / np.asarray(COST.metric)))
        margins = np.where(Y, 1, -1) * (X @ theta[:3] + theta[3] + reach * dual)
        return np.maximum(0, 1 - margins).mean()

    found = np.r_[simple["hinge"].weights, simple["hinge"].bias].astype(float)
    assert hinge(found) < minimize(hinge, found, method="Nelder-Mead").fun + 0.01
    ours = psf.loss(simple["hinge"], X, Y, MIXED.agents[0], COST, objective="hinge")
    assert ours.mean() == pytest.approx(hinge(found), 1e-4)


def test_the_model_of_frozen_features_is_a_baseline_and_a_start():
    rules = psf.Rules(frozen=[False, True, True])
    weight = np.where(Y, 3.0, 1.0)
    options = {"key": KEY, "rules": rules, "sample_weight": weight}
    frozen = psf.baselines(BLANK, X, Y, RATIONAL, COST, **options)["frozen"]
    scaled = X[:, 1:] / X[:, 1:].std(axis=0)
    reference = LogisticRegression(tol=1e-8).fit(scaled, Y, weight / weight.mean())
    scores = reference.decision_function(scaled)
    assert np.ptp(frozen(X) - scores) < 1e-3
    best = max(weight @ ((scores >= cutoff) == Y) for cutoff in scores)
    assert weight @ ((np.asarray(frozen(X)) >= 0) == Y) == best
    assert "frozen" in psf.train(BLANK, X, Y, RATIONAL, COST, **options).history.loss


def test_rows_of_no_weight_do_not_count():
    flipped = np.r_[X, X[:1500]], np.r_[Y, ~Y[:1500]]
    weight = np.r_[np.ones(2000), np.zeros(1500)]
    trained = psf.train(BLANK, *flipped, MIXED, COST, key=KEY, sample_weight=weight)
    plain = psf.train(BLANK, X, Y, MIXED, COST, key=KEY)
    assert held_out(trained.model) == pytest.approx(held_out(plain.model), abs=0.01)
    assert trained.history.chosen.accuracy > 0.8


def test_a_penalty_is_descended_on_and_counts_in_the_choice():
    dear = psf.PerRow(psf.Mahalanobis, np.where(X[:, 1:2] > 0, 1, 4) * np.asarray(COST.metric))

    def burden(model, x, y, rows):
        return 0.3 * psf.social_burden(model, x, y, dear[rows])

    plain = psf.train(BLANK, X, Y, MIXED, COST, key=KEY).model
    trained = psf.train(BLANK, X, Y, MIXED, COST, key=KEY, penalty=burden, validation=0)
    before, after = (float(burden(m, X, Y, np.arange(2000))) for m in (plain, trained.model))
    chosen = trained.history.chosen
    points = trained.history.checkpoints
    assert chosen.penalty == pytest.approx(after, 1e-4)
    assert chosen.accuracy - after > held_out(plain) - before + 0.02
    assert chosen.accuracy - after == pytest.approx(max(c.accuracy - c.penalty for c in points))
    assert chosen.accuracy < max(c.accuracy for c in points)


def test_scenarios_lower_the_worst_regret_on_held_out_rows():
    cheap = psf.Mahalanobis([1.0, 1.0, 25.0])
    games = [(RATIONAL, COST), (None, COST), (psf.Rational(cost_weight=1.5), cheap)]
    models = [psf.train(BLANK, X, Y, *game, key=KEY).model for game in games]
    calls = []
    hedged = psf.train(
        BLANK, X, Y, *games[0], key=KEY, scenarios=[None, games[2]], progress=calls.append
    )
    right = np.array(
        [
            [psf.evaluate(m, *table(1), *game).accuracy for game in games]
            for m in (*models, hedged.model)
        ]
    )
    *alone, ours = (right.max(axis=0) - right).max(axis=1)
    assert ours < min(alone) - 0.02
    assert hedged.history.chosen.regret == pytest.approx(ours, abs=0.04)
    assert len(hedged.history.chosen.accuracies) == 3
    assert calls[-1] == 1
