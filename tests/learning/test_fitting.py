"""`fit_behaviour` against choices simulated, and likelihoods worked out, in plain NumPy."""

from functools import cache

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax

import prosf_jax as psf
from experiments.own import gambles
from prosf_jax.actions.box import obeys
from prosf_jax.learning.fitting import estimation
from prosf_jax.learning.fitting.likelihood import Behaviour
from prosf_jax.learning.fitting.observed import along_paths
from prosf_jax.response.problem import check_model, validate
from tests.support import oracle

WEIGHTS = np.array([1.0, 0.5, -0.7])
BIAS = -0.2
MODEL = psf.Linear(WEIGHTS, BIAS)
COST = psf.Mahalanobis(np.ones(3))
TRUTH = {"alpha": 0.6, "beta": 0.8, "kappa": 1.7, "gamma": 0.6}
ASSUMED = {"cost_weight": 0.1, "noise": None}
KEY = jax.random.key(0)


def log_chances(x, menus, alpha, beta, kappa, gamma, tau):
    """Eqs. 10 to 12 and 58, as printed."""

    def weigh(p):
        return p**gamma / (p**gamma + (1 - p) ** gamma) ** (1 / gamma)

    r = np.floor(5 * expit(x @ WEIGHTS + BIAS))[:, None] / 5
    p = expit(menus @ WEIGHTS + BIAS)
    effort = 0.1 * np.linalg.norm(menus - x[:, None], axis=2) ** beta
    utility = weigh(p) * (1 - r) ** alpha - kappa * (weigh(1 - p) * r**beta + effort)
    return log_softmax(tau * utility, axis=1)


def choices(seed, rows=1024, hopeless=False):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    if hopeless:
        x[:, 0] -= x @ WEIGHTS + BIAS + random.uniform(1.5, 4, rows)
    steps = random.normal(size=(rows, 8, 3)) * random.uniform(0, 2, (rows, 8, 1))
    steps[:, 0] = 0
    menus = x[:, None] + steps
    appeal = log_chances(x, menus, **TRUTH, tau=30) + random.gumbel(size=(rows, 8))
    return x, menus, appeal.argmax(axis=1)


@pytest.mark.research
def test_intervals_cover_the_truth_in_200_repeats():
    truth = TRUTH | {"tau": 30}
    covered = []
    for seed in range(200):
        fit = psf.fit_behaviour(MODEL, *choices(seed), COST, **ASSUMED)
        errors = fit.standard_errors
        covered.append([abs(fit.estimates[n] - v) <= 1.96 * errors[n] for n, v in truth.items()])
    rates = np.mean(covered, axis=0)
    print(dict(zip(truth, rates, strict=True)))
    assert ((rates >= 0.90) & (rates <= 0.99)).all()


def test_the_estimate_is_a_maximum_and_its_errors_follow_the_curvature():
    x, menus, chosen = choices(1, 5000)  # The last block is ragged.
    fit = psf.fit_behaviour(MODEL, x, menus, chosen, COST, **ASSUMED)
    best, errors = (np.array([*d.values()]) for d in (fit.estimates, fit.standard_errors))

    def total(shift):
        return log_chances(x, menus, *(best + shift))[np.arange(len(x)), chosen].sum()

    assert fit.log_likelihood == pytest.approx(total(0) / len(x), abs=1e-6)
    steps = np.diag(errors / 100)
    hessian = [
        [total(a + b) + total(-a - b) - total(a - b) - total(b - a) for a in steps] for b in steps
    ]
    covariance = np.linalg.inv(-np.array(hessian) / (4 * np.outer(errors, errors) / 1e4))
    np.testing.assert_allclose(errors, np.diag(covariance) ** 0.5, rtol=0.1)
    slope = np.array([total(a) - total(-a) for a in steps]) / (2 * errors / 100)
    assert slope @ covariance @ slope < 0.02
    assert (fit.unidentified, fit.at_limit, fit.converged, fit.comparison) == ((), (), True, {})
    assert (fit.agent.kappa, fit.tau) == (fit.estimates["kappa"], fit.estimates["tau"])


@pytest.mark.slow
def test_the_rational_share_is_recovered_from_known_menus():
    x, menus, chosen = choices(6, 4096)
    random = np.random.default_rng(7)
    utility = np.sign(menus @ WEIGHTS + BIAS) - 0.8 * np.linalg.norm(menus - x[:, None], axis=2)
    rational = (15 * utility + random.gumbel(size=utility.shape)).argmax(axis=1)
    chosen = np.where(random.random(len(x)) < 0.4, rational, chosen)
    fit = psf.fit_behaviour(MODEL, x, menus, chosen, COST, mixture=True, held_out=0.25, **ASSUMED)
    for name, value in ("rational_share", 0.4), ("rational_cost_weight", 0.8), ("kappa", 1.7):
        assert abs(fit.estimates[name] - value) < 3 * fit.standard_errors[name] < value
    assert max(fit.comparison, key=lambda name: fit.comparison[name].log_likelihood) == "mixture"


def test_alpha_is_unidentified_when_every_reference_point_is_0():
    fit = psf.fit_behaviour(MODEL, *choices(2, 4000, hopeless=True), COST, **ASSUMED)
    assert fit.unidentified == ("alpha",)
    assert (fit.standard_errors["alpha"], fit.agent.alpha) == (np.inf, 0.8)
    assert abs(fit.agent.kappa - 1.7) < 3 * fit.standard_errors["kappa"] < 1


def test_parameters_that_trade_off_exactly_are_both_unidentified(x64):
    def normal(values, rows):
        residual = rows - values["a"] - values["b"]
        return -(residual**2 / values["v"] + jax.numpy.log(values["v"])) / 2

    rows = np.random.default_rng(0).normal(size=300)
    free = estimation.Range(0.5, -5.0, 5.0)
    ranges = {"a": free, "b": free, "v": estimation.Range(2.0, 0.1, 10.0, log=True)}
    fit = estimation.maximise(normal, ranges, rows)
    assert fit.unidentified == ("a", "b")
    assert fit.values["a"] + fit.values["b"] == pytest.approx(rows.mean(), abs=1e-3)
    assert fit.standard_errors["v"] == pytest.approx(rows.var() * (2 / 300) ** 0.5, rel=0.1)
    capped = estimation.maximise(
        normal, ranges | {"v": estimation.Range(0.2, 0.1, 0.5, True)}, rows
    )
    assert (capped.at_limit, capped.values["v"], capped.converged) == (("v",), 0.5, True)


def test_stopping_short_is_never_silent(monkeypatch):
    monkeypatch.setattr(estimation, "_TOLERANCE", 0.0)
    with pytest.warns(RuntimeWarning, match="short of a maximum"):
        assert not psf.fit_behaviour(MODEL, *choices(0), COST, **ASSUMED).converged


def test_softmax_choices_by_agents_who_act_on_distance_under_rules():
    x, menus, _ = (part.astype(np.float32) for part in choices(3, 8000))
    rules = psf.Rules(increase_only=[False, True, False])
    agent = psf.Prospect(cost_weight=0.1, noise=0.6, **TRUTH)
    solver = psf.FiniteChoice(tau=30.0)
    options = {"rules": rules, "solver": solver, "candidates": menus, "key": KEY}
    ends = np.asarray(psf.best_response(MODEL, x, agent, COST, **options).features)
    chosen = (menus == ends[:, None]).all(axis=2).argmax(axis=1)
    fit = psf.fit_behaviour(MODEL, x, menus, chosen, COST, cost_weight=0.1, noise=0.6, rules=rules)
    for name, value in (TRUTH | {"tau": 30}).items():
        assert abs(fit.estimates[name] - value) < 3 * fit.standard_errors[name] < 0.7 * value


WEIGHT = {None: 0.1, 0.2: 0.3}  # Cost weights at which some move and some stay.


def moves(noise, rules=None, share=0.3, rows=2048):
    x = np.random.default_rng(4).normal(size=(rows, 3)).astype(np.float32)
    if rules is not None and rules.integer is not None:
        x = np.where(rules.integer, x.round(), x)
    agent = psf.Prospect(cost_weight=WEIGHT[noise], noise=noise, **TRUTH)
    people = psf.Population([(share, psf.Rational(cost_weight=1.0)), (1 - share, agent)])
    return x, psf.best_response(MODEL, x, people, COST, rules=rules, key=KEY).features


@cache
def fit_to_moves(noise, rules):
    x, after = moves(noise, rules)
    assumed = {"cost_weight": WEIGHT[noise], "noise": noise}
    return psf.fit_behaviour(MODEL, x, after=after, cost=COST, rules=rules, held_out=0, **assumed)


BOUNDED = psf.Rules(upper=[1.5, np.inf, np.inf], lower=[-np.inf, -np.inf, -2], frozen=[0, 1, 0])
WHOLE = psf.Rules(integer=[False, True, False], frozen=[False, False, True])


@pytest.mark.long_running
@pytest.mark.parametrize(
    ("noise", "rules"),
    [(None, None), (0.2, None), (None, BOUNDED), (0.2, BOUNDED), (0.2, WHOLE)],
    ids=["score", "distance", "score, bounds", "distance, bounds", "distance, integers"],
)
def test_parameters_are_recovered_from_rows_before_and_after(noise, rules):
    fit = fit_to_moves(noise, rules)
    print(fit.estimates, fit.unexplained)
    assert {name: fit.estimates[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.03)
    assert fit.rational_share == pytest.approx(0.3, abs=0.04)
    assert fit.estimates["rational_cost_weight"] == pytest.approx(1, rel=0.03)
    assert fit.unexplained < 0.05


@pytest.mark.long_running
def test_varied_people_noisy_moves_and_stray_rows_leave_the_estimates_near_their_means():
    random = np.random.default_rng(5)
    x = random.normal(size=(4096, 3)).astype(np.float32)
    varied = {name: value * random.uniform(0.87, 1.13, len(x)) for name, value in TRUTH.items()}
    agent = psf.Prospect(cost_weight=0.45, noise=0.05, **varied)
    people = psf.Population([(1.0, agent)], move_noise=0.01)
    after = np.array(psf.best_response(MODEL, x, people, COST, key=KEY).features)
    after[:80] += random.normal(size=(80, 3))
    fit = psf.fit_behaviour(
        MODEL, x, after=after, cost=COST, cost_weight=0.45, noise=0.05, held_out=0
    )
    for name in "beta", "kappa", "gamma":
        assert fit.estimates[name] == pytest.approx(TRUTH[name], rel=0.06)
    fitted, real = (
        psf.evaluate(MODEL, x, np.ones(len(x)), who, COST).accuracy
        for who in (fit.population, people)
    )
    assert float(fitted) == pytest.approx(float(real), abs=0.01)


def bounded_instance(x, agent):
    model, rows = check_model(MODEL, x)
    return validate(model, rows, agent, COST, BOUNDED).prepare(model, rows)[0]


@pytest.mark.parametrize("kind", ["prospect", "rational", "mixture"])
def test_the_chances_of_staying_and_of_every_stop_sum_to_1(kind, x64):
    agent = psf.Prospect(cost_weight=0.3, noise=0.2)
    instance = bounded_instance(4 * choices(0, 32)[0], agent)
    options = along_paths(instance, agent, instance.x).choices
    assert not options.available[:, 1:].any(axis=1).all()  # Some rows can only stay.
    behaviour = Behaviour(kind, True, agent)
    values = {name: limits.start for name, limits in behaviour.ranges.items()}

    def chance(only):
        return jax.numpy.exp(behaviour(values, options._replace(chosen=options.available & only)))

    every = np.eye(options.cost.shape[1], dtype=bool)[:, None]
    np.testing.assert_allclose(jax.jit(jax.vmap(chance))(every).sum(axis=0), 1)


@pytest.mark.long_running
@pytest.mark.parametrize(("share", "better"), [(0.0, "prospect"), (1.0, "rational")])
def test_held_out_rows_tell_prospect_from_rational(share, better):
    x, after = moves(0.2, share=share, rows=1024)
    fit = psf.fit_behaviour(MODEL, x, after=after, cost=COST, cost_weight=0.3, noise=0.2)
    rivals = [fit.comparison[name] for name in {"baseline", "prospect", "rational"} - {better}]
    best = fit.comparison[better]
    assert all(best.log_likelihood > rival.log_likelihood for rival in rivals)
    assert all(best.deviation < rival.deviation for rival in rivals)
    assert best.deviation < 0.01
    assert fit.rational_share == pytest.approx(share, abs=0.01)
    still = np.linalg.norm(after - x, axis=1).mean()
    assert fit.comparison["baseline"].deviation == pytest.approx(still, rel=0.2)


@pytest.mark.long_running
def test_a_rational_reach_that_nobody_tests_stays_as_assumed():
    # Every row is within 2 of acceptance, so any longer reach fits as well.
    x = moves(0.2, rows=1024)[0].clip(-1, 1)
    prospect = psf.Prospect(cost_weight=0.3, noise=0.2, **TRUTH)
    people = psf.Population([(0.3, psf.Rational(cost_weight=0.1)), (0.7, prospect)])
    after = psf.best_response(MODEL, x, people, COST, key=KEY).features
    fit = psf.fit_behaviour(
        MODEL, x, after=after, cost=COST, cost_weight=0.3, noise=0.2, held_out=0
    )
    assert "rational_cost_weight" in fit.unidentified
    assert fit.population.agents[0].cost_weight == pytest.approx(2 * 0.3 ** (1 / 0.7))


@pytest.mark.long_running
def test_a_fit_goes_straight_to_train():
    x, _ = moves(0.2)
    fit = fit_to_moves(0.2, None)
    y = x @ WEIGHTS + BIAS > 0
    trained = psf.train(MODEL, x, y, fit.population, COST, key=KEY, steps=20).model
    ours, theirs = (psf.evaluate(m, x, y, fit.population, COST).accuracy for m in (trained, MODEL))
    assert ours > theirs + 0.2


@pytest.mark.parametrize("noise", [None, 0.2])
def test_built_candidates_obey_the_rules_and_ignore_the_observed_move(noise):
    x, after = moves(noise, BOUNDED)
    agent = psf.Prospect(cost_weight=0.1, noise=noise)
    instance = bounded_instance(x, agent)
    real, wild = (along_paths(instance, agent, ends).choices for ends in (after, after + 7))
    for name in set(real._fields) - {"chosen"}:
        np.testing.assert_array_equal(getattr(real, name), getattr(wild, name))
    ends = jax.vmap(instance._solver.follow_path, (None, 0))(instance, real.cost.T).features
    assert jax.vmap(jax.vmap(obeys, (0, 0, None)), (None, 0, None))(x, ends, BOUNDED).all()


X, MENUS, CHOSEN = choices(0, 16)
GIVEN = {"candidates": MENUS, "chosen": CHOSEN}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either candidates and chosen, or after"),
        (GIVEN | {"after": X}, "either candidates and chosen, or after"),
        (GIVEN | {"cost": None}, "needs a cost"),
        (GIVEN | {"chosen": CHOSEN + 8}, r"from 0 to 7; got \d+ at chosen\[0\]"),
        (GIVEN | {"chosen": CHOSEN - 8}, "from 0 to 7"),
        (GIVEN | {"chosen": CHOSEN + 0.5}, "whole number"),
        (GIVEN | {"chosen": X}, "pass after="),
        (GIVEN | {"chosen": 0 * CHOSEN}, "no row moved"),
        (GIVEN | {"candidates": MENUS[:3]}, r"shape \(16, m, 3\)"),
        (GIVEN | {"candidates": MENUS[:, :1]}, "at least 2 options"),
        (GIVEN | {"rules": psf.Rules(frozen=[1, 0, 0])}, "which breaks the rules"),
        (GIVEN | {"cost_weight": np.ones(16)}, "single numbers"),
        (GIVEN | {"cost_weight": 0}, "cost_weight must be finite and above 0"),
        (GIVEN | {"held_out": 0.01}, "cannot divide 16 rows"),
        (GIVEN | {"mixture": "yes"}, "mixture must be"),
        (GIVEN | {"solver": psf.ProjectedGradient()}, "goes with after"),
        ({"after": X}, "no row moved"),
        ({"after": X[:3]}, r"shape of x, \(16, 3\)"),
        ({"after": X * np.nan}, "after must be finite"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        psf.fit_behaviour(MODEL, X, **({"cost": COST} | ASSUMED | arguments))


def test_loss_aversion_of_real_people(real_data):
    aversions = [gambles.Tom(person).run()[0]["loss aversion"] for person in range(16)]
    assert np.percentile(aversions, [50, 0, 100]).round(2).tolist() == [1.94, 0.99, 6.75]
    trials = pd.read_csv(real_data / "tom2007/events.tsv", sep="\t").query(
        "subject == 1 & respcat >= 0"
    )
    plain = oracle.logistic(trials[["gain", "loss"]], trials["respcat"], 1e-12)
    assert aversions[0] == pytest.approx(-plain.coef_[0, 1] / plain.coef_[0, 0], rel=1e-3)


def test_gambles_weight_the_larger_outcome_first(x64):
    def weigh(p):
        return p**0.6 / (p**0.6 + (1 - p) ** 0.6) ** (1 / 0.6)

    outcomes = np.array([[[4.0, 9.0], [-4.0, 9.0]]])
    chances = np.array([[[0.7, 0.3], [0.2, 0.8]]])
    first = (1 - weigh(0.3)) * 2 + weigh(0.3) * 3
    second = -weigh(0.2) * 2 * 4 + weigh(0.8) * 3
    values = {"alpha": 0.5, "kappa": 2.0, "gamma": 0.6, "tau": 1.0}
    log_chance = gambles.log_likelihood(values, (outcomes, chances, np.array([[True, False]])))
    assert float(log_chance[0]) == pytest.approx(np.log(expit(first - second)))
