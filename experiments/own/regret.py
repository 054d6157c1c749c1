"""Training over reaches from 0 to 6, beside training at each one of them, over three splits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import jax
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness.figures import colour, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from prosf_jax.data import load

REACHES = (0, 1, 2, 3, 4, 5, 6)
CASES = {"Spambase, no rules": ("spambase", False), "Adult": ("adult", True)}
SETTINGS = {"population": "mixed", "reaches": REACHES, "noise": 0.05, "test_share": 0.2}
_ALL = "all reaches"


@dataclass(frozen=True)
class Hedged:
    case: str
    seed: int
    steps: int

    def run(self, journal: Journal) -> list[Row]:
        name, ruled = CASES[self.case]
        split = load(name).split(seed=self.seed, test_share=0.2)
        rules, blank = split.rules if ruled else None, psf.Linear(np.zeros(len(split.names)), 0.0)
        everyone = [psf.Population.regime("mixed", reach=r) if r else None for r in REACHES]
        trained = psf.train(
            blank,
            split.x_train,
            split.y_train,
            everyone[0],
            split.cost,
            rules=rules,
            key=jax.random.key(self.seed),
            steps=self.steps,
            scenarios=everyone[1:],
        )
        # The first checkpoints are what `train` returns for each scenario alone.
        alone = zip(REACHES, trained.history.checkpoints, strict=False)
        models = {f"reach {reach}": point.model for reach, point in alone} | {_ALL: trained.model}
        rows = []
        for (label, model), (reach, people) in product(
            models.items(), zip(REACHES, everyone, strict=True)
        ):
            found = psf.evaluate(model, split.x_test, split.y_test, people, split.cost, rules=rules)
            rows.append({"classifier": label, "reach": reach, "accuracy": float(found.accuracy)})
        return rows


def tasks(scope: Scope) -> Iterator[Task]:
    for case, seed in product(scope.some(*CASES), scope.repeats(3)):
        yield {"data": case, "seed": seed}, Hedged(case, seed, scope.steps)


def report(frame: pd.DataFrame) -> Report:
    best = frame.groupby(["data", "seed", "reach"])["accuracy"].transform("max")
    regrets = frame.assign(regret=best - frame["accuracy"])
    worst = (
        regrets.groupby(["data", "seed", "classifier"], sort=False)["regret"].max().reset_index()
    )
    tables = {
        "Worst regret over the reaches (points), by what was trained on": pivot(
            worst, ["data"], "classifier", "regret"
        ),
        "Held-out accuracy (%), by the real reach": pivot(frame, ["data", "classifier"], "reach"),
    }
    title = "Held-out accuracy, by the reach that people really have"
    return Report(
        tables, panels(frame.assign(people="mixed"), "people", "data", _draw, title, height=3.6)
    )


def _draw(axes: Axes, part: pd.DataFrame) -> None:
    for place, (name, rows) in enumerate(part.groupby("classifier", sort=False)):
        shade = colour("prosf") if name == _ALL else colormaps["YlOrBr"](0.3 + place / 9)
        means = 100 * rows.groupby("reach")["accuracy"].mean()
        axes.plot(means, color=shade, linewidth=3 if name == _ALL else 1.2, label=name)
    axes.set(xlabel="real reach", ylabel="accuracy (%)")
