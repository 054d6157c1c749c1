"""A grid of settings as a job, and its rows as curves and heat maps."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from experiments.harness.journal import Journal
from experiments.harness.trials import Row, Task
from prosf_jax import Prospect
from prosf_jax.app.simulation import held_out_applicants
from prosf_jax.report.figures import draw_curve, draw_map, label
from prosf_jax.society import Estimate, Setting, simulate


@dataclass(frozen=True)
class Sweep:
    """The simulation at every combination of the values in `axes`.

    `fixed` holds other arguments of `Setting`, and nobody imitates unless one of the two says so.
    Its "agent", if any, holds arguments of `Prospect`. With `dataset`, applicants come from that.
    """

    axes: dict[str, list[float]]
    fixed: dict[str, Any] = field(default_factory=dict)
    runs: int = 400
    dataset: str | None = None

    def run(self, journal: Journal) -> list[Row]:
        meshes = np.meshgrid(*self.axes.values(), indexing="ij")
        grid = {name: mesh.ravel() for name, mesh in zip(self.axes, meshes, strict=True)}
        arguments: dict[str, Any] = {"imitators": 0} | self.fixed | grid
        if "agent" in arguments:
            arguments["agent"] = Prospect(cost_weight=1.0, noise=None, **arguments["agent"])
        applicants = held_out_applicants(self.dataset, 0) if self.dataset else None
        setting = Setting(**arguments)
        outcome = simulate(jax.random.key(0), setting, runs=self.runs, applicants=applicants)
        estimates = outcome.summary()
        frame = pd.DataFrame(grid)
        for name in "delta_fp", "delta_tp", "faked", "improved":
            frame[name] = np.asarray(estimates[name].mean, float)
            frame[f"{name}_se"] = np.asarray(estimates[name].standard_error, float)
        return frame.to_dict("records")


def spaced(first: float, last: float, count: int) -> list[float]:
    """Evenly spaced values, rounded so that tables can look them up by equality."""
    return np.linspace(first, last, count).round(6).tolist()


def as_tasks(sweeps: dict[str, Sweep], quick: bool) -> list[Task]:
    return [
        ({"data": name}, replace(sweep, runs=20) if quick else sweep)
        for name, sweep in sweeps.items()
    ]


def curve(axes: Axes, rows: pd.DataFrame, across: str, name: str) -> None:
    rise = Estimate(rows["delta_fp"].to_numpy(), rows["delta_fp_se"].to_numpy())
    draw_curve(axes, rows[across], rise, name)
    axes.set(xlabel=label(across), ylabel=label("delta_fp"))
    axes.legend(frameon=False, fontsize=9)


def heat_map(
    axes: Axes, rows: pd.DataFrame, names: tuple[str, str], value: str = "delta_fp"
) -> None:
    down, across = names
    cells = rows.pivot(index=down, columns=across, values=value)
    draw_map(axes, names, (cells.index, cells.columns), cells.to_numpy(), label(value))


def table(
    rows: pd.DataFrame, shown: dict[str, list[float]], value: str = "delta_fp"
) -> pd.DataFrame:
    """Means and standard errors at the `shown` values of two parameters."""
    down, across = shown
    rows = rows[rows[down].isin(shown[down]) & rows[across].isin(shown[across])]
    text = rows[value].map("{:.1f}".format) + rows[f"{value}_se"].map(" ± {:.1f}".format)
    cells = rows.assign(text=text).pivot(index=down, columns=across, values="text")
    return cells.rename(columns=lambda level: f"{across} {level}")
