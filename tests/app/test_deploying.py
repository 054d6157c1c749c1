"""From a table of options to one that runs: its file, its price, its scale and its reasons."""

import io
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from xgboost import XGBClassifier

import prosf_jax as psf
from prosf_jax.data import load
from prosf_jax.data.dataset import hold_out
from prosf_jax.tabular.saved import load_model
from tests.support.commands import prosf, python
from tests.support.enumeration import RULES, borrowers, write_rules
from tests.support.options import chances
from tests.support.tables import applicants, with_leaks

LABEL = "--target", "repaid", "--favourable", "yes"
TABLE = borrowers(900).drop_duplicates(["cards", "late", "bureau", "age"], ignore_index=True)
FRAME, GOOD = TABLE.drop(columns="repaid"), (TABLE.repaid == "yes").to_numpy()
LOANS = np.random.default_rng(0).lognormal(5, 0.6, len(TABLE)).round()
LATEST = np.arange(len(TABLE)) < round(0.2 * len(TABLE))
JUDGED = hold_out("", np.arange(len(GOOD)), GOOD, 0, 0.5)
PRICED = RULES | {
    "cards": RULES["cards"] | {"verify_cost": 1.5, "label": "Cards in good standing"},
    "housing": RULES["housing"] | {"verify_cost": np.inf},
}
CARD = """feature,value,points
intercept,,500
cards,< 2,0
cards,"[2, 5)",40
cards,>= 5,90
late,< 1,90
late,"[1, 3)",40
late,>= 3,0
bureau,,0.3
age,,0
"""
AUDITS = """
import json, sys
from tests.support.commands import prosf
print(json.dumps([json.loads(prosf(*words).stdout) for words in json.loads(sys.argv[1])]))
"""


def run(*arguments):
    result = prosf(*arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return result


def predicted(*arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments).stdout))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deploying")
    table = TABLE.assign(loan=LOANS)
    table.assign(year=np.where(LATEST, 2021, 2020)).to_csv(folder / "loans.csv", index=False)
    table[LATEST].to_csv(folder / "latest.csv", index=False)
    write_rules(folder / "rules.toml", PRICED)
    (folder / "card.csv").write_text(CARD)
    run(
        "export",
        folder / "card.csv",
        "--cutoff",
        770,
        "--data",
        folder / "loans.csv",
        "--to",
        folder / "card.pmml",
    )
    trees = XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True, n_jobs=1)
    trees.fit(FRAME.astype({"housing": "category"}), ~GOOD).save_model(folder / "risk.json")
    return folder


def job(folder, name):
    flags = *LABEL, "--rules", folder / "rules.toml", "--amount", "loan", "--json"
    flags += "--false-acceptance-cost", 2, "--out", folder / name
    if name == "train":
        flags += "--date", "year", "--ignore", "loan", "--model", "scorecard", "--base-score", 600
        words = "train", folder / "loans.csv"
    else:
        words = "audit", folder / name.removesuffix("-out"), folder / "loans.csv"
        flags += {"card.csv-out": ("--cutoff", 770), "risk.json-out": ("--accept-below",)}.get(
            name, ()
        )
    return json.loads(run(*words, *flags).stdout)


JOBS = "train", "card.csv-out", "card.pmml-out", "risk.json-out"


@pytest.fixture(scope="module")
def results(folder):
    return {name: job(folder, name) for name in JOBS}


@pytest.mark.slow
def test_each_saved_option_gives_its_line_in_a_new_process(folder, results):
    lines, commands = [], []
    for name, result in results.items():
        table = folder / ("latest.csv" if name == "train" else "loans.csv")
        for line in result["options"]:
            assert (line["path"] is None) == (line["cutoff"] is None)
            if line["path"]:
                saved = folder / name / line["path"]
                commands.append(
                    ["audit", saved, table, *LABEL, "--json", "--out", folder / "again"]
                )
                lines.append((name, line))
    audits = json.loads(python("-c", AUDITS, json.dumps(commands, default=str)))
    for (name, line), audit in zip(lines, audits, strict=True):
        assert audit["cutoff"] == line["cutoff"]
        for when, people in ("static", "static"), ("gamed", "mixed"):
            cost = audit["costs"][people] if name == "train" else audit["options"][0][when]["cost"]
            assert cost == pytest.approx(line[when]["cost"]), (name, line["name"])


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_costs_with_amounts_and_verifying_match_enumeration(folder, results, name):
    rows = LATEST if name == "train" else JUDGED
    good, loans = GOOD[rows], LOANS[rows]
    options = {line["name"]: line for line in results[name]["options"]}
    assert "verify housing" not in options
    for line in filter(lambda line: line["path"], options.values()):
        model = load_model(folder / name / line["path"])
        static, gamed = chances(model.margins, FRAME[rows], line | {"cutoff": 0.0})
        price = 1.5 * (line["name"] == "verify cards")
        for when, accepted in ("static", static), ("gamed", gamed[:, 0]):
            cost = np.mean(loans * np.where(good, 1 - accepted, 2 * accepted)) + price
            assert line[when]["cost"] == pytest.approx(cost, rel=1e-4), line["name"]
        decisions = predicted(folder / name / line["path"], folder / "loans.csv").decision
        np.testing.assert_array_equal(decisions[rows], static)
    unchecked = min(
        o["gamed"]["cost"] for o in options.values() if o["eligible"] and not o["verify"]
    )
    unpriced = options["verify late"]
    assert not unpriced["eligible"]
    assert unpriced["break_even"] == pytest.approx(max(unchecked - unpriced["gamed"]["cost"], 0))
    (best,) = (line for line in options.values() if line["best"])
    command = shlex.split(results[name]["finding"][-1].split("To use it: ")[1])
    assert command == ["prosf", "predict", str(folder / name / best["path"]), "FILE"]


@pytest.mark.slow
def test_a_later_run_leaves_no_earlier_option_and_its_default_is_one_screen(folder, monkeypatch):
    monkeypatch.chdir(folder)  # A temporary folder's long name would wrap, by a varying amount.
    words = "audit", folder / "card.csv", folder / "loans.csv", *LABEL, "--cutoff", 770
    run(*words, "--check-rate", 0.2, "--out", folder / "reused")
    assert load_model(folder / "reused/audit-options/checks.json").levers["check_rate"] == 0.2
    screen = run(*words, "--false-acceptance-cost", 2, "--out", "reused").stdout
    listed = json.loads((folder / "reused/audit.json").read_text())["options"]
    saved = {f"audit-options/{path.name}" for path in (folder / "reused/audit-options").iterdir()}
    assert saved == {line["path"] for line in listed} - {None}
    assert len(screen.splitlines()) <= 30
    assert screen.startswith("The model costs ")
    assert len(re.findall(r" best *$", screen, re.MULTILINE)) == 1
    assert "ccuracy" not in screen


@pytest.mark.slow
def test_a_saved_option_keeps_its_unpriced_checks_and_is_not_replaced(folder, results):
    saved = folder / "card.csv-out/audit-options/verify-late.json"
    table = folder / "loans.csv", *LABEL, "--json"
    assert "would replace" in prosf("audit", saved, *table, "--out", saved.parent.parent).stderr
    audit = json.loads(run("audit", saved, *table, "--out", folder / "kept").stdout)
    assert (audit["options"][0]["verify"], audit["options"][0]["verify_cost"]) == (["late"], None)
    assert any("before the cost of verifying 'late'" in note for note in audit["finding"])
    words = "train", "--incumbent", saved, *table, "--ignore", "year", "--out", folder / "kept"
    options = json.loads(run(*words).stdout)["options"]
    assert not [line for line in options if line["eligible"] and line["verify"]]


def test_the_validators_figures_match_their_definitions(folder):
    words = "audit", folder / "card.csv", folder / "loans.csv", *LABEL, "--cutoff", 770, "--json"
    found = json.loads(run(*words, "--rules", folder / "rules.toml", "--out", folder / "v").stdout)
    scores = predicted(folder / "card.csv", folder / "loans.csv", "--cutoff", 770).score.round(9)
    false, true, _ = roc_curve(GOOD, scores)
    assert found["ks"]["static"] == pytest.approx((true - false).max(), abs=0.005)
    slope = LogisticRegression(C=1e6).fit(scores.to_frame() - 770, GOOD).coef_[0, 0]
    assert found["pdo"] == pytest.approx(np.log(2) / slope, rel=0.01)
    (line,) = (line for line in found["bins"] if line["values"] == ["[2, 5)"])
    inside = FRAME.cards.between(2, 4)
    assert (line["count"], line["bad_rate"]) == (
        inside.sum(),
        pytest.approx(1 - GOOD[inside].mean()),
    )
    assert line["woe"] == pytest.approx(np.log(inside[GOOD].mean() / inside[~GOOD].mean()))
    assert sum(band["people"] for band in found["calibration"]) == len(GOOD)
    steps = int(0.8 / RULES["cards"]["cost"]), int(3 / RULES["cards"]["cost"])
    expected = "Most people would overstate cards by up to {}, and some by {}.".format(*steps)
    assert found["reach_in_units"]["cards"] == expected


@pytest.mark.long_running
@pytest.mark.parametrize(("name", "pdo"), [("credit", 20), ("adult", 40)])
def test_the_scale_that_was_asked_holds_on_held_out_rows(name, pdo, real_data):
    table = load(name)
    held = table._hold_out(0, 0.2)
    scale = {"pdo": pdo, "base_score": 600, "base_odds": 2}
    model = psf.StrategicClassifier(model="scorecard", steps=60, **scale)
    model.fit(table.features[~held], table.labels[~held])
    points = model.decision_function(table.features[held]) + model.cutoff_
    fit = LogisticRegression(C=1e6).fit((points[:, np.newaxis] - 600) / pdo, table.labels[held])
    assert np.log(2) / fit.coef_[0, 0] == pytest.approx(1, abs=0.15)
    assert np.exp(fit.intercept_[0]) == pytest.approx(2, rel=0.15)


@pytest.mark.slow
def test_reasons_say_which_way_and_the_chance_of_default_is_calibrated(folder, results):
    result = run("predict", folder / "train", folder / "loans.csv", "--reasons", "--chance")
    found = pd.read_csv(io.StringIO(result.stdout))
    assert found.chance_of_default.mean() == pytest.approx(1 - GOOD.mean(), abs=0.02)
    texts = dict(zip(found.reason_1, found.reason_text_1, strict=True))
    assert texts["cards"] == "Cards in good standing is too low"
    assert texts["late"] == "late is too high"
    is_protected = (found.filter(regex=r"reason_\d") == "age").any(axis=None)
    assert ("the reasons include 'age'" in result.stderr) == is_protected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["card.csv", "card.pmml", "risk.json"])
def test_any_models_way_in_is_accepted(folder, name):
    flags = ["--accept-below"] if name == "risk.json" else ["--cutoff", 770]
    found = predicted(
        folder / name, folder / "latest.csv", *flags, "--reasons", "--rules", folder / "rules.toml"
    )
    moved = FRAME[LATEST].astype(object)
    for row, text in found.way_in.dropna().items():
        for column, new in re.findall(r"(\w+) from \w+ to (\w+)", text):
            moved.at[row, column] = new
    moved.to_csv(folder / "moved.csv", index=False)
    after = predicted(folder / name, folder / "moved.csv", *flags)
    assert 0.1 < found.decision.mean() < 0.9
    assert (after.decision == 1).tolist() == (found.way_in != "none").tolist()


@pytest.mark.slow
def test_predict_warns_of_columns_that_are_unlike_the_training_rows(tmp_path):
    table = applicants(400)
    psf.StrategicClassifier(steps=5).fit(table.drop(columns="repaid"), table.repaid).save(tmp_path)
    new = applicants(50, seed=1)
    changes = {
        "": {},
        "'income' is far from": {"income": new.income / 12},
        "'debt' is empty in every row": {"debt": np.nan},
        "'cards' seems to hold codes": {"cards": new.cards.mask(new.index < 5, -999)},
        "'housing' has levels": {"housing": new.housing.str[0]},
    }
    for message, change in changes.items():
        new.assign(**change).to_csv(tmp_path / "new.csv", index=False)
        warnings = re.findall("Warning: .*", run("predict", tmp_path, tmp_path / "new.csv").stderr)
        assert [message in warning for warning in warnings] == [True] * len(change)


@pytest.mark.slow
def test_a_leak_is_named_first_and_nothing_is_recommended(tmp_path):
    with_leaks().to_csv(tmp_path / "loans.csv", index=False)
    starter = run("rules", tmp_path / "loans.csv", *LABEL)
    assert starter.stdout.startswith("# Warning: 'principal_received' is a likely leak")
    assert "Ignored 'last_payment', which holds dates" in starter.stderr
    for words in ["train"], ["audit", tmp_path]:
        result = run(*words, tmp_path / "loans.csv", *LABEL, "--json", "--out", tmp_path)
        found = json.loads(result.stdout)
        assert found["leaks"] == ["principal_received", "recoveries"]
        assert "likely leak" in found["finding"][0]
        assert "--ignore principal_received --ignore recoveries" in found["finding"][2]
        assert not [o for o in found["options"] if o["best"] or o["recommended"]]
        assert not [o for o in found["options"] if set(o["verify"]) & set(found["leaks"])]
    assert "named as likely leaks" in run("predict", tmp_path, tmp_path / "loans.csv").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"amount": -LOANS}, "must be 0 or more"),
        ({"amount": "housing"}, "must hold numbers"),
        ({"amount": LOANS, "approval_rate": 0.5}, "takes no approval rate"),
        ({"pdo": 20}, "are for a scorecard"),
        ({"model": "scorecard", "base_odds": 20}, "give that too"),
        ({"rules": PRICED, "check_rate": 0.1}, "verify_cost of 'housing' is inf"),
    ],
    ids=range(6),
)
def test_what_cannot_be_priced_or_scaled_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        psf.compare(FRAME, GOOD, **options)
