"""Section 4: deployment error, abstention and overshoot against the behavioural population."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness import classifiers
from experiments.harness.classifiers import Classifier, Setting, tuned_rational
from experiments.harness.figures import colour, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import SIX, Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task, labels

SETTINGS = classifiers.SETTINGS
_SETS = ("abstention", "overshoot")
_MEASURES_OF_A_SET = (
    "share",
    "disagreement",
    "anticipated_error",
    "bound",
    "gap",
    "remainder",
    "conditional bound fails",
    "global bound fails",
)


@dataclass(frozen=True)
class Departures:
    """How behavioural agents depart from the rational ones that a classifier anticipates."""

    classifier: Classifier

    def run(self, journal: Journal) -> list[Row]:
        setting = self.classifier.setting
        split = setting.split
        mismatch = psf.mismatch(
            self.classifier.model(journal),
            split.x_test,
            split.y_test,
            setting.population("behavioural"),
            split.cost,
            anticipated=setting.population("rational").agents[0],
        )
        # Nested fields become columns such as "overshoot.gap".
        return pd.json_normalize(asdict(mismatch)).to_dict("records")


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol in product(scope.data(*SIX), scope.repeats(10), ("paper", "default")):
        setting = Setting(data, fold, protocol, scope.steps)
        # The proofs concern the classifier that is most accurate against rational agents.
        yield labels(setting), Departures(tuned_rational(setting))


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        kind = part["set"].iloc[0]
        for data, rows in part.groupby("data", sort=False):
            axes.plot(rows[f"{kind}.bound"], rows[f"{kind}.gap"], "o", markersize=4, label=data)
        axes.axline((0, 0), slope=1, color=colour("paper"), linewidth=1, label="gap = bound")
        axes.set(xlabel="bound", ylabel="gap in error within the set")

    frame = frame.copy()
    global_gap = frame["deployment_error"] - frame["anticipated_error"]
    measures = ["anticipated_error", "deployment_error"]
    for kind in _SETS:
        bound = frame[f"{kind}.bound"]
        global_bound = frame[f"{kind}.share"] * bound
        frame[f"{kind}.conditional bound fails"] = frame[f"{kind}.gap"] < bound - 1e-9
        frame[f"{kind}.global bound fails"] = global_gap < global_bound - 1e-9
        measures += [f"{kind}.{name}" for name in _MEASURES_OF_A_SET]
    long = frame.melt(["protocol", "data"], measures, "measure", "share").astype({"share": float})
    tables = {
        f"The tuned rational classifier (%): {protocol}": pivot(part, ["measure"], "data", "share")
        for protocol, part in long.groupby("protocol", sort=False)
    }
    by_set = pd.concat(frame.assign(set=kind) for kind in _SETS)
    return Report(tables, panels(by_set, "protocol", "set", draw, "Eqs. 29 and 39, on each fold"))
