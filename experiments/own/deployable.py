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
from prosf_jax.learning.threshold import cheapest_cut
from prosf_jax.stress.comparison import TRAINING
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.models import encode
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.model import Assumptions
from prosf_jax.tabular.trainer import TableTrainer

DATA, KINDS = ("adult", "credit", "german"), ("scorecard", "boosted")
SETTINGS = {"population": "mixed", "reach": 3.0, "noise": 0.05, "test_share": 0.2}


def trial(name: str, kind: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each classifier's held-out accuracy after gaming, and if nobody games.

    The models are those of `prosf train`. The baselines' thresholds are the most accurate after
    gaming, whether or not they are safe, which can only favour them.
    """
    data, assumptions = load(name), Assumptions(seed=seed)
    held, good, people = data._hold_out(seed, 0.2), data.labels == 1, assumptions.regimes()["mixed"]
    setting = data._book, assumptions, DecisionAim(), kind
    trainer = TableTrainer(data.features[~held], good[~held], *setting, clip=False)
    models = trainer.ordinary() | {"prosf": trainer.train(people, TRAINING)[0]}
    tuning = np.flatnonzero(~held)[trainer.rows_for_cutoffs()]
    encoded = {
        label: encode(model, data.features, None, None, 1, None, seed, []).against(people)
        for label, model in models.items()
    }

    def tuned(own: EncodedModel) -> EncodedModel:
        rows = tuning[:: 1 + len(tuning) // own.most_to_tune]
        cut = cheapest_cut([own.take(rows).reachable(people)], good[rows], np.ones(len(rows)))
        return own.shifted(cut)

    def accuracies(own: EncodedModel) -> tuple[float, float]:
        gamed = own.fates(people, good[held]).averaged(people.shares)
        return gamed.accuracy, (own.accepted == good[held]).mean()

    judged = {
        "shifted": tuned(encoded["undefended"]),
        "frozen": tuned(encoded["frozen"]),
        "prosf": encoded["prosf"],
    }
    majority = float((good[held] == (good[~held].mean() > 0.5)).mean())
    found = {label: accuracies(own.take(np.flatnonzero(held))) for label, own in judged.items()}
    return {"majority": (majority, majority)} | found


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
