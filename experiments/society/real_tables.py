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
from prosf_jax.response import SpotChecks
from prosf_jax.stress.candidates import Candidates
from prosf_jax.stress.game import Game
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions

IMPROVING = {
    "credit": [f"{kind}_AMT{month}" for kind in ("BILL", "PAY") for month in range(1, 7)],
    "adult": ["education-num", "hours-per-week"],
}
SIGMAS = 0.0, 0.05, 0.25, 0.5, 1.0
RATES = 0.0, 0.05, 0.2, 0.5
PENALTY = 1.0
PEOPLE = {"rational": "rational", "prospect": "behavioural"}
SETTINGS = {"improving": IMPROVING, "penalty": PENALTY, "reach": 3.0, "noise": 0.05, "rows": 3000}


@dataclass(frozen=True)
class OnTable:
    """A logistic regression that weighs both labels equally, on `rows` held-out rows."""

    data: str
    seed: int
    rows: int

    def run(self, journal: Journal) -> list[Row]:
        people = ApplicantPool.of(Assumptions(seed=self.seed))
        published = self._game(people)
        before = published.standing_still()
        lines: list[Row] = []
        for sigma in SIGMAS:
            game = replace(published, secret=("cutoff", sigma))
            for (name, regime), rate in product(PEOPLE.items(), RATES):
                after = game.outcomes(people.population(regime), SpotChecks(rate, PENALTY))
                accepted = 100 * np.mean(after.accepted - before.accepted)
                errors = after.errors(game.favourable)[0] - before.errors(game.favourable)[0]
                wrongly = 100 * np.mean(errors)
                rises = {"false positives": wrongly, "true positives": accepted - wrongly}
                lines.append({"people": name, "sigma": sigma, "rate": rate, **rises})
        return lines

    def _game(self, people: ApplicantPool) -> Game:
        data = load(self.data)
        held = data._hold_out(self.seed, 0.2)
        good = data.labels == 1
        marked = {
            name: replace(rule, improving=name in IMPROVING[self.data])
            for name, rule in data._book.movable.items()
        }
        book = replace(data._book, movable=marked)
        aim = DecisionAim((good.mean(), 1 - good.mean()))
        training = np.flatnonzero(~held)
        candidates = Candidates(
            data.features, good, training, book, people, aim, "linear", clip=False
        )
        model, _ = candidates.baselines()["undefended"]
        random = np.random.default_rng(self.seed)
        rows = random.choice(np.flatnonzero(held), self.rows, replace=False)
        return candidates.on_rows(rows)(model)


def tasks(scope: Scope) -> Iterator[Task]:
    for name, seed in product(list(IMPROVING)[: 1 if scope.quick else 2], scope.repeats(3)):
        yield {"data": name, "seed": seed}, OnTable(name, seed, 200 if scope.quick else 3000)


def report(frame: pd.DataFrame) -> Report:
    kinds = "false positives", "true positives"
    panels = frame.groupby(["data", "people"], sort=False)
    figure = Figure((2.9 * len(panels), 5.4), layout="constrained")
    grid = figure.subplots(2, len(panels), sharex=True, squeeze=False)
    for column, ((name, people), results) in zip(grid.T, panels, strict=True):
        column[0].set_title(f"{name.capitalize()}, {people} agents")
        column[1].set_xlabel("sigma, noise in the cutoff")
        for axes, kind in zip(column, kinds, strict=True):
            for rate, line in results.groupby("rate"):
                means = line.groupby("sigma")[kind].agg(["mean", "sem"]).fillna(0)
                label = f"{rate:.0%} checked"
                axes.errorbar(means.index, means["mean"], 2 * means["sem"], marker=".", label=label)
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
