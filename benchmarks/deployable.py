"""Training a defended scorecard and boosted model on Adult, beside XGBoost's plain fit."""

from collections.abc import Iterator
from functools import partial

from xgboost import XGBClassifier

from benchmarks.timing import measured, once
from prosf_jax.data import load
from prosf_jax.data.named.loans import loans
from prosf_jax.learning.boosting import Boosting
from prosf_jax.stress.comparison import TRAINING
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.model import Assumptions
from prosf_jax.tabular.trainer import TableTrainer

COLUMNS = {
    "rows": ",",
    "seconds": ".1f",
    "floor_seconds": ".2f",
    "ratio": ".0f",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
}


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    data, assumptions = loans(0, 600) if quick else load("adult"), Assumptions()
    known, split = ~data._hold_out(0, 0.2), data.split()
    plain = XGBClassifier(n_estimators=Boosting.trees, max_depth=Boosting.depth)
    floor = min(once(partial(plain.fit, split.x_train, split.y_train)) for _ in range(3))
    for kind in "scorecard", "boosted":
        setting = data._book, assumptions, DecisionAim(), kind
        trainer = TableTrainer(data.features[known], data.labels[known], *setting, clip=False)
        train = partial(trainer.train, assumptions.regimes()["mixed"], TRAINING)
        (first, peak), seconds = measured(train), once(train)
        yield {
            "case": kind,
            "rows": len(split.y_train),
            "seconds": seconds,
            "floor_seconds": floor,
            "ratio": seconds / floor,
            "compile_seconds": max(first - seconds, 0),
            "peak_gigabytes": peak,
        }
