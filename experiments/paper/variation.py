"""Eq. 47: excess risk against twice the total variation, on a grid of whole-number columns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product

import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness import classifiers
from experiments.harness.classifiers import Setting
from experiments.harness.figures import colour, panels
from experiments.harness.folds import balance
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from prosf_jax.data import load
from prosf_jax.learning.logistic import logistic_regression

COLUMNS = {
    "diabetes": ["GenHlth", "Education", "Income"],
    "german": ["instalment-rate", "residence", "existing-credits"],
}
REACHES = (3.0, 10.0, 30.0)
ROWS = 10_000
SETTINGS = {"columns": COLUMNS, "reaches": REACHES, "rows": ROWS, "noise": classifiers.NOISE}


@dataclass(frozen=True)
class Variation:
    """A balanced sample responds to its logistic regression, with every grid point on the menu."""

    setting: Setting

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        dataset = balance(load(setting.data))
        table = dataset.features[COLUMNS[setting.data]].to_numpy(np.float32)
        levels = [np.unique(column) for column in table.T]
        grid = np.array(list(product(*levels)))
        sample = np.random.default_rng(setting.fold).permutation(len(table))[:ROWS]
        x = jnp.asarray(table[sample])
        y = jnp.asarray(dataset.labels[sample])
        people = setting.population("mixed")
        cost = psf.Mahalanobis.from_data(x)
        model = logistic_regression(x, y)
        solver = psf.FiniteChoice()
        anticipated = {"rational": people.agents[0], "prospect": setting.prospect()}
        rows = []
        for name, agent in anticipated.items():
            mismatch = psf.mismatch(
                model, x, y, people, cost, anticipated=agent, solver=solver, candidates=grid
            )
            rows.append(
                {
                    "anticipated": name,
                    "total_variation": mismatch.total_variation,
                    "excess_risk": mismatch.excess_risk,
                    "unconverged": mismatch.unconverged,
                }
            )
        return rows


def tasks(scope: Scope) -> Iterator[Task]:
    for data, seed, protocol, reach in product(
        scope.data("diabetes"), scope.repeats(5), ("paper", "default"), REACHES
    ):
        setting = Setting(data, seed, protocol, steps=0, balanced=True, reach=reach)
        yield asdict(setting), Variation(setting)


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        for name, rows in part.groupby("anticipated", sort=False):
            bound = 2 * rows["total_variation"]
            label = f"{name} anticipated"
            axes.plot(bound, rows["excess_risk"], "o", color=colour(str(name)), label=label)
        axes.axline((0, 0), slope=1, color=colour("paper"), linewidth=1, label="the bound")
        axes.set(xlabel="twice the total variation", ylabel="excess risk")

    rows = ["protocol", "reach", "anticipated"]
    broken = frame["excess_risk"] > 2 * frame["total_variation"] + 1e-9
    frame = frame.assign(broken=broken.astype(float))
    long = frame.melt(rows, ["total_variation", "excess_risk", "broken"], "measure", "share")
    table = pivot(long, rows, "measure", "share")
    figure = panels(frame, "data", "protocol", draw, "Eq. 47, for each sample and reach")
    return Report({"Against the mixed population (%)": table}, figure)
