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
    """`fixed` holds `Setting`'s arguments, in which nobody imitates unless it says so."""

    axes: dict[str, list[float]]
    fixed: dict[str, Any] = field(default_factory=dict)
    runs: int = 400
    dataset: str | None = None

    def run(self, journal: Journal) -> list[Row]:
        values = np.meshgrid(*self.axes.values(), indexing="ij")
        grid = {name: own.ravel() for name, own in zip(self.axes, values, strict=True)}
        options: dict[str, Any] = {"imitators": 0} | self.fixed | grid
        if "agent" in options:
            options["agent"] = Prospect(cost_weight=1.0, noise=None, **options["agent"])
        people = self.dataset and held_out_applicants(self.dataset, 0)
        key, setting = jax.random.key(0), Setting(**options)
        found = simulate(key, setting, runs=self.runs, applicants=people or None).summary()
        for name in "delta_fp", "delta_tp", "faked", "improved":
            grid[name], grid[f"{name}_se"] = (np.asarray(part, float) for part in found[name])
        return pd.DataFrame(grid).to_dict("records")


def steps(first: float, last: float, count: int) -> list[float]:
    return np.linspace(first, last, count).round(6).tolist()


def as_tasks(sweeps: dict[str, Sweep], quick: bool) -> list[Task]:
    return [({"data": name}, replace(s, runs=20) if quick else s) for name, s in sweeps.items()]


def curve(axes: Axes, rows: pd.DataFrame, across: str, name: str) -> None:
    rise = Estimate(rows["delta_fp"].to_numpy(), rows["delta_fp_se"].to_numpy())
    draw_curve(axes, rows[across], rise, name)
    axes.set(xlabel=label(across), ylabel=label("delta_fp"))
    axes.legend(frameon=False, fontsize=9)


def heat_map(
    axes: Axes, rows: pd.DataFrame, names: tuple[str, str], value: str = "delta_fp"
) -> None:
    cells = rows.pivot(index=names[0], columns=names[1], values=value)
    draw_map(axes, names, (cells.index, cells.columns), cells.to_numpy(), label(value))


def table(rows: pd.DataFrame, value: str = "delta_fp", **shown: list[float]) -> pd.DataFrame:
    """Means and standard errors at the `shown` values of two parameters."""
    down, across = shown
    rows = rows[rows[down].isin(shown[down]) & rows[across].isin(shown[across])]
    text = rows[value].map("{:.1f}".format) + rows[f"{value}_se"].map(" ± {:.1f}".format)
    cells = rows.assign(text=text).pivot(index=down, columns=across, values="text")
    return cells.rename(columns=lambda value: f"{across} {value}")
