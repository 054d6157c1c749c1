"""Table 5: the mixed population with 10, 20 and 40% rational agents."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, lineup
from experiments.harness.figures import lines, panels
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, evaluation_tasks
from experiments.paper import published

SHARES = (0.1, 0.2, 0.4)
SETTINGS = classifiers.SETTINGS | {"shares": SHARES}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(scope.data(*SIX), scope.repeats(10), ("paper", "default")):
        usual = Setting(data, fold, protocol, scope.steps)
        for share in SHARES:
            compared = lineup(usual)
            # Only a classifier that anticipates the mixture has to be trained again.
            for name, classifier in lineup(replace(usual, rational_share=share)).items():
                if classifier.whole or classifier.kind == "shifted":
                    compared[name] = classifier
            yield from evaluation_tasks(compared, share=share)


def report(frame: pd.DataFrame) -> Report:
    rows = ["share", "classifier"]
    tables = {"The paper's accuracy (%)": published.as_table(published.TABLE_5, rows)}
    # Types are averaged exactly, so any mixture follows from its two parts.
    index = ["protocol", "data", "fold", *rows]
    parts = frame.pivot_table("accuracy", index, "population", sort=False).reset_index()
    share = parts["share"]
    mixed = parts.assign(accuracy=share * parts["rational"] + (1 - share) * parts["behavioural"])
    for protocol, part in mixed.groupby("protocol", sort=False):
        tables[f"Accuracy (%): {protocol}"] = pivot(part, rows, "data")
    title = "Held-out accuracy by the share of rational agents"
    draw = partial(lines, across="share")
    return Report(tables, panels(mixed, "data", "protocol", draw, title, height=2.2))
