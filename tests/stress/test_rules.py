"""The rules that tables need, against an enumeration in the table's own units."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import prosf_jax as psf
from prosf_jax.data.schema.rulebook import guess
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.saved import load_model, save_model
from prosf_jax.tabular.scorecard import PerLevel, PerUnit, Scorecard
from tests.support import ROOT
from tests.support.games import moves
from tests.support.tables import applicants


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 1e-3, 1e5]), st.booleans())
def test_default_moves_stay_within_the_range_seen_and_whole(seed, unit, boxed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "pay": unit * random.lognormal(size=60),
            "balance": unit * random.normal(size=60),
            "inquiries": np.r_[0:3, random.poisson(1, 57)],
            "limit": random.integers(500, 90_000, 60),
        }
    )
    weights = random.normal(size=4) / frame.std().to_numpy()
    cutoff = np.quantile(frame @ weights, 0.8)
    model = (lambda table: table @ weights) if boxed else psf.Linear(weights, 0.0)
    tables, found = moves(model, frame, None, cutoff, psf.Population.regime("mixed"))
    assert found.moved.any()
    for moved in tables:
        assert ((moved >= frame.min()) & (moved <= frame.max())).all(axis=None)
        assert (moved[["inquiries", "limit"]] % 1 == 0).all(axis=None)


GRADES = ["C", "B", "A", "AA"]
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "months": RANDOM.choice([-7, 0, 1, 2, 3, 5, 8], 80),
        "limit": RANDOM.integers(4, 21, 80),
        "grade": RANDOM.choice(GRADES, 80),
    }
)
RULES = {
    "months": {"special": [-7], "cost_up": 0.7, "cost_down": 0.1, "max_change": 3},
    "limit": {"cost_up": 0.1, "cost_down": 0.45, "max_relative_change": 0.25},
    "grade": {"order": GRADES, "increase_only": True, "cost": 0.6, "max_change": 2},
}
TERMS = {"months": PerUnit(0.5, 0, special={-7: 1.0}), "limit": PerUnit(-0.25, 0)}
CARD = Scorecard(-0.6, TERMS | {"grade": PerLevel({"C": 0.4, "B": 0, "A": 1.5, "AA": 2.0})})


def cheapest(score, row):
    months = [-7] if row.months == -7 else range(max(row.months - 3, 0), min(row.months + 3, 8) + 1)
    limits = [n for n in range(4, 21) if abs(n - row.limit) <= row.limit / 4]
    rank = GRADES.index(row.grade)
    tried = pd.DataFrame(product(months, limits, GRADES[rank : rank + 3]), columns=list(FRAME))
    steps = tried.months - row.months, tried.limit - row.limit, tried.grade.map(GRADES.index) - rank
    prices = (0.7, 0.1), (0.1, 0.45), (0.6, 0.6)
    costs = np.linalg.norm(
        [s * np.where(s > 0, *p) for s, p in zip(steps, prices, strict=True)], axis=0
    )
    return costs[score(tried) >= 0].min(initial=np.inf)


@pytest.mark.parametrize("kind", ["scorecard", "trees", "black box"])
def test_codes_orders_caps_and_two_prices_give_the_cheapest_allowed_move(kind):
    model, score, cutoff = TabularModel(CARD, guess(FRAME), Assumptions()), CARD.score, 0.0
    if kind == "trees":
        levels = make_column_transformer((OneHotEncoder(), ["grade"]), remainder="passthrough")
        model = make_pipeline(levels, GradientBoostingClassifier(n_estimators=10))
        score, cutoff = model.fit(FRAME, (CARD.score(FRAME) >= 0) * 1).decision_function, None
    _, found = moves(CARD.score if kind == "black box" else model, FRAME, RULES, cutoff)
    least = np.array([cheapest(score, row) for row in FRAME.itertuples()])
    paid = np.where(found.accepted[:, 0], found.cost[:, 0], np.inf)
    assert found.moved.sum() > 15
    assert (paid >= least - 1e-4).all()
    assert np.isclose(paid, least, atol=1e-4).mean() >= (0.9 if kind == "black box" else 1)


def with_ratio(rows=200):
    frame = applicants(rows).drop(columns=["housing", "cards"])
    frame.insert(0, "amount owed", (frame.debt * frame.income).round(2))
    rules = {"debt": {"derived": "`Amount owed` / income"}, "income": {"frozen": True}}
    return frame.drop(columns="repaid"), (frame.repaid == "yes") * 1, rules


@pytest.mark.parametrize("kind", ["black box", "linear"])
def test_a_derived_column_follows_the_others(kind):
    frame, good, rules = with_ratio()
    rules["amount owed"] = {"cost": 1e-4, "lower": 0}
    model = psf.Linear([0, 0, -1.0, 0], 0.2)
    if kind == "black box":  # It never sees the column that moves.
        model = LogisticRegression().fit(frame[["debt"]], good)
        model.coef_, model.intercept_ = np.array([[-1.0]]), np.array([0.2])
    _, found = moves(model, frame, rules)
    expected = 1e-4 * np.maximum(frame.debt - 0.2, 0) * frame.income
    np.testing.assert_allclose(found.cost[:, 0], expected, rtol=0.01, atol=1e-3)


def test_training_knows_that_a_derived_column_can_be_gamed(tmp_path):
    frame, good, rules = with_ratio(1500)
    blind = {"amount owed": {"frozen": True}, "debt": {"frozen": True}, "income": {"frozen": True}}
    fitted = [psf.StrategicClassifier(rules=given).fit(frame, good) for given in (rules, blind)]
    fitted[0].save(tmp_path)
    scorer = psf.gamed_scorer(rules=rules | {"amount owed": {"cost": 1e-4, "lower": 0}})
    ours, theirs = (
        scorer(model, frame, good) for model in (psf.StrategicClassifier.load(tmp_path), fitted[1])
    )
    assert ours > theirs + 0.02


def test_a_logarithm_is_priced_by_its_own_spread():
    frame = applicants()[["income"]].round()
    card = Scorecard(-11.0, {"income": PerUnit(1.0, 0.0, log=True)})
    _, found = moves(TabularModel(card, guess(frame), Assumptions()), frame)
    logs = np.log1p(frame.income)
    np.testing.assert_allclose(found.cost[:, 0], (11 - logs).clip(0) / logs.std(ddof=0), atol=1e-3)


def test_a_code_among_the_values_is_refused():
    with pytest.raises(ValueError, match="code 3 of 'months' lies among its other values"):
        moves(psf.Linear([1.0, 1.0], 0), FRAME[["months", "limit"]], {"months": {"special": [3]}})


def test_a_model_of_format_2_opens_whole(tmp_path):
    saved = ROOT / "tests/app/saved/model-2.json"
    model = psf.StrategicClassifier.load(saved)
    rows = pd.DataFrame({"months": [-7, 4], "limit": 8, "grade": ["A", "c"], "share": 0.5})
    np.testing.assert_allclose(model.decision_function(rows), [0.4, 0.3])
    assert model.rules["share"] == {"derived": "`months` / `limit`"}
    assert model.rules["grade"]["order"] == tuple(GRADES)
    assert (model.rules["months"]["special"], model.rules["limit"]["cost_down"]) == ([-7], 0.45)
    save_model(load_model(saved), tmp_path)
    assert (tmp_path / "model.json").read_text() == saved.read_text()
