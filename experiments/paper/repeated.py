"""Appendix F.5: twenty rounds of moving and retraining, against the mixed population."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness import classifiers
from experiments.harness.classifiers import Classifier, Setting, lineup
from experiments.harness.figures import lines, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import ABLATED, Scope
from experiments.harness.tables import number, pivot
from experiments.harness.trials import Row, Task, labels
from experiments.paper import published

MEASURES = ("accuracy", "movement", "moved", "changed", "unconverged")
SETTINGS = classifiers.SETTINGS | {"retrained each round": "rational and prosf"}


@dataclass(frozen=True)
class Played:
    """Repeated play from one classifier, which is retrained if it has an objective."""

    classifier: Classifier
    turns: int

    def run(self, journal: Journal) -> list[Row]:
        classifier = self.classifier
        setting = classifier.setting
        split = setting.split
        x = np.r_[split.x_train, split.x_test]
        y = np.r_[split.y_train, split.y_test]
        play = psf.repeated_play(
            classifier.model(journal),
            x,
            y,
            setting.population("mixed"),
            split.cost,
            key=setting.key,
            anticipated=classifier.anticipated,
            turns=self.turns,
            retrain=bool(classifier.objective),
            held_out=np.arange(len(y)) >= len(split.y_train),
            **classifier.training,
        )
        return [
            {"round": turn + 1} | {name: float(getattr(play, name)[turn]) for name in MEASURES}
            for turn in range(self.turns)
        ]


def tasks(scope: Scope) -> Iterator[Task]:
    turns = 2 if scope.quick else 20
    for data, fold, protocol in product(
        scope.data(*ABLATED), scope.repeats(3), ("paper", "default")
    ):
        setting = Setting(data, fold, protocol, scope.steps)
        for name, classifier in lineup(setting).items():
            yield labels(setting, classifier=name), Played(classifier, turns)


def report(frame: pd.DataFrame) -> Report:
    shown = frame[frame["round"].isin(published.ROUNDS)]

    def draw(axes: Axes, part: pd.DataFrame) -> None:
        measure = part["measure"].iloc[0]
        lines(axes, part, "round", measure, percent=measure == "accuracy")
        axes.set_xticks(shown["round"].unique())
        if measure == "movement":
            axes.set_yscale("symlog", linthresh=0.01)
            axes.set_ylim(bottom=0)

    rows = ["protocol", "data", "classifier"]
    movement = shown.groupby([*rows, "round"], sort=False)["movement"].agg(number).unstack()
    tables = {
        "The paper's": published.as_table(published.ROUNDS, ["round"], ["accuracy", "movement"]),
        "Held-out accuracy (%) by round": pivot(shown, rows, "round"),
        "Mean length of a move by round": movement,
        "Decisions changed (%) by round": pivot(shown, rows, "round", "changed"),
    }
    cases = frame.assign(case=frame["data"] + ", " + frame["protocol"])
    by_measure = pd.concat(cases.assign(measure=measure) for measure in ("accuracy", "movement"))
    return Report(tables, panels(by_measure, "case", "measure", draw, "Repeated play"))
