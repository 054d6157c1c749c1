"""Training a defended scorecard and boosted model on Adult, beside XGBoost's plain fit."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from xgboost import XGBClassifier

from benchmarks.timing import measured, once
from prosf_jax.data import load
from prosf_jax.data.named.loans import loans
from prosf_jax.learning.boosting import Boosting
from prosf_jax.stress.candidates import Candidates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions

COLUMNS = {
    "rows": ",",
    "seconds": ".1f",
    "floor_seconds": ".2f",
    "ratio": ".0f",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
}


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    data = loans(0, 600) if quick else load("adult")
    training = np.flatnonzero(~data._hold_out(0, 0.2))
    split = data.split()
    people = ApplicantPool.of(Assumptions())
    good = data.labels == 1

    def train(kind: str) -> object:
        candidates = Candidates(
            data.features, good, training, data._book, people, DecisionAim(), kind, clip=False
        )
        return candidates.defended()

    plain = XGBClassifier(n_estimators=Boosting.trees, max_depth=Boosting.depth)
    floor = min(once(partial(plain.fit, split.x_train, split.y_train)) for _ in range(3))
    for kind in "scorecard", "boosted":
        first, peak = measured(partial(train, kind))
        seconds = once(partial(train, kind))
        yield {
            "case": kind,
            "rows": len(split.y_train),
            "seconds": seconds,
            "floor_seconds": floor,
            "ratio": seconds / floor,
            "compile_seconds": max(first - seconds, 0),
            "peak_gigabytes": peak,
        }
