"""The main job: train every classifier on one table, and judge each against every population."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

import jax
import numpy as np
from jax import Array

from prosf_jax.actions.rules import Rules
from prosf_jax.agents.population import Population
from prosf_jax.app.saved import Saved
from prosf_jax.data.dataset import Dataset
from prosf_jax.data.encoding import Encoder
from prosf_jax.data.rulebook import RuleBook
from prosf_jax.learning.comparison import baselines
from prosf_jax.learning.history import Trained
from prosf_jax.learning.training import train
from prosf_jax.models.linear import Linear
from prosf_jax.stress.findings import Audit, examine
from prosf_jax.stress.people import Assumptions, answers, interval, rates, sweep
from prosf_jax.stress.scorecard import Scorecard
from prosf_jax.stress.worlds import LinearWorld

Progress = Callable[[str, float], None]
"""Told what is under way, and the fraction of the whole job that is done."""

Table = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Summary:
    """All that the terminal, the JSON and the page show. The manual lists the fields."""

    finding: list[str]
    data: str
    favourable: str
    rows: int
    test_rows: int
    columns: dict[str, str]
    movable: list[str]
    assumptions: Assumptions
    accuracy: Table
    intervals: dict[str, dict[str, list[float]]]
    mixed: Table
    sweeps: dict[str, dict[str, list[float]]]
    audits: dict[str, Audit]
    training: str
    notes: list[str]


def run(
    dataset: Dataset,
    assumptions: Assumptions,
    progress: Progress,
    fitted: dict[str, Population] | None = None,
) -> tuple[Summary, Saved]:
    """`fitted` has a population for each regime, in place of the paper's."""
    regimes = fitted or assumptions.regimes()
    held = dataset._hold_out(assumptions.seed, 0.2)
    encoder = Encoder.fit(dataset.features[~held], dataset._movable)
    blank = Linear(np.zeros(len(encoder.names), np.float32), 0.0)
    known = encoder.encode(dataset.features[~held]), dataset.labels[~held]
    problem, key = (blank, *known, regimes["mixed"], encoder.cost), jax.random.key(assumptions.seed)

    models, trained = _classifiers(problem, encoder.rules, key, progress)
    cards = {name: Scorecard.of(model, encoder) for name, model in models.items()}

    frame, good = dataset.features[held].reset_index(drop=True), dataset.labels[held] == 1
    notes = [*dataset.notes, *["People behave as fitted from their moves."] * bool(fitted)]
    errors, sweeps, audits = {}, {}, {}
    for done, (name, card) in enumerate(cards.items()):
        progress("Judging on held-out rows", 0.65 + 0.35 * done / len(cards))
        world = LinearWorld(card, frame, encoder)
        if name in ("undefended", "prosf"):
            audits[name] = examine(world, good, assumptions, regimes)
            errors[name], sweeps[name] = audits[name].errors, audits[name].sweep
        else:
            everyone = {"static": None, **regimes}.items()
            errors[name] = {regime: rates(answers(world, own), good) for regime, own in everyone}
            if name == "shifted":
                sweeps[name] = sweep(world, regimes["mixed"], good, assumptions.reach)
        for regime, own in errors[name].items():
            if own["unconverged"] > 0:
                notes.append(
                    f"{own['unconverged']:.2%} of {regime} responses to {name} did not converge."
                )
    progress("Done", 1.0)
    accuracy = {
        name: {regime: own["accuracy"] for regime, own in row.items()}
        for name, row in errors.items()
    }
    summary = Summary(
        finding=_finding(accuracy, audits["undefended"], len(good)),
        data=dataset.name,
        favourable=dataset.favourable,
        rows=len(dataset.labels),
        test_rows=len(good),
        columns=dataset.columns,
        movable=list(encoder.priced),
        assumptions=assumptions,
        accuracy=accuracy,
        intervals={
            name: {r: interval(a, len(good)) for r, a in row.items()}
            for name, row in accuracy.items()
        },
        mixed={name: row["mixed"] for name, row in errors.items()},
        sweeps=sweeps,
        audits=audits,
        training=str(trained.history),
        notes=notes,
    )
    return summary, Saved(cards["prosf"], RuleBook(encoder.priced), assumptions)


def _classifiers(
    problem: tuple[Any, ...], rules: Rules, key: Array, progress: Progress
) -> tuple[dict[str, Any], Trained]:
    """The baselines and the defended model, side by side: one is traced while the other runs."""
    task, abandoned = "Training against the mixed population", Event()

    def report(done: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        progress(task, 0.05 + 0.6 * done)

    report(0.0)
    with ThreadPoolExecutor(1) as helper:
        training = helper.submit(partial(train, *problem, rules=rules, key=key, progress=report))
        try:
            models = baselines(*problem, rules=rules, key=key)
            trained = training.result()
        finally:
            abandoned.set()
    return models | {"prosf": trained.model}, trained


def _finding(accuracy: Table, plain: Audit, rows: int) -> list[str]:
    mixed = {name: row["mixed"] for name, row in accuracy.items()}
    rival = max(("shifted", "majority", "undefended", "rational"), key=mixed.__getitem__)
    meanings = {
        "shifted": "moving the ordinary model's cutoff",
        "majority": "giving everyone the same decision",
        "undefended": "the ordinary model",
        "rational": "training against rational people",
    }
    low, high = interval(mixed["prosf"], rows)
    verdict = "With this many rows, that difference could be chance."
    if not low <= mixed[rival] <= high:
        better = "the defended model" if mixed[rival] < low else "that alternative"
        verdict = f"On these assumptions, deploy {better}."
    return [
        f"An ordinary logistic regression is right for {accuracy['undefended']['static']:.1%} of "
        f"people when nobody games it, and for {mixed['undefended']:.1%} after gaming.",
        *plain.finding[1:-1],
        f"The defended model is right for {mixed['prosf']:.1%} after gaming, against "
        f"{mixed[rival]:.1%} for the best alternative, {meanings[rival]}. {verdict}",
    ]
