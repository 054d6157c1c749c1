"""Additive models, each made by its own library, against that library's own scores."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import prosf_jax as psf
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.stress.doubt import Doubt
from prosf_jax.tabular.importers import recovery
from tests.support.enumeration import RULES, VALUES, borrowers
from tests.support.moves import PEOPLE, assert_certified_as_listed, game_of, listed_distances

TABLE = borrowers(1200)
GOOD = (TABLE.pop("repaid") == "yes").to_numpy() * 1
NUMBERS = ["cards", "late", "bureau", "age"]
FRAME = TABLE[:120]


def pipeline(*numbers, last=None):
    steps = make_column_transformer(
        (make_pipeline(*numbers), NUMBERS), (OneHotEncoder(), ["housing"])
    )
    return make_pipeline(steps, LogisticRegression() if last is None else last)


def classifier(model):
    model.fit(TABLE, GOOD)
    return model, {"cutoff": 0.5}, lambda rows: model.predict_proba(rows)[:, 1], 0.5


def from_statsmodels(kind):
    import statsmodels.api as sm

    if kind == "formula":
        family = sm.families.Binomial(sm.families.links.Probit())
        terms = "good ~ np.log1p(cards) + late + C(housing) + bureau * age"
        fit = sm.GLM.from_formula(terms, TABLE.assign(good=GOOD), family=family).fit()
        return fit, {}, fit.predict, 0.5
    reversed_order = NUMBERS[::-1]
    fit = sm.Logit(GOOD, sm.add_constant(TABLE[reversed_order])).fit(disp=0)
    return fit, {}, lambda rows: fit.predict(sm.add_constant(rows[reversed_order])), 0.5


def from_optbinning():
    from optbinning import BinningProcess, Scorecard

    scale = {"pdo": 20, "odds": 1, "scorecard_points": 560}
    binning = BinningProcess(list(TABLE), categorical_variables=["housing"])
    card = Scorecard(binning, LogisticRegression(), "pdo_odds", scale, rounding=True)
    card.fit(TABLE, 1 - GOOD)
    return card, {"cutoff": 560}, card.score, 560


def from_interpret(interactions=0):
    from interpret.glassbox import ExplainableBoostingClassifier

    settings = {"outer_bags": 1, "max_rounds": 60, "smoothing_rounds": 0, "learning_rate": 0.1}
    return classifier(
        ExplainableBoostingClassifier(interactions=interactions, n_jobs=1, **settings)
    )


def calibrated(inner, method):
    return classifier(
        CalibratedClassifierCV(FrozenEstimator(inner.fit(TABLE[600:], GOOD[600:])), method=method)
    )


MODELS = {
    "scaled": lambda: classifier(pipeline(SimpleImputer(), StandardScaler())),
    "binned": lambda: classifier(pipeline(KBinsDiscretizer(4, strategy="uniform"))),
    "logarithms": lambda: classifier(pipeline(FunctionTransformer(np.log1p), StandardScaler())),
    "statsmodels": lambda: from_statsmodels("arrays"),
    "statsmodels formula": lambda: from_statsmodels("formula"),
    "optbinning": from_optbinning,
    "explainable boosting": from_interpret,
    "isotonic": lambda: calibrated(pipeline(StandardScaler()), "isotonic"),
    "calibrated trees": lambda: calibrated(
        pipeline(StandardScaler(), last=GradientBoostingClassifier(n_estimators=20)), "sigmoid"
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_is_certified_as_enumeration_finds(name):
    with warnings.catch_warnings(action="ignore"):  # The libraries' own, on fitting.
        model, options, score, cutoff = MODELS[name]()
    game = game_of(model, FRAME, rules=RULES, **options)
    np.testing.assert_allclose(game.model.cutoff.shown(game.model.scores), score(FRAME), atol=1e-9)
    assert game.model.cutoff.shown_value == cutoff
    expected = listed_distances(lambda rows: score(rows) >= cutoff, FRAME, VALUES, RULES)
    assert_certified_as_listed(game, expected)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_steps_in_a_continuous_column_are_found_to_the_last_digit(precision):
    edges, points = np.array([-0.7, 0.0, 0.3, 0.3004, 1.1]), np.array([0, 2, 3, 9, 4, 7])
    frame = pd.DataFrame({"x": np.linspace(-2, 2, 101), "y": np.arange(101) % 5}).astype(precision)

    def score(rows):
        return points[np.searchsorted(edges, rows.x)] + rows.y

    game = game_of(score, frame, cutoff=9.0, rules={"x": {"cost": 1}, "y": {"frozen": True}})
    rows = np.flatnonzero(~game.accepted)
    inside = np.r_[edges, edges + 1e-7]
    passes = points[np.searchsorted(edges, inside)] + frame.y.to_numpy()[rows, np.newaxis] >= 9
    expected = np.where(passes, abs(inside - frame.x.to_numpy()[rows, np.newaxis]), 9).min(axis=1)
    np.testing.assert_allclose(game.ways_in.cost[rows], expected, atol=2e-6)


def test_a_logistic_regression_has_the_distances_of_its_closed_form():
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(400, 3)) * [1, 30, 1e4], columns=list("abc")
    )
    good = frame @ [2, 0.05, 1e-4] > 0
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1e4)).fit(frame, good)
    rules = {
        name: {"cost": 1 / frame[name].std(ddof=0), "lower": -np.inf, "upper": np.inf}
        for name in frame
    }
    result = game_of(model, frame, rules=rules, favourable=False).ways_in
    expected = model.decision_function(frame) / np.linalg.norm(model[1].coef_)
    np.testing.assert_allclose(result.cost[good], expected[good], rtol=1e-4)


def test_a_curve_gets_true_and_narrow_bounds():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"pay": random.lognormal(0, 0.5, 400), "debt": random.random(400)})
    rules = {"pay": {"cost": 2.0}, "debt": {"cost": 3.0}}
    game = game_of(
        lambda rows: expit(2 * np.log(rows.pay) - 3 * rows.debt + 1), frame, cutoff=0.5, rules=rules
    )
    debt = np.linspace(frame.debt.min(), frame.debt.max(), 4000)
    rise = (np.exp(1.5 * debt - 0.5) - frame[["pay"]].to_numpy()).clip(0)
    expected = np.hypot(2 * rise, 3 * (debt - frame[["debt"]].to_numpy())).min(axis=1)[
        ~game.accepted
    ]
    ways = game.ways_in.take(~game.accepted)
    assert np.all((ways.bound <= expected) & (ways.bound > expected - 0.08))
    assert Doubt.of(game, PEOPLE.population()).rows.mean() < 0.05


def plain(rows):
    return 0.6 * rows.cards - rows.late + (rows.bureau - 650) / 35


HIDDEN = {
    "a faint product": lambda rows: plain(rows) + 1e-6 * rows.cards * rows.late,
    "a corner that no row is in": lambda rows: plain(rows) + (rows.cards == 10) * (rows.late == 6),
    "with a frozen column": lambda rows: plain(rows) + (rows.cards > 8) * (rows.age > 66),
    "three ways": lambda rows: (
        plain(rows) + (rows.cards == 9) * (rows.late == 5) * (rows.housing == "own")
    ),
}


@pytest.mark.parametrize("name", [*HIDDEN, "polynomial", "explainable boosting"])
def test_a_hidden_interaction_is_not_taken_for_additive(name):
    if name in HIDDEN:
        model, options = HIDDEN[name], {"cutoff": 0.0}
    elif name == "polynomial":
        model, options = classifier(pipeline(StandardScaler(), PolynomialFeatures()))[:2]
    else:
        model, options = from_interpret([("cards", "late")])[:2]
    assert game_of(model, FRAME, rules=RULES, **options).model.is_black_box


def test_a_move_that_shows_an_interaction_makes_the_model_a_black_box(monkeypatch):
    monkeypatch.setattr(recovery, "_check_recombinations", lambda *_: None)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])

    def score(rows):
        return rows.x + rows.y - 0.5 * (abs(rows.x + rows.y - 1e-4) < 2e-4) * (rows.x > rows.y + 1)

    result = psf.audit(score, frame, score(frame) > 0, cutoff=0.0)
    kinds = [note.kind for note in result.notes]
    assert ModelRemark.BLACK_BOX in kinds
    assert ModelRemark.ADDITIVE not in kinds


def test_a_gentle_curve_is_not_taken_for_flat():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=300).astype("float32"), "b": random.random(300)})
    model = game_of(lambda rows: rows.a + 0.03 * rows.b**2, frame, cutoff=0.0).model
    assert model.structure is None
    assert model.envelope is not None


def test_a_calibration_that_reverses_its_model_keeps_its_decisions():
    backwards = FrozenEstimator(pipeline(StandardScaler()).fit(TABLE, 1 - GOOD))
    model = CalibratedClassifierCV(backwards).fit(TABLE, GOOD)
    np.testing.assert_array_equal(game_of(model, FRAME, rules=RULES).accepted, model.predict(FRAME))


def test_a_fit_with_an_offset_is_refused():
    import statsmodels.api as sm

    fit = sm.GLM(GOOD, TABLE[NUMBERS], sm.families.Binomial(), offset=TABLE.age / 50).fit()
    with pytest.raises(ValueError, match="has an offset"):
        game_of(fit, FRAME)
