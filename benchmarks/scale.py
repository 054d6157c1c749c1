"""`train` and then `evaluate` on a generated table of PaySim's size, with the mixed population."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import jax
import numpy as np
from sklearn.linear_model import LogisticRegression

import prosf_jax as psf
from benchmarks.generated import table, uneven_cost
from benchmarks.timing import compare, compilations
from prosf_jax.learning.training_set import prepare
from prosf_jax.learning.undefended import without_training

ROWS, FEATURES = 6_362_620, 10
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


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    rows = 20_000 if quick else ROWS
    x, y = table(rows, FEATURES)
    people, cost = psf.Population.regime("mixed"), uneven_cost(FEATURES)
    blank, key = psf.Linear(np.zeros(FEATURES), 0.0), jax.random.key(0)
    found: dict[int, psf.Metrics] = {}

    def job(count: int) -> None:
        """Train on four fifths of this many rows, and evaluate on the rest."""
        cut = 4 * count // 5
        model = psf.train(blank, x[:cut], y[:cut], people, cost, key=key).model
        found[count] = psf.evaluate(model, x[cut:count], y[cut:count], people, cost)

    cut, repeats = 4 * rows // 5, 1 if quick else 2
    timing = compare(
        partial(job, rows), lambda: LogisticRegression().fit(x[:cut], y[:cut]), repeats
    )
    shifted = without_training(*prepare(blank, x[:cut], y[:cut], people, cost, None), key)[
        "shifted"
    ]
    yield {
        "case": "generated; beside scikit-learn's fit",
        "rows": rows,
        **asdict(timing),
        "target": 2.5,
        "accuracy": float(found[rows].accuracy),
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
