"""The test of one sample beside rddensity's, if that is installed, on simulated scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import prosf_jax as psf
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task

SETTINGS = {"rows": 20_000, "runs": 200, "cutoff": 600, "travel": 15}
CASES = {
    "normal": ("normal", False, 0.0),
    "skewed": ("skewed", False, 0.0),
    "skewed, heaped": ("skewed", True, 0.0),
    "normal, 5% game": ("normal", False, 0.05),
    "skewed, 5% game": ("skewed", False, 0.05),
    "skewed, 20% game": ("skewed", False, 0.2),
    "skewed, heaped, 20% game": ("skewed", True, 0.2),
}
"""The shape of the scores, whether they are heaped, and who games of those within the travel."""


def simulated_scores(case: str, seed: int) -> np.ndarray:
    """If they are heaped, a fifth are rounded to tens. Who games lands within 5 of the cutoff."""
    shape, is_heaped, gaming = CASES[case]
    random, rows, cutoff = np.random.default_rng(seed), SETTINGS["rows"], SETTINGS["cutoff"]
    scores = random.normal(615, 50, rows) if shape == "normal" else 500 + random.gamma(4, 25, rows)
    if is_heaped:
        scores = np.where(random.random(rows) < 0.2, scores.round(-1), scores)
    is_near = (scores < cutoff) & (scores > cutoff - SETTINGS["travel"])
    goes = is_near & (random.random(rows) < gaming)
    return np.where(goes, cutoff + random.uniform(0, 5, rows), scores)


def our_p_value(scores: np.ndarray) -> float:
    table = pd.DataFrame({"score": scores})
    return psf.monitor("score", table, cutoff=SETTINGS["cutoff"]).gamed["p_value"]


def their_p_value(scores: np.ndarray) -> float:
    """With its defaults, and halved for a rise, since ours looks only for one."""
    test = import_module("rddensity").rddensity(scores, c=SETTINGS["cutoff"]).test
    return float(test["p_jk"] / 2 if test["t_jk"] > 0 else 1 - test["p_jk"] / 2)


TESTS = {"monitor": our_p_value, "rddensity": their_p_value}


@dataclass(frozen=True)
class Alarms:
    case: str
    test: str
    runs: int

    def run(self, journal: Journal) -> list[Row]:
        samples = (simulated_scores(self.case, seed) for seed in range(self.runs))
        return [{"alarms": float(np.mean([TESTS[self.test](s) < 0.05 for s in samples]))}]


def tasks(scope: Scope) -> Iterator[Task]:
    """rddensity is under the GPL, so nothing installs it."""
    runs = 5 if scope.quick else SETTINGS["runs"]
    for case in CASES:
        for test in TESTS if find_spec("rddensity") else ["monitor"]:
            yield {"data": case, "test": test}, Alarms(case, test, runs)


def report(frame: pd.DataFrame) -> Report:
    title = "Runs with an alarm at the 5% level (%)"
    table = 100 * frame.pivot_table("alarms", "data", "test", sort=False)
    figure = Figure(figsize=(7, 4), layout="constrained")
    table.plot.barh(ax=figure.subplots(), xlabel=title, ylabel="")
    return Report({title: table.round(1)}, figure)
