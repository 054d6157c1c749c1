"""The main job: train every classifier on one table, and judge each against every population."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event

import numpy as np

from prosf_jax.agents import Population
from prosf_jax.data import Dataset
from prosf_jax.data.remarks import independent_rows
from prosf_jax.data.tabular import Assumptions, TabularModel
from prosf_jax.data.trainer import TableTrainer, without_outliers
from prosf_jax.learning import History
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.report.summaries import Audit, TrainingSummary
from prosf_jax.report.terminal import Reporter
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import encode_scorecard
from prosf_jax.stress.findings import examine
from prosf_jax.stress.scoring import error_prices
from prosf_jax.stress.sweeps import interval, rates, sweep


def compare_classifiers(
    dataset: Dataset,
    assumptions: Assumptions,
    progress: Reporter,
    fitted: dict[str, Population] | None = None,
    prices: tuple[float, float] = (1.0, 1.0),
) -> tuple[TrainingSummary, TabularModel]:
    """`fitted` has a population for each regime, in place of the paper's.

    `prices` begin with that of a false acceptance.
    """
    regimes = fitted or assumptions.regimes()
    held = dataset._hold_out(assumptions.seed, 0.2)
    known, book, prices = dataset.features[~held], dataset._book, error_prices(*prices)
    known = without_outliers(known, book) if dataset._clipped else known
    trainer = TableTrainer(known, dataset.labels[~held], book, assumptions, prices)
    models, history = _classifiers(trainer, regimes["mixed"], progress)

    frame, good = dataset.features[held].reset_index(drop=True), dataset.labels[held] == 1
    notes = [*dataset.notes, *(["People behave as fitted from their moves."] if fitted else [])]
    counted = independent_rows(dataset.features.assign(**{"": dataset.labels}), notes)[held]
    errors, sweeps, audits = {}, {}, {}
    for done, (name, model) in enumerate(models.items()):
        progress("Judging on held-out rows", 0.65 + 0.35 * done / len(models))
        encoded = encode_scorecard(model.card, frame, trainer.encoder, Cutoff())
        if name in ("undefended", "prosf"):
            audits[name] = examine(encoded, good, assumptions, regimes, counted=counted)
            errors[name], sweeps[name] = audits[name].errors, audits[name].sweep
        else:
            everyone = {"static": None, **regimes}.items()
            errors[name] = {regime: rates(encoded.respond(own), good) for regime, own in everyone}
            if name == "shifted":
                sweeps[name] = sweep(encoded, regimes["mixed"], good, assumptions.reach)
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
    summary = TrainingSummary(
        finding=_finding(errors, audits["undefended"], int(counted.sum()), prices),
        data=dataset.name,
        favourable=dataset.favourable,
        rows=len(dataset.labels),
        test_rows=len(good),
        columns=dataset.columns,
        movable=list(trainer.encoder.priced),
        assumptions=assumptions,
        accuracy=accuracy,
        intervals={
            name: {r: interval(a, int(counted.sum())) for r, a in row.items()}
            for name, row in accuracy.items()
        },
        mixed={name: row["mixed"] for name, row in errors.items()},
        sweeps=sweeps,
        audits=audits,
        training=str(history),
        notes=notes,
        guessed=book.guessed,
        prices=list(prices),
    )
    return summary, models["prosf"]


def _classifiers(
    trainer: TableTrainer, people: Population, progress: Reporter
) -> tuple[dict[str, TabularModel], History]:
    """The baselines and the defended model, side by side: one is traced while the other runs."""
    task, abandoned = "Training against the mixed population", Event()

    def report(done: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        progress(task, 0.05 + 0.6 * done)

    report(0.0)
    with ThreadPoolExecutor(1) as helper:
        training = helper.submit(trainer.train, people, TrainingOptions(progress=report))
        try:
            models = trainer.baselines(people)
            defended, history = training.result()
        finally:
            abandoned.set()
    return models | {"prosf": defended}, history


_MEANINGS = {
    "shifted": "moving the ordinary model's cutoff",
    "majority": "giving everyone the same decision",
    "undefended": "the ordinary model",
    "rational": "training against rational people",
    "frozen": "a model of only the columns that cannot move",
}
_NO_GAIN = 0.005  # Of a cost per applicant, as a share of the cheaper error's price.


def _finding(
    errors: dict[str, dict[str, dict[str, float]]],
    plain: Audit,
    rows: int,
    prices: tuple[float, float],
) -> list[str]:
    mixed = {name: row["mixed"] for name, row in errors.items()}
    wrong = {
        name: np.array([own["false_acceptances"], own["false_rejections"]])
        for name, own in mixed.items()
    }
    costs = {name: float(own @ prices) for name, own in wrong.items()}
    rival = min((name for name in _MEANINGS if name in costs), key=costs.__getitem__)
    margin = 1.96 * np.sqrt(
        max(wrong["prosf"] @ np.square(prices) - costs["prosf"] ** 2, 1 / rows) / rows
    )
    verdict = "With this many rows, that difference could be chance."
    if abs(costs[rival] - costs["prosf"]) > margin:
        better = "the defended model" if costs[rival] > costs["prosf"] else "that alternative"
        verdict = f"On these assumptions, deploy {better}."
    ours, theirs = mixed["prosf"]["accuracy"], mixed[rival]["accuracy"]
    result = f"is right for {ours:.1%} after gaming, against {theirs:.1%}"
    if prices[0] != prices[1]:
        ours, theirs = costs["prosf"], costs[rival]
        result = f"makes errors costing {ours:.3g} an applicant after gaming, against {theirs:.3g}"
    static = errors["undefended"]["static"]["accuracy"]
    useless = min(costs.values()) > costs["majority"] - _NO_GAIN * min(prices)
    return [
        *([_constant_sentence(wrong["majority"][0] > 0, prices)] if useless else []),
        f"An ordinary logistic regression is right for {static:.1%} of people when nobody games "
        f"it, and for {mixed['undefended']['accuracy']:.1%} after gaming.",
        *plain.finding[1:-1],
        f"The defended model {result} for the best alternative, {_MEANINGS[rival]}. {verdict}",
    ]


def _constant_sentence(approves: bool, prices: tuple[float, float]) -> str:
    decision, error = ("approving", "acceptance") if approves else ("rejecting", "rejection")
    terms = "equal prices for the two errors" if prices[0] == prices[1] else "these prices"
    return (
        f"No model beats {decision} everyone, at {terms}. If a false {error} costs more than that, "
        f"say how much with --false-{error}-cost."
    )
