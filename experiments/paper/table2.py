"""Table 2: training that leaves out some of the three mechanisms."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, baselines, trained
from experiments.harness.figures import dots, panels
from experiments.harness.runner import Report
from experiments.harness.scope import ABLATED, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, judged
from experiments.paper import published

OFF: dict[str, dict[str, float]] = {
    "reference": {"bins": 1},
    "distortion": {"gamma": 1.0},
    "loss": {"kappa": 1.0},
}
VARIANTS = (
    "reference + distortion + loss",
    "reference + distortion",
    "reference + loss",
    "distortion + loss",
    "reference",
    "distortion",
    "loss",
)
SETTINGS = classifiers.SETTINGS | {"switched off by": OFF}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(
        scope.data(*ABLATED), scope.repeats(5), ("paper", "default")
    ):
        setting = Setting(data, fold, protocol, scope.steps)
        yield from judged(baselines(setting))
        for variant in VARIANTS[: 2 if scope.quick else None]:
            off = {k: v for name, by in OFF.items() if name not in variant for k, v in by.items()}
            yield from judged({variant: trained(setting, "prosf", **off)})


def report(frame: pd.DataFrame) -> Report:
    measures = ["accuracy", "ode", "ude"]
    tables = {"The paper's (%)": published.as_table(published.TABLE_2, ["classifier"], measures)}
    mixed = frame[frame["population"] == "mixed"]
    shown = [*measures, "false_rejections", "false_acceptances"]
    long = mixed.melt(["protocol", "data", "classifier"], shown, "measure", "share")
    for protocol, part in long.groupby("protocol", sort=False):
        caption = f"Against the mixed population (%): {protocol}"
        tables[caption] = pivot(part, ["data", "classifier"], "measure", "share")
    title = "Mechanisms kept in training, against the mixed population"
    return Report(tables, panels(mixed, "data", "protocol", dots, title, height=3.4))
