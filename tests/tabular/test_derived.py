"""Columns that follow others: noticing them, and moving with them."""

import tomllib
from itertools import product

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import prosf_jax as psf
from prosf_jax.data.frames import ruled_features
from prosf_jax.data.schema.describing import starter
from prosf_jax.data.schema.formulas import Formula
from prosf_jax.data.schema.rulebook import amend, guess
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.reasons import explain
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard
from prosf_jax.tabular.trainer import TableTrainer
from tests.support.enumeration import borrowers
from tests.support.moves import PEOPLE, assert_certified_as_listed, game_of, listed_distances


def accounts(rows=1500):
    random = np.random.default_rng(0)
    level = random.lognormal(8, 1, rows)
    bills = {f"bill {i}": (level * random.lognormal(0, 0.2, rows)).round() for i in range(6)}
    frame = pd.DataFrame({"mean bill": np.mean(list(bills.values()), axis=0).round(2), **bills})
    frame["limit"] = random.integers(5, 90, rows) * 1000.0
    frame["paid"] = (frame["bill 0"] * random.random(rows)).round()
    frame["cards"], frame["loans"] = random.poisson(3, (2, rows))
    frame.loc[::9, "paid"] = np.nan
    return frame.assign(
        usage=(100 * frame["mean bill"] / frame.limit).round(1),
        owing=frame["bill 0"] - frame.paid,
        accounts=frame.cards + frame.loans,
        nearly=frame.cards + frame.loans + (random.random(rows) < 0.01),
    )


def test_sums_means_differences_and_ratios_are_noticed_and_written_out():
    frame = accounts()
    book = guess(frame)
    assert {name: formula.text.replace("`", "") for name, formula in book.derived.items()} == {
        "mean bill": "(bill 0 + bill 1 + bill 2 + bill 3 + bill 4 + bill 5) / 6",
        "usage": "100 * mean bill / limit",
        "owing": "bill 0 - paid",
        "accounts": "cards + loans",
    }
    assert amend(book, tomllib.loads(starter(frame, book)), frame) == amend(book, {}, frame)
    stated = amend(book, {"cards": {"derived": "accounts - loans"}, "usage": {}}, frame)
    assert {"accounts", "usage"} <= set(stated.movable)


def test_unrelated_columns_follow_nothing():
    random = np.random.default_rng(0)
    counts = random.poisson(random.uniform(0.05, 4, 30), (300, 30))
    assert not guess(
        pd.DataFrame(np.c_[counts, random.random((300, 10)).round(1)]).rename(columns=str)
    ).derived


@pytest.mark.parametrize(
    ("text", "direct"),
    [
        (
            "max(a - b, 0, min(a, 1))",
            lambda a, b: np.maximum(np.maximum(a - b, 0), np.minimum(a, 1)),
        ),
        ("(a > b) + 2 * (b <= 1) - (a == 2)", lambda a, b: 1 * (a > b) + 2 * (b <= 1) - (a == 2)),
        ("-a * b / (b - 9) + a ** 2", lambda a, b: -a * b / (b - 9) + a**2),
    ],
)
def test_a_formula_has_its_values_and_stays_in_its_range(text, direct):
    a, b, spread = np.random.default_rng(0).integers(-3, 4, (3, 500)) * 1.0
    formula = Formula(text).renamed(str)
    np.testing.assert_allclose(formula({"a": a, "b": b}), direct(a, b))
    low, high = formula.range({"a": (a - abs(spread), a + 1), "b": (b - 2, b + abs(spread))})
    assert np.all((low <= direct(a, b)) & (direct(a, b) <= high))
    assert np.isnan(formula({"a": np.array([np.nan]), "b": np.ones(1)}))


TABLE = borrowers(900).drop(columns="housing")
GOOD = (TABLE.pop("repaid") == "yes").to_numpy()
VALUES = {"cards": range(11), "late": range(7)}
RULES = {
    "cards": {"cost": 0.29, "lower": 0, "upper": 10},
    "late": {"cost": 0.53, "lower": 0, "upper": 6},
    "bureau": {"frozen": True},
    "surplus": {"derived": "cards - late"},
    "rate": {"derived": "late / (cards + 1)"},
    "clean": {"derived": "(late < 1) * bureau"},
}


def completed(rows):
    return rows.assign(
        surplus=rows.cards - rows.late,
        rate=rows.late / (rows.cards + 1),
        clean=(rows.late < 1) * rows.bureau,
    )


def test_a_linear_model_of_linear_formulas_is_solved_exactly():
    frame = completed(TABLE[:200])
    slopes = {"cards": -0.2, "late": 0.1, "surplus": 0.9, "bureau": 0.03}
    card = Scorecard(-19.51, {name: PerUnit(slope, 0.0) for name, slope in slopes.items()})
    rules = {name: RULES[name] for name in slopes}
    game = game_of(
        TabularModel(card, guess(frame), Assumptions()), frame[list(slopes)], rules=rules
    )
    expected = listed_distances(lambda rows: card.score(completed(rows)) >= 0, frame, VALUES, RULES)
    assert_certified_as_listed(game, expected)


@pytest.mark.parametrize("kind", ["scorecard", "trees"])
def test_moves_obey_every_formula_and_bounds_hold(kind):
    frame = completed(TABLE[:200])
    if kind == "trees":
        model = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(completed(TABLE), GOOD)
        accepts = model.predict
    else:
        terms = {
            "cards": PerRange((3, 6), (0, 4, 9)),
            "surplus": PerRange((1, 3, 5), (0, 10, 18, 30)),
            "rate": PerRange((0.2, 0.5), (12, 5, 0)),
            "clean": PerRange((550,), (0, 7)),
            "bureau": PerRange((570, 620), (0, 10, 20)),
        }
        card = Scorecard(-38, terms)
        model = TabularModel(card, guess(frame), Assumptions())
        accepts = lambda rows: card.score(rows) >= 0  # noqa: E731
    game = game_of(model, frame, rules=RULES)
    expected = listed_distances(lambda rows: accepts(completed(rows)), frame, VALUES, RULES)
    rows = np.flatnonzero(~game.accepted)
    ways = game.ways_in.take(rows)
    moved = game.model.actions.moved(rows, ways.points)
    pd.testing.assert_frame_equal(moved, completed(moved), check_dtype=False)
    assert accepts(moved)[np.isfinite(ways.cost)].all()
    assert np.all((ways.bound <= expected[rows] + 1e-9) & (expected[rows] <= ways.cost + 1e-9))
    assert np.mean(ways.cost <= expected[rows] + 1e-9) > 0.95
    assert Doubt.of(game, PEOPLE.population()).rows.mean() < 0.15


@pytest.mark.parametrize("kind", ["scorecard", "boosted"])
def test_the_best_score_within_a_budget_is_found_among_counts(kind):
    frame = completed(TABLE)[["cards", "late", "bureau", "surplus"]]
    _, book = ruled_features(frame, {name: RULES[name] for name in frame}, [])
    model = TableTrainer(frame, GOOD, book, Assumptions(), DecisionAim(), kind).ordinary()
    game = game_of(model, frame[:200])
    points = np.array(list(product(*VALUES.values())))
    scores = [model.score(completed(frame[:200].assign(cards=c, late=n))) for c, n in points]
    steps = points[:, np.newaxis] - frame[["cards", "late"]].to_numpy()[:200]
    highest = np.where(np.linalg.norm(steps * [0.29, 0.53], axis=2) <= 0.95, scores, -np.inf).max(0)
    found = game.model.structure.best_within(game.actions, np.full((200, 1), 0.95)).scores[:, 0]
    assert np.all(found <= highest + 1e-6)
    assert np.mean(found >= highest - 1e-6) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["scorecard", "boosted"])
def test_training_sees_that_a_derived_column_can_be_gamed(kind):
    """It does as well as with the inputs alone, and far better than an ordinary model."""
    table = borrowers(4000).drop(columns=["housing", "age"])
    good = table.pop("repaid") == "yes"
    rules = {name: RULES[name] for name in table}
    plain = psf.compare(table, good, kind, rules).accuracy
    followed = psf.compare(table.assign(surplus=table.cards - table.late), good, kind, rules)
    assert followed.audits["prosf"].rules["surplus"] == "follows cards - late"
    assert followed.accuracy["prosf"]["mixed"] > plain["prosf"]["mixed"] - 0.015
    assert followed.accuracy["prosf"]["mixed"] > followed.accuracy["undefended"]["mixed"] + 0.02


@pytest.mark.parametrize("unit", [1.0, 1e9])
def test_a_bound_holds_in_any_units_where_a_formula_is_flat(unit):
    a, b = np.random.default_rng(0).random((2, 200))
    frame = unit * pd.DataFrame({"a": a, "b": b, "m": (np.minimum(a, b) - 0.6).clip(0)})
    moving = {"cost": 2 / unit, "lower": 0, "upper": unit, "whole": False}
    rules = {"a": moving, "b": moving, "m": {"derived": f"max(min(a, b) - {0.6 * unit}, 0)"}}
    terms = {"a": PerUnit(0.0, 0.0), "b": PerUnit(0.0, 0.0), "m": PerUnit(1 / unit, 0.0)}
    model = TabularModel(Scorecard(-0.2, terms), guess(frame), Assumptions())
    expected = 2 * np.hypot((0.8 - a).clip(0), (0.8 - b).clip(0))
    assert np.all(game_of(model, frame, rules=rules).ways_in.bound <= expected + 1e-6)


@pytest.mark.parametrize("term", [PerUnit(-100.0, 0.0), PerRange((0.6,), (0.0, -100.0), 0.0, {})])
def test_a_way_in_still_works_once_its_ratio_is_worked_out_and_rounded_again(term):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"limit": random.integers(5, 90, 200) * 1000.0})
    frame["bill"] = (frame.limit * random.uniform(0.65, 1, 200)).round()
    frame["usage"] = (frame.bill / frame.limit).round(2)
    rules = {"limit": {"frozen": True}, "bill": {"lower": 0}, "usage": {"derived": "bill / limit"}}
    terms = {"limit": PerUnit(0.0, 0.0), "bill": PerUnit(0.0, 0.0), "usage": term}
    model = TabularModel(Scorecard(59.7, terms), amend(guess(frame), rules, frame), Assumptions())
    bills = explain(model, frame, None, []).way_in.str.split().str[-1].astype(float)
    usage = bills / frame.limit
    for stored in usage, usage.round(2):
        assert (model.margins(frame.assign(bill=bills, usage=stored)) >= 0).all()
    assert usage.min() > 0.59
