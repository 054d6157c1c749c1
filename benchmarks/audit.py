"""Auditing a boosted pipeline, beside its own time to score as many rows as it is asked."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.timing import measured, once
from prosf_jax.data import Dataset, load
from prosf_jax.data.named.loans import loans
from prosf_jax.stress import audit

COLUMNS = {
    "rows": ",",
    "asked": ",",
    "seconds": ".1f",
    "floor_seconds": ".1f",
    "ratio": ".1f",
    "peak_gigabytes": ".1f",
}


def boosted(dataset: Dataset, rows: int, trees: int = 100) -> Pipeline:
    """Fitted to the first `rows` rows."""
    words = [name for name, kind in dataset.columns.items() if kind == "category"]
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(
        make_column_transformer((codes, words), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=trees, random_state=0),
    ).fit(dataset.features[:rows], dataset.labels[:rows])


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    dataset = loans(0, 600) if quick else load("adult")
    rows = 100 if quick else 10_000
    model = boosted(dataset, len(dataset.labels) - rows, 2 if quick else 100)
    frame = dataset.features[-rows:]
    asked = []

    def chances(table: pd.DataFrame) -> np.ndarray:
        asked.append(len(table))
        return model.predict_proba(table)[:, 1]

    seconds, peak = measured(lambda: audit(chances, frame, dataset.labels[-rows:], cutoff=0.5))
    many = pd.concat([frame] * 10)
    floor = once(lambda: model.predict_proba(many)) * sum(asked) / len(many)
    sizes = {"case": dataset.name, "rows": rows, "asked": sum(asked), "peak_gigabytes": peak}
    yield sizes | {"seconds": seconds, "floor_seconds": floor, "ratio": seconds / floor}
