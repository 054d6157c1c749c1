"""How well `monitor` measures gaming, on people who are simulated independently of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import GradientBoostingClassifier

import prosf_jax as psf
from experiments.harness import applicants
from experiments.harness.applicants import Cells, Line, as_table, draw, gamed, heaped
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task

KINDS = "linear", "binned", "trees"
CASES = {
    "mixed": ("mixed", 20_000),
    "a third": ("a third", 20_000),
    "only drift": ("nobody", 20_000),
    "only heaping": ("nobody", 20_000),
    "a third, 2,000 rows": ("a third", 2_000),
}
SETTINGS = {"drift": 0.15, "runs": 200}
RULES = applicants.RULES | {"bureau": {"frozen": True}}
_RUNS_IN_TASK = 10


@cache
def model_of(kind: str) -> tuple[object, Line | Cells]:
    """As `monitor` takes it, and as the simulated people see it."""
    if kind == "linear":
        return psf.Linear(applicants.WEIGHTS, applicants.BIAS), Line()
    if kind == "binned":
        edges = [applicants.EDGES] * len(applicants.COLUMNS)
        return psf.Binned(edges, list(applicants.POINTS), applicants.CARD_BIAS), Cells.of_card()
    random = np.random.default_rng(0)
    x = draw(random, 3000)
    good = 2 * x @ applicants.WEIGHTS + random.logistic(size=len(x)) > 0
    forest = GradientBoostingClassifier(
        n_estimators=15, max_depth=2, learning_rate=0.3, random_state=0
    )
    return forest.fit(as_table(x), good * 1), Cells.of_trees(forest)


def trial(kind: str, case: str, seed: int) -> Row:
    people, rows = CASES[case]
    model, simulated = model_of(kind)
    random = np.random.default_rng(seed)
    before = draw(random, rows)
    later = draw(random, rows, 0.0 if case == "only heaping" else SETTINGS["drift"])
    now, share = gamed(random, simulated, later, people)
    if case == "only heaping":
        before, now = heaped(random, before), heaped(random, now)
    result = psf.monitor(model, as_table(now), as_table(before), RULES)
    found = result.gamed
    low, high = found["interval"]
    test = {"p": found["p_value"], "misfit": result.misfit}
    return {"true": share, "found": found["share"], "low": low, "high": high} | test


@dataclass(frozen=True)
class Runs:
    kind: str
    case: str
    first: int

    def run(self, journal: Journal) -> list[Row]:
        seeds = range(self.first, self.first + _RUNS_IN_TASK)
        return [trial(self.kind, self.case, seed) for seed in seeds]


def tasks(scope: Scope) -> Iterator[Task]:
    cases = list(CASES)[-1:] if scope.quick else CASES
    runs = _RUNS_IN_TASK if scope.quick else int(SETTINGS["runs"])
    for kind, case, first in product(KINDS, cases, range(0, runs, _RUNS_IN_TASK)):
        yield {"data": case, "model": kind, "seed": first}, Runs(kind, case, first)


def summary(runs: pd.DataFrame) -> pd.Series:
    """An interval is for the population's share, which is the mean of the samples'."""
    share = runs["true"].mean()
    figures = {
        "true share": share,
        "mean error": (runs["found"] - runs["true"]).mean(),
        "within a point": ((runs["found"] - runs["true"]).abs() <= 0.01).mean(),
        "covered": ((runs["low"] <= share) & (share <= runs["high"])).mean(),
        "alarms": (runs["p"] < 0.05).mean(),
        "warned of misfit": runs["misfit"].mean(),
    }
    return 100 * pd.Series(figures)


def report(frame: pd.DataFrame) -> Report:
    table = frame.groupby(["data", "model"], sort=False).apply(summary).round(1)
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for kind, runs in frame.groupby("model", sort=False):
        axes.plot(100 * runs["true"], 100 * runs["found"], ".", alpha=0.3, label=kind)
    axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
    axes.set(xlabel="true share who gamed (%)", ylabel="share found (%)")
    axes.legend()
    return Report({"The share who gamed, and shares of the runs (%)": table}, figure)
