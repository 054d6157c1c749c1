"""Files that real releases wrote, against those releases' own probabilities.

Each file in `releases` was fitted to simulated loans, and has a column in `rows.csv`.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, Pool
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

from prosf_jax.report.model_notes import ReadingRemark
from tests.support.commands import prosf
from tests.support.enumeration import RULES, VALUES, borrowers
from tests.support.moves import assert_certified_as_listed, game_of, listed_distances, read_file

RELEASES = Path(__file__).parent / "releases"
ROWS = RELEASES / "rows.csv"
LEVELS = {"term": {"levels": [60, 36, 24, 12]}, "home": {"levels": ["rent", "own", "?", "Own"]}}
NEEDED = {
    "xgboost-1.7.6-category.json": ({"rules": LEVELS}, "give levels"),
    "xgboost-3.0.2-category.json": ({"rules": LEVELS, "missing": np.nan}, "give levels"),
    "xgboost-2.1.4-missing.json": ({"missing": -999}, "pass --missing -999, or --missing nan"),
    "xgboost-3.1.1-category.json": ({"missing": np.nan}, "pass --missing -999, or --missing nan"),
}


@pytest.mark.parametrize(
    "name", sorted(p.name for p in RELEASES.iterdir() if p.suffix in (".json", ".txt"))
)
def test_a_file_gives_its_own_scores_or_asks_for_what_it_lacks(name):
    about, question = NEEDED.get(name, ({}, None))
    if question:
        with pytest.raises(ValueError, match=question):
            read_file(RELEASES / name, ROWS)
    model, frame, notes = read_file(RELEASES / name, ROWS, **about)
    np.testing.assert_allclose(
        game_of(model, frame).model.scores, pd.read_csv(ROWS)[name], atol=1e-6
    )
    kinds = [note.kind for note in notes]
    assert ReadingRemark.UNCHECKED in kinds
    assert (ReadingRemark.BEST_ROUND in kinds) == ("stopped" in name)


@pytest.mark.parametrize(
    ("name", "about", "message"),
    [
        ("xgboost-2.1.4-missing.json", {}, "likeliest column is 'bureau'.*--missing -999"),
        ("xgboost-1.7.6-missing.json", {"missing": -1}, "says that it is -999"),
        (
            "xgboost-1.7.6-category.json",
            {"rules": LEVELS | {"term": {"levels": [12, 24, 36, 60]}}},
            "likeliest column is 'term'; check the order of its levels",
        ),
    ],
)
def test_the_models_own_scores_stop_a_wrong_reading(name, about, message):
    with pytest.raises(ValueError, match=message):
        read_file(RELEASES / name, ROWS, scores=name, **about)


def test_the_commands_check_a_reading_and_do_not_train_on_its_scores(tmp_path):
    name = "xgboost-2.1.4-missing.json"
    table = pd.read_csv(ROWS).filter(regex=f"^[a-z]+$|{name}")
    table.to_csv(tmp_path / "rows.csv", index=False)
    flags = "--target", "repaid", "--favourable", 1, "--scores", name, "--missing", -999, "--json"
    for command in ["audit"], ["train", "--incumbent"]:
        result = prosf(*command, RELEASES / name, tmp_path / "rows.csv", *flags, "--out", tmp_path)
        assert "gives the probabilities" in result.stdout, result.stderr
    assert name not in json.loads(result.stdout)["movable"]


TABLE = borrowers(800)
GOOD = (TABLE.pop("repaid") == "yes").to_numpy() * 1
FRAME = TABLE[:100]


def saved_table(folder, frame=FRAME, **columns):
    frame.assign(repaid="yes", **columns).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def catboost(**settings):
    usual = {"iterations": 15, "depth": 3, "learning_rate": 0.4, "one_hot_max_size": 4}
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(**usual | settings, cat_features=["housing"], **quiet)


@pytest.mark.parametrize("settings", [{}, {"grow_policy": "Lossguide", "nan_mode": "Max"}], ids=str)
def test_catboost_fitted_or_as_json_is_certified_as_enumeration_finds(settings, tmp_path):
    table = TABLE.assign(bureau=TABLE.bureau.mask(TABLE.index % 7 == 0))
    model = catboost(**settings).fit(table, GOOD)
    border = model.get_borders()[3][1]
    beside = np.nextafter(np.float32(border), np.float32([-np.inf, border, np.inf])).astype(float)
    frame = table[:100].assign(bureau=np.r_[beside, table.bureau[3:100]])
    expected = listed_distances(model.predict, frame, VALUES, RULES)
    assert_certified_as_listed(game_of(model, frame, rules=RULES), expected)
    model.save_model(tmp_path / "m.json", "json", pool=Pool(table, cat_features=["housing"]))
    rows = saved_table(tmp_path, frame, own=model.predict_proba(frame)[:, 1])
    trees, read, _ = read_file(tmp_path / "m.json", rows, scores="own")
    assert_certified_as_listed(game_of(trees, read, rules=RULES), expected)


def test_catboost_says_what_it_lacks(tmp_path):
    counting = catboost(one_hot_max_size=2).fit(TABLE, GOOD)
    notes = []
    assert game_of(counting, FRAME, rules=RULES, notes=notes).model.is_black_box
    assert any("'housing' by target statistics" in note for note in notes)
    model = catboost().fit(TABLE, GOOD)
    for name, kind, message in ("m.json", "json", "only hashes"), ("m.cbm", "cbm", "binary format"):
        model.save_model(tmp_path / name, kind)
        with pytest.raises(ValueError, match=message):
            read_file(tmp_path / name, saved_table(tmp_path))


@pytest.mark.parametrize("library", [LGBMClassifier, XGBClassifier])
def test_fitted_categories_of_numbers_and_truths_are_read(library, tmp_path):
    late = pd.CategoricalDtype(range(6, -1, -1), ordered=library is LGBMClassifier)
    table = TABLE.astype({"late": late}).assign(housing=TABLE.housing == "own")
    quiet = {"verbose": -1} if library is LGBMClassifier else {"enable_categorical": True}
    model = library(n_estimators=5, n_jobs=1, **quiet).fit(table, GOOD)
    assert game_of(model, table).searches_trees
    getattr(model, "booster_", model).save_model(tmp_path / "model.json")
    packed = tmp_path / "model.gz"
    packed.write_bytes(gzip.compress((tmp_path / "model.json").read_bytes()))
    rows = saved_table(tmp_path, table, own=model.predict_proba(table)[:, 1])
    assert read_file(packed, rows, scores="own")[2][-1].kind is ReadingRemark.CHECKED


def test_formats_that_are_not_read_are_named(tmp_path):
    numbers = TABLE.drop(columns="housing")
    dump = LGBMClassifier(n_estimators=1, verbose=-1).fit(numbers, GOOD).booster_.dump_model()
    (tmp_path / "a.json").write_text(json.dumps(dump))
    XGBClassifier(n_estimators=1).fit(numbers, GOOD).get_booster().dump_model(
        tmp_path / "b.json", dump_format="json"
    )
    named = {
        tmp_path / "a.json": "LightGBM's dump_model",
        tmp_path / "b.json": "XGBoost's dump_model",
        RELEASES / "xgboost-1.5.2-binary.bin": "old binary format",
    }
    for path, kind in named.items():
        with pytest.raises(ValueError, match=f"{kind}.*save the model with"):
            read_file(path, ROWS)


def test_a_missing_code_is_questioned_though_it_always_goes_one_way(tmp_path):
    months = np.random.default_rng(0).integers(0, 60, 500)
    never = np.arange(500) % 4 == 0
    for code in -999, -1:
        frame = pd.DataFrame({"months": np.where(never, code, months)})
        model = XGBClassifier(n_estimators=3, max_depth=1, missing=code, n_jobs=1)
        model.fit(frame, never | (months > 30)).save_model(tmp_path / "m.json")
        known = np.where(never, np.nan, model.predict_proba(frame)[:, 1])
        rows = saved_table(tmp_path, frame, chance=known)
        try:
            said = " ".join(read_file(tmp_path / "m.json", rows, scores="chance")[2])
        except ValueError as error:
            said = str(error)
        assert f"pass --missing {code}" in said
