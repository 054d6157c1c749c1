"""From a spreadsheet to a saved model, its predictions, its audit and the pages in a browser."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import prosf_jax as psf
from prosf_jax.data.labels import Labelling
from prosf_jax.data.named.loans import loans
from prosf_jax.data.table import read_table
from prosf_jax.tabular.saved import load_model
from prosf_jax.tabular.trainer import TableTrainer
from tests.support.commands import check_summary, prosf, python

ODD = "<img src=x onerror=alert(1)>[red]$pay$\x1b"
LABEL = "--target", "repaid", "--favourable", "yes"
FORMAT_1 = Path(__file__).parent / "saved" / "model-1.json"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A folder with a table, its rules, and the model that they gave."""
    folder, dataset = tmp_path_factory.mktemp("analyst"), loans(1, 600)
    frame = dataset.features[["savings", "housing", "age", "stated income"]].copy()
    frame.loc[:19, "stated income"] = np.nan
    frame = frame.assign(repaid=np.where(dataset.labels, "Yes", "No"), ref="=1+1")
    frame.rename(columns={"savings": ODD}).to_csv(folder / "loans.csv")
    table = folder / "loans.csv", *LABEL, "--ignore", "ref"
    assert prosf("rules", *table, "--out", folder / "rules.toml").exit_code == 0
    text = (folder / "rules.toml").read_text()
    (folder / "rules.toml").write_text(text.replace("whole = true", "whole = false"))
    result = prosf(
        "train", *table, "--rules", folder / "rules.toml", "--verbose", "--out", folder / "model"
    )
    assert result.exit_code == 0, result.output
    (folder / "printed.txt").write_text(result.stdout)
    return folder


def test_training_prints_and_writes_one_summary(work):
    printed, summary = (
        (work / "printed.txt").read_text(),
        json.loads((work / "model/summary.json").read_text()),
    )
    check_summary(summary, 600)
    assert summary["movable"] == [ODD, "stated income"]
    assert [name for name, kind in summary["columns"].items() if kind == "ignored"] == [
        "column 1",
        "ref",
    ]
    assert "[red]$pay$" in printed
    assert "\x1b" not in printed
    cells = [f"{100 * value:.1f}" for value in summary["accuracy"]["prosf"].values()]
    assert ["defended", "model", *cells] in [line.split() for line in printed.splitlines()]
    again = prosf("rules", work / "loans.csv", *LABEL, "--out", work / "rules.toml")
    assert (again.exit_code, "may hold your edits" in again.stderr) == (2, True)


def predictions(text):
    return pd.read_csv(io.StringIO(text))


def test_a_new_process_makes_the_decisions_that_were_judged(work):
    found = predictions(python("-m", "prosf_jax", "predict", work / "model", work / "loans.csv"))
    assert list(found) == ["score", "decision"]
    dataset = read_table(work / "loans.csv", Labelling("repaid", ["yes"]), ignore=["ref"])
    right = (found["decision"] == dataset.labels)[dataset._hold_out(0, 0.2)]
    summary = json.loads((work / "model/summary.json").read_text())
    assert right.mean() == pytest.approx(summary["accuracy"]["prosf"]["static"])

    frame = pd.read_csv(work / "loans.csv").drop(columns="repaid").iloc[:, ::-1]
    frame.loc[0, "housing"] = "boat"
    frame.rename(columns=str.upper).to_csv(work / "new.csv", sep=";", decimal=",", index=False)
    result = prosf("predict", work / "model", work / "new.csv", "--keep", "ref")
    pd.testing.assert_frame_equal(predictions(result.stdout).iloc[1:, 1:], found[1:])
    assert "does not know (1) get no points for it: 'boat'" in result.stderr
    assert next(csv.DictReader(io.StringIO(result.stdout)))["REF"] == "'=1+1"
    frame.drop(columns="age").to_csv(work / "new.csv")
    assert "lacks 'age'" in prosf("predict", work / "model", work / "new.csv").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "failure"),
    [
        ("training", KeyboardInterrupt),
        ("writing", OSError("No space left on device")),
        ("replacing", KeyboardInterrupt),
    ],
)
def test_an_interrupted_or_failed_run_leaves_all_the_previous_files(
    work, tmp_path, monkeypatch, stage, failure
):
    shutil.copytree(work / "model", tmp_path, dirs_exist_ok=True)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, replace = contents(), Path.replace

    def fail(*_, **__):
        raise failure

    def all_but_the_model(path, target):
        return fail() if path.name.endswith("new.model.json") else replace(path, target)

    broken = {
        "training": (TableTrainer, "defended", fail),
        "writing": (os, "fsync", fail),
        "replacing": (Path, "replace", all_but_the_model),
    }
    monkeypatch.setattr(*broken[stage])
    options = "--ignore", "ref", "--rules", work / "rules.toml", "--reach", 2, "--out", tmp_path
    assert prosf("train", work / "loans.csv", *LABEL, *options).exit_code in (2, 130)
    assert contents() == before


def test_a_model_of_format_1_opens_whole(tmp_path):
    rows = pd.DataFrame(
        {"pay": [np.e - 1, np.nan], "cards": [2, 0], "home": ["OWN", None], "branch": [7, 9]}
    )
    model = psf.StrategicClassifier.load(FORMAT_1)
    np.testing.assert_allclose(
        model.decision_function(rows), [-1 + 2 - 1 + 1.5 + 0.25, -1 + 0.5 - 2]
    )
    assert model.predict(rows).tolist() == ["yes", "no"]
    assert (model.reach, model.random_state, model.false_acceptance_cost) == (2.0, 7, 5.0)
    assert model.rules["cards"] == {
        "frozen": False,
        "category": False,
        "lower": 0,
        "upper": 9,
        "whole": True,
        "cost": 0.5,
        "cost_blank": np.inf,
    }
    model.save(tmp_path)
    assert load_model(tmp_path) == load_model(FORMAT_1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "is damaged"),
        (lambda text: text.replace("1.5", "2.5"), "does not match its checksum"),
        (lambda text: "[]", "is not a saved model"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "has format 99.*upgrade"),
    ],
    ids=range(4),
)
def test_a_damaged_or_newer_model_is_named(tmp_path, damage, message):
    (tmp_path / "model.json").write_text(damage(FORMAT_1.read_text()))
    with pytest.raises(ValueError, match=message):
        psf.StrategicClassifier.load(tmp_path)
    assert prosf("predict", tmp_path, "any.csv").exit_code == 2


@pytest.fixture(scope="module")
def audited(work):
    options = "--group", "housing", "--json", "--out", work / "audit"
    return json.loads(prosf("audit", work / "model", work / "loans.csv", *LABEL, *options).stdout)


def test_a_scorecard_at_its_own_cutoff_audits_like_the_saved_model(work, audited):
    assert audited == json.loads((work / "audit/audit.json").read_text())
    assert [line["group"] for line in audited["burden"]] == ["everyone", "other", "own", "rent"]
    model = psf.StrategicClassifier.load(work / "model")
    card = model.scorecard_.assign(points=lambda table: -20 * table["points"])
    card.loc[0, "points"] += 600
    card.to_csv(work / "card.csv", index=False, sep=";", decimal=",")
    costs = [
        f"[{json.dumps(name)}]\n"
        + "\n".join(f"{key} = {json.dumps(value)}" for key, value in rule.items())
        for name, rule in model.rules.items()
    ]
    (work / "costs.toml").write_text("\n".join(costs).replace("Infinity", "inf"))
    command = "audit", work / "card.csv", work / "loans.csv", *LABEL, "--out", work / "card"
    assert "needs --cutoff" in prosf(*command).stderr
    result = prosf(*command, "--cutoff", 600, "--accept-below", "--rules", work / "costs.toml")
    assert (
        json.loads((work / "card/audit.json").read_text())["finding"][:-1]
        == audited["finding"][:-1]
    )
    assert audited["finding"][0] in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("feature,points\nage,1\nage,2", "line 3 repeats an entry"),
        ("feature,points\nsalary,1", "lacks 'salary'"),
        ("feature,points\nhousing,1", "is not a number"),
        ("feature,value,points\nage,young,1\nage,old,5", "if those are ranges"),
        ("feature,size\nage,1", "needs the columns 'feature' and 'points'"),
    ],
    ids=range(5),
)
def test_a_bad_scorecard_is_named(work, tmp_path, card, message):
    (tmp_path / "card.csv").write_text(card)
    result = prosf("audit", tmp_path / "card.csv", work / "loans.csv", *LABEL, "--cutoff", 1)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_pages_in_a_browser(work, audited):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        (pytest.fail if os.environ.get("PROSF_REQUIRE_DATA") else pytest.skip)("needs Chromium")
    trained = json.loads((work / "model/summary.json").read_text())
    pages = (
        (work / "model/report.html", trained, trained["accuracy"]["prosf"]["mixed"], 5),
        (work / "audit/audit.html", audited, audited["errors"]["mixed"]["accuracy"], 4),
    )
    with sync_playwright() as driver, driver.chromium.launch(executable_path=browser) as chromium:
        for path, summary, accuracy, charts in pages:
            page, events = chromium.new_page(viewport={"width": 400, "height": 800}), []
            for event in "request", "console", "dialog", "pageerror":
                page.on(event, lambda what, events=events: events.append(what))
            page.goto(path.as_uri())
            assert [event.url for event in events if not event.url.startswith("data:")] == [
                path.as_uri()
            ]
            assert page.locator(".finding p").all_text_contents() == summary["finding"]
            assert page.locator(".finding").bounding_box()["y"] < 250
            assert page.locator("td", has_text=f"{100 * accuracy:.1f}").count() > 0
            assert page.get_by_role("rowheader", name=ODD[:-1]).count() >= 2
            assert (
                page.evaluate("[...document.images].map(i => i.naturalWidth > 0)")
                == [True] * charts
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
            page.emulate_media(media="print")
            page.set_viewport_size({"width": 688, "height": 800})  # A4, inside its margins.
            assert page.evaluate("document.documentElement.scrollWidth") <= 688
            page.get_by_role("link", name="assumptions").click()
            assert page.locator("#assumptions").bounding_box()["y"] < 800


@pytest.mark.slow
def test_the_raw_german_file_trains(real_data, tmp_path):
    options = "--target", "last", "--favourable", 1, "--json", "--out", tmp_path
    check_summary(
        json.loads(prosf("train", real_data / "german/german.data", *options).stdout), 1000
    )
    assert (
        len(predictions(prosf("predict", tmp_path, real_data / "german/german.data").stdout))
        == 1000
    )
