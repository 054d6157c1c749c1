"""A classifier on held-out rows, against each of the paper's populations."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import prosf_jax as psf
from experiments.harness.classifiers import Classifier, Setting
from experiments.harness.journal import Job, Journal
from prosf_jax.agents.population import REGIMES

Row = dict[str, Any]
Task = tuple[Row, Job]
"""A job that gives rows of numbers, and the labels that those rows get."""


@dataclass(frozen=True)
class Judged:
    classifier: Classifier

    def run(self, journal: Journal) -> list[Row]:
        setting = self.classifier.setting
        populations = {"static": None} | {name: setting.population(name) for name in REGIMES}
        return judge(self.classifier, populations, journal)


def judge(classifier: Classifier, populations: Mapping[str, Any], journal: Journal) -> list[Row]:
    split, model, rows = classifier.setting.split, classifier.model(journal), []
    held_out = model, split.x_test, split.y_test
    for name, people in populations.items():
        metrics = psf.evaluate(*held_out, people, split.cost, anticipated=classifier.anticipated)
        rows.append({"population": name} | {k: float(v) for k, v in vars(metrics).items()})
    return rows


def labels(setting: Setting, **more: object) -> Row:
    return asdict(setting) | more


def judged(classifiers: Mapping[str, Classifier], **more: object) -> Iterator[Task]:
    for name, classifier in classifiers.items():
        yield labels(classifier.setting, classifier=name, **more), Judged(classifier)
