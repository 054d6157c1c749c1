"""Figures 4 to 6: accuracy when training assumes other parameters than people have."""

from collections.abc import Iterator
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

from experiments.harness import classifiers
from experiments.harness.classifiers import NOISE, Setting, baselines, trained
from experiments.harness.figures import colour, panels
from experiments.harness.runner import Report
from experiments.harness.scope import ABLATED, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Task, evaluation_tasks

CURVATURES = ((0.8, 0.7), (0.8, 0.8), (0.85, 0.75), (0.85, 0.8))
VARIED = {"kappa": (1.75, 2.0, 2.25, 2.5, 2.75), "gamma": (0.6, 0.65, 0.7, 0.8), "bins": (5, 4, 3)}
SETTINGS = classifiers.SETTINGS | {"alpha and beta": CURVATURES, "varied": VARIED}
_LINE_STYLES = ("o-", "s--", "^:", "D-.")  # One for each of the curvatures.


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(scope.data(*ABLATED), scope.repeats(3), NOISE):
        setting = Setting(data, fold, protocol, scope.steps)
        yield from evaluation_tasks(baselines(setting))
        for alpha, beta in scope.some(*CURVATURES):
            for name, values in VARIED.items():
                for value in scope.some(*values):
                    ours = trained(setting, "prosf", alpha=alpha, beta=beta, **{name: value})
                    yield from evaluation_tasks(
                        {"prosf": ours}, alpha=alpha, beta=beta, varied=name, value=value
                    )


def report(frame: pd.DataFrame) -> Report:
    mixed = frame[frame["population"] == "mixed"]
    others = mixed[mixed["classifier"] != "prosf"]
    ours = mixed[mixed["classifier"] == "prosf"]
    ours = ours.assign(
        case=ours["data"] + ", " + ours["protocol"],
        curvature=[f"({alpha}, {beta})" for alpha, beta in ours[["alpha", "beta"]].to_numpy()],
    )

    def draw(axes: Axes, part: pd.DataFrame) -> None:
        curvatures = part.groupby("curvature", sort=False)
        for (curvature, rows), style in zip(curvatures, _LINE_STYLES, strict=False):
            mean = 100 * rows.groupby("value")["accuracy"].mean()
            axes.plot(mean, style, color=colour("prosf"), markersize=4, label=curvature)
        same_case = others.merge(part[["data", "protocol"]].drop_duplicates())
        levels = 100 * same_case.groupby("classifier")["accuracy"].mean()
        best = levels.idxmax()
        axes.axhline(levels[best], color=colour(best), label=best)
        if best != "shifted":
            axes.axhline(levels["shifted"], color=colour("shifted"), label="shifted")
        axes.set(ylabel="accuracy (%)", xticks=sorted(part["value"].unique()))

    by_assumption = ours.groupby(["case", "curvature", "varied", "value"], sort=False)
    means = 100 * by_assumption["accuracy"].mean()
    summary = means.groupby("case", sort=False).agg(["min", "median", "max"]).round(2)
    tables = {
        "Accuracy (%) over all assumed parameters": summary,
        "The baselines": pivot(others, ["data", "protocol"], "classifier"),
        "Each setting": pivot(ours, ["case", "varied", "value"], "curvature"),
    }
    title = "Parameters assumed in training, for each (alpha, beta), beside the best baseline"
    return Report(tables, panels(ours, "case", "varied", draw, title, height=2.0, share_y=True))
