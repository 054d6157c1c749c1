"""Training over reaches from 0 to 6, beside training at each one of them, over three splits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import jax
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness.classifiers import zero_model
from experiments.harness.figures import colour, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from experiments.own.defence import CASES
from prosf_jax.data import load

REACHES = (0, 1, 2, 3, 4, 5, 6)
SETTINGS = {"population": "mixed", "reaches": REACHES, "noise": 0.05, "test_share": 0.2}
_ALL = "all reaches"


@dataclass(frozen=True)
class Hedged:
    """Models trained for each reach and for all of them, evaluated at each reach."""

    case: str
    seed: int
    steps: int

    def run(self, journal: Journal) -> list[Row]:
        case = CASES[self.case]
        split = load(case.data).split(seed=self.seed, test_share=0.2)
        rules = split.rules if case.rules else None
        populations = {
            reach: psf.Population.regime("mixed", reach=reach) if reach else None
            for reach in REACHES
        }
        first, *others = populations.values()
        trained = psf.train(
            zero_model(len(split.names)),
            split.x_train,
            split.y_train,
            first,
            split.cost,
            rules=rules,
            key=jax.random.key(self.seed),
            steps=self.steps,
            scenarios=others,
        )
        # The first checkpoints are what `train` returns for each scenario alone.
        checkpoints = zip(REACHES, trained.history.checkpoints, strict=False)
        models = {f"reach {reach}": checkpoint.model for reach, checkpoint in checkpoints}
        models[_ALL] = trained.model
        rows = []
        for label, model in models.items():
            for reach, people in populations.items():
                metrics = psf.evaluate(
                    model, split.x_test, split.y_test, people, split.cost, rules=rules
                )
                accuracy = float(metrics.accuracy)
                rows.append({"classifier": label, "reach": reach, "accuracy": accuracy})
        return rows


def tasks(scope: Scope) -> Iterator[Task]:
    for case, seed in product(scope.some("Spambase, no rules", "Adult"), scope.repeats(3)):
        yield {"data": case, "seed": seed}, Hedged(case, seed, scope.steps)


def report(frame: pd.DataFrame) -> Report:
    best = frame.groupby(["data", "seed", "reach"])["accuracy"].transform("max")
    regrets = frame.assign(regret=best - frame["accuracy"])
    by_model = regrets.groupby(["data", "seed", "classifier"], sort=False)
    worst = by_model["regret"].max().reset_index()
    tables = {
        "Worst regret over the reaches (points), by what was trained on": pivot(
            worst, ["data"], "classifier", "regret"
        ),
        "Held-out accuracy (%), by the real reach": pivot(frame, ["data", "classifier"], "reach"),
    }
    title = "Held-out accuracy, by the reach that people really have"
    figure = panels(frame.assign(people="mixed"), "people", "data", _draw, title, height=3.6)
    return Report(tables, figure)


def _draw(axes: Axes, part: pd.DataFrame) -> None:
    for place, (name, rows) in enumerate(part.groupby("classifier", sort=False)):
        shade = colour("prosf") if name == _ALL else colormaps["YlOrBr"](0.3 + place / 9)
        means = 100 * rows.groupby("reach")["accuracy"].mean()
        axes.plot(means, color=shade, linewidth=3 if name == _ALL else 1.2, label=name)
    axes.set(xlabel="real reach", ylabel="accuracy (%)")
