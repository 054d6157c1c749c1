"""Detection against prospect agents, with fakers rejected, and on German Credit."""

from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Task
from experiments.society.sweeps import Sweep, as_tasks, curve, spaced

_PAPER = Sweep({"sigma": [0.01, 0.1], "phi": spaced(0, 1, 21)}, runs=2000)
SWEEPS = {
    "the paper's model": _PAPER,
    "fakers rejected if caught": replace(_PAPER, fixed={"reject_detected": True}),
    "odds misjudged": replace(_PAPER, fixed={"agent": {"alpha": 1.0, "beta": 1.0, "kappa": 1.0}}),
    "prospect agents": replace(_PAPER, fixed={"agent": {}}),
    "German Credit": replace(_PAPER, dataset="german"),
}
SETTINGS = {name: vars(sweep) for name, sweep in SWEEPS.items()}


def tasks(scope: Scope) -> list[Task]:
    return as_tasks(SWEEPS, scope.quick)


def report(frame: pd.DataFrame) -> Report:
    tables = {}
    figure = Figure((11, 4.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (sigma, part) in zip(panels, frame.groupby("sigma"), strict=True):
        for name, rows in part.groupby("data", sort=False):
            curve(axes, rows, "phi", str(name))
        axes.set_title(f"sigma = {sigma}")
        shown = part[part["phi"].isin([0.1, 0.3, 0.5, 0.7, 0.9])]
        cells = shown.pivot_table("delta_fp", "data", "phi", sort=False).map("{:.1f}".format)
        tables[f"Rise in false positives at sigma = {sigma}, by phi"] = cells
    return Report(tables, figure)
