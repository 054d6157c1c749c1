"""The main job: train every classifier on one table, and judge each against every population."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import jax
import numpy as np

from prosf_jax.agents.population import REGIMES, Population
from prosf_jax.data.dataset import Dataset
from prosf_jax.evaluation.metrics import evaluate
from prosf_jax.learning.comparison import baselines
from prosf_jax.learning.training import train
from prosf_jax.models.linear import Linear

Progress = Callable[[str, float], None]
"""Told what is under way, and the fraction of the whole job that is done."""

Table = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Assumptions:
    reach: float
    noise: float
    seed: int


@dataclass(frozen=True)
class Summary:
    """All that the terminal and the JSON show. The manual's command-line page lists the fields."""

    data: str
    favourable: str
    rows: int
    test_rows: int
    columns: dict[str, str]
    movable: list[str]
    assumptions: Assumptions
    accuracy: Table
    mixed: Table
    training: str
    notes: list[str]


def run(
    dataset: Dataset,
    assumptions: Assumptions,
    progress: Progress,
    fitted: dict[str, Population] | None = None,
) -> Summary:
    """`fitted` has a population for each regime, in place of the paper's."""
    regimes = fitted or {
        name: Population.regime(name, reach=assumptions.reach, noise=assumptions.noise)
        for name in REGIMES
    }
    split = dataset.split(seed=assumptions.seed)
    blank = Linear(np.zeros(len(split.names), np.float32), 0.0)
    problem = blank, split.x_train, split.y_train, regimes["mixed"], split.cost
    key = jax.random.key(assumptions.seed)

    progress("Fitting the baselines", 0.05)
    models = baselines(*problem, rules=split.rules, key=key)
    task = "Training against the mixed population"
    progress(task, 0.4)
    trained = train(
        *problem,
        rules=split.rules,
        key=key,
        progress=lambda done: progress(task, 0.4 + 0.45 * done),
    )
    models["prosf"] = trained.model

    progress("Judging on held-out rows", 0.85)
    accuracy: Table = {name: {} for name in models}
    mixed: Table = {}
    notes = [*dataset.notes, *["People behave as fitted from their moves."] * bool(fitted)]
    for name, model in models.items():
        for regime, population in {"static": None, **regimes}.items():
            metrics = evaluate(
                model, split.x_test, split.y_test, population, split.cost, rules=split.rules
            )
            accuracy[name][regime] = float(metrics.accuracy)
            if metrics.unconverged > 0:
                share = f"{float(metrics.unconverged):.2%}"
                notes.append(f"{share} of {regime} responses to {name} did not converge.")
            if regime == "mixed":
                # Over- and under-defence need an anticipation, which most of these lack.
                shown = [
                    field.name for field in fields(metrics) if field.name not in ("ode", "ude")
                ]
                mixed[name] = {field: float(getattr(metrics, field)) for field in shown}
    progress("Done", 1.0)
    return Summary(
        data=dataset.name,
        favourable=dataset.favourable,
        rows=len(dataset.labels),
        test_rows=len(split.y_test),
        columns=dataset.columns,
        movable=list(dataset.movable),
        assumptions=assumptions,
        accuracy=accuracy,
        mixed=mixed,
        training=str(trained.history),
        notes=notes,
    )
