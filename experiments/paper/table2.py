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
from experiments.harness.trials import Task, evaluation_tasks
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


def _switched_off(variant: str) -> dict[str, float]:
    """The parameters that switch off every mechanism that `variant` does not name."""
    parameters: dict[str, float] = {}
    for mechanism, neutral in OFF.items():
        if mechanism not in variant:
            parameters |= neutral
    return parameters


def tasks(scope: Scope) -> Iterator[Task]:
    variants = VARIANTS[:2] if scope.quick else VARIANTS
    for data, fold, protocol in product(
        scope.data(*ABLATED), scope.repeats(5), ("paper", "default")
    ):
        setting = Setting(data, fold, protocol, scope.steps)
        compared = baselines(setting)
        for variant in variants:
            compared[variant] = trained(setting, "prosf", **_switched_off(variant))
        yield from evaluation_tasks(compared)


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
