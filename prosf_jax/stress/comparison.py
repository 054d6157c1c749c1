"""The main job: train on one table, and judge each classifier and option on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._execution.progress import report_stage
from prosf_jax._execution.threads import in_background
from prosf_jax.data import Dataset
from prosf_jax.data.dataset import latest_rows
from prosf_jax.data.leaks import likely_leaks
from prosf_jax.data.remarks import independent_rows
from prosf_jax.evaluation.outcomes import without_moves
from prosf_jax.learning.history import History
from prosf_jax.report.findings import audit_finding, comparison_finding
from prosf_jax.report.merging import merged
from prosf_jax.report.model_notes import ModelRemark, ModelWarning, ReadingRemark
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import OptionKind, Subject
from prosf_jax.report.records import Rates
from prosf_jax.report.summaries import TRAINED_OPTIONS, Audit, Comparison
from prosf_jax.response.host.action_set import check_effort
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.candidates import Candidates
from prosf_jax.stress.decisions import Decisions, as_saved
from prosf_jax.stress.examination import advice_on_effort, examine, leaks_read_by
from prosf_jax.stress.game import Game
from prosf_jax.stress.incumbent import Incumbent
from prosf_jax.stress.levers import Levers
from prosf_jax.stress.options import OptionTable
from prosf_jax.stress.provenance import provenance_of
from prosf_jax.stress.rates import (
    bounds_by_regime,
    costs_by_regime,
    doubts_by_regime,
    interval,
    quick_sweep,
    rates,
    rates_by_regime,
)
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import DecisionAim, checked_amounts
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.importers.recovery import as_black_box_if_refuted
from prosf_jax.tabular.lowering import LoweredModel
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.odds import CardScale
from prosf_jax.tabular.saved import MODEL_FILE

_HELD_OUT = 0.2
_AUDITED = "undefended", "prosf", "incumbent"


@dataclass(frozen=True)
class ComparisonSettings:
    """`read_incumbent(rules=, notes=, refuted=)` gives any model in use, on the whole table."""

    people: ApplicantPool
    aim: DecisionAim = field(default_factory=DecisionAim)
    kind: str = "linear"
    levers: Levers = field(default_factory=Levers)
    read_incumbent: Callable[..., LoweredModel] | None = None
    effort: float = 1.0
    scale: CardScale = field(default_factory=CardScale)

    def __post_init__(self) -> None:
        check_effort(self.effort)


class _Rows(NamedTuple):
    """The whole table's `truth`, which rows are `held` out, and what is known of those."""

    truth: Truth
    held: np.ndarray
    counted: np.ndarray
    groups: pd.Series | None
    notes: list[Note]


class _Trained(NamedTuple):
    """Each new classifier's game on the held-out rows, and the `ordinary` one's model."""

    games: dict[str, Game]
    ordinary: TabularModel
    saved: dict[str, TabularModel | None]
    history: History


class _Contest(NamedTuple):
    """With any incumbent's game among the `games`. The ordinary model stands in for one."""

    games: dict[str, Game]
    incumbent: Incumbent
    incumbent_notes: list[Note]
    trained: _Trained
    leaks: list[Note]


def compare_on(dataset: Dataset, settings: ComparisonSettings) -> Comparison:
    rows = _divided(dataset, settings)
    candidates = Candidates(
        dataset.features,
        rows.truth.favourable,
        np.flatnonzero(~rows.held),
        dataset._book,
        settings.people,
        settings.aim,
        settings.kind,
        amounts=rows.truth.amounts,
        scale=settings.scale,
        clip=dataset._clipped,
        effort=settings.effort,
    )
    # Training does not depend on the incumbent, which may have to be read a second time.
    train = cache(partial(_train, candidates, np.flatnonzero(rows.held), settings))

    def run(refuted: Note | None) -> Comparison:
        contest = _contest(dataset, settings, rows, candidates, train, refuted)
        return _compare(dataset, settings, rows, contest)

    return as_black_box_if_refuted(run)


def _divided(dataset: Dataset, settings: ComparisonSettings) -> _Rows:
    notes = [*dataset.notes, *settings.people.notes]
    good = dataset.labels == 1
    held = _held_out(dataset, settings.people.assumptions.seed, notes)
    counted = independent_rows(dataset.features.assign(**{"": good}), notes)[held]
    groups = grouped(dataset._others["group"][held]) if "group" in dataset._others else None
    amounts = checked_amounts(dataset._others["amount"], good) if settings.aim.amount else 1.0
    return _Rows(Truth(good, amounts=amounts), held, counted, groups, notes)


def _compare(
    dataset: Dataset, settings: ComparisonSettings, rows: _Rows, contest: _Contest
) -> Comparison:
    people, aim = settings.people, settings.aim
    truth, held, counted, groups, _ = rows
    notes = list(rows.notes)
    good = truth.favourable
    games, incumbent = contest.games, contest.incumbent
    judged, known = truth.take(np.flatnonzero(held)), truth.take(np.flatnonzero(~held))

    report_stage("Judging on held-out rows", 0.6)
    audits = {
        name: examine(games[name], people, aim, counted, groups)
        for name in _AUDITED
        if name in games
    }
    current = "incumbent" if "incumbent" in games else "undefended"
    audits[current] = incumbent.with_levers(audits[current])
    audits = {name: replace(a, finding=audit_finding(a, aim)) for name, a in audits.items()}
    if current == "incumbent":
        notes += _of_incumbent([*contest.incumbent_notes, *audits[current].notes], notes)
    constant = without_moves(np.full(held.sum(), aim.constant(known.favourable, known.amounts)))
    errors = {"majority": dict.fromkeys(audits[current].errors, rates(constant, good[held]))}
    constant_cost = float(aim.costs(constant, judged.favourable, judged.amounts).mean())
    costs = {"majority": dict.fromkeys(errors["majority"], constant_cost)}
    bounds = {}
    for name, game in games.items():
        costs[name] = audits[name].costs if name in audits else costs_by_regime(game, people, aim)
        if name in audits:
            errors[name], bounds[name] = audits[name].errors, audits[name].bounds
        else:
            errors[name] = rates_by_regime(game, people)
            doubts = doubts_by_regime(game, people)
            bounds[name] = bounds_by_regime(doubts, errors[name], game.favourable)
    sweeps = {name: audit.sweep for name, audit in audits.items()}
    sweeps["shifted"] = quick_sweep(games["shifted"], people, aim)

    report_stage("Judging the options", 0.8)
    independent = max(int(counted.sum()), 1)
    table = OptionTable(aim, people.assumptions.reaches, judged, independent, incumbent.leaks)
    options, models = table.with_models(_options(contest, audits[current]), TRAINED_OPTIONS)
    if dataset._missing is not None:
        models = {path: replace(model, missing=dataset._missing) for path, model in models.items()}
    notes += advice_on_effort(games.values(), options, any(bounds.values()))
    accuracy = {
        name: {regime: shown["accuracy"] for regime, shown in row.items()}
        for name, row in errors.items()
    }
    labelled = dataset.features.assign(**{"": dataset.labels})
    return Comparison(
        finding=comparison_finding(audits, options, aim, contest.leaks),
        data=dataset.name,
        favourable=dataset.favourable,
        rows=len(good),
        test_rows=int(held.sum()),
        columns=dataset.columns,
        movable=list(models[MODEL_FILE].book.movable),
        assumptions=people.assumptions,
        accuracy=accuracy,
        intervals={
            name: {regime: interval(share, table.independent) for regime, share in row.items()}
            for name, row in accuracy.items()
        },
        mixed={name: row["mixed"] for name, row in errors.items()},
        sweeps={name: sweeps[name] for name in games if name in sweeps},
        audits={name: replace(audit, notes=merged(audit.notes)) for name, audit in audits.items()},
        training=str(contest.trained.history),
        notes=merged(contest.leaks + notes + _doubts(errors, audits["prosf"])),
        guessed=dataset._book.guessed,
        prices=list(aim.prices),
        approval_rate=aim.approval_rate,
        model=settings.kind,
        options=options,
        provenance=provenance_of(labelled, audits["prosf"].rules),
        _models=models,
        amount=aim.amount,
        costs=costs,
        leaks=list(incumbent.leaks),
        bounds={name: limits for name, limits in bounds.items() if limits},
    )


def _contest(
    dataset: Dataset,
    settings: ComparisonSettings,
    rows: _Rows,
    candidates: Candidates,
    train: Callable[[], _Trained],
    refuted: Note | None,
) -> _Contest:
    """Anything that would be refused is refused before training."""
    levers = settings.levers
    good = rows.truth.favourable
    notes: list[Note] = []
    in_use = None
    leaks = likely_leaks(dataset.features, good, dataset._book)
    if settings.read_incumbent is None:
        has_weights = settings.kind != "boosted" and not candidates.book.following
        levers.require(candidates.book, has_weights)
    else:
        in_use = settings.read_incumbent(rules=candidates.book, notes=notes, refuted=refuted)
        levers = levers.or_else(in_use.source.levers if in_use.source else {})
        levers.require(in_use.actions.encoder.book, in_use.has_weights)
        of_incumbent = leaks_read_by(in_use, good)
        leaks += [leak for leak in of_incumbent if leak.facts["name"] not in dataset.features]

    trained = train()
    games = dict(trained.games)
    if in_use is None:
        game, tuning = games["undefended"], candidates.tuning(trained.ordinary)
        subject = Subject.ORDINARY()
    else:
        game = games["incumbent"] = candidates.game_of(in_use, np.flatnonzero(rows.held))
        tuning = candidates.game_of(in_use, candidates.tuning_rows)
        subject = Subject.INCUMBENT()
    leaking = [str(leak.facts["name"]) for leak in leaks]
    people, aim = settings.people, settings.aim
    incumbent = Incumbent(game, tuning, subject, people, aim, levers, None, leaking)
    return _Contest(games, incumbent, notes, trained, leaks)


def _train(candidates: Candidates, judged: np.ndarray, settings: ComparisonSettings) -> _Trained:
    people = settings.people
    stage = "Training against the mixed population"
    report_stage(stage, 0.05)

    def baselines() -> dict[str, tuple[TabularModel, float]]:
        models = candidates.baselines()
        if settings.kind == "linear":
            models["rational"] = candidates.against_rational(), 0.0
        return models

    candidates.prepare()
    with in_background(baselines) as others:
        defended, history = candidates.defended(
            progress=lambda done: report_stage(stage, 0.05 + 0.45 * done)
        )
    models = others.result()
    models["prosf"] = defended, defended.cutoff

    on_judged = candidates.on_rows(judged)
    games = {
        name: on_judged(model).at_threshold(cutoff) for name, (model, cutoff) in models.items()
    }
    for name in set(games) - set(_AUDITED):  # Only an audit looks beyond the reach.
        games[name] = games[name].searched_for(people.at_greatest_reach())
    saved: dict[str, TabularModel | None] = {"prosf": defended}
    if "frozen" in models:
        saved["frozen"] = as_saved(candidates.tuning(models["frozen"][0]), settings.aim, people)
    return _Trained(games, models["undefended"][0], saved, history)


def _options(contest: _Contest, audit: Audit) -> list[Decisions]:
    """What can be done about the incumbent, and then the models that are new."""
    games, incumbent = contest.games, contest.incumbent

    def trained(name: str, classifier: str, words: Note) -> Decisions:
        saved = contest.trained.saved[classifier]
        return Decisions.of(name, words, games[classifier], incumbent.people, saved)

    options = incumbent.options(audit, shifted=None if "incumbent" in games else games["shifted"])
    if "frozen" in games:
        options.insert(2, trained("frozen", "frozen", OptionKind.FROZEN()))
    return [*options, trained("defended", "prosf", OptionKind.DEFENDED())]


def _held_out(dataset: Dataset, seed: int, notes: list[Note]) -> np.ndarray:
    if "date" in dataset._others:
        held = latest_rows(
            dataset._others["date"], _HELD_OUT, notes, dataset._others.get("undecided date")
        )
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
    warnings = []
    for note in notes:
        if note.is_warning and (note.kind, note.facts.get("name")) not in about_table:
            warnings.append(note)
        elif (
            isinstance(note.kind, ModelRemark | ReadingRemark)
            and note.kind is not ModelRemark.CERTIFIED
        ):
            said.append(ModelRemark.OF_INCUMBENT(note=note))
    return said + [ModelWarning.OF_INCUMBENT(sentence=note.sentence) for note in merged(warnings)]


def _doubts(errors: dict[str, dict[str, Rates]], defended: Audit) -> list[Note]:
    """The defended model's warnings, and any responses that did not converge."""
    return [note for note in defended.notes if note.is_warning] + [
        ModelRemark.UNCONVERGED_FOR(share=shown["unconverged"], regime=regime, classifier=name)
        for name, row in errors.items()
        for regime, shown in row.items()
        if shown["unconverged"] > 0
    ]
