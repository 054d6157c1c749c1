"""The three training objectives by plain descent, anticipating one type or everyone."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Classifier, Setting, baselines
from experiments.harness.figures import dots, panels
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, evaluation_tasks

NAMES = {"response": "Eq. 14", "frozen": "Algorithm 1", "decision": "decision"}
SETTINGS = classifiers.SETTINGS | {"objectives": NAMES}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(
        scope.data("credit", "spambase"), scope.repeats(3), scope.some("paper", "default")
    ):
        setting = Setting(data, fold, protocol, scope.steps)
        compared = baselines(setting)
        for objective, whole in product(NAMES, scope.some(False, True)):
            name = f"{NAMES[objective]}, {'everyone' if whole else 'one type'}"
            compared[name] = Classifier(setting, "prosf", objective, whole=whole)
        if not scope.quick:
            compared["train's defaults"] = Classifier(
                setting, "prosf", "decision", safeguard=True, whole=True
            )
        yield from evaluation_tasks(compared)


def report(frame: pd.DataFrame) -> Report:
    mixed = frame[frame["population"] == "mixed"]
    mixed = mixed.assign(case=mixed["data"] + ", " + mixed["protocol"])
    title = "Held-out accuracy (%) against the mixed population"
    figure = panels(mixed, "data", "protocol", dots, title, height=3.4)
    return Report({title: pivot(mixed, ["classifier"], "case")}, figure)
