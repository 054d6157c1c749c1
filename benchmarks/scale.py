"""`train` and then `evaluate` on a generated table of PaySim's size, with the mixed population."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import jax
import numpy as np
from sklearn.linear_model import LogisticRegression

import prosf_jax as psf
from benchmarks.generated import table, uneven_cost
from benchmarks.suites import Row
from benchmarks.timing import compare, compilations
from prosf_jax.learning.training_set import prepare
from prosf_jax.learning.undefended import without_training
from prosf_jax.models.model import Model

ROWS = 6_362_620
FEATURES = 10
COLUMNS = {
    "rows": ",",
    "seconds": ".2f",
    "floor_seconds": ".2f",
    "ratio": ".1f",
    "target": "",
    "compile_seconds": ".1f",
    "recompiled": "",
    "peak_gigabytes": ".1f",
    "accuracy": ".2%",
    "shifted_accuracy": ".2%",
}


def _shifted(
    start: psf.Linear,
    x: np.ndarray,
    y: np.ndarray,
    people: psf.Population,
    cost: psf.Mahalanobis,
    key: jax.Array,
) -> Model:
    """The shifted baseline. Its training set is freed before the next case's peak is measured."""
    checked, data = prepare(start, x, y, people, cost, None)
    return without_training(checked, data, key)["shifted"]


def run(*, quick: bool) -> Iterator[Row]:
    rows = 20_000 if quick else ROWS
    x, y = table(rows, FEATURES)
    people = psf.Population.regime("mixed")
    cost = uneven_cost(FEATURES)
    start = psf.Linear(np.zeros(FEATURES), 0.0)
    key = jax.random.key(0)
    metrics_by_size: dict[int, psf.Metrics] = {}

    def job(count: int) -> None:
        """Train on four fifths of this many rows, and evaluate on the rest."""
        cut = 4 * count // 5
        model = psf.train(start, x[:cut], y[:cut], people, cost, key=key).model
        metrics_by_size[count] = psf.evaluate(model, x[cut:count], y[cut:count], people, cost)

    cut = 4 * rows // 5
    repeats = 1 if quick else 2
    timing = compare(
        partial(job, rows), lambda: LogisticRegression().fit(x[:cut], y[:cut]), repeats
    )
    shifted = _shifted(start, x[:cut], y[:cut], people, cost, key)
    yield {
        "case": "generated; beside scikit-learn's fit",
        "rows": rows,
        **asdict(timing),
        "target": 2.5,
        "accuracy": float(metrics_by_size[rows].accuracy),
        "shifted_accuracy": float(psf.evaluate(shifted, x[cut:], y[cut:], people, cost).accuracy),
    }
    with compilations() as compiled:
        timing = compare(partial(job, rows), partial(job, rows // 10), repeats)
    yield {
        "case": "generated; beside a tenth of the rows",
        "rows": rows,
        **asdict(timing),
        "compile_seconds": None,
        "target": 12,
        "recompiled": len(compiled),
    }
