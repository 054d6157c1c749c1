"""Auditing a boosted model of Credit with five derived columns, beside one without them."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np
import pandas as pd
from xgboost import XGBClassifier

from prosf_jax.data import load
from prosf_jax.data.schema.formulas import Formula
from prosf_jax.stress import audit
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.reader import read_model

COLUMNS = {
    "rows": ",",
    "seconds": ".1f",
    "floor_seconds": ".1f",
    "ratio": ".1f",
    "decisions_certified": ".1%",
    "formulas_hold": ".1%",
    "within_5_percent": ".1%",
    "black_box_within_5_percent": ".1%",
}
_BILLS = [f"BILL_AMT{month}" for month in range(1, 7)]
_PAYMENTS = [f"PAY_AMT{month}" for month in range(1, 7)]
FORMULAS = {
    "mean_bill": f"({' + '.join(_BILLS)}) / 6",
    "total_paid": " + ".join(_PAYMENTS),
    "utilisation": "BILL_AMT1 / LIMIT_BAL",
    "unpaid": "BILL_AMT2 - PAY_AMT1",
    "headroom": "LIMIT_BAL - BILL_AMT1",
}


def with_derived(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {name: frame[name].to_numpy(float) for name in ("LIMIT_BAL", *_BILLS, *_PAYMENTS)}
    return frame.assign(**{name: Formula(text)(columns) for name, text in FORMULAS.items()})


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    dataset = load("credit")
    rows = 300 if quick else 6000
    plain = dataset.features.select_dtypes("number").astype(float)
    labels = dataset.labels
    rules = {name: {"derived": text} for name, text in FORMULAS.items()}
    seconds = []
    for frame, stated in (plain, {}), (with_derived(plain), rules):
        model = XGBClassifier(n_estimators=5 if quick else 100, max_depth=4, learning_rate=0.1)
        model.fit(frame[rows:], labels[rows:])
        audit(model, frame[:200], labels[:200], rules=stated)  # It compiles the searches.
        started = perf_counter()
        result = audit(model, frame[:rows], labels[:rows], rules=stated)
        seconds.append(perf_counter() - started)
    times = {"seconds": seconds[1], "floor_seconds": seconds[0], "ratio": seconds[1] / seconds[0]}
    found = {"case": "credit", "rows": rows, "decisions_certified": result.certified}
    yield found | times | _quality(model, frame[:rows], rules)


def _quality(model: XGBClassifier, frame: pd.DataFrame, rules: dict) -> dict[str, float]:
    """On 100 rejected rows, against the best of both, and of ours with 10 times the effort."""
    lowered = read_model(model, frame, rules=rules)
    rows = np.flatnonzero(lowered.margins < 0)[:100]
    people = ApplicantPool.of(Assumptions())
    searched = lowered.take(rows)
    accepted = np.flatnonzero(lowered.margins >= 0)  # A black box's search borrows from these.
    hidden = replace(lowered.take(np.r_[rows, accepted]), structure=None)
    ways = [
        Game.of(each, Truth(np.zeros(len(each.scores), bool)), people, effort).ways_in
        for each, effort in ((searched, 1), (hidden, 1), (searched, 10))
    ]
    costs = np.array([way.cost[: len(rows)] for way in ways])
    near = np.mean(costs <= 1.05 * costs.min(axis=0), axis=1)
    moved = searched.actions.moved(np.arange(len(rows)), ways[0].points)
    holds = np.isclose(moved, with_derived(moved), rtol=1e-9, atol=1e-6).all(axis=1).mean()
    return {
        "formulas_hold": holds,
        "within_5_percent": near[0],
        "black_box_within_5_percent": near[1],
    }
