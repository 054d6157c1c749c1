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

TRACED = ("accuracy", "movement", "moved", "changed", "unconverged")
SETTINGS = classifiers.SETTINGS | {"retrained each round": "rational and prosf"}


@dataclass(frozen=True)
class Played:
    classifier: Classifier
    turns: int

    def run(self, journal: Journal) -> list[Row]:
        classifier, setting = self.classifier, self.classifier.setting
        split = setting.split
        x, y = np.r_[split.x_train, split.x_test], np.r_[split.y_train, split.y_test]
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
            {"round": turn + 1} | {name: float(getattr(play, name)[turn]) for name in TRACED}
            for turn in range(self.turns)
        ]


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(
        scope.data(*ABLATED), scope.repeats(3), ("paper", "default")
    ):
        setting = Setting(data, fold, protocol, scope.steps)
        for name, classifier in lineup(setting).items():
            yield labels(setting, classifier=name), Played(classifier, 2 if scope.quick else 20)


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        measure = part["measure"].iloc[0]
        lines(axes, part, "round", measure, scale=100 if measure == "accuracy" else 1)
        axes.set_xticks(shown["round"].unique())
        if measure == "movement":
            axes.set_yscale("symlog", linthresh=0.01)
            axes.set_ylim(bottom=0)

    shown, rows = frame[frame["round"].isin(published.ROUNDS)], ["protocol", "data", "classifier"]
    movement = shown.groupby([*rows, "round"], sort=False)["movement"].agg(number).unstack()
    tables = {
        "The paper's": published.as_table(published.ROUNDS, ["round"], ["accuracy", "movement"]),
        "Held-out accuracy (%) by round": pivot(shown, rows, "round"),
        "Mean length of a move by round": movement,
        "Decisions changed (%) by round": pivot(shown, rows, "round", "changed"),
    }
    cases = frame.assign(case=frame["data"] + ", " + frame["protocol"])
    both = pd.concat(cases.assign(measure=measure) for measure in ("accuracy", "movement"))
    return Report(tables, panels(both, "case", "measure", draw, "Repeated play"))
