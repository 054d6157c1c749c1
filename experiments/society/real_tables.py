"""Barsotti et al.'s claims about transparency and detection, on Credit and Adult."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task
from prosf_jax.data import load
from prosf_jax.stress.levers import Levers
from prosf_jax.stress.models import encode
from prosf_jax.stress.responses import Fates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.model import Assumptions
from prosf_jax.tabular.outcome import TableOutcome
from prosf_jax.tabular.trainer import TableTrainer

IMPROVING = {
    "credit": [f"{kind}_AMT{month}" for kind in ("BILL", "PAY") for month in range(1, 7)],
    "adult": ["education-num", "hours-per-week"],
}
SIGMAS, RATES, PENALTY = (0.0, 0.05, 0.25, 0.5, 1.0), (0.0, 0.05, 0.2, 0.5), 1.0
PEOPLE = {"rational": "rational", "prospect": "behavioural"}
SETTINGS = {"improving": IMPROVING, "penalty": PENALTY, "reach": 3.0, "noise": 0.05, "rows": 3000}


@dataclass(frozen=True)
class OnTable:
    """A logistic regression that weighs both labels equally, on `rows` held-out rows."""

    data: str
    seed: int
    rows: int

    def run(self, journal: Journal) -> list[Row]:
        data, assumptions = load(self.data), Assumptions(seed=self.seed)
        held, good = data._hold_out(self.seed, 0.2), data.labels == 1
        marked = {
            n: replace(own, improving=n in IMPROVING[self.data])
            for n, own in data._book.movable.items()
        }
        book, aim = replace(data._book, movable=marked), DecisionAim((good.mean(), 1 - good.mean()))
        trainer = TableTrainer(
            data.features[~held], good[~held], book, assumptions, aim, clip=False
        )
        outcome = TableOutcome.fit(data.features[~held], good[~held], trainer.book)
        encoded = encode(
            trainer.ordinary()["undefended"], data.features, None, None, 1, None, 0, []
        )
        rows = np.random.default_rng(self.seed).choice(
            np.flatnonzero(held), self.rows, replace=False
        )
        encoded = encoded.with_outcome(outcome, data.features).take(rows)
        before, regimes, found = Fates.of(encoded.accepted, good[rows]), assumptions.regimes(), []
        for sigma in SIGMAS:
            levers = Levers(secret={"cutoff": sigma}, seed=self.seed)
            guessing = levers.hiding(encoded.against(regimes["mixed"]), "cutoff")
            for (name, regime), rate in product(PEOPLE.items(), RATES):
                people = regimes[regime]
                after = guessing.fates(people, good[rows], (rate, PENALTY)).averaged(people.shares)
                accepted, wrongly = (
                    100 * (b - a).mean() for a, b in zip(before[:2], after[:2], strict=True)
                )
                rises = {"false positives": wrongly, "true positives": accepted - wrongly}
                found.append({"people": name, "sigma": sigma, "rate": rate} | rises)
        return found


def tasks(scope: Scope) -> Iterator[Task]:
    for name, seed in product(list(IMPROVING)[: 1 if scope.quick else 2], scope.repeats(3)):
        yield {"data": name, "seed": seed}, OnTable(name, seed, 200 if scope.quick else 3000)


def report(frame: pd.DataFrame) -> Report:
    kinds, panels = (
        ("false positives", "true positives"),
        frame.groupby(["data", "people"], sort=False),
    )
    figure = Figure((2.9 * len(panels), 5.4), layout="constrained")
    grid = figure.subplots(2, len(panels), sharex=True, squeeze=False)
    for column, ((name, people), own) in zip(grid.T, panels, strict=True):
        column[0].set_title(f"{name.capitalize()}, {people} agents")
        column[1].set_xlabel("sigma, noise in the cutoff")
        for (axes, kind), (rate, line) in product(
            zip(column, kinds, strict=True), own.groupby("rate")
        ):
            means = line.groupby("sigma")[kind].agg(["mean", "sem"]).fillna(0)
            axes.errorbar(
                means.index,
                means["mean"],
                2 * means["sem"],
                marker=".",
                label=f"{rate:.0%} checked",
            )
            axes.grid(alpha=0.25)
    for axes, kind in zip(grid[:, 0], kinds, strict=True):
        axes.set_ylabel(f"rise in {kind} per 100")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    tables = {
        f"Rise in {kind} per 100 applicants, by sigma": frame.pivot_table(
            kind, ["data", "people", "rate"], "sigma", sort=False
        ).map("{:.1f}".format)
        for kind in kinds
    }
    return Report(tables, figure)
