"""Whether training has converged: the paper's two classifiers with four times the steps."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, trained
from experiments.harness.figures import lines, panels
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, judged

SETTINGS = classifiers.SETTINGS


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol, factor in product(
        scope.data(*SIX), scope.repeats(2), scope.some("default", "paper"), (1, 4)
    ):
        setting = Setting(data, fold, protocol, factor * scope.steps)
        yield from judged({kind: trained(setting, kind) for kind in ("rational", "prosf")})


def report(frame: pd.DataFrame) -> Report:
    # Each classifier is judged on whom it anticipates, or on the nearest regime to that.
    ours = frame["protocol"].map({"paper": "behavioural", "default": "mixed"})
    shown = frame[frame["population"] == ours.where(frame["classifier"] == "prosf", "rational")]
    rows = ["protocol", "classifier", "data"]
    wide = shown.pivot_table("accuracy", [*rows, "fold"], "steps")
    change = wide.diff(axis=1).iloc[:, -1].rename("accuracy").reset_index()
    title = "Held-out accuracy (%) by steps"
    tables = {
        title: pivot(shown, rows, "steps"),
        "What the longer training adds, in points": pivot(change, rows[:2], "data"),
    }
    draw = partial(lines, across="steps")
    return Report(tables, panels(shown, "data", "protocol", draw, title, height=1.9))
