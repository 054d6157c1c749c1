"""Columns that are known only after the decision, dates, and rules for every column."""

import numpy as np
import pandas as pd
import pytest

from prosf_jax.data import load
from prosf_jax.data.dataset import latest_rows
from prosf_jax.data.frames import features_of, ruled_features
from prosf_jax.data.leaks import likely_leaks
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.merging import merged
from prosf_jax.report.table_notes import TableWarning
from tests.support.tables import applicants, with_leaks


def leaking(frame, good, book=None):
    return [note.facts["name"] for note in likely_leaks(frame, good, book or RuleBook({}))]


def test_each_kind_of_leak_is_named_unless_it_is_known_in_advance():
    table = with_leaks()
    good = (table.pop("repaid") == "yes").to_numpy()
    random = np.random.default_rng(1)
    half = random.random(len(good)) < 0.5
    frame = table.drop(columns="last_payment").assign(
        later_score=3 * good + random.normal(size=len(good)),
        status=np.where(~good & half, "collections", "open"),
        settled=np.where(good & half, np.nan, random.normal(size=len(good))),
        flag=good & half,
    )
    expected = ["principal_received", "recoveries", "later_score", "status", "settled", "flag"]
    assert leaking(frame, good) == expected
    _, book = ruled_features(frame, {"later_score": {"known_in_advance": True}}, [])
    assert "later_score" not in leaking(frame, good, book)


@pytest.mark.parametrize("rows", [300, 3000, 30_000])
def test_the_pure_tail_of_a_strong_honest_column_is_no_leak(rows):
    random = np.random.default_rng(0)
    for _ in range(10):
        merit = random.normal(size=rows)
        good = 2.5 * (merit + 1) + random.logistic(size=rows) > 0
        assert not leaking(pd.DataFrame({"merit": merit, "band": merit.round()}), good)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "credit", "german"])
def test_real_tables_have_no_leak(name, real_data):
    table = load(name)
    for rows in slice(None), slice(3000):
        assert not leaking(table.features[rows], table.labels[rows])


@pytest.mark.parametrize("form", ["%b-%Y", "%b-%y", "%B %Y", "%Y-%m", "%m/%Y"])
def test_a_month_is_a_date(form):
    months = pd.Series(pd.date_range("1998-08", periods=100, freq="MS").strftime(form), name="when")
    assert list(features_of(pd.DataFrame({"when": months[:5], "pay": 1.5}), [])) == ["pay"]
    assert latest_rows(months, 0.2, []).tolist() == [False] * 80 + [True] * 20


def test_a_hold_out_that_is_mostly_undecided_gets_a_warning():
    years = pd.Series([2020] * 80 + [2021] * 20, name="year")
    for undecided, warns in (pd.Series([2021] * 30), True), (pd.Series([2020] * 30), False):
        notes = []
        latest_rows(years, 0.2, notes, undecided)
        assert (notes[-1].kind is TableWarning.MOSTLY_UNDECIDED) == warns


def test_a_rule_for_every_column_fills_what_the_others_leave_unsaid():
    frame = applicants().drop(columns="repaid")
    shared = {"increase_only": True, "cost": 2.0, "verify_cost": 5}
    rules = {"*": shared, "debt": {"decrease_only": True, "verify_cost": np.inf}, "housing": {}}
    book = ruled_features(frame, rules | {"age": {"label": "Your age"}}, [])[1]
    assert {name: rule.cost for name, rule in book.movable.items()} == dict.fromkeys(
        ["income", "debt", "cards", "housing"], 2.0
    )
    assert [name for name, rule in book.movable.items() if rule.increase_only] == [
        "income",
        "cards",
    ]
    assert [book.about(name).verify_cost for name in ("income", "debt")] == [5, np.inf]
    only = ruled_features(frame, {"*": {"frozen": True}, "debt": {"cost": 1}}, [])[1]
    assert list(only.movable) == ["debt"]
    with pytest.raises(ValueError, match="for one column"):
        ruled_features(frame, {"*": {"label": "Any"}}, [])
    with pytest.raises(ValueError, match="a real change passes any check"):
        ruled_features(frame, {"debt": {"improving": True, "verify_cost": 1}}, [])


def test_like_warnings_become_one_that_names_every_column():
    names = [f"column {place}" for place in range(94)]
    (note,) = merged(TableWarning.SERIAL_DATES(name=name) for name in names)
    assert note.is_warning
    assert all(repr(name) in note for name in names)
