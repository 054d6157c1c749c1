"""Default training beside its baselines, against the mixed population, over five splits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from time import time_ns
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import prosf_jax as psf
from experiments.harness.classifiers import zero_model
from experiments.harness.figures import dots, panels
from experiments.harness.journal import Journal
from experiments.harness.methods import Method, load_method
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import pivot
from experiments.harness.trials import Row, Task
from prosf_jax.data import Split, load
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.models.model import Model


class Case(NamedTuple):
    """A data set, whether its rules apply, and whether `uneven_cost` replaces its cost."""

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
    weights = logistic_regression(jnp.asarray(split.x_train), jnp.asarray(split.y_train)).weights
    metric = np.full(len(weights), 25.0)
    metric[np.argsort(-np.abs(weights))[:3]] = 0.25
    return psf.Mahalanobis(metric)


def our_models(
    x: np.ndarray,
    y: np.ndarray,
    population: psf.Population,
    cost: psf.Mahalanobis,
    *,
    rules: psf.Rules | None,
    key: jax.Array,
) -> dict[str, Model]:
    """The baselines and Pro-SF, from the arguments that a researcher's method gets."""
    start = zero_model(x.shape[1])
    models = psf.baselines(start, x, y, population, cost, rules=rules, key=key)
    models["prosf"] = psf.train(start, x, y, population, cost, rules=rules, key=key).model
    return models


def trial(name: str, seed: int, method: Method | None = None) -> dict[str, float]:
    """The held-out accuracy on one split of each of our classifiers, or else of `method`'s."""
    case = CASES[name]
    split = load(case.data).split(seed=seed, test_share=0.2)
    population = psf.Population.regime("mixed", reach=3.0, noise=0.05)
    cost = uneven_cost(split) if case.uneven else split.cost
    rules = split.rules if case.rules else None
    key = jax.random.key(seed)
    if method is None:
        models = our_models(split.x_train, split.y_train, population, cost, rules=rules, key=key)
    else:
        result = method(split.x_train, split.y_train, population, cost, rules=rules, key=key)
        models = {"method": result.model if isinstance(result, psf.Trained) else result}
    accuracies = {}
    for label, model in models.items():
        metrics = psf.evaluate(model, split.x_test, split.y_test, population, cost, rules=rules)
        accuracies[label] = float(metrics.accuracy)
    return accuracies


@dataclass(frozen=True)
class Defended:
    """Pro-SF and its baselines on one split."""

    case: str
    seed: int

    def run(self, journal: Journal) -> list[Row]:
        results = trial(self.case, self.seed)
        return [{"classifier": name, "accuracy": value} for name, value in results.items()]


@dataclass(frozen=True)
class OwnMethod:
    """A researcher's method on one split.

    Its code may have changed since any earlier run, so `started` keeps it from being reused.
    """

    case: str
    seed: int
    method: str
    started: int = field(default_factory=time_ns)

    def run(self, journal: Journal) -> list[Row]:
        (accuracy,) = trial(self.case, self.seed, load_method(self.method)).values()
        return [{"classifier": self.method, "accuracy": accuracy}]


def tasks(scope: Scope) -> Iterator[Task]:
    cases = ["Spambase, no rules, uneven costs"] if scope.quick else list(CASES)
    for case, seed in product(cases, scope.repeats(5)):
        yield {"data": case, "seed": seed}, Defended(case, seed)
        for method in scope.methods:
            yield {"data": case, "seed": seed}, OwnMethod(case, seed, method)


def report(frame: pd.DataFrame) -> Report:
    title = "Held-out accuracy (%) against the mixed population"
    figure = panels(frame.assign(people="mixed"), "data", "people", dots, title, height=2.3)
    return Report({title: pivot(frame, ["data"], "classifier")}, figure)
