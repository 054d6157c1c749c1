"""Training against the people that `monitor` measures, beside the true ones and the default."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import prosf_jax as psf
from experiments.harness.figures import dots, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from prosf_jax.data import load
from prosf_jax.stress.behaviour import expected_people
from prosf_jax.stress.candidates import Candidates
from prosf_jax.stress.game import Game
from prosf_jax.stress.rates import rates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions

REACHES = 0.5, 1.0, 6.0
MOST_ROWS = 50_000
SETTINGS = {"population": "mixed", "noise": 0.05, "test_share": 0.2, "most_rows": MOST_ROWS}


def gamed(game: Game, people: psf.Population, random: np.random.Generator) -> pd.DataFrame:
    """The table once each row has responded, as a type that is drawn for it."""
    points = np.asarray(game.respond(people).features)
    rows = np.arange(len(points))
    shares = np.array(people.shares, float)
    types = random.choice(len(shares), len(rows), p=shares / shares.sum())
    return game.model.actions.moved(rows, points[rows, types])


def trial(name: str, reach: float, seed: int) -> list[Row]:
    """Half of the training rows are the earlier sample, and half game the ordinary model."""
    data = load(name)
    random = np.random.default_rng(seed)
    held = data._hold_out(seed, 0.2)
    good = data.labels == 1
    training = random.permutation(np.flatnonzero(~held))[:MOST_ROWS]
    earlier, later = np.array_split(training, 2)

    def expecting(people: ApplicantPool) -> Candidates:
        rows, aim = np.sort(training), DecisionAim()
        return Candidates(data.features, good, rows, data._book, people, aim, "linear", clip=False)

    truth = ApplicantPool.of(Assumptions(reach, seed=seed))
    knowing = expecting(truth)
    baselines = knowing.baselines(safe=False)
    in_use, _ = baselines["undefended"]
    ordinary, best_cutoff = baselines["shifted"]
    now = gamed(knowing.on_rows(later)(in_use), truth.population(), random)
    found = psf.monitor(in_use, now, data.features.take(earlier))
    with TemporaryDirectory() as folder:
        found.save(folder)
        measured = expected_people(Assumptions.reach, Assumptions.noise, seed, folder)

    models = {
        "undefended": in_use,
        "shifted": ordinary.shifted(best_cutoff),
        "default reach": expecting(ApplicantPool.of(Assumptions(seed=seed))).defended()[0],
        "measured people": expecting(measured).defended()[0],
        "true people": knowing.defended()[0],
    }
    on_held_out = knowing.on_rows(np.flatnonzero(held))

    def accuracies(game: Game) -> Row:
        outcomes = {"accuracy": game.decisions(truth.population()), "static": game.standing_still()}
        return {when: rates(shown, game.favourable)["accuracy"] for when, shown in outcomes.items()}

    estimate = {"measured reach": measured.assumptions.reach}
    return [
        {"classifier": label} | accuracies(on_held_out(model)) | estimate
        for label, model in models.items()
    ]


@dataclass(frozen=True)
class Measured:
    data: str
    reach: float
    seed: int

    def run(self, journal: Journal) -> list[Row]:
        return trial(self.data, self.reach, self.seed)


def tasks(scope: Scope) -> Iterator[Task]:
    cases = product(scope.some("adult", "diabetes"), scope.some(*REACHES), scope.repeats(5))
    for name, reach, seed in cases:
        yield {"data": name, "reach": f"{reach:g}", "seed": seed}, Measured(name, reach, seed)


def report(frame: pd.DataFrame) -> Report:
    title = "Held-out accuracy (%) against the true people"
    cases = ["data", "reach"]
    tables = {
        title: pivot(frame, cases, "classifier"),
        "The same if nobody games": pivot(frame, cases, "classifier", "static"),
        "The reach measured": frame.groupby(cases)[["measured reach"]].mean().round(2),
    }
    named = frame.assign(reach="reach " + frame["reach"])
    figure = panels(named, "data", "reach", dots, title, height=1.8)
    for axes in figure.axes:
        axes.locator_params(axis="x", nbins=4)
    return Report(tables, figure)
