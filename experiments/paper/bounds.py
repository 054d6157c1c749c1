"""Section 4: deployment error, abstention and overshoot against the behavioural population."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness import classifiers
from experiments.harness.classifiers import Classifier, Setting
from experiments.harness.figures import colour, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task, labels

SETTINGS = classifiers.SETTINGS


@dataclass(frozen=True)
class Departures:
    classifier: Classifier

    def run(self, journal: Journal) -> list[Row]:
        setting, split = self.classifier.setting, self.classifier.setting.split
        held_out = split.x_test, split.y_test, setting.population("behavioural"), split.cost
        rational = setting.population("rational").agents[0]
        found = psf.mismatch(self.classifier.model(journal), *held_out, anticipated=rational)
        return pd.json_normalize(asdict(found)).to_dict("records")


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(scope.data(*SIX), scope.repeats(10), ("paper", "default")):
        setting = Setting(data, fold, protocol, scope.steps)
        # The proofs concern the classifier that is most accurate against rational agents.
        yield labels(setting), Departures(Classifier(setting, "rational", "decision", True))


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        kind = part["set"].iloc[0]
        for data, rows in part.groupby("data", sort=False):
            axes.plot(rows[f"{kind}.bound"], rows[f"{kind}.gap"], "o", markersize=4, label=data)
        axes.axline((0, 0), slope=1, color=colour("paper"), linewidth=1, label="gap = bound")
        axes.set(xlabel="bound", ylabel="gap in error within the set")

    frame, sets = frame.copy(), ("abstention", "overshoot")
    measures = ["anticipated_error", "deployment_error"]
    parts = "share", "disagreement", "anticipated_error", "bound", "gap", "remainder"
    for kind in sets:
        bound = frame[f"{kind}.share"] * frame[f"{kind}.bound"]
        whole = frame["deployment_error"] - frame["anticipated_error"]
        frame[f"{kind}.conditional bound fails"] = (
            frame[f"{kind}.gap"] < frame[f"{kind}.bound"] - 1e-9
        )
        frame[f"{kind}.global bound fails"] = whole < bound - 1e-9
        names = [*parts, "conditional bound fails", "global bound fails"]
        measures += [f"{kind}.{name}" for name in names]
    long = frame.melt(["protocol", "data"], measures, "measure", "share").astype({"share": float})
    tables = {
        f"The tuned rational classifier (%): {protocol}": pivot(part, ["measure"], "data", "share")
        for protocol, part in long.groupby("protocol", sort=False)
    }
    both = pd.concat(frame.assign(set=kind) for kind in sets)
    return Report(tables, panels(both, "protocol", "set", draw, "Eqs. 29 and 39, on each fold"))
