"""Default training beside its baselines, against the mixed population, over five splits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from time import time_ns
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

import prosf_jax as psf
from experiments.harness.figures import dots, panels
from experiments.harness.journal import Journal
from experiments.harness.methods import load_method
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from prosf_jax.data import Split, load
from prosf_jax.learning.logistic import logistic_regression


class Case(NamedTuple):
    data: str
    rules: bool = False
    uneven: bool = False


CASES = {
    "Adult": Case("adult", rules=True),
    "Adult, no rules": Case("adult"),
    "Credit": Case("credit", rules=True),
    "Credit, no rules": Case("credit"),
    "Spambase, no rules": Case("spambase"),
    "Spambase, no rules, uneven costs": Case("spambase", uneven=True),
}
SETTINGS = {"population": "mixed", "reach": 3.0, "noise": 0.05, "test_share": 0.2}


def uneven_cost(split: Split) -> psf.Mahalanobis:
    """Logistic regression's three largest weights are ten times cheaper to move than the rest."""
    x, y = map(jax.numpy.asarray, (split.x_train, split.y_train))
    weights = logistic_regression(x, y).weights
    metric = np.full(len(weights), 25.0)
    metric[np.argsort(-np.abs(weights))[:3]] = 0.25
    return psf.Mahalanobis(metric)


def trial(name: str, seed: int, method: Callable[..., Any] | None = None) -> dict[str, float]:
    """The held-out accuracy on one split of each of our classifiers, or else of `method`'s."""
    case = CASES[name]
    split = load(case.data).split(seed=seed, test_share=0.2)
    population = psf.Population.regime("mixed", reach=3.0, noise=0.05)
    cost = uneven_cost(split) if case.uneven else split.cost
    options: dict[str, Any] = {
        "rules": split.rules if case.rules else None,
        "key": jax.random.key(seed),
    }
    problem = split.x_train, split.y_train, population, cost
    if method is None:
        blank = psf.Linear(np.zeros(len(split.names)), 0.0)
        models = psf.baselines(blank, *problem, **options)
        models["prosf"] = psf.train(blank, *problem, **options).model
    else:
        own = method(*problem, **options)
        models = {"method": own.model if isinstance(own, psf.Trained) else own}
    held_out = split.x_test, split.y_test, population, cost
    return {
        name: float(psf.evaluate(model, *held_out, rules=options["rules"]).accuracy)
        for name, model in models.items()
    }


@dataclass(frozen=True)
class Defended:
    case: str
    seed: int

    def run(self, journal: Journal) -> list[Row]:
        results = trial(self.case, self.seed)
        return [{"classifier": name, "accuracy": value} for name, value in results.items()]


@dataclass(frozen=True)
class OwnMethod:
    """Its code may have changed since any earlier run, so `started` keeps it from being reused."""

    case: str
    seed: int
    method: str
    started: int = field(default_factory=time_ns)

    def run(self, journal: Journal) -> list[Row]:
        (accuracy,) = trial(self.case, self.seed, load_method(self.method)).values()
        return [{"classifier": self.method, "accuracy": accuracy}]


def tasks(scope: Scope) -> Iterator[Task]:
    for case, seed in product(list(CASES)[-1 if scope.quick else 0 :], scope.repeats(5)):
        yield {"data": case, "seed": seed}, Defended(case, seed)
        for method in scope.methods:
            yield {"data": case, "seed": seed}, OwnMethod(case, seed, method)


def report(frame: pd.DataFrame) -> Report:
    title = "Held-out accuracy (%) against the mixed population"
    figure = panels(frame.assign(people="mixed"), "data", "people", dots, title, height=2.3)
    return Report({title: pivot(frame, ["data"], "classifier")}, figure)
