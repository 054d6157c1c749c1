"""`prosf fit-behaviour` on files whose people are known, and its hand-over to `prosf train`."""

import json
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from xgboost import XGBClassifier

import prosf_jax as psf
from experiments.harness import applicants
from experiments.own.monitoring import model_of
from prosf_jax.app import behaviour
from prosf_jax.data.moves import read_moves
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.stress.behaviour import expected_people
from prosf_jax.tabular.importers.reader import as_tabular
from prosf_jax.tabular.saved import save_model
from tests.support.commands import prosf
from tests.support.enumeration import write_rules

TRUTH = {"beta": 0.8, "kappa": 1.7, "gamma": 0.6}
SAVED = Path(__file__).parent / "saved/behaviour-1.json"
BY_SCORE = "--score", "Points", "--threshold", 600


class People(NamedTuple):
    before: pd.DataFrame
    after: pd.DataFrame
    standardised: np.ndarray
    score: np.ndarray


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    z = random.normal(size=(1000, 3))
    z = ((z - z.mean(axis=0)) / z.std(axis=0)).astype(np.float32)
    model = psf.Linear([1.0, -0.7, 0.3], -0.2)
    rules = psf.Rules(frozen=[False, False, True])
    prospect = psf.Prospect(cost_weight=3**-0.7, noise=0.05, **TRUTH)
    mixed = psf.Population([(0.3, psf.Rational(cost_weight=1.5)), (0.7, prospect)])
    cost = psf.Mahalanobis(np.ones(3))
    key = jax.random.key(0)
    moved = psf.best_response(model, z, mixed, cost, rules=rules, key=key).features
    names = [f"P{number}" for number in range(len(z))]
    before, after = (
        pd.DataFrame(
            np.array(rows, float) * [12e3, 3e3, 9] + [5e4, 9e3, 45],
            columns=["income", "debt", "age"],
        )
        .round(2)
        .assign(person=names)
        for rows in (z, moved)
    )
    score = np.asarray(model(z), float)
    return People(before.assign(points=(600 + 50 * score).round(1)), after, z, score)


def write(folder, before, after):
    paths = folder / "before.csv", folder / "after.csv"
    before.to_csv(paths[0], index=False)
    after.to_csv(paths[1], index=False)
    return paths


@pytest.mark.long_running
def test_behaviour_is_recovered_shown_saved_and_trained_against(people, tmp_path):
    before, after = people.before, people.after
    files = write(tmp_path, before, after.sample(frac=1, random_state=0))
    result = prosf("fit-behaviour", *files, *BY_SCORE, "--id", "person", "--out", tmp_path / "fit")
    assert result.exit_code == 0, result.output
    saved = json.loads((tmp_path / "fit/behaviour.json").read_text())
    assert {name: saved["estimates"][name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.03)
    error = saved["standard_errors"]["rational_share"]
    assert abs(saved["estimates"]["rational_share"] - 0.3) < 3 * error < 0.08
    assert (saved["rows"], saved["movable"], saved["converged"]) == (1000, ["income", "debt"], True)
    assert f"{saved['estimates']['kappa']:.3f}" in result.stdout
    assert set(saved) == {*json.loads(SAVED.read_text()), "travel", "reach", "prices"}

    table = before.drop(columns="points").assign(good=before["points"] > 600)
    table.to_csv(tmp_path / "table.csv", index=False)
    labelled = tmp_path / "table.csv", "--target", "good", "--favourable", "true"
    trained = json.loads(
        prosf(
            "train", *labelled, "--behaviour", tmp_path / "fit", "--json", "--out", tmp_path
        ).stdout
    )
    share = saved["estimates"]["rational_share"]
    accuracy = trained["accuracy"]["prosf"]
    expected = share * accuracy["rational"] + (1 - share) * accuracy["behavioural"]
    assert accuracy["mixed"] == pytest.approx(expected, abs=1e-5)


def test_a_file_of_format_1_still_opens():
    estimates = json.loads(SAVED.read_text())["estimates"]
    pool = expected_people(3.0, 0.05, 0, SAVED)
    reach, noise, regimes = pool.assumptions.reach, pool.assumptions.noise, pool.regimes
    assert (reach, noise) == (3, 0.05)
    assert regimes["mixed"].shares[0] == estimates["rational_share"]
    assert regimes["rational"].agents[0].cost_weight == estimates["rational_cost_weight"]
    assert regimes["behavioural"].agents[0].kappa == estimates["kappa"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"kappa"', '"k"'), "it has no 'kappa'"),
        (lambda text: text.replace('"kappa": ', '"kappa": -'), "kappa must be"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "upgrade prosf_jax"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, message, tmp_path):
    (tmp_path / "behaviour.json").write_text(damage(SAVED.read_text()))
    result = prosf("train", "--dataset", "german", "--behaviour", tmp_path)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_classifier_is_found_from_probabilities_and_from_decisions(people):
    z = people.standardised
    score = people.score
    risk = pd.Series(expit(-score).round(4).astype(str), name="risk")
    model = behaviour.from_scores(z, risk, Notation(), behaviour.Threshold(0.5, True), [])
    np.testing.assert_allclose(model(z), score, atol=1e-3)
    decisions = pd.Series(np.where(score >= 0, "Yes", "No"), name="decision")
    model = behaviour.from_decisions(z, decisions, "yes", [])
    np.testing.assert_allclose(np.asarray(model(z)) / float(model.weights[0]), score, atol=0.05)


def test_pairing_sees_through_spelling_and_never_counts_a_gap_as_a_move(tmp_path):
    (tmp_path / "before.csv").write_text(
        "id,pay,cards,home,age,s\n007,1.5,1,Own,30.5,1\n8,,1,rent,41.5,2\n9,3.5,3,rent,52.5,3\n"
    )
    (tmp_path / "after.csv").write_text(
        "Wave two\nAGE;ID;Pay;Cards;Home\n53,5;9;;2;OWN\n31,5;7;2,5;1;own\n42,5;8;9;2;Rent\n"
    )
    moves = read_moves(tmp_path / "before.csv", tmp_path / "after.csv", "s", "ID", (), ["Age"])
    np.testing.assert_array_equal(moves.after["pay"], [2.5, np.nan, 3.5])
    assert moves.after["home"].tolist() == ["Own", "rent", "Own"]
    assert moves.after["age"].equals(moves.before["age"])
    assert {name: rule.whole for name, rule in moves.movable.items()} == {
        "pay": False,
        "cards": True,
        "home": False,
    }
    assert "Cells of 'pay' empty in one file (2) count as unchanged." in moves.notes


def same(before, after):
    return before, after


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (same, (), "say which classifier"),
        (same, BY_SCORE[:2], "say which classifier"),
        (same, (*BY_SCORE, "--target", "points"), "say which classifier"),
        (same, (*BY_SCORE, "--model", "card.csv"), "--model takes --cutoff"),
        (same, (*BY_SCORE, "--cutoff", 1), "describe a --model"),
        (same, (*BY_SCORE[:3], 6), "does not divide 'points'"),
        (same, (*BY_SCORE, "--ignore", "debt"), "not a linear function"),
        (same, (*BY_SCORE, "--frozen", "debts"), "cannot freeze 'debts'"),
        (same, (*BY_SCORE, "--reach", 0), "reach must be"),
        (
            same,
            ("--score", "person", "--threshold", 1, "--ignore", "points"),
            "for decisions, use --target",
        ),
        (lambda b, a: (b, b), BY_SCORE, "nothing that people may change"),
        (lambda b, a: (b, a[1:]), BY_SCORE, "has 1,000 rows and"),
        (lambda b, a: (b, a[::-1]), BY_SCORE, "'person' is in another order"),
        (lambda b, a: (b, a[1:]), (*BY_SCORE, "--id", "person"), "'P0' is not in the other file"),
        (lambda b, a: (b, a.replace("P1", "P0")), (*BY_SCORE, "--id", "person"), "'P1' is not in"),
        (lambda b, a: (b, a.drop(columns="debt")), BY_SCORE, "lacks 'debt'"),
        (lambda b, a: (b, a.assign(debt="some")), BY_SCORE, "after.csv, line 2, column 'debt'"),
        (lambda b, a: (b.assign(job="a"), a.assign(job="b")), BY_SCORE, "nobody had before"),
        (lambda b, a: (b[:9], a[:9]), (*BY_SCORE, "--id", "person"), "at least 20 rows"),
        (
            lambda b, a: (b.assign(repaid=b.index % 2), a),
            ("--target", "repaid", "--favourable", 1, "--ignore", "points"),
            "not their true outcomes",
        ),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(people, tmp_path, change, options, message):
    files = write(tmp_path, *change(people.before, people.after))
    result = prosf("fit-behaviour", *files, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.long_running
@pytest.mark.parametrize("kind", ["binned", "trees"])
def test_the_travel_is_recovered_against_any_model(kind, tmp_path):
    """A third of the people, who are simulated with no code of the package, go 0.35."""
    random = np.random.default_rng(0)
    x = applicants.draw(random, 1000)
    path = tmp_path / "model.json"
    if kind == "binned":
        card, simulated = model_of(kind)
        save_model(as_tabular(card, applicants.as_table(x)), tmp_path)
    else:
        table, good = applicants.as_table(x), x @ applicants.WEIGHTS > 0
        trees = XGBClassifier(n_estimators=8, max_depth=2, n_jobs=1).fit(table, good)
        trees.save_model(path)
        splits = trees.get_booster().trees_to_dataframe().groupby("Feature")["Split"]
        edges = [np.unique(splits.get_group(name)) for name in applicants.COLUMNS]
        simulated = applicants.Cells.of_decisions(edges, trees.predict)
    moved, share = applicants.gamed(random, simulated, x, "a third")
    before, after = (applicants.as_table(rows).assign(id=range(1000)) for rows in (x, moved))
    rules = {"pay": {"cost": 1.0}, "debt": {"cost": 1.0}, "bureau": {"frozen": True}}
    flags = "--model", path, "--rules", write_rules(tmp_path / "rules.toml", rules), "--id", "id"
    files = write(tmp_path, before, after.sample(frac=1, random_state=0))
    result = prosf("fit-behaviour", *files, *flags, "--reach", 1, "--out", tmp_path / "fit")
    assert result.exit_code == 0, result.output
    people = expected_people(3.0, 0.05, 0, tmp_path / "fit").population()
    distances = np.linalg.norm(simulated.ways_in(x[~simulated.accepts(x)]), axis=1)
    goes = distances[:, np.newaxis] < np.asarray(psf.travel(people))
    assert np.sum(goes @ np.array(people.shares)) / 1000 == pytest.approx(share, abs=0.02)
