"""Table 6: training with Tversky and Kahneman's weighting or with Prelec's."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, baselines, trained
from experiments.harness.figures import dots, panels
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, evaluation_tasks
from experiments.paper import published

PAIRS = ((0.65, 0.65), (0.70, 0.68), (0.80, 0.75))  # The paper's gamma, and its matching phi.
SETTINGS = classifiers.SETTINGS | {"gamma and phi": PAIRS, "eta": 1}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(scope.data(*SIX), scope.repeats(5), ("paper", "default")):
        setting = Setting(data, fold, protocol, scope.steps)
        weighted = {}
        for gamma, phi in scope.some(*PAIRS):
            weighted[f"gamma {gamma:.2f}"] = trained(setting, gamma=gamma)
            weighted[f"Prelec {phi:.2f}"] = trained(setting, gamma=phi, weighting="prelec")
        yield from evaluation_tasks(baselines(setting) | weighted)


def report(frame: pd.DataFrame) -> Report:
    mixed = frame[frame["population"] == "mixed"]
    tables = {
        "The paper's accuracy (%)": published.as_table(published.TABLE_6, ["classifier"]),
        "Ours, against the mixed population": pivot(mixed, ["protocol", "classifier"], "data"),
    }
    title = "Weighting assumed in training, against the mixed population"
    return Report(tables, panels(mixed, "data", "protocol", dots, title, height=2.8))
