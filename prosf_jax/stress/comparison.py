"""The main job: train on one table, and judge each classifier and option on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from prosf_jax.data import Dataset
from prosf_jax.data.dataset import latest_rows
from prosf_jax.data.remarks import independent_rows
from prosf_jax.report.findings import audit_finding, comparison_finding
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import MODEL_WORDS, OptionKind, Subject
from prosf_jax.report.records import Rates
from prosf_jax.report.summaries import Audit, Comparison
from prosf_jax.report.terminal import Reporter
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.candidates import Candidates
from prosf_jax.stress.examination import examine
from prosf_jax.stress.game import without_moves
from prosf_jax.stress.incumbent import Incumbent
from prosf_jax.stress.levers import Levers
from prosf_jax.stress.options import Decisions, OptionTable
from prosf_jax.stress.provenance import provenance_of
from prosf_jax.stress.rates import interval, rates, rates_by_regime, sweep
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.lowering import LoweredModel

_HELD_OUT = 0.2


@dataclass(frozen=True)
class ComparisonSettings:
    """`read_incumbent(rules=, notes=)` gives any model in use, on all of the table's rows."""

    people: ApplicantPool
    aim: DecisionAim = field(default_factory=DecisionAim)
    kind: str = "linear"
    levers: Levers = field(default_factory=Levers)
    read_incumbent: Callable[..., LoweredModel] | None = None
    notes: Sequence[Note] = ()


def compare_on(dataset: Dataset, settings: ComparisonSettings, progress: Reporter) -> Comparison:
    people, aim, kind = settings.people, settings.aim, settings.kind
    notes = [*dataset.notes, *settings.notes]
    good = dataset.labels == 1
    held = _held_out(dataset, people.assumptions.seed, notes)
    judged = np.flatnonzero(held)
    counted = independent_rows(dataset.features.assign(**{"": good}), notes)[held]
    groups = grouped(dataset._others["group"][held]) if "group" in dataset._others else None
    training = np.flatnonzero(~held)
    candidates = Candidates(
        dataset.features, good, training, dataset._book, people, aim, kind, clip=dataset._clipped
    )
    incumbent_notes: list[Note] = []
    in_use = None
    if settings.read_incumbent is None:
        settings.levers.require_weights(kind != "boosted" and not candidates.book.following)
    else:
        in_use = settings.read_incumbent(rules=candidates.book, notes=incumbent_notes)
        settings.levers.require_weights(in_use.has_weights)

    stage = "Training against the mixed population"
    progress(stage, 0.05)
    defended, history = candidates.defended(
        progress=lambda done: progress(stage, 0.05 + 0.5 * done)
    )
    models = candidates.baselines()
    if kind == "linear":
        models["rational"] = candidates.against_rational(), 0.0
    models["prosf"] = defended, 0.0

    progress("Judging on held-out rows", 0.7)
    on_judged = candidates.on_rows(judged)
    games = {
        name: on_judged(model).at_threshold(cutoff) for name, (model, cutoff) in models.items()
    }
    shifted_sweep = sweep(games["shifted"].take(games["shifted"].quick_rows), people)
    for name in set(games) - {"undefended", "prosf"}:  # Only an audit looks beyond the reach.
        games[name] = games[name].searched_for(people.at_greatest_reach())
    if in_use is None:
        current = "undefended"
        tuning = candidates.tuning(models[current][0])
        subject = Subject.ORDINARY(model=MODEL_WORDS[kind])
    else:
        current = "incumbent"
        games[current] = candidates.game_of(in_use.take(judged), judged)
        tuning = candidates.game_of(in_use.take(candidates.tuning_rows), candidates.tuning_rows)
        subject = Subject.INCUMBENT()
    incumbent = Incumbent(games[current], tuning, subject, people, aim, settings.levers)
    examined = [name for name in games if name in ("undefended", "prosf", "incumbent")]
    audits = {name: examine(games[name], people, counted, groups) for name in examined}
    audit = audits[current] = incumbent.with_levers(audits[current])
    audits = {
        name: replace(result, finding=audit_finding(result, aim)) for name, result in audits.items()
    }
    if in_use is not None:
        notes += _of_incumbent([*incumbent_notes, *audit.notes], notes)

    progress("Judging on held-out rows", 0.9)
    words = MODEL_WORDS[kind]
    shifted = games["shifted"] if in_use is None else incumbent.tuned(incumbent.game)
    options = [incumbent.as_it_is(), incumbent.shifted(shifted)]
    if "frozen" in games:
        options.append(
            Decisions.of("frozen", OptionKind.FROZEN(model=words), games["frozen"], people)
        )
    options += incumbent.verified(incumbent.game, audit) + incumbent.under_levers(audit)
    options.append(
        Decisions.of("defended", OptionKind.DEFENDED(model=words), games["prosf"], people)
    )
    table = OptionTable(aim, people.assumptions.reaches, good[held], max(int(counted.sum()), 1))
    lines = table.compare(options)

    constant = rates(without_moves(np.full(len(judged), aim.constant(good[~held]))), good[held])
    errors = {"majority": dict.fromkeys(audit.errors, constant)}
    for name, game in games.items():
        errors[name] = audits[name].errors if name in audits else rates_by_regime(game, people)
    accuracy = {
        name: {regime: shown["accuracy"] for regime, shown in row.items()}
        for name, row in errors.items()
    }
    sweeps = {name: audit.sweep for name, audit in audits.items()} | {"shifted": shifted_sweep}
    return Comparison(
        finding=comparison_finding(audits, lines, aim, kind),
        data=dataset.name,
        favourable=dataset.favourable,
        rows=len(good),
        test_rows=len(judged),
        columns=dataset.columns,
        movable=list(candidates.book.movable),
        assumptions=people.assumptions,
        accuracy=accuracy,
        intervals={
            name: {regime: interval(share, table.independent) for regime, share in row.items()}
            for name, row in accuracy.items()
        },
        mixed={name: row["mixed"] for name, row in errors.items()},
        sweeps={name: sweeps[name] for name in games if name in sweeps},
        audits=audits,
        training=str(history),
        notes=notes + _doubts(errors, audits["prosf"]),
        guessed=dataset._book.guessed,
        prices=list(aim.prices),
        approval_rate=aim.approval_rate,
        model=kind,
        options=lines,
        provenance=provenance_of(
            dataset.features.assign(**{"": dataset.labels}), audits["prosf"].rules
        ),
        _defended=defended,
    )


def _held_out(dataset: Dataset, seed: int, notes: list[Note]) -> np.ndarray:
    if "date" in dataset._others:
        held = latest_rows(dataset._others["date"], _HELD_OUT, notes)
        names = "latest", "earlier"
        remedy = "if some are too recent to tell, leave those out with --undecided"
    else:
        held = dataset._hold_out(seed, _HELD_OUT)
        names = "held-out", "training"
        remedy = "the table needs more rows with the rarer one"
    for rows, name in zip((held, ~held), names, strict=True):
        if len(np.unique(dataset.labels[rows])) < 2:
            raise ValueError(
                f"the {name} rows ({rows.sum():,}) all have the same outcome; {remedy}"
            )
    return held


def _of_incumbent(notes: list[Note], known: list[Note]) -> list[Note]:
    """Those that are about the incumbent, and not about the table, which are `known` already."""
    about_table = {(note.kind, note.facts.get("name")) for note in known}
    said = [ModelRemark.FLATTERED_INCUMBENT()]
    for note in notes:
        if note.is_warning and (note.kind, note.facts.get("name")) not in about_table:
            said.append(ModelWarning.OF_INCUMBENT(sentence=note.sentence))
        elif isinstance(note.kind, ModelRemark) and note.kind is not ModelRemark.CERTIFIED:
            said.append(ModelRemark.OF_INCUMBENT(note=note))
    return said


def _doubts(errors: dict[str, dict[str, Rates]], defended: Audit) -> list[Note]:
    """The defended model's warnings, and any responses that did not converge."""
    return [note for note in defended.notes if note.is_warning] + [
        ModelRemark.UNCONVERGED_FOR(share=shown["unconverged"], regime=regime, classifier=name)
        for name, row in errors.items()
        for regime, shown in row.items()
        if shown["unconverged"] > 0
    ]
