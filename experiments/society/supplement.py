"""The supplement of Barsotti et al.: noisy success, more imitation, and separate costs."""

import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Task
from experiments.society.sweeps import Sweep, as_tasks, heat_map, spaced, table

_IMITATION = {"imitators": spaced(50, 99, 50), "alpha": spaced(0, 1, 21)}
_COSTS = {"detection_cost": spaced(0, 5, 51), "improving_cost": spaced(0, 5, 51)}
SWEEPS = {
    "epsilon 0.1": Sweep({"sigma": spaced(0, 0.5, 51), "phi": spaced(0, 1, 51)}, {"epsilon": 0.1}),
    "imitation, epsilon 0.1": Sweep(_IMITATION, {"sigma": 0.001, "epsilon": 0.1}),
    "imitation, phi 0.5": Sweep(_IMITATION, {"sigma": 0.001, "phi": 0.5}),
    "imitation, phi 0.9": Sweep(_IMITATION, {"sigma": 0.001, "phi": 0.9}),
    "separate costs": Sweep(_COSTS, {"faking_cost": 0.5, "sigma": 0.01, "phi": 1.0}),
}
SETTINGS = {name: vars(sweep) for name, sweep in SWEEPS.items()}
_SHOWN: dict[str, list[float]] = {
    "sigma": [0, 0.01, 0.1, 0.4],
    "phi": [0.1, 0.5, 0.7, 0.9],
    "imitators": [50, 75, 99],
    "alpha": [0, 0.5, 1],
    "detection_cost": [0, 1.4, 1.6, 5],
    "improving_cost": [1, 2, 3, 5],
}


def tasks(scope: Scope) -> list[Task]:
    return as_tasks(SWEEPS, scope.quick)


def report(frame: pd.DataFrame) -> Report:
    tables = {}
    figure = Figure((15, 8.5), layout="constrained")
    *panels, true_positives = figure.subplots(2, 3).flat
    for axes, (name, sweep) in zip(panels, SWEEPS.items(), strict=True):
        rows = frame[frame["data"] == name]
        down, across = sweep.axes
        heat_map(axes, rows, (down, across))
        axes.set_title(name)
        shown = {down: _SHOWN[down], across: _SHOWN[across]}
        tables[f"Rise in false positives: {name}"] = table(rows, shown)

    costs = frame[frame["data"] == "separate costs"]
    heat_map(true_positives, costs, ("detection_cost", "improving_cost"), "delta_tp")
    true_positives.set_title("separate costs")
    for axes in panels[-1], true_positives:
        axes.plot(
            [1.5, 5], [0, 3.5], color="#d55e00", ls="--", lw=1.5, label="faking ties improving"
        )
        axes.legend(loc="upper left")
    return Report(tables, figure)
