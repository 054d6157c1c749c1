"""Every figure of one model's audit, and what its reader should be warned of."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from prosf_jax._labels import accepting_all_is_better
from prosf_jax.data.leaks import likely_leaks
from prosf_jax.data.schema.defaults import is_personal
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import conditions_of
from prosf_jax.report.records import Option
from prosf_jax.report.rules import reach_in_units, rules_in_words
from prosf_jax.report.summaries import Audit
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.stress import attribution, calibration, validation
from prosf_jax.stress.doubt import Impact
from prosf_jax.stress.game import Game
from prosf_jax.stress.levers import movers
from prosf_jax.stress.rates import (
    bounds_by_regime,
    breaking_reaches,
    costs_by_regime,
    doubts_by_regime,
    interval,
    rates_by_regime,
    sweep,
)
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.lowering import LoweredModel

_FOUR_FIFTHS = 0.8


def usual_limit(game: Game) -> float:
    """For the false acceptance rate: ten points above what it is if nobody games."""
    return min(round(float(game.accepted[~game.favourable].mean()) + 0.1, 2), 1.0)


def examine(
    game: Game,
    people: ApplicantPool,
    aim: DecisionAim,
    counted: np.ndarray,
    groups: pd.Series | None = None,
    limit: float | None = None,
) -> Audit:
    """Without its `finding`, which is worded last. `counted` are the rows that intervals count."""
    model, good = game.model, game.favourable
    populations = {regime: people.population(regime) for regime in people.regimes}
    mixed = populations["mixed"]
    errors = rates_by_regime(game, people)
    counts = {
        "accuracy": int(counted.sum()),
        "false_acceptance_rate": int((counted & ~good).sum()),
        "false_rejection_rate": int((counted & good).sum()),
    }
    doubts = doubts_by_regime(game, people)
    in_doubt = np.any([doubt.rows for doubt in doubts.values()], axis=0)
    impact = Impact.of(game, mixed, doubts["mixed"])
    proofs = [game.respond(who).certified.all(axis=1) for who in populations.values()]
    limit = usual_limit(game) if limit is None else float(limit)
    swept = sweep(game, people, aim)
    breaking_reach, breaking_bounds = breaking_reaches(game, people, swept, limit)
    separations = {
        name: validation.separation(game, who)
        for name, who in {"static": None, **populations}.items()
    }
    features = attribution.gamed_columns(game, mixed)
    audit = Audit(
        finding=[],
        rows=len(good),
        majority=float(np.mean(good == accepting_all_is_better(good))),
        cutoff=model.cutoff.shown_value,
        errors=errors,
        intervals={
            regime: {rate: interval(shown[rate], count) for rate, count in counts.items()}
            for regime, shown in errors.items()
        },
        features=features,
        examples=attribution.examples(game, mixed),
        burden=attribution.burden(game, impact, groups),
        sweep=swept,
        limit=limit,
        breaking_reach=breaking_reach,
        breaking_reach_bounds=breaking_bounds,
        scores=attribution.histograms(game, mixed),
        assumptions=people.assumptions,
        rules=rules_in_words(model.actions.encoder),
        notes=[],
        effort=game.search.effort,
        certified=float(np.mean(~in_doubt)),
        certified_distances=float(np.all(proofs, axis=0).mean()),
        bounds=bounds_by_regime(doubts, errors, good),
        guessed=model.actions.encoder.book.guessed,
        auc={name: auc for name, (auc, _) in separations.items()},
        ks={name: ks for name, (_, ks) in separations.items()},
        prices=list(aim.prices),
        approval_rate=aim.approval_rate,
        amount=aim.amount,
        costs=costs_by_regime(game, people, aim),
        reach_in_units=reach_in_units(
            model.actions.encoder, travels_of(mixed), np.array(mixed.shares), features
        ),
        calibration=calibration.score_bands(model, good),
        pdo=calibration.points_to_double(model, good),
        bins=calibration.card_bins(model, good),
        movers=movers(game, mixed),
        groups=[] if groups is None else validation.by_group(game, impact, groups, counted),
        importances=validation.importances(model),
        points=[] if model.card is None else model.card.table().to_dict("records"),
    )
    return replace(audit, notes=[*_on_people(people, model), *_notes(audit, game)])


def leaks_read_by(model: LoweredModel, favourable: np.ndarray) -> list[Note]:
    encoder = model.actions.encoder
    read = model.actions.frame[[part.name for part in encoder.parts]]
    return likely_leaks(read, favourable, encoder.book)


def advice_on_effort(games: Iterable[Game], options: list[Option], has_bounds: bool) -> list[Note]:
    """Only a search of trees proves more for more work."""
    trees = [game for game in games if game.searches_trees]
    is_unproved = has_bounds or any("bounds" in option["gamed"] for option in options)
    return [ModelRemark.MORE_EFFORT(effort=trees[0].search.effort)] if trees and is_unproved else []


def _on_people(people: ApplicantPool, model: LoweredModel) -> list[Note]:
    prices = model.actions.encoder.unit_prices
    shared = [name for name in people.unit_prices if name in prices]
    others = [name for name in shared if not 0.8 < prices[name] / people.unit_prices[name] < 1.25]
    return [*people.notes, *([ModelWarning.OTHER_UNITS(names=others)] if others else [])]


def _notes(audit: Audit, game: Game) -> list[Note]:
    notes = []
    if game.model.source is not None:
        notes += conditions_of(game.model.source)
        notes += [ModelWarning.WITHOUT_LEVERS()] if game.model.source.levers else []
    if failed := max(shown["unconverged"] for shown in audit.errors.values()):
        notes.append(ModelRemark.UNCONVERGED(share=failed))
    if game.accepted.all() or not game.accepted.any():
        scores = game.model.cutoff.shown(game.model.scores)
        notes.append(ModelWarning.ONE_SIDED(low=scores.min(), high=scores.max()))
    if audit.auc["static"] < 0.5:
        notes.append(ModelWarning.BACKWARDS())
    if best_empty := validation.best_when_empty(game.model):
        notes.append(ModelWarning.EMPTY_SCORES_BEST(names=best_empty))
    personal = list(filter(is_personal, audit.rules))
    if personal and (changes := validation.shuffled_changes(game.model, personal)).any():
        notes.append(ModelWarning.PERSONAL(names=list(compress(personal, changes))))
    ratios = {line["group"]: line["gamed"]["ratio_interval"] for line in audit.groups}
    if low := [group for group, ends in ratios.items() if ends and ends[1] < _FOUR_FIFTHS]:
        notes.append(ModelWarning.FOUR_FIFTHS(groups=low))
    return [*notes, audit._certification]
