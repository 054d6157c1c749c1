"""Bringing a model to an audit: trees, pipelines, and scorecards with ranges."""

import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import preprocessing as prep
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import prosf_jax as psf
from prosf_jax.data.labels import Labelling
from prosf_jax.data.reading.grid import Reading
from prosf_jax.tabular.importers.files import read_model_file
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.importers.source import AboutModel, grid_reader
from tests.support.commands import prosf
from tests.support.games import TIRELESS, game_of, moves

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
REPAID = Labelling("repaid", ["1"])
RULES = {"home": {"cost": 0.8}, "open cards": {"whole": True, "lower": 0}, "age": {"frozen": True}}


def applicants(rows=600):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "pay": random.lognormal(10, 0.5, rows).round(2),
            "home": pd.Categorical(random.choice(["own", "rent", "family", "other"], rows)),
            "open cards": random.integers(0, 12, rows),
            "age": random.normal(40, 9, rows),
        }
    )
    odds = frame.pay / 1e4 + 2 * (frame.home == "own") - frame["open cards"] / 3 + frame.age / 20
    frame.loc[::9, "pay"] = np.nan
    return frame, (odds + random.logistic(size=rows) > 3.5).to_numpy(int)


FRAME, Y = applicants()
NUMBERS, SMALL = ["pay", "open cards", "age"], {"n_estimators": 20, "n_jobs": 1}


def behind(last, categories, numbers="passthrough", **options):
    columns = make_column_transformer((categories, ["home"]), (numbers, NUMBERS), **options)
    return make_pipeline(columns, last)


MODELS = {
    "xgboost": lambda: xgboost.XGBClassifier(enable_categorical=True, **SMALL),
    "lightgbm": lambda: lightgbm.LGBMClassifier(verbose=-1, **SMALL),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=20),
    "sparse": lambda: behind(
        xgboost.XGBClassifier(**SMALL), prep.OneHotEncoder(), sparse_threshold=1
    ),
    "scaled": lambda: behind(
        RandomForestClassifier(random_state=0, **SMALL),
        prep.OrdinalEncoder(),
        make_pipeline(SimpleImputer(add_indicator=True), prep.StandardScaler()),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_trees_are_recognised_and_accept_every_move(name):
    model, notes = MODELS[name]().fit(FRAME, Y), []
    (moved,), found = moves(model, FRAME, RULES, notes=notes)
    assert not notes
    assert found.certified.all()
    assert found.moved.mean() > 0.3
    assert moved.pay[FRAME.pay.isna()].isna().all()
    assert np.array_equal(model.predict(moved), found.accepted[:, 0])

    # No move that the black-box search finds is cheaper.
    rules = RULES | {"pay": {"cost": float(f"{1 / FRAME.pay.std(ddof=0):.3g}")}}
    rules["open cards"] = RULES["open cards"] | {"cost": 0.3}
    _, exact = moves(model, FRAME[:60], rules)
    _, tried = moves(lambda t: model.predict(t) * 1.0, FRAME[:60], rules, 0.5)
    assert (tried.cost >= 0.999 * exact.cost)[tried.accepted].all()


@pytest.mark.slow
def test_files_boosters_and_classifiers_give_one_audit(tmp_path):
    FRAME.assign(good=Y).to_csv(tmp_path / "people.csv", index=False)
    for name, file in ("xgboost", "m.json"), ("xgboost", "m.ubj"), ("lightgbm", "m.txt"):
        model = MODELS[name]().fit(FRAME, Y)
        booster = model.get_booster() if name == "xgboost" else model.booster_
        booster.save_model(str(tmp_path / file))
        expected = psf.audit(model, FRAME, Y)
        assert (expected.certified, expected.bounds) == (1, {})
        assert psf.audit(booster, FRAME, Y).errors == expected.errors
        words = "--target", "good", "--favourable", "1", "--json"
        done = prosf("audit", tmp_path / file, tmp_path / "people.csv", *words)
        assert json.loads(done.stdout)["errors"] == expected.errors
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    assert (
        "is a pickle" in prosf("audit", tmp_path / "m.pkl", tmp_path / "people.csv", *words).output
    )


@pytest.mark.slow
def test_anything_else_is_a_black_box_with_a_reason_and_bounds_that_hold():
    frame = FRAME[NUMBERS].fillna(2e4)[:200]
    trees = MODELS["histogram"]().fit(frame, Y[:200])
    exact = psf.audit(trees, frame, Y[:200])
    hidden = psf.audit(lambda t: trees.predict_proba(t)[:, 1], frame, Y[:200], cutoff=0.5)
    assert hidden.certified_distances == 0
    assert hidden.certified < 1  # Whoever is found a way in has a proved decision.
    assert "What is proved" in hidden.to_html()
    for people, bounds in hidden.bounds.items():
        for rate, (low, high) in bounds.items():
            assert low - 1e-6 <= exact.errors[people][rate] <= high + 1e-6
    notes = []
    read_model(make_pipeline(PCA(), trees).fit(frame, Y[:200]), frame, notes=notes)
    assert "black box, since its PCA is not" in notes[0]


def read(card, table, notes):
    cells = grid_reader(table, REPAID, Reading(), notes)
    return read_model_file(card, table, cells, AboutModel(0.0, target=REPAID.column), notes)


def scored(card, table, rules=None, notes=None):
    notes = [] if notes is None else notes
    model, frame, *_ = read(card, table, notes)
    return read_model(model, frame, cutoff=0.0, rules=rules, notes=notes).scores


EXPORTS = {
    "optbinning": """,Variable,Bin,Points
0,months,"(-inf, 30.00)",10.5
1,months,"[30.00, inf)",40.25
2,months,Special,3
3,months,Missing,7
0,home,['rent' 'other'],1
1,home,['own'],22
2,home,Special,0
3,home,Missing,5
""",
    "optbinning, detailed": """,Variable,Bin id,Bin,Count,Count (%),WoE,IV,Coefficient,Points
0,months,0,"(-inf, 30.00)",50,0.5,-0.4,0.1,-0.8,10.5
1,months,1,"[30.00, inf)",40,0.4,0.5,0.1,-0.8,40.25
2,months,2,Special,5,0.05,0.0,0.0,-0.8,3
3,months,3,Missing,5,0.05,0.0,0.0,-0.8,7
0,home,0,['rent' 'other'],60,0.6,-0.3,0.1,-0.6,1
1,home,1,['own'],40,0.4,0.4,0.1,-0.6,22
2,home,2,Special,0,0.0,0.0,0.0,-0.6,0
3,home,3,Missing,0,0.0,0.0,0.0,-0.6,5
""",
    "scorecardpy": """variable,bin,points
basepoints,,0
months,-9,3
months,missing,7
months,"[-inf,30.0)",10.5
months,"[30.0,inf)",40.25
home,"rent%,%other",1
home,own,22
home,missing,5
""",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_the_layouts_that_libraries_export(export, tmp_path):
    months = [29, 30, -9, None, 4, 12, 55, 70]
    table = pd.DataFrame({"months": months, "home": ["own", "rent", "other", None] * 2})
    files = write(tmp_path, EXPORTS[export], table.assign(repaid=[0, 1] * 4).to_csv(index=False))
    expected = [32.5, 41.25, 4, 12, 32.5, 11.5, 41.25, 45.25]
    assert scored(*files, {"months": {"special": [-9]}}).tolist() == expected
    notes = []
    scored(*files, notes=notes)
    assert any("special = [-9]" in note for note in notes) == (export != "scorecardpy")


CARD = """feature,value,points
pay,< 10,0
pay,"[10, 20]",5
pay,> 20,9
pay,Missing,2
pay,-1,7
home,own%,%missing,3
home,['rent' 'other'],0
debt,,-0.5
""".replace("own%,%missing", '"own%,%missing"')
TABLE = "pay,home,debt,repaid\n9.5,own,2,1\n20,rent,0,0\nMissing,,0,1\n-1,other,4,0\n"


def write(folder, card=CARD, table=TABLE):
    (folder / "card.csv").write_text(card)
    (folder / "table.csv").write_text(table)
    return folder / "card.csv", folder / "table.csv"


def test_ranges_levels_and_slopes_are_gamed_together(tmp_path):
    given = read(*write(tmp_path), [])
    free = {"lower": -np.inf, "upper": np.inf, "whole": False}
    rules = {
        "pay": {"cost": 1} | free,
        "home": {"cost": 3},
        "debt": {"cost": 0.25} | free,
    }
    rules = {name: rule | {"cost_blank": np.inf} for name, rule in rules.items()}
    game = game_of(given.model, given.frame, cutoff=8.0, rules=rules)
    assert game.model.scores.tolist() == [2, 5, 5, 5]
    found = game.respond(TIRELESS)
    np.testing.assert_allclose(found.cost[:, 0], [0.5**0.5, 0, 1.5, 1.5], atol=1e-4)
    assert found.accepted.all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("< 10", "0 to 9", "no bin of the scorecard's 'pay' covers 9.5"),
        ("pay,Missing,2\n", "", "covers an empty cell"),
        ("< 10,0", "< 10,#REF!", "card.csv, line 2, column 'points'.*; correct that cell$"),
        ("> 20", ">= 20", "overlaps"),
        ("> 20", "lots", "'lots' is not one"),
        (" 'other'", "", "'home' covers 'other'"),
    ],
)
def test_a_row_without_a_bin_and_a_broken_card_are_errors(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        scored(*write(tmp_path, CARD.replace(old, new)))


def test_numbers_that_a_pipeline_takes_as_codes_are_not_certified_as_quantities():
    frame, notes = FRAME[["open cards", "age"]], []
    codes = prep.OneHotEncoder(handle_unknown="ignore"), ["open cards"]
    levels = make_column_transformer(codes, remainder="passthrough")
    model = make_pipeline(levels, RandomForestClassifier(2, random_state=0)).fit(frame, Y)
    read_model(model, frame, rules={"open cards": {"category": True}}, notes=notes)
    assert not notes
    read_model(model, frame, notes=notes)
    assert "takes 'open cards' as codes" in notes[0]
