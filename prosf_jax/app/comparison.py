"""The main job: train every classifier on one table, and judge each against every population."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event

from prosf_jax.agents import Population
from prosf_jax.data import Assumptions, Dataset, TabularModel
from prosf_jax.data.tabular import TableTrainer
from prosf_jax.learning import History
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.report.summaries import Audit, TrainingSummary
from prosf_jax.report.terminal import Reporter
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import encode_scorecard
from prosf_jax.stress.findings import examine
from prosf_jax.stress.sweeps import interval, rates, sweep


def compare_classifiers(
    dataset: Dataset,
    assumptions: Assumptions,
    progress: Reporter,
    fitted: dict[str, Population] | None = None,
) -> tuple[TrainingSummary, TabularModel]:
    """`fitted` has a population for each regime, in place of the paper's."""
    regimes = fitted or assumptions.regimes()
    held = dataset._hold_out(assumptions.seed, 0.2)
    known = dataset.features[~held], dataset.labels[~held]
    trainer = TableTrainer(*known, dataset._movable, assumptions)
    models, history = _classifiers(trainer, regimes["mixed"], progress)

    frame, good = dataset.features[held].reset_index(drop=True), dataset.labels[held] == 1
    notes = [*dataset.notes, *(["People behave as fitted from their moves."] if fitted else [])]
    errors, sweeps, audits = {}, {}, {}
    for done, (name, model) in enumerate(models.items()):
        progress("Judging on held-out rows", 0.65 + 0.35 * done / len(models))
        encoded = encode_scorecard(model.card, frame, trainer.encoder, Cutoff())
        if name in ("undefended", "prosf"):
            audits[name] = examine(encoded, good, assumptions, regimes)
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
        finding=_finding(accuracy, audits["undefended"], len(good)),
        data=dataset.name,
        favourable=dataset.favourable,
        rows=len(dataset.labels),
        test_rows=len(good),
        columns=dataset.columns,
        movable=list(trainer.encoder.priced),
        assumptions=assumptions,
        accuracy=accuracy,
        intervals={
            name: {r: interval(a, len(good)) for r, a in row.items()}
            for name, row in accuracy.items()
        },
        mixed={name: row["mixed"] for name, row in errors.items()},
        sweeps=sweeps,
        audits=audits,
        training=str(history),
        notes=notes,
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


def _finding(accuracy: dict[str, dict[str, float]], plain: Audit, rows: int) -> list[str]:
    mixed = {name: row["mixed"] for name, row in accuracy.items()}
    meanings = {
        "shifted": "moving the ordinary model's cutoff",
        "majority": "giving everyone the same decision",
        "undefended": "the ordinary model",
        "rational": "training against rational people",
        "frozen": "a model of only the columns that cannot move",
    }
    rival = max((name for name in meanings if name in mixed), key=mixed.__getitem__)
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
