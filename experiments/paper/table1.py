"""Table 1: accuracy on six data sets against three populations, natural and balanced."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, lineup
from experiments.harness.figures import dots, panels
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import gains, pivot
from experiments.harness.trials import Task, evaluation_tasks
from experiments.paper import published

SETTINGS = classifiers.SETTINGS | {"balanced": "the commoner label is sampled down"}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, balanced, fold, protocol in product(
        scope.data(*SIX), scope.some(False, True), scope.repeats(10), ("paper", "default")
    ):
        yield from evaluation_tasks(lineup(Setting(data, fold, protocol, scope.steps, balanced)))


def report(frame: pd.DataFrame) -> Report:
    rows = ["population", "classifier"]
    tables = {"The paper's accuracy (%)": published.as_table(published.TABLE_1, rows)}
    balance = frame["balanced"].map({False: "natural", True: "balanced"})
    frame = frame.assign(case=frame["protocol"] + ", " + balance)
    for case, part in frame.groupby("case", sort=False):
        ordered = pd.concat(group for _, group in part.groupby("population", sort=False))
        tables[f"Accuracy (%): {case}"] = pivot(ordered, rows, "data")
    mixed = frame[frame["population"] == "mixed"]
    for rival in "rational", "shifted":
        lead = gains(mixed, "prosf", rival, ["case", "data"])
        tables[f"Mixed population: prosf less {rival}, in points"] = pivot(lead, ["case"], "data")
    undefended = frame.query("population == 'behavioural' & classifier == 'undefended'")
    tables["Behavioural agents who move against the undefended model (%)"] = pivot(
        undefended, ["case"], "data", "moved"
    )
    title = "Held-out accuracy against the mixed population"
    return Report(tables, panels(mixed, "data", "case", dots, title, height=2.0))
