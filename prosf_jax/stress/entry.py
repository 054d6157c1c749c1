"""`audit` and `compare`: the two table jobs, from Python."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.progress import report_stage
from prosf_jax._text import column_called, named
from prosf_jax.data.dataset import Dataset, hold_out, identical_rows
from prosf_jax.data.frames import as_frame, as_labels, cells_of, ruled_features
from prosf_jax.data.remarks import independent_rows
from prosf_jax.data.schema.entries import Given
from prosf_jax.report.findings import audit_finding
from prosf_jax.report.merging import merged
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import Subject
from prosf_jax.report.summaries import AUDIT_OPTIONS, Audit, Comparison
from prosf_jax.response import Solver
from prosf_jax.response.host.action_set import check_effort
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.behaviour import BehaviourFile, expected_people
from prosf_jax.stress.examination import advice_on_effort, examine, leaks_read_by
from prosf_jax.stress.game import Game
from prosf_jax.stress.incumbent import Incumbent
from prosf_jax.stress.levers import Levers
from prosf_jax.stress.options import OptionTable
from prosf_jax.stress.provenance import provenance_of
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import Amounts, DecisionAim, checked_amounts
from prosf_jax.tabular.assumptions import Assumptions, Reach
from prosf_jax.tabular.importers.adapters import Predictor
from prosf_jax.tabular.importers.predictors import best_of, final_estimator
from prosf_jax.tabular.importers.reader import as_tabular, read_model
from prosf_jax.tabular.importers.recovery import as_black_box_if_refuted
from prosf_jax.tabular.odds import CardScale

_LEAST_FOR_OPTIONS = 10


def audit(
    model: Predictor,
    frame: pd.DataFrame | ArrayLike,
    labels: ArrayLike,
    *,
    favourable: object = None,
    cutoff: float | None = None,
    accept_below: bool = False,
    rules: Given = None,
    group: str | ArrayLike | None = None,
    reach: Reach = Assumptions.reach,
    noise: float = Assumptions.noise,
    limit: float | None = None,
    seed: int = 0,
    solver: Solver | None = None,
    false_acceptance_cost: float | None = None,
    false_rejection_cost: float | None = None,
    approval_rate: float | None = None,
    check_rate: float | None = None,
    check_penalty: float | None = None,
    secret: Mapping[str, float] | None = None,
    effort: float = 1.0,
    amount: str | ArrayLike | None = None,
    behaviour: BehaviourFile = None,
) -> Audit:
    """How badly `model` can be gamed by the people in `frame`, which it should not be fitted to.

    Args:
        model: A `StrategicClassifier`, a `Linear`, a `Binned`, `Trees`, an `MLP`, a fitted
            scikit-learn-style classifier or pipeline, a booster of XGBoost or LightGBM, a fit of
            statsmodels, a `Scorecard` of optbinning, or a function from a data frame to scores.
        frame: A data frame, or a two-dimensional array, with the model's columns. They are found
            by name if the model knows their names, and otherwise by position.
        labels: The true outcomes, of two kinds.
        favourable: The one that people want. It may be left out for 0 and 1, or False and True.
        cutoff: The least probability of `favourable` that is accepted, by default 0.5; for a model
            without probabilities, the least score, by default 0.
        accept_below: Scores up to the cutoff are accepted instead, as with a risk.
        rules: What may change: a TOML file's path, or the same as a dictionary.
        group: A column's name, or a value for each row, to show the burden by.
        reach: The cost that acceptance is just worth; or the least and the most that it may be.
        noise: How well people know their cost of acceptance.
        limit: The false acceptance rate for the stress test; by default 10 points above that
            without gaming.
        seed: Seeds the search.
        solver: In place of the default. It sees an indicator per level, and numbers that are
            standardised unless the model has thresholds. Such a model is then only a function.
        false_acceptance_cost: What accepting an unfavourable row costs, for the table of options.
            By default it is what the model was trained for, or else 1.
        false_rejection_cost: What rejecting a favourable one does, likewise.
        approval_rate: In place of those, the share of people to approve after gaming.
        check_rate: The share of applications to spot-check, for the table of options. By default it
            is the least that holds `limit`.
        check_penalty: What being caught costs, as a multiple of what acceptance is worth.
        secret: What might be withheld, each by itself: the "cutoff", with the error of a guess in
            standard deviations of the scores; the "weights", with the error in their logarithms;
            or the whole "model", with the number of other people's decisions that each one sees.
        effort: Multiplies the work that searches may do, so that more is proved or found.
        amount: A column's name, or a value for each row, that multiplies the costs of its errors.
            By default it is the one that the model was trained for, if the table has that.
        behaviour: A `behaviour.json` or its folder, whose people take the place of the mixed
            population, and of `reach` and `noise`.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> frame = pd.DataFrame({"pay": np.linspace(-4, 4, 400)})
        >>> repaid, rules = frame["pay"] > 0, {"pay": {"cost": 3.0}}  # A reach of 3 buys one unit.
        >>> found = psf.audit(psf.Linear([1.0], 0.0), frame, repaid, rules=rules)
        >>> round(found.errors["rational"]["false_acceptance_rate"], 2)
        0.25
    """
    people = expected_people(reach, noise, seed, behaviour)
    check_effort(effort)
    if effort != 1 and solver is not None:
        raise ValueError("effort is for the default searches; a solver has its own settings")
    table = as_frame(frame)
    ours = as_tabular(best_of(model), table)
    levers = Levers(check_rate, check_penalty, secret or {}).or_else(ours.levers if ours else {})
    favourable, good = favourable_rows(model, labels, favourable, len(table))
    opening: list[Note] = []
    if amount is None and approval_rate is None and ours is not None and ours.amount is not None:
        amount = column_called(table, ours.amount)
        opening += [ModelWarning.NO_AMOUNT(name=ours.amount)] if amount is None else []
    amount_name, amounts = _amounts(amount, table, good)
    usual = (1.0, 1.0) if ours is None else ours.prices
    prices = false_acceptance_cost, false_rejection_cost
    aim = DecisionAim.of(*prices, approval_rate, usual, amount_name)
    if limit is not None:
        _checks.number("limit", limit, high=1.0)
    groups = None if group is None else grouped(cells_of("group", group, table))

    def run(refuted: Note | None) -> Audit:
        notes = list(opening)
        lowered = read_model(
            model,
            frame,
            favourable=favourable,
            cutoff=cutoff,
            accept_below=accept_below,
            rules=rules,
            notes=notes,
            blanking=solver is None,
            refuted=refuted,
        )
        levers.require(lowered.actions.encoder.book, lowered.has_weights)
        leaks = leaks_read_by(lowered, good)
        counted = independent_rows(table.assign(**{"": good}), notes)
        truth = Truth(good, amounts=amounts).fitted(lowered)
        game = replace(Game.of(lowered, truth, people, effort), solver=solver)
        report_stage("Finding each person's cheapest way in", 0.1)
        result = examine(game, people, aim, counted, groups, limit)
        result = replace(result, leaks=[str(leak.facts["name"]) for leak in leaks])
        notes += result.notes
        incumbent = Incumbent(
            game, None, Subject.AUDITED(), people, aim, levers, limit, result.leaks
        )
        same = identical_rows(table)
        if min(len(np.unique(same[rows])) for rows in (good, ~good)) < _LEAST_FOR_OPTIONS:
            notes.append(ModelRemark.TOO_FEW_FOR_OPTIONS(count=_LEAST_FOR_OPTIONS))
            result = incumbent.with_levers(result)
        else:
            result = _with_options(
                result, incumbent, hold_out("the table", same, good, seed, 0.5), counted
            )
        notes += advice_on_effort([game], result.options, bool(result.bounds))
        return replace(
            result,
            finding=audit_finding(result, aim, leaks),
            notes=merged(leaks + notes),
            provenance=provenance_of(table, result.rules),
        )

    return as_black_box_if_refuted(run)


def _with_options(
    result: Audit, incumbent: Incumbent, held: np.ndarray, counted: np.ndarray
) -> Audit:
    """Those that need no training. They are judged on the `held` rows, and tuned on the others."""
    game, people = incumbent.game, incumbent.people
    judged = np.flatnonzero(held)
    tuning = game.take(np.flatnonzero(~held))
    tuning = replace(tuning, truth=tuning.truth.fitted(tuning.model))
    incumbent = replace(incumbent, tuning=tuning)
    result = incumbent.with_levers(result)
    report_stage("Judging the options", 0.5)
    truth = game.truth.take(judged)
    independent = int(counted[held].sum())
    table = OptionTable(incumbent.aim, people.assumptions.reaches, truth, independent, result.leaks)
    options, models = table.with_models(incumbent.options(result, judged), AUDIT_OPTIONS)
    return replace(result, options=options, option_rows=len(judged), _models=models)


def compare(
    frame: pd.DataFrame | ArrayLike,
    y: ArrayLike,
    model: str = "linear",
    rules: Given = None,
    incumbent: Predictor = None,
    *,
    favourable: object = None,
    cutoff: float | None = None,
    accept_below: bool = False,
    group: str | ArrayLike | None = None,
    date: str | None = None,
    reach: Reach = Assumptions.reach,
    noise: float = Assumptions.noise,
    seed: int = 0,
    false_acceptance_cost: float = 1.0,
    false_rejection_cost: float = 1.0,
    approval_rate: float | None = None,
    check_rate: float | None = None,
    check_penalty: float | None = None,
    secret: Mapping[str, float] | None = None,
    effort: float = 1.0,
    amount: str | ArrayLike | None = None,
    behaviour: BehaviourFile = None,
    pdo: float | None = None,
    base_score: float | None = None,
    base_odds: float | None = None,
) -> Comparison:
    """Train a defended model, and judge it beside every other option on a held-out fifth.

    This is `prosf train`. The arguments that are not listed are those of `audit`.

    Args:
        frame: A data frame or a two-dimensional array, without the outcomes.
        y: The outcomes, of two kinds.
        model: The kind to train: "linear", "scorecard" or "boosted".
        rules: What may change: a TOML file's path, or the same as a dictionary.
        incumbent: The model in use, which `cutoff` and `accept_below` describe. It may be anything
            that `audit` takes.
        date: A column by which to hold out the latest rows. It is not scored.
        pdo: For a scorecard, the points that double the odds; by default 20.
        base_score: The score at which the odds are `base_odds`. By default the cutoff is 0 instead.
        base_odds: Good applicants to each bad one there; by default 50.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> frame = pd.DataFrame({"pay": np.linspace(-4, 4, 400)})
        >>> repaid, rules = frame["pay"] > 0, {"pay": {"cost": 3.0}}  # A reach of 3 buys one unit.
        >>> accuracy = psf.compare(frame, repaid, rules=rules).accuracy
        >>> accuracy["prosf"]["mixed"] > accuracy["undefended"]["mixed"]
        True
    """
    from prosf_jax.stress.comparison import ComparisonSettings, compare_on  # An audit needs none.

    if incumbent is None and (cutoff is not None or accept_below):
        raise ValueError("cutoff and accept_below describe an incumbent")
    people = expected_people(reach, noise, seed, behaviour)
    scale = CardScale.of(model, pdo, base_score, base_odds)
    levers = Levers(check_rate, check_penalty, secret or {})
    table = as_frame(frame)
    favourable, good = favourable_rows(incumbent, y, favourable, len(table))
    by_role = {"group": group, "amount": amount}
    others = {role: cells_of(role, v, table) for role, v in by_role.items() if v is not None}
    amount_name = None if amount is None else str(others["amount"].name)
    prices = false_acceptance_cost, false_rejection_cost
    aim = DecisionAim.of(*prices, approval_rate, amount=amount_name)
    if date is not None:
        others["date"] = table.pop(named(list(table), date, "hold out by"))
    notes: list[Note] = []
    features, book = ruled_features(table, rules, notes)
    ignored = tuple(name for name in table if name not in features)
    dataset = Dataset("table", features, good.astype(np.int32), str(favourable), ignored)
    dataset = replace(dataset, notes=tuple(notes), _book=book, _clipped=True, _others=others)
    read = partial(
        read_model,
        incumbent,
        frame,
        favourable=favourable,
        cutoff=cutoff,
        accept_below=accept_below,
    )
    in_use = None if incumbent is None else read
    settings = ComparisonSettings(people, aim, model, levers, in_use, effort, scale)
    result = compare_on(dataset, settings)
    other_labels = pd.unique(np.asarray(y)[~good]).tolist()
    if len(other_labels) > 1:
        return result
    outcomes = other_labels[0], np.asarray(y)[good].tolist()[0]
    labelled = {path: replace(saved, labels=outcomes) for path, saved in result._models.items()}
    return replace(result, _models=labelled)


def _amounts(
    amount: str | ArrayLike | None, table: pd.DataFrame, favourable: np.ndarray
) -> tuple[str | None, Amounts]:
    if amount is None:
        return None, 1.0
    cells = cells_of("amount", amount, table)
    return str(cells.name), checked_amounts(cells, favourable)


def favourable_rows(
    model: Predictor, labels: ArrayLike, favourable: object, count: int
) -> tuple[object, np.ndarray]:
    """The favourable label, which a model of ours knows, and the rows that have it."""
    if favourable is None:
        favourable = getattr(final_estimator(model), "favourable_", None)
    return as_labels(labels, favourable, count)
