"""An MLP trained through the response, judged by a stronger search than it trained against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np

import prosf_jax as psf
from experiments.harness.classifiers import zero_model
from experiments.harness.journal import Journal
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task
from experiments.own import defence
from prosf_jax.data import Split, load
from prosf_jax.learning.training_set import prepare
from prosf_jax.learning.undefended import without_training

SEEDS = {"Curved boundary": 3, "Spambase, no rules, uneven costs": 3, "Adult, a sample": 1}
STRONG_SEARCH = {"rays": 96, "neighbours": 12, "starts": 8, "steps": 400}
SETTINGS = {
    "population": "mixed",
    "reach": 3.0,
    "noise": 0.05,
    "steps": 300,
    "judge": STRONG_SEARCH,
}


def curved(seed: int) -> Split:
    """Labels from a noisy parabola, in two features that cost 2 a unit."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(6000, 2)).astype(np.float32)
    y = (x[:, 1] > x[:, 0] ** 2 - 0.8 + 0.2 * random.normal(size=len(x))).astype(np.int32)
    cost = psf.Mahalanobis(np.full(2, 4.0))
    return Split(x[:4000], y[:4000], x[4000:], y[4000:], ("across", "up"), psf.Rules(), cost)


def problem(case: str, seed: int) -> Split:
    if case.startswith("Curved"):
        return curved(seed)
    if case.startswith("Spambase"):
        split = load("spambase").split(seed=seed)
        return replace(split, rules=psf.Rules(), cost=defence.uneven_cost(split))
    split = load("adult").split(seed=seed)
    random = np.random.default_rng(seed)
    train = random.choice(len(split.y_train), 4000, replace=False)
    test = random.choice(len(split.y_test), 1000, replace=False)
    return replace(
        split,
        x_train=split.x_train[train],
        y_train=split.y_train[train],
        x_test=split.x_test[test],
        y_test=split.y_test[test],
    )


def trial(case: str, seed: int) -> dict[str, float]:
    """The held-out accuracy of each classifier, and the share of unconverged responses to ours."""
    split = problem(case, seed)
    key = jax.random.key(seed)
    population = psf.Population.regime("mixed", reach=3.0, noise=0.05)
    network = psf.MLP(len(split.names), hidden=(32,), key=key)
    checked, data = prepare(
        network, split.x_train, split.y_train, population, split.cost, split.rules
    )
    baselines = without_training(checked, data, key)
    train = partial(
        psf.train,
        x=split.x_train,
        y=split.y_train,
        population=population,
        cost=split.cost,
        rules=split.rules,
        key=key,
    )
    models = {
        "undefended MLP": baselines["undefended"],
        "shifted MLP": baselines["shifted"],
        "prosf linear": train(zero_model(len(split.names))).model,
        "prosf MLP": train(network, steps=300, rounds=2).model,
    }

    evaluate = partial(psf.evaluate, x=split.x_test, y=split.y_test, cost=split.cost)
    metrics = {"majority": evaluate(baselines["majority"], population=None)}
    for name, model in models.items():
        solver = None if isinstance(model, psf.Linear) else psf.ProjectedGradient(**STRONG_SEARCH)
        metrics[name] = evaluate(model, population=population, rules=split.rules, solver=solver)
    accuracies = {name: float(metrics[name].accuracy) for name in metrics}
    return accuracies | {"unconverged": float(metrics["prosf MLP"].unconverged)}


@dataclass(frozen=True)
class Networked:
    """The MLP and its baselines on one split."""

    case: str
    seed: int

    def run(self, journal: Journal) -> list[Row]:
        results = trial(self.case, self.seed)
        unconverged = results.pop("unconverged")
        return [
            {"classifier": name, "accuracy": accuracy, "unconverged": unconverged}
            for name, accuracy in results.items()
        ]


def tasks(scope: Scope) -> Iterator[Task]:
    for case in scope.some(*SEEDS):
        for seed in scope.repeats(SEEDS[case]):
            yield {"data": case, "seed": seed}, Networked(case, seed)


report = defence.report
