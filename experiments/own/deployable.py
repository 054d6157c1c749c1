"""The defended scorecard and boosted model beside their own baselines, over five splits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from experiments.harness.figures import dots, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from prosf_jax.data import load
from prosf_jax.stress.candidates import Candidates
from prosf_jax.stress.rates import rates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions

DATA = "adult", "credit", "german"
KINDS = "scorecard", "boosted"
SETTINGS = {"population": "mixed", "reach": 3.0, "noise": 0.05, "test_share": 0.2}


def trial(name: str, kind: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each classifier's held-out accuracy after gaming, and if nobody games.

    The models are those of `prosf train`. The baselines' thresholds are the most accurate after
    gaming, whether or not they are safe, which can only favour them.
    """
    data = load(name)
    people = ApplicantPool.of(Assumptions(seed=seed))
    held = data._hold_out(seed, 0.2)
    good = data.labels == 1
    training = np.flatnonzero(~held)
    candidates = Candidates(
        data.features, good, training, data._book, people, DecisionAim(), kind, clip=False
    )
    models = candidates.baselines(safe=False)
    models["prosf"] = candidates.defended()[0], 0.0
    on_held_out = candidates.on_rows(np.flatnonzero(held))

    majority = float(np.mean(good[held] == DecisionAim().constant(good[training])))
    accuracies = {"majority": (majority, majority)}
    for label in "shifted", "frozen", "prosf":
        model, cutoff = models[label]
        game = on_held_out(model).at_threshold(cutoff)
        gamed = rates(game.decisions(people.population()), game.favourable)
        static = rates(game.standing_still(), game.favourable)
        accuracies[label] = gamed["accuracy"], static["accuracy"]
    return accuracies


@dataclass(frozen=True)
class Deployable:
    data: str
    kind: str
    seed: int

    def run(self, journal: Journal) -> list[Row]:
        return [
            {"classifier": name, "people": people, "accuracy": float(value)}
            for name, values in trial(self.data, self.kind, self.seed).items()
            for people, value in zip(("mixed", "static"), values, strict=True)
        ]


def tasks(scope: Scope) -> Iterator[Task]:
    for name, kind, seed in product(DATA[-1 if scope.quick else 0 :], KINDS, scope.repeats(5)):
        yield {"data": f"{name}, {kind}", "seed": seed}, Deployable(name, kind, seed)


def report(frame: pd.DataFrame) -> Report:
    title = "Held-out accuracy (%)"
    figure = panels(frame, "data", "people", dots, title, height=1.8)
    return Report({title: pivot(frame, ["people", "data"], "classifier")}, figure)
