"""A classifier on held-out rows, against each of the paper's populations."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import prosf_jax as psf
from experiments.harness.classifiers import Classifier, Setting
from experiments.harness.journal import Job, Journal
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import REGIMES

Row = dict[str, Any]
"""A line of `numbers.csv`, by column. Each experiment has different columns."""

Task = tuple[Row, Job[list[Row]]]
"""The labels that a job's rows get, and that job."""


@dataclass(frozen=True)
class Judged:
    """A classifier's metrics if nobody moves, and against each regime."""

    classifier: Classifier

    def run(self, journal: Journal) -> list[Row]:
        setting = self.classifier.setting
        populations = {"static": None} | {name: setting.population(name) for name in REGIMES}
        return held_out_metrics(self.classifier, populations, journal)


def held_out_metrics(
    classifier: Classifier,
    populations: Mapping[str, Agent | psf.Population | None],
    journal: Journal,
) -> list[Row]:
    """A row of metrics for each population."""
    split = classifier.setting.split
    model = classifier.model(journal)
    rows = []
    for name, people in populations.items():
        metrics = psf.evaluate(
            model,
            split.x_test,
            split.y_test,
            people,
            split.cost,
            anticipated=classifier.anticipated,
        )
        numbers = {metric: float(value) for metric, value in vars(metrics).items()}
        rows.append({"population": name} | numbers)
    return rows


def labels(setting: Setting, **more: object) -> Row:
    return asdict(setting) | more


def evaluation_tasks(classifiers: Mapping[str, Classifier], **more: object) -> Iterator[Task]:
    """A `Judged` task for each classifier, labelled with its name, its setting and `more`."""
    for name, classifier in classifiers.items():
        yield labels(classifier.setting, classifier=name, **more), Judged(classifier)
