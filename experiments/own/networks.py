"""An MLP trained through the response, judged by a stronger search than it trained against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import jax
import numpy as np

import prosf_jax as psf
from experiments.harness.journal import Journal
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task
from experiments.own import defence
from prosf_jax.data import Split, load
from prosf_jax.learning.training_set import prepare
from prosf_jax.learning.undefended import without_training

SEEDS = {"Curved boundary": 3, "Spambase, no rules, uneven costs": 3, "Adult, a sample": 1}
JUDGE = {"rays": 96, "neighbours": 12, "starts": 8, "steps": 400}
SETTINGS = {"population": "mixed", "reach": 3.0, "noise": 0.05, "steps": 300, "judge": JUDGE}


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
    split, random = load("adult").split(seed=seed), np.random.default_rng(seed)
    train = random.choice(len(split.y_train), 4000, replace=False)
    test = random.choice(len(split.y_test), 1000, replace=False)
    fitting = replace(split, x_train=split.x_train[train], y_train=split.y_train[train])
    return replace(fitting, x_test=split.x_test[test], y_test=split.y_test[test])


def trial(case: str, seed: int) -> dict[str, float]:
    """The held-out accuracy of each classifier, and the share of unconverged responses to ours."""
    split, key = problem(case, seed), jax.random.key(seed)
    population = psf.Population.regime("mixed", reach=3.0, noise=0.05)
    data = split.x_train, split.y_train, population, split.cost
    network = psf.MLP(len(split.names), hidden=(32,), key=key)
    blank = psf.Linear(np.zeros(len(split.names)), 0.0)
    simple = without_training(*prepare(network, *data, split.rules), key)
    models = {
        "undefended MLP": simple["undefended"],
        "shifted MLP": simple["shifted"],
        "prosf linear": psf.train(blank, *data, rules=split.rules, key=key).model,
        "prosf MLP": psf.train(
            network, *data, rules=split.rules, key=key, steps=300, rounds=2
        ).model,
    }
    held_out = split.x_test, split.y_test, population, split.cost
    results = {
        "majority": float(
            psf.evaluate(simple["majority"], *held_out[:2], None, split.cost).accuracy
        )
    }
    for name, model in models.items():
        judge = None if isinstance(model, psf.Linear) else psf.ProjectedGradient(**JUDGE)
        metrics = psf.evaluate(model, *held_out, rules=split.rules, solver=judge)
        results[name] = float(metrics.accuracy)
    return results | {"unconverged": float(metrics.unconverged)}


@dataclass(frozen=True)
class Networked:
    case: str
    seed: int

    def run(self, journal: Journal) -> list[Row]:
        results = trial(self.case, self.seed)
        failed = {"unconverged": results.pop("unconverged")}
        return [{"classifier": name, "accuracy": value} | failed for name, value in results.items()]


def tasks(scope: Scope) -> Iterator[Task]:
    for case in scope.some(*SEEDS):
        for seed in scope.repeats(SEEDS[case]):
            yield {"data": case, "seed": seed}, Networked(case, seed)


report = defence.report
