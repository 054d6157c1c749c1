"""Figure 2c: a rational classifier against people with one bias after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

from experiments.harness import classifiers
from experiments.harness.classifiers import Classifier, Setting, lineup
from experiments.harness.figures import lines, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import ABLATED, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task, held_out_metrics, labels

# Each population lists the parameters that switch off the biases which it does not yet have.
BIASES = {
    "no bias": (("kappa", 1.0), ("bins", 1), ("gamma", 1.0)),
    "+ loss": (("bins", 1), ("gamma", 1.0)),
    "+ reference": (("gamma", 1.0),),
    "+ distortion": (),
}
SETTINGS = classifiers.SETTINGS | {"populations": BIASES}


@dataclass(frozen=True)
class Biased:
    """A classifier's metrics against rational agents, and against each of `BIASES`."""

    classifier: Classifier

    def run(self, journal: Journal) -> list[Row]:
        setting = self.classifier.setting
        rational = {"Eq. 1": setting.population("rational")}
        biased = {name: setting.prospect(changes) for name, changes in BIASES.items()}
        return held_out_metrics(self.classifier, rational | biased, journal)


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(
        scope.data(*ABLATED), scope.repeats(10), ("paper", "default")
    ):
        setting = Setting(data, fold, protocol, scope.steps)
        for name, classifier in lineup(setting).items():
            yield labels(setting, classifier=name), Biased(classifier)


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        lines(axes, part, "population")
        axes.tick_params("x", labelrotation=30)

    title = "Held-out accuracy (%) as biases are added"
    table = pivot(frame, ["protocol", "data", "classifier"], "population")
    return Report({title: table}, panels(frame, "data", "protocol", draw, title, height=3.2))
