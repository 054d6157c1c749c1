"""`prosf train` for each kind of model: its options, its files, and its reasons."""

import hashlib
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from prosf_jax.data.dataset import latest_rows
from prosf_jax.data.labels import Labelling
from prosf_jax.data.table import read_table
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.saved import load_model
from prosf_jax.tabular.trainer import TableTrainer
from tests.support.commands import prosf, python
from tests.support.enumeration import borrowers, distances, write_rules
from tests.support.options import chances, check_options

LABEL = "--target", "repaid", "--favourable", "yes"
TABLE = borrowers().drop_duplicates(["cards", "late", "bureau", "age"], ignore_index=True)
FRAME, GOOD = TABLE.drop(columns="repaid"), (TABLE.repaid == "yes").to_numpy()
DATES = pd.date_range("2020-01-01", periods=len(TABLE))[::-1]
HELD = np.arange(len(TABLE)) < round(0.2 * len(TABLE))
INCUMBENT = "feature,points\nintercept,-17.713\ncards,0.6\nlate,-1\nbureau,0.03\n"
SAVED = Path(__file__).parent / "saved"


@pytest.fixture(
    scope="module",
    params=["scorecard", *(pytest.param(k, marks=pytest.mark.slow) for k in ("linear", "boosted"))],
)
def run(request, tmp_path_factory):
    """A folder with a table, its rules and an incumbent; and the summary of training there."""
    folder = tmp_path_factory.mktemp(request.param)
    TABLE.assign(when=DATES.strftime("%d/%m/%Y")).to_csv(folder / "loans.csv", index=False)
    (folder / "old.csv").write_text(INCUMBENT)
    options = ["--model", request.param, "--date", "when", "--false-acceptance-cost", 1.5]
    options += ["--incumbent", folder / "old.csv", "--cutoff", 0, "--group", "housing", "--json"]
    options += ["--rules", write_rules(folder / "rules.toml"), "--out", folder]
    result = prosf("train", folder / "loans.csv", *LABEL, *options)
    assert result.exit_code == 0, result.output
    return folder, json.loads(result.stdout)


def test_every_figure_in_the_table_of_options(run):
    folder, summary = run
    book = read_table(
        folder / "loans.csv", Labelling("repaid", ["yes"]), rules=folder / "rules.toml"
    )._book
    setting = book, Assumptions(), DecisionAim((1.5, 1.0)), summary["model"]
    frozen = TableTrainer(FRAME[~HELD], GOOD[~HELD], *setting).ordinary(frozen=True)
    scores = {"defended": load_model(folder).score, "frozen": frozen.score}

    def incumbent(rows):
        return 0.6 * rows.cards - rows.late + 0.03 * rows.bureau - 17.713

    lines = summary["options"][:-2]
    models = {
        line["name"]: chances(scores.get(line["name"], incumbent), FRAME[HELD], line)
        for line in lines
    }
    assert list(models)[:3] + list(models)[-1:] == ["incumbent", "shifted", "frozen", "defended"]
    check_options(summary["options"], models, GOOD[HELD], (1.5, 1.0))
    np.testing.assert_allclose(models["frozen"][0], models["frozen"][1][:, 0])
    assert lines[-1]["safe"]
    assert lines[-1]["gamed"]["cost"] < lines[0]["gamed"]["cost"] - 0.1


def test_a_new_process_decides_alike_and_its_reasons_and_ways_in_are_right(run):
    folder, summary = run
    FRAME[HELD].to_csv(folder / "new.csv", index=False)
    printed = python("-m", "prosf_jax", "predict", folder, folder / "new.csv", "--reasons")
    found, model, rows = pd.read_csv(io.StringIO(printed)), load_model(folder), FRAME[HELD]
    right = (found.decision == GOOD[HELD]).mean()
    assert right == pytest.approx(summary["accuracy"]["prosf"]["static"])
    assert found[found.decision == 1].iloc[:, 2:].isna().all(axis=None)
    needed = distances(lambda moved: model.score(moved) >= 0, rows)
    np.testing.assert_allclose(
        found.way_in_cost.fillna(0), np.nan_to_num(needed, posinf=0), rtol=6e-3
    )
    assert ((found.way_in == "none") == np.isinf(needed)).all()
    moved = rows.astype(object)
    for i, text in found.way_in.dropna().items():
        for name, old, new in re.findall(r"(\w+) from (\w+) to (\w+)", text):
            assert str(rows.at[i, name]) == old
            moved.at[i, name] = new if name == "housing" else int(new)
    assert (model.score(moved.infer_objects()) >= 0).tolist() == np.isfinite(needed).tolist()
    gains = pd.DataFrame(
        {n: model.score(rows.assign(**{n: cell})) for n, cell in model.typical.items()}
    )
    given = found.reason_1.notna()
    assert given[found.decision == 0].mean() > 0.95
    assert (found.reason_1 == gains.idxmax(axis=1))[given].all()
    FRAME[HELD][np.isfinite(needed) & (needed > 0)][:1].to_csv(folder / "one.csv", index=False)
    alone = pd.read_csv(
        io.StringIO(prosf("predict", folder, folder / "one.csv", "--reasons").stdout)
    )
    assert alone.way_in_cost[0] == found.way_in_cost.dropna().iloc[0]


def test_the_hashes_are_of_the_files_and_the_training_rows_are_recognised(run):
    folder, summary = run
    files = {
        "data": "loans.csv",
        "rules": "rules.toml",
        "model": "model.json",
        "incumbent": "old.csv",
    }
    for name, file in files.items():
        assert (
            summary["provenance"][name] == hashlib.sha256((folder / file).read_bytes()).hexdigest()
        )
    words = shlex.split(summary["provenance"]["command"])
    assert words[:3] == ["prosf", "train", str(folder / "loans.csv")]
    assert {"--date", "when", "--false-acceptance-cost", "1.5"} <= set(words)
    model = psf.StrategicClassifier.load(folder)
    assert model.model == summary["model"]
    seen, fresh = (
        str(psf.audit(model, FRAME[rows][:60], GOOD[rows][:60])) for rows in (~HELD, HELD)
    )
    assert "trained on about 100% of these rows" in seen
    assert "trained on" not in fresh


@pytest.mark.parametrize("run", ["scorecard"], indirect=True)
def test_a_scorecard_is_small_whole_and_monotone_and_its_export_audits_alike(run):
    folder, summary = run
    card = pd.read_csv(folder / "scorecard.csv").query("value != 'missing'")
    assert card.points.dtype == int
    points = card.groupby("feature").points
    assert points.size().max() <= 6
    assert points.get_group("late").is_monotonic_decreasing
    assert points.get_group("bureau").is_monotonic_increasing
    TABLE[HELD].to_csv(folder / "held.csv", index=False)
    options = "--cutoff", 0, "--rules", folder / "rules.toml", "--json", "--out", folder / "audit"
    found = json.loads(
        prosf("audit", folder / "scorecard.csv", folder / "held.csv", *LABEL, *options).stdout
    )
    for people, rates in summary["audits"]["prosf"]["errors"].items():
        assert found["errors"][people] == pytest.approx(rates, rel=1e-4)


@pytest.mark.slow
def test_training_for_an_approval_rate_over_a_range_of_reaches(tmp_path):
    TABLE.to_csv(tmp_path / "loans.csv", index=False)
    options = "--approval-rate", 0.4, "--reach", "0:4", "--rules", write_rules(tmp_path / "r.toml")
    options += "--model", "boosted", "--json", "--out", tmp_path
    summary = json.loads(prosf("train", tmp_path / "loans.csv", *LABEL, *options).stdout)
    defended, random = summary["options"][-2:]
    assert defended["gamed"]["approval_rate"] == pytest.approx(0.4, abs=0.07)
    assert defended["gamed"]["bad_rate"] < 0.6 * random["gamed"]["bad_rate"]
    assert defended["by_reach"][0]["approval_rate"] == pytest.approx(
        defended["static"]["approval_rate"]
    )
    assert load_model(tmp_path).assumptions.reach_range == (0, 4)


@pytest.mark.parametrize(
    ("name", "scores"), [("scorecard", [21, -25, 7]), ("boosted", [1.25, -1.5, 0.5])]
)
def test_saved_models_of_the_newer_kinds_open_whole(name, scores, tmp_path):
    rows = pd.DataFrame(
        {"pay": [30, 29.9, np.nan], "late": [0, -9, 2], "home": ["OWN", "boat", None]}
    )
    model = psf.StrategicClassifier.load(SAVED / f"model-2-{name}.json")
    assert model.decision_function(rows).tolist() == scores
    model.save(tmp_path)
    assert (tmp_path / "model.json").read_text() == (SAVED / f"model-2-{name}.json").read_text()


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%Y%m%d"],
)
def test_the_latest_rows_are_found_however_dates_are_written(form):
    assert (latest_rows(pd.Series(DATES.strftime(form), name="when"), 0.2, []) == HELD).all()


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2020", "02/01/2020", "03/01/2020"], "the day or the month"),
        (["2020-01-01", "", "2020-03-01"], "line 1 has no date"),
        (["2020-01-01", "soon"], "'soon'"),
        (["2020-01-01"] * 3, "the same 'when'"),
    ],
    ids=range(4),
)
def test_unclear_dates_are_named(dates, message):
    with pytest.raises(ValueError, match=message):
        latest_rows(pd.Series(dates, name="when", dtype=object), 0.2, [])


def test_a_saved_tree_that_splits_at_zero_is_searched_as_it_is_scored():
    model = load_model(SAVED / "model-2-boosted.json")
    rows = pd.DataFrame({"pay": [29.0, 1.0], "late": [-1.0, 3.0], "home": ["rent", "own"]})
    rules = {"late": {"whole": True, "cost": 0.5}, "home": {"frozen": True}}
    found = psf.audit(model, rows, [0, 1], rules=rules, cutoff=0.4)
    assert found.certified == 1
    assert found.examples[0]["cost"] == pytest.approx(np.hypot(0.1, 0.5))


def test_a_saved_model_with_blanks_and_functions_opens_whole(tmp_path):
    model = psf.StrategicClassifier.load(SAVED / "model-3.json")
    rows = pd.DataFrame({"limit": [1000, 1000], "balance": [200, None], "headroom": [800, None]})
    np.testing.assert_allclose(model.decision_function(rows), [1.6, -0.75])
    assert model.rules["balance"]["cost_blank"] == 0.1
    assert model.rules["headroom"] == {"derived": "max(`limit` - `balance`, 0)"}
    model.save(tmp_path)
    assert (tmp_path / "model.json").read_text() == (SAVED / "model-3.json").read_text()


def test_a_saved_option_of_a_librarys_trees_opens_whole(tmp_path):
    path = SAVED / "model-3-option.json"
    model = psf.StrategicClassifier.load(path)
    assert model.predict(pd.DataFrame({"pay": [30, 31, -999]})).tolist() == [0, 1, 1]
    model.save(tmp_path)
    assert (tmp_path / "model.json").read_text() == path.read_text()
