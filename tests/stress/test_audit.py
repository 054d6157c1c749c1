"""`audit` and its scorer, on models whose answers are known."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

import prosf_jax as psf
from benchmarks.audit import boosted
from prosf_jax.data import load

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"pay": RANDOM.normal(50, 10, 600), "age": RANDOM.normal(40, 5, 600)})
SCORE = (FRAME.pay - 50) / 10 + (FRAME.age - 40) / 5
GOOD = (SCORE + RANDOM.normal(size=600) > 0).to_numpy()
FREE = {"lower": -np.inf, "upper": np.inf}
RULES = {"pay": {"cost": 0.1} | FREE, "age": {"frozen": True}}
LINE = psf.Linear([0.1, 0.2], -13.0)


@pytest.fixture(scope="module")
def found():
    return psf.audit(LINE, FRAME, GOOD, rules=RULES, reach=1.0, limit=0.5, group=FRAME.age > 40)


def test_its_rates_are_those_of_the_closed_form_and_of_the_core(found):
    # A point of score costs 1, so a rational person gets in from a score above -1.
    assert found.errors["rational"]["accuracy"] == pytest.approx(np.mean((SCORE > -1) == GOOD))
    assert found.errors["static"]["false_acceptance_rate"] == pytest.approx(
        (SCORE >= 0)[~GOOD].mean()
    )
    game = (
        psf.Population.regime("mixed", reach=1.0),
        psf.Mahalanobis([0.01, FRAME.age.var(ddof=0) ** -1]),
    )
    core = psf.evaluate(LINE, FRAME, GOOD, *game, rules=psf.Rules(frozen=[False, True]))
    for name, value in found.errors["mixed"].items():
        assert value == pytest.approx(float(getattr(core, name)), abs=1e-4)
    low, high = found.intervals["static"]["accuracy"]
    share = found.errors["static"]["accuracy"]
    assert (high - low) / 2 == pytest.approx(1.96 * (share * (1 - share) / 600) ** 0.5, rel=0.02)
    assert json.loads(found.to_json())["finding"] == str(found).splitlines()[:-2]  # Warnings.


def test_moves_are_in_the_tables_units_and_the_burden_adds_up(found):
    assert [(line["column"], round(line["effort"], 6)) for line in found.features] == [("pay", 1)]
    assert 1 < found.features[0]["median"] < 10
    assert len(found.examples) == 5
    for example in found.examples:
        (change,), row = example["changes"], example["row"]
        assert change["before"] == pytest.approx(FRAME.pay[row], abs=1e-3)
        assert change["after"] - change["before"] == pytest.approx(-10 * SCORE[row], abs=1e-3)
        assert not GOOD[row]
    everyone, *groups = found.burden
    assert [group["deserving"] for group in groups] == [
        (GOOD & (FRAME.age <= 40)).sum(),
        (GOOD & (FRAME.age > 40)).sum(),
    ]
    assert everyone["cost"] == pytest.approx(found.errors["mixed"]["burden"], abs=1e-5)
    assert sum(found.scores["deserving_after"]) == pytest.approx(GOOD.sum())


def test_the_limit_is_passed_at_the_reach_that_the_stress_test_gives(found):
    below, above = (
        psf.audit(LINE, FRAME, GOOD, rules=RULES, reach=share * found.breaking_reach)
        for share in (0.98, 1.001)
    )
    assert (
        below.errors["mixed"]["false_acceptance_rate"]
        <= 0.5
        < above.errors["mixed"]["false_acceptance_rate"]
    )
    assert psf.audit(LINE, FRAME, GOOD, rules=RULES, limit=0.01).breaking_reach == 0
    assert psf.audit(LINE, FRAME, GOOD, rules=RULES, limit=1.0).breaking_reach is None


def test_a_black_box_agrees_with_the_exact_answer_at_any_cutoff(found):
    words = np.where(GOOD, "repaid", "written off")
    fitted = LogisticRegression().fit(FRAME, words)
    fitted.coef_, fitted.intercept_ = -np.array([[0.1, 0.2]]), np.array([12.0])
    cutoff, options = 1 / (1 + np.exp(-1)), {"rules": RULES, "reach": 1.0, "favourable": "repaid"}
    tuned = FixedThresholdClassifier(fitted, threshold=1 - cutoff)
    margins = LinearSVC().fit(FRAME, words)
    margins.coef_, margins.intercept_ = fitted.coef_, fitted.intercept_
    for model, extra in (
        (fitted, {"cutoff": cutoff}),
        (tuned, {}),
        (margins, {"cutoff": 1.0}),
        (lambda t: 700 - t.pay - 2 * t.age, {"cutoff": 570, "accept_below": True}),
    ):
        other = psf.audit(model, FRAME, words, **options | extra)
        for people, rates in found.errors.items():
            assert other.errors[people]["accuracy"] == pytest.approx(rates["accuracy"], abs=0.004)
    scorer = psf.gamed_scorer(reach=1.0, rules=RULES, false_acceptance_cost=5.0)
    mixed = found.errors["mixed"]
    lost = (5 * mixed["false_acceptances"] + mixed["false_rejections"]) / (5 - 4 * GOOD.mean())
    assert scorer(LINE, FRAME, GOOD) == pytest.approx(1 - lost)


@pytest.mark.slow
def test_a_network_on_an_array_agrees_with_the_gradient_search():
    x, model = (
        (FRAME - FRAME.mean()).to_numpy() / FRAME.std(ddof=0).to_numpy(),
        psf.MLP(2, key=jax.random.key(0)),
    )
    ours = psf.audit(model, x, GOOD, reach=1.0, rules={"1": FREE, "2": FREE}).errors["rational"]
    core = psf.evaluate(model, x, GOOD, psf.Rational(cost_weight=2.0), psf.Mahalanobis([1, 1]))
    assert ours["moved"] == pytest.approx(float(core.moved), abs=0.004)
    assert ours["moved"] > 0.2


def test_nullable_and_boolean_columns_and_a_cutoff_that_nobody_reaches():
    frame = FRAME.assign(age=FRAME.age.round().astype("Int64").mask(FRAME.pay > 70), owner=GOOD)
    rules = {"age": {"whole": True}, "owner": {"whole": True, "lower": 0, "upper": 1}}

    def model(table):
        return table.pay + table.age.fillna(0).astype(float) + 20 * table.owner

    found = psf.audit(model, frame, GOOD, cutoff=180, rules=rules, group="age")
    assert sum(line["deserving"] for line in found.burden[1:]) == GOOD.sum()
    assert (len(found.burden), found.burden[1]["group"]) == (6, "(empty)")
    assert "all on one side of the cutoff." in str(found)


@pytest.mark.slow
def test_a_boosted_pipeline_on_adult(real_data):
    adult = load("adult")
    frame, labels = adult.features, adult.labels
    model = boosted(adult, 20_000)
    rules = {"age": {"frozen": True}, "occupation": {}, "capital-gain": {"lower": 0}}
    found = psf.audit(model, frame[-1000:], labels[-1000:], rules=rules, group="sex")
    assert found.errors["static"]["accuracy"] == pytest.approx(
        model.score(frame[-1000:], labels[-1000:])
    )
    # Whoever gets in by reporting a gain within reach, and nothing else, must be counted.
    bad = frame[-1000:][labels[-1000:] == 0]
    gains = np.unique(frame["capital-gain"][-1000:])
    affordable = (gain for gain in gains if gain < 7600)  # A change of 2,551 costs 1.
    reported = (np.maximum(bad["capital-gain"], gain) for gain in affordable)
    gets_in = np.any([model.predict(bad.assign(**{"capital-gain": g})) for g in reported], axis=0)
    assert found.errors["rational"]["false_acceptance_rate"] >= gets_in.mean() > 0.5
    assert found.certified == 1
    assert "age" not in [feature["column"] for feature in found.features]
    assert [line["group"] for line in found.burden] == ["everyone", "Female", "Male"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.where(GOOD, "a", "b")}, "got None, and the labels are"),
        ({"labels": GOOD[1:]}, r"shape \(600,\)"),
        ({"model": LogisticRegression()}, "fit it"),
        ({"model": len}, "needs a cutoff"),
        ({"model": "model.json"}, "must have a predict method"),
        (
            {"model": lambda t: t.pay.where(t.pay < 99), "cutoff": 500, "rules": RULES},
            "score is not finite for",
        ),
        ({"model": LogisticRegression().fit(FRAME, GOOD), "cutoff": 600}, r"in \(0, 1\); got 600"),
        ({"group": "sex"}, "cannot take the group from 'sex'"),
        ({"rules": {"salary": {}}}, "cannot set rules for 'salary'"),
        ({"frame": FRAME.assign(pay=np.inf)}, "'pay' holds an infinity"),
        ({"limit": 20}, r"limit must be in \[0, 1\]"),
    ],
    ids=range(11),
)
def test_what_cannot_be_audited_is_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        psf.audit(**{"model": LINE, "frame": FRAME, "labels": GOOD} | change)
