"""Whether training has converged: the paper's two classifiers with four times the steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import pandas as pd

from experiments.harness import classifiers
from experiments.harness.classifiers import Classifier, Setting, trained
from experiments.harness.figures import lines, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task, held_out_metrics, labels

SETTINGS = classifiers.SETTINGS


@dataclass(frozen=True)
class Converged:
    """A classifier's metrics against the agents that it anticipates, and the mixed population."""

    classifier: Classifier

    def run(self, journal: Journal) -> list[Row]:
        mixed = self.classifier.setting.population("mixed")
        people = {"anticipated": self.classifier.anticipated, "mixed": mixed}
        return held_out_metrics(self.classifier, people, journal)


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol, factor, kind in product(
        scope.data(*SIX),
        scope.repeats(2),
        scope.some("default", "paper"),
        (1, 4),
        ("rational", "prosf"),
    ):
        setting = Setting(data, fold, protocol, factor * scope.steps)
        yield labels(setting, classifier=kind), Converged(trained(setting, kind))


def report(frame: pd.DataFrame) -> Report:
    trainings = ["population", "protocol", "classifier"]
    rows = [*trainings, "data"]
    by_steps = frame.pivot_table("accuracy", [*rows, "fold"], "steps")
    shorter, longer = by_steps.columns
    change = (by_steps[longer] - by_steps[shorter]).rename("accuracy").reset_index()
    tables = {
        "Held-out accuracy (%) by steps": pivot(frame, rows, "steps"),
        "What the longer training adds, in points": pivot(change, trainings, "data"),
    }
    cases = frame.assign(case=frame["protocol"] + ", " + frame["population"])
    draw = partial(lines, across="steps")
    title = "Held-out accuracy by steps"
    return Report(tables, panels(cases, "data", "case", draw, title, height=1.9))
