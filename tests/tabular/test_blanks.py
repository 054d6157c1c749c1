"""Leaving a cell empty, as a move."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import prosf_jax as psf
from prosf_jax.data.schema.rulebook import amend, guess
from prosf_jax.report.model_notes import ModelWarning
from prosf_jax.response.host.action_set import ActionSet, MovableColumn, SearchSettings
from prosf_jax.response.host.additive import AdditiveScore, Cells
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.saved import load_model
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard
from tests.support.enumeration import SHARES, borrowers, gets_in
from tests.support.moves import assert_certified_as_listed, game_of, listed_distances

TABLE = borrowers(900)
GOOD = (TABLE.pop("repaid") == "yes").to_numpy()
for place, column in enumerate(["cards", "late", "housing"]):
    TABLE[column] = TABLE[column].mask(TABLE.index % 11 == place)
FRAME = TABLE[:150]
RULES = {
    "cards": {"cost": 0.29, "lower": 0, "upper": 12, "cost_blank": 0.4},
    "late": {"cost": 0.53, "lower": 0, "upper": 6, "cost_blank": 0.1},
    "housing": {"cost": 0.9, "cost_blank": 0.35},
    "bureau": {"frozen": True},
}
VALUES = {
    "cards": [*range(13), None],
    "late": [*range(7), None],
    "housing": ["family", "own", "rent", None],
}
FIXED = {
    "housing": PerLevel({"own": 1.2, "rent": 0, "family": 0.1, "": 0.7}),
    "bureau": PerUnit(1 / 35, 0.0),
}
CARDS = {
    "linear": {"cards": PerUnit(0.6, 2.9), "late": PerUnit(-1.0, -1.45)},
    "binned": {
        "cards": PerRange((3, 5, 8), (0.5, 2.0, 3.1, 5.0), 2.6),
        "late": PerRange((1, 3), (0.0, -1.5, -3.4), -1.0),
    },
}


@pytest.mark.parametrize("kind", [*CARDS, "trees"])
def test_certified_moves_are_the_cheapest_of_all_that_can_be_listed(kind):
    frame = FRAME.astype({"housing": "category"})
    if kind == "trees":
        model = XGBClassifier(n_estimators=20, max_depth=3, enable_categorical=True, n_jobs=1)
        model.fit(TABLE.astype({"housing": "category"}), GOOD)
        game, accepts = game_of(model, frame, rules=RULES), model.predict
    else:
        card = Scorecard(-19.03, CARDS[kind] | FIXED)
        game = game_of(TabularModel(card, guess(frame), Assumptions()), frame, rules=RULES)
        accepts = lambda rows: card.score(rows) >= 0  # noqa: E731
    assert_certified_as_listed(game, listed_distances(accepts, frame, VALUES, RULES))
    assert game.model.actions.left_blank(game.ways_in.points)[:, -2:].any()


def test_continuous_columns_match_a_closed_form_for_each_set_of_blanks():
    random = np.random.default_rng(0)
    rows, width = 300, 7
    slopes, gains = random.uniform(0.2, 2, width), random.normal(0.3, 1, (rows, width))
    prices = np.tile(np.r_[np.ones(width), random.uniform(0.01, 0.3, width)], (rows, 1))
    numbers = [MovableColumn((j,), False, False) for j in range(width)]
    columns = (*numbers, *(MovableColumn((j,), True, False, j) for j in range(width)))
    zeros = np.zeros((rows, 2 * width))
    high = zeros + np.repeat([np.inf, 1], width)
    actions = ActionSet(zeros, zeros, high, prices, prices, zeros, zeros[:, :0], columns)
    cells = Cells.of(columns, [()] * len(columns), [()] * len(columns), np.dtype(float))
    needed = random.uniform(0.5, 7, rows)
    score = AdditiveScore(cells, zeros[:1, :0], np.c_[np.tile(slopes, (rows, 1)), gains], -needed)

    blanks = np.array(list(product([0, 1], repeat=width)))
    rates, paid = (1 - blanks) @ slopes**2, blanks @ prices[0, width:]
    short = (needed[:, np.newaxis] - gains @ blanks.T).clip(0)
    cheapest = np.sqrt(paid + short**2 / rates.clip(1e-99)).min(axis=1)
    found = score.cheapest(
        actions, np.ones(rows), np.zeros(rows), np.full(rows, 99.0), SearchSettings()
    )
    np.testing.assert_allclose(found.cost, cheapest, rtol=1e-4)
    np.testing.assert_allclose(actions.cost(found.points), cheapest, rtol=1e-4)
    assert score.at(actions, found.points).min() > -1e-9

    highest = np.where(paid <= 1, gains @ blanks.T + np.sqrt((1 - paid).clip(0) * rates), 0).max(1)
    budgets = np.ones((rows, 1))
    exact, quick = (
        score.best_within(actions, budgets, proved=p).scores[:, 0] + needed for p in (True, False)
    )
    np.testing.assert_allclose(exact, highest, rtol=1e-4)
    assert np.mean(quick / highest) > 0.98


def test_the_default_is_for_movable_columns_that_have_empty_cells():
    book = amend(guess(FRAME), {"housing": {"cost": 2}, "late": {"cost_blank": np.inf}}, FRAME)
    prices = {name: rule.cost_blank for name, rule in book.movable.items()}
    assert prices == {"cards": 0.1, "late": np.inf, "housing": 0.1, "bureau": np.inf}
    with pytest.raises(ValueError, match="cost_blank above 0"):
        amend(book, {"late": {"cost_blank": 0}}, FRAME)


def test_a_model_that_cannot_take_a_blank_refuses_one():
    frame, rules = FRAME[["bureau"]], {"bureau": {"cost_blank": 1}}
    with pytest.raises(ValueError, match="no points for an empty 'bureau'"):
        game_of(psf.Linear([1.0], -600), frame, rules=rules)
    with pytest.raises(ValueError, match="solver cannot leave"):
        game_of(psf.Linear([1.0], -600), frame, rules=rules, blanking=False)


def applications(rows=3000):
    """Those who leave their income out are, as things stand, the best risks."""
    random = np.random.default_rng(1)
    bureau, income, usage = random.normal(size=(3, rows))
    is_blank = random.random(rows) < 0.08
    odds = 1.2 * bureau + np.where(is_blank, 3, 0.8 * income) - 0.5 * usage + 1
    columns = {"bureau": bureau, "income": np.where(is_blank, np.nan, income), "usage": usage}
    return pd.DataFrame(columns).round(2), odds + random.logistic(size=rows) > 0


@pytest.mark.parametrize("kind", ["linear", "scorecard", "boosted"])
def test_a_defended_model_admits_no_more_by_blanking_than_it_reports(kind, tmp_path):
    frame, good = applications()
    rules = {"bureau": {"frozen": True}, "usage": {"frozen": True}, "income": {"cost": 10}}
    dated = frame.assign(when=-np.arange(len(frame)))
    result = psf.compare(dated, good, kind, rules, date="when", false_acceptance_cost=4)
    result.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_bytes())["format"] == 3
    model, held, bad = load_model(tmp_path), frame[:600], ~good[:600]
    accepted = model.score(held) >= 0
    by_blanking = (model.score(held.assign(income=np.nan)) >= 0) & ~accepted
    admitted = (accepted + by_blanking * (gets_in(np.array([0.1])) @ SHARES))[bad].mean()
    assert admitted <= result.mixed["prosf"]["false_acceptance_rate"] + 1e-6
    ordinary = result.audits["undefended"]
    assert ordinary.features[0]["typical"] == "left blank"
    assert ModelWarning.EMPTY_SCORES_BEST(names=["income"]) in ordinary.notes
    assert admitted < 0.4 * ordinary.errors["mixed"]["false_acceptance_rate"]
    if kind == "scorecard":
        assert ModelWarning.EMPTY_SCORES_BEST(names=["income"]) not in result.notes


def test_a_column_that_was_never_empty_gives_an_empty_cell_its_average():
    frame, good = applications(600)
    model = psf.StrategicClassifier(model="scorecard", steps=20).fit(frame, good)
    for name in "bureau", "usage":
        empty = model.decision_function(frame.assign(**{name: np.nan}))
        assert empty.mean() == pytest.approx(model.decision_function(frame).mean(), abs=1)
