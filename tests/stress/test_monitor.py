"""Measuring gaming, on people who are simulated with no code of the package."""

import json

import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from experiments.harness import applicants
from experiments.harness.applicants import as_table, draw, gamed
from experiments.own.monitoring import KINDS, RULES, model_of, trial
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.monitoring import MonitorVerdict, MonitorWarning
from prosf_jax.report.table_notes import BehaviourRemark
from prosf_jax.stress.behaviour import expected_people
from prosf_jax.stress.monitoring.drift import Pooled
from prosf_jax.stress.monitoring.one_sample import bunching
from prosf_jax.stress.monitoring.paired import steps_of
from prosf_jax.stress.monitoring.people import mean_travel, reach_for
from prosf_jax.stress.monitoring.two_samples import hole_and_pile
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.reader import as_tabular
from tests.support import ROOT
from tests.support.commands import prosf
from tests.support.enumeration import write_rules

LINEAR, LINE = model_of("linear")


def is_good(random, x):
    return 2 * x @ applicants.WEIGHTS + random.logistic(size=len(x)) > 0


@pytest.fixture(scope="module")
def quarters():
    random = np.random.default_rng(0)
    before, later = draw(random, 20_000), draw(random, 20_000, 0.15)
    now, share = gamed(random, LINE, later, "mixed")
    good = is_good(random, later)
    found = psf.monitor(LINEAR, as_table(now), as_table(before), RULES, labels=good)
    return found, before, later, now, good, share


def test_the_share_the_travel_the_columns_and_the_cost_are_recovered(quarters):
    found, _, later, now, good, share = quarters
    assert found.finding[0].kind is MonitorVerdict.GAMED
    assert found.gamed["share"] == pytest.approx(share, abs=0.01)
    shares, travels = map(np.array, applicants.TRAVELS["mixed"])
    for line in found.travel:
        if np.abs(line["distance"] - travels).min() > 0.15 and line["distance"] < 2.5:
            assert line["share"] == pytest.approx(shares @ (travels > line["distance"]), abs=0.1)
    moved = (now != later).any(axis=1)
    changes = {line["column"]: line["change"] for line in found.columns}
    expected = dict(zip(["pay", "debt"], (now - later)[moved].mean(axis=0), strict=False))
    assert changes == pytest.approx(expected, abs=0.06)
    assert found.outcomes["bad_admitted"] == pytest.approx(np.mean(moved & ~good), abs=0.02)


def test_the_stability_index_is_the_textbooks(quarters):
    found, before, _, now, *_ = quarters
    edges = np.r_[-np.inf, np.quantile(before[:, 0], np.arange(1, 10) / 10), np.inf]
    old, new = (np.histogram(x[:, 0], edges)[0] / len(x) for x in (before, now))
    assert found.stability["columns"]["pay"] == pytest.approx((new - old) @ np.log(new / old), 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS[1:])
def test_steps_and_trees_show_gaming_and_not_heaping(kind):
    found = trial(kind, "a third", 0)
    assert found["found"] == pytest.approx(found["true"], abs=0.01)
    assert trial(kind, "only heaping", 0)["high"] < 0.01


@pytest.mark.slow
def test_intervals_cover_and_drift_raises_few_alarms():
    covered, alarms = [], []
    for seed in range(100):
        random = np.random.default_rng(seed)
        scores = np.r_[random.normal(size=2000), random.normal(0.15, size=2000)]
        is_now = np.arange(4000) >= 2000
        goes = is_now & (scores > -0.3) & (scores < 0) & (random.random(4000) < 0.5)
        for after, results in (scores, alarms), (np.where(goes, 0.01, scores), covered):
            way_out = np.where(after >= 0, after, np.inf)
            rows = Pooled(is_now, np.ones(4000), after[:, np.newaxis], (-after).clip(0), way_out)
            results.append(hole_and_pile(rows).gamed)
    share = 0.5 * 0.114  # Of a normal distribution, from 0.45 to 0.15 below its mean.
    assert np.mean([low <= share <= high for low, high in (g["interval"] for g in covered)]) >= 0.9
    assert np.mean([found["p_value"] < 0.05 for found in alarms]) <= 0.08


def test_with_no_sign_of_gaming_nobody_is_saved_as_gaming():
    random = np.random.default_rng(1)
    found = psf.monitor(
        LINEAR, as_table(draw(random, 3000, 0.15)), as_table(draw(random, 3000)), RULES
    )
    assert found.finding[0].kind is MonitorVerdict.NO_SIGN
    assert (found.people["shares"], found.people["reach_range"][0]) == ([], 0)


def test_people_who_go_far_past_the_cutoff_get_a_warning():
    before, pay = np.random.default_rng(0).normal(size=(2, 20_000))
    now = np.where((pay > -0.5) & (pay < 0), 1.5, pay)
    found = psf.monitor("pay", pd.DataFrame({"pay": now}), pd.DataFrame({"pay": before}), cutoff=0)
    assert MonitorWarning.IMBALANCE in [note.kind for note in found.notes]
    assert found.finding[0].kind is MonitorVerdict.UNCLEAR
    assert found.gamed["interval"][1] > np.mean(now != pay)


@pytest.mark.parametrize("period", [1, 10, 25])
def test_one_sample_tells_gaming_from_heaps_at_round_numbers(period):
    alarms = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        scores = 500 + random.gamma(4, 25, 20_000)
        unit = np.where(random.random(20_000) < 0.2, period, 1)
        scores = (scores / unit).round() * unit
        alarms.append(bunching(scores, np.ones(20_000), 600).gamed["p_value"] < 0.05)
    assert np.mean(alarms) <= 0.08
    goes = (scores > 585) & (scores < 600) & (random.random(20_000) < 0.4)
    found = psf.monitor(
        "s", pd.DataFrame({"s": -np.where(goes, 601, scores)}), cutoff=-600, accept_below=True
    )
    assert found.gamed["share"] == pytest.approx(goes.mean(), abs=0.01)
    assert found.gamed["p_value"] < 0.001


def test_the_regents_exams_were_inflated_at_65(real_data, tmp_path):
    path = real_data / "nyc_regents/scores.csv"
    counts = [word for subject in list(pd.read_csv(path))[1:] for word in ("--count", subject)]
    result = prosf(
        "monitor", path, "--score", "score", "--cutoff", 65, *counts, "--json", "--out", tmp_path
    )
    found = json.loads(result.stdout)
    assert found["rows"] == 544_671
    assert 0.04 < found["gamed"]["share"] < 0.07
    assert found["gamed"]["p_value"] < 0.001


@pytest.mark.slow
def test_an_audit_with_the_measured_people_foresees_the_real_approvals(quarters, tmp_path):
    _, before, later, now, good, _ = quarters
    tables = {"before": as_table(before), "now": as_table(now)}
    tables["later"] = as_table(later).assign(repaid=good)
    for name, table in tables.items():
        table.to_parquet(tmp_path / name)
    points = zip(
        ["intercept", *applicants.COLUMNS], [applicants.BIAS, *applicants.WEIGHTS], strict=True
    )
    pd.DataFrame(points, columns=["feature", "points"]).to_csv(tmp_path / "card.csv", index=False)
    rules = {
        name: {key: v for key, v in rule.items() if key in ("cost", "frozen")}
        for name, rule in RULES.items()
    }
    flags = "--cutoff", 0, "--rules", write_rules(tmp_path / "rules.toml", rules), "--out", tmp_path
    watched = "--before", tmp_path / "before", "--model", tmp_path / "card.csv"
    assert "The model is being gamed" in prosf("monitor", tmp_path / "now", *watched, *flags).stdout
    labels = "--target", "repaid", "--favourable", "true", "--behaviour", tmp_path, "--json"
    audit = json.loads(
        prosf("audit", tmp_path / "card.csv", tmp_path / "later", *labels, *flags).stdout
    )
    real = LINE.accepts(now)[~good].mean()
    assert audit["errors"]["mixed"]["false_acceptance_rate"] == pytest.approx(real, abs=0.03)
    dearer = psf.audit(
        LINEAR, tables["before"][:300], good[:300], rules={"pay": {"cost": 9}}, behaviour=tmp_path
    )
    assert ModelWarning.OTHER_UNITS in [note.kind for note in dearer.notes]


SCORES = pd.DataFrame({"s": np.random.default_rng(0).normal(size=1000)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"frame": SCORES.round(), "cutoff": 0}, "too coarse"),
        ({"frame": SCORES}, "needs a cutoff"),
        ({"frame": SCORES, "before": SCORES[:50], "cutoff": 0}, "needs 100 earlier rows"),
        ({"frame": SCORES, "before": SCORES.astype(str), "cutoff": 0}, "numbers in one sample"),
        ({"frame": SCORES.assign(n=0.5), "cutoff": 0, "count": "n"}, "whole numbers"),
        ({"frame": SCORES, "cutoff": 0, "rules": {"s": {}}}, "not for a column of scores"),
        ({"frame": SCORES, "cutoff": 0, "false_acceptance_cost": 3}, "need outcomes"),
    ],
    ids=range(7),
)
def test_what_cannot_be_measured_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        psf.monitor("s", **arguments)


def test_a_file_of_format_2_still_opens():
    path = ROOT / "tests/app/saved/behaviour-2.json"
    saved, pool = json.loads(path.read_text())["people"], expected_people(3.0, 0.05, 0, path)
    assert pool.assumptions.reach_range == tuple(saved["reach_range"])
    assert pool.regimes["mixed"].shares[:-1] == tuple(saved["shares"])
    assert psf.travel(pool.regimes["mixed"])[:-1].tolist() == pytest.approx(saved["travels"])


def test_those_who_go_past_every_rejected_row_are_taken_to_go_twice_as_far():
    random = np.random.default_rng(0)
    before, pay = random.uniform(-2, 2, size=(2, 20_000))
    travels = np.where(random.random(20_000) < 0.2, np.inf, 0.5)
    now = np.where((pay < 0) & (-pay < travels), 0.01, pay)
    tables = (pd.DataFrame({"pay": values}) for values in (now, before))
    found = psf.monitor(psf.Linear([1.0], 0.0), *tables, {"pay": {"cost": 1.0}})
    assert found.people["shares"][-1] == pytest.approx(0.2, abs=0.05)
    assert found.people["travels"][-1] == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("reach", [0.5, 1.0, 6.0])
def test_the_reach_of_the_mixed_population_is_found_from_its_mean_travel(reach):
    travel = mean_travel(psf.Population.regime("mixed", reach=reach))
    assert reach_for(travel) == pytest.approx(reach, rel=0.05)


def monitored(before, now, **options):
    tables = (pd.DataFrame({"pay": values}) for values in (now, before))
    return psf.monitor(psf.Linear([1.0], 0.0), *tables, **options)


@pytest.mark.parametrize(("rows", "travel"), [(20_000, np.inf), (2000, 0.5)])
def test_a_hole_is_seen_to_go_on_only_if_it_does(rows, travel):
    right = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        before, pay = random.normal(size=(2, rows))
        goes = (pay < 0) & (-pay < travel) & (random.random(rows) < 0.3)
        found = monitored(before, np.where(goes, 0.01, pay))
        right += found.people["extrapolated"] == np.isinf(travel)
    assert right >= 9


def test_people_who_all_game_are_saved_and_opened(tmp_path):
    before, pay = np.random.default_rng(0).uniform(-1, 2, size=(2, 5000))
    monitored(before, np.where(pay < 0, 0.01, pay)).save(tmp_path)
    assert expected_people(3.0, 0.05, 0, tmp_path).notes[1].kind is ModelRemark.EXTRAPOLATED


def test_counts_give_what_their_rows_do():
    before, pay = np.random.default_rng(0).normal(size=(2, 20_000)).round(2)
    now = np.where((pay < 0) & (pay > -0.3), 0.01, pay)
    values = np.arange(-2000, 2000) / 100
    tables = (
        pd.DataFrame({"pay": values, "n": pd.Series(v).value_counts().reindex(values).to_numpy()})
        for v in (now, before)
    )
    counted = psf.monitor(psf.Linear([1.0], 0.0), *tables, count="n")
    rows = monitored(before, now)
    assert counted.gamed["share"] == pytest.approx(rows.gamed["share"], abs=1e-3)
    assert counted.people["reach"] == pytest.approx(rows.people["reach"], rel=0.02)


def test_each_persons_step_is_what_they_paid_towards_the_cutoff():
    card = psf.Binned([[0.0], [0.0]], [[-1.0, 1.0], [0.0, 0.5]], 0.0, missing=[1.0, 0.0])
    before = pd.DataFrame({"pay": [-0.4, -0.4, -0.4, -0.4, -0.4, 3], "age": [1.0] * 5 + [-1]})
    after = pd.DataFrame({"pay": [-0.4, 0.1, -0.3, -0.9, np.nan, 3], "age": [1.0] * 6})
    rules = {"pay": {"cost": 1, "upper": 9, "cost_blank": 0.7}, "age": {"frozen": True}}
    people = ApplicantPool.of(Assumptions())
    steps = steps_of(as_tabular(card, before), before, after, rules, people, None, False)
    np.testing.assert_allclose(steps.before[:5], -0.4, atol=1e-5)
    np.testing.assert_allclose(steps.after[:5], [-0.4, 0.1, -0.3, -0.9, 0.3], atol=1e-5)
    assert steps.after[5] == steps.before[5] > 0
    assert BehaviourRemark.FROZEN_CHANGES in [note.kind for note in steps.notes]


def test_a_column_that_one_sample_has_lost_is_refused():
    card = psf.Binned([[0.0]], [[-1.0, 1.0]], 0.0, missing=[1.0])
    with pytest.raises(ValueError, match="'s' is wholly empty in the later sample"):
        psf.monitor(card, SCORES * np.nan, SCORES)
