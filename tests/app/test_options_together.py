"""Options that must reach every part of a job, or be refused before it starts."""

import io
import json
import os
import shutil
from operator import itemgetter

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import prosf_jax as psf
from prosf_jax.stress import candidates
from tests.support import ROOT
from tests.support.commands import prosf, python
from tests.support.enumeration import RULES, borrowers, write_rules

TABLE = borrowers(500)
FRAME, GOOD = TABLE.drop(columns="repaid"), (TABLE.repaid == "yes").to_numpy()
LABEL = "--target", "repaid", "--favourable", "yes"


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "STEPS", 20)
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("loans.csv", index=False)
    return "loans.csv", *LABEL


def fitted(frame=FRAME, labels=GOOD, **options):
    return psf.StrategicClassifier(**{"steps": 20} | options).fit(frame, labels)


@pytest.mark.parametrize("kind", ["linear", "scorecard", "boosted"])
def test_marking_a_useless_column_as_improving_leaves_a_model_safe(kind):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(6000, 2)), columns=["pay", "noise"])
    good = 1.5 * frame.pay + 2.2 + random.logistic(size=len(frame)) > 0
    options = {"population": "rational", "rules": {"noise": {"improving": True}}, "model": kind}
    model = fitted(frame[:3000], good[:3000], **options, steps=100)
    assert 0.8 < good.mean() < 0.86
    assert model.score(frame[3000:], good[3000:]) >= good[3000:].mean() - 0.005


def test_a_boosted_model_gains_from_knowing_that_a_column_really_improves():
    rules = {"late": RULES["late"], "cards": {"frozen": True}, "bureau": {"frozen": True}}
    real = rules | {"late": RULES["late"] | {"improving": True}}
    table, fresh = borrowers(3000, seed=1), borrowers(2000, seed=2)
    good, fresh_good = (rows.pop("repaid") == "yes" for rows in (table, fresh))
    faked, improved = (fitted(table, good, rules=given, model="boosted") for given in (rules, real))
    scorer = psf.gamed_scorer(rules=real)
    assert scorer(improved, fresh, fresh_good) > scorer(faked, fresh, fresh_good)


def test_training_gives_every_warning_that_an_audit_of_the_incumbent_does(loans, tmp_path):
    (tmp_path / "risk.csv").write_text("feature,points\nintercept,17\nbureau,-0.03\nage,-0.01\n")
    audit = json.loads(prosf("audit", "risk.csv", *loans, "--cutoff", 0, "--json").stdout)
    warnings = [note.removeprefix("Warning: ") for note in audit["notes"] if "Warning" in note]
    assert any("ranks backwards" in warning for warning in warnings)
    result = prosf("train", *loans, "--incumbent", "risk.csv", "--cutoff", 0, "--json")
    notes = json.loads(result.stdout)["notes"]
    assert "the incumbent ranks people backwards" in json.loads(result.stdout)["finding"][0]
    assert all(f"Warning: for the incumbent: {warning}" in notes for warning in warnings)


def test_trees_of_the_core_are_audited_exactly():
    x = FRAME[["cards", "late", "bureau"]].to_numpy(np.float32)
    cost, rules = psf.Mahalanobis(np.ones(3)), psf.Rules(frozen=[False, False, True])
    free = {"cost": 1.0, "whole": False, "lower": -np.inf, "upper": np.inf}
    by_column = {"column 1": free, "column 2": free, "column 3": {"frozen": True}}
    people = psf.Rational(cost_weight=2 / 1.4)
    loaded = psf.Trees.load(HistGradientBoostingClassifier(max_iter=10).fit(x, GOOD))
    trained = psf.train_boosted(x, GOOD, people, cost, rules=rules, key=jax.random.key(0), trees=8)
    for given, model in (loaded, loaded), (trained, trained.model):
        audit = psf.audit(given, x, GOOD, rules=by_column, reach=1.4)
        metrics = psf.evaluate(model, x, GOOD, people, cost, rules=rules)
        assert audit.certified == 1
        assert audit.errors["rational"]["accuracy"] == pytest.approx(
            float(metrics.accuracy), abs=1e-6
        )


def test_a_saved_model_keeps_its_prices_its_monotone_columns_and_its_reaches(loans, tmp_path):
    fitted(rules=RULES, reach=(1, 6), false_acceptance_cost=4, model="scorecard").save("saved")
    loaded = psf.StrategicClassifier.load("saved")
    assert (loaded.reach, loaded.rules["late"]["monotone"]) == ((1, 6), "decreasing")
    audit = json.loads(prosf("audit", "saved", *loans, "--json").stdout)
    assert (audit["prices"], audit["assumptions"]["reach_range"]) == ([4, 1], [1, 6])
    assert psf.audit(loaded, FRAME, GOOD).prices == [4, 1]


def test_the_scorer_takes_a_range_of_reaches_as_an_audit_does():
    model = fitted(rules=RULES, reach=(1, 6))
    accuracy = psf.audit(model, FRAME, GOOD, reach=(1, 6)).errors["mixed"]["accuracy"]
    assert psf.gamed_scorer(reach=(1, 6))(model, FRAME, GOOD) == pytest.approx(accuracy)


def test_trees_behind_an_imputer_of_a_number_are_not_certified():
    trees = HistGradientBoostingClassifier(max_iter=5)
    frame = FRAME[["cards", "bureau"]] + 1
    model = make_pipeline(SimpleImputer(missing_values=0), trees).fit(frame, GOOD)
    audit = psf.audit(model, frame[:15], GOOD[:15], rules={"cards": {"lower": 0}})
    assert any("since its SimpleImputer of the code 0" in note for note in audit.notes)
    frozen = {key: {"frozen": True} for key in frame}
    assert psf.audit(model, frame[:15], GOOD[:15], rules=frozen).certified == 1


def test_a_function_is_warned_of_only_for_a_personal_column_that_it_reads():
    for column, is_warned in ("age", True), ("bureau", False):
        audit = psf.audit(itemgetter(column), FRAME[:15], GOOD[:15], cutoff=FRAME[column].median())
        assert ("scores 'age'" in str(audit)) == is_warned


def test_too_few_of_one_outcome_to_hold_out_is_named():
    with pytest.raises(ValueError, match=r"held-out rows .* all have the same outcome"):
        psf.compare(FRAME, FRAME.index > 1)


def test_the_estimator_drops_a_saved_index():
    model = fitted(FRAME.assign(**{"Unnamed: 0": FRAME.index}))
    assert "Unnamed: 0" not in set(model.scorecard_.feature)


@pytest.mark.parametrize("option", [("--reach", 2), ("--noise", 0.1)])
def test_fitted_behaviour_refuses_another_reach_or_noise(loans, option):
    result = prosf(
        "train", *loans, "--behaviour", ROOT / "tests/app/saved/behaviour-1.json", *option
    )
    assert (result.exit_code, "brings its own reach and noise" in result.stderr) == (2, True)


@pytest.mark.parametrize("edited", [False, True])
def test_a_folder_keeps_no_scorecard_of_another_model_unless_it_was_edited(loans, tmp_path, edited):
    card = tmp_path / "out" / "scorecard.csv"
    assert prosf("train", *loans, "--model", "scorecard", "--out", "out").exit_code == 0
    card.write_bytes(card.read_bytes() + b"age,99,1\n" * edited)
    result = prosf("train", *loans, "--out", "out")
    assert card.exists() == edited
    assert ("scorecard.csv" in result.stderr) == edited


def test_a_fraction_in_a_column_that_was_whole_gets_its_reasons(loans, tmp_path):
    rules = write_rules(tmp_path / "rules.toml")
    assert prosf("train", *loans, "--rules", rules, "--out", "out").exit_code == 0
    rows = FRAME.assign(cards=FRAME.cards + 0.5)
    rows.to_csv("new.csv", index=False)
    printed = pd.read_csv(io.StringIO(prosf("predict", "out", "new.csv", "--reasons").stdout))
    rejected = printed[printed.decision == 0]
    assert len(printed) == len(rows)
    assert rejected.way_in.notna().all()
    assert rejected.way_in.str.contains(r"cards from \d+\.5 to \d+").any()


@pytest.mark.slow
def test_a_wide_table_trains_without_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("prosf_jax.stress.candidates.STEPS", 20)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 110))).add_prefix("x")
    good = table.x0 + random.logistic(size=len(table)) > 0
    pd.concat([table, good.rename("good")], axis=1).to_csv(tmp_path / "wide.csv", index=False)
    labels = "--target", "good", "--favourable", "True"
    assert prosf("train", tmp_path / "wide.csv", *labels, "--out", tmp_path).exit_code == 0
    assert (
        prosf("audit", tmp_path, tmp_path / "wide.csv", *labels, "--out", tmp_path).exit_code == 0
    )
    assert prosf("predict", tmp_path, tmp_path / "wide.csv", "--reasons").exit_code == 0


@pytest.mark.slow
def test_with_nowhere_to_cache_or_a_damaged_cache_a_run_is_only_slower(loans, tmp_path):
    """A file stands where each folder would be made, which stops even the superuser."""
    fitted().save("saved")
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "prosf_jax", tmp_path / "prosf_jax", ignore=ignored)
    for folder in {module.parent for module in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "PROSF_CACHE"], str(tmp_path / "loans.csv"))
    environment = {"PATH": os.environ["PATH"], **nowhere}

    def reasons(**settings):
        command = "-m", "prosf_jax", "predict", "saved", "loans.csv", "--reasons"
        return python(*command, cwd=tmp_path, env=environment | settings)

    expected = prosf("predict", "saved", "loans.csv", "--reasons").stdout
    assert reasons(NUMBA_OPT="0") == expected  # Quicker to compile, but never stored.
    assert reasons(NUMBA_CACHE_DIR="kernels") == expected
    (index,) = (tmp_path / "kernels").rglob("*.nbi")
    index.write_bytes(b"")
    assert reasons(NUMBA_CACHE_DIR="kernels") == expected
    assert index.stat().st_size > 0
