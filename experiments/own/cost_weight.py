"""The cost weight that the paper never gives, swept by reach."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, baselines, trained
from experiments.harness.figures import lines, panels
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, evaluation_tasks

REACHES = (1.0, 3.0, 10.0, 30.0, 100.0)
SETTINGS = classifiers.SETTINGS | {"reach": REACHES, "cost_weight": "reach ** -0.7"}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol, reach in product(
        scope.data("credit", "spambase"),
        scope.repeats(3),
        ("paper", "default"),
        REACHES[:2] if scope.quick else REACHES,
    ):
        setting = Setting(data, fold, protocol, scope.steps, reach=reach)
        compared = baselines(setting)
        compared["prosf, one type"] = replace(trained(setting), whole=False)
        compared["prosf, everyone"] = replace(trained(setting), whole=True)
        yield from evaluation_tasks(compared)


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        lines(axes, part, "reach")
        axes.set_xscale("log")

    mixed = frame[frame["population"] == "mixed"]
    undefended = frame.query("population == 'behavioural' & classifier == 'undefended'")
    title = "Held-out accuracy (%) against the mixed population, by reach"
    tables = {
        title: pivot(mixed, ["protocol", "data", "classifier"], "reach"),
        "Behavioural agents who move against the undefended model (%)": pivot(
            undefended, ["protocol", "data"], "reach", "moved"
        ),
    }
    return Report(tables, panels(mixed, "data", "protocol", draw, title, height=3.0))
