"""The `fit-behaviour` job."""

import warnings
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax._execution.progress import report_stage
from prosf_jax._odds import logit
from prosf_jax._text import errors_prefixed
from prosf_jax.actions import Cost, Mahalanobis, Rules
from prosf_jax.agents.population import usual_prospect
from prosf_jax.data.labels import read_labels
from prosf_jax.data.moves import Moves, pairing
from prosf_jax.data.reading.grid import Reading
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.schema.constraints import cost_and_rules
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning import fit_behaviour
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.models import Linear
from prosf_jax.report.merging import merged
from prosf_jax.report.note import Note
from prosf_jax.report.summaries import BehaviourSummary
from prosf_jax.report.table_notes import BehaviourRemark
from prosf_jax.stress.monitoring.paired import steps_of
from prosf_jax.stress.monitoring.people import mean_travel, reach_for
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.files import check_scored_class, read_sample
from prosf_jax.tabular.importers.source import AboutModel

_FORMAT = 1
_LEAST_ROWS = 20
_MOST_ERROR = 0.1  # In standard deviations of the score.
_LEAST_AGREEMENT = 0.97


class Threshold(NamedTuple):
    value: float
    accept_below: bool


class _Problem(NamedTuple):
    model: Linear
    x: np.ndarray
    after: np.ndarray
    cost: Cost
    rules: Rules | None


def fit_moves(
    moves: Moves, accepted: Threshold | str, assumptions: Assumptions
) -> BehaviourSummary:
    """`accepted` is a threshold on the verdicts, or their favourable value."""
    _require_enough(len(moves.before), assumptions)
    notes = list(moves.notes)
    encoder = Encoder.fit(moves.before, RuleBook(moves.movable))
    x = encoder.encode(moves.before)
    after = encoder.encode(moves.after)
    if isinstance(accepted, Threshold):
        model = from_scores(x, moves.verdicts, moves.notation, accepted, notes)
    else:
        model = from_decisions(x, moves.verdicts, accepted, notes)

    cost, rules = cost_and_rules(encoder, moves.before)
    problem = _Problem(model, x, after, cost, rules)
    return _fitted(problem, encoder.unit_prices, assumptions, notes, BehaviourRemark.POOR_FIT)


def fit_against_model(
    before: Path,
    after: Path,
    model: Path,
    identifier: str | None,
    about: AboutModel,
    accept_below: bool,
    reading: Reading,
    assumptions: Assumptions,
) -> BehaviourSummary:
    """`model` is any file that an audit takes."""
    notes: list[Note] = []
    old = read_sample(model, before, reading, about, notes)
    check_scored_class(about.favourable, notes)
    with errors_prefixed("in the later file, "):
        new = read_sample(model, after, reading, about._replace(scores=None), [])
    _require_enough(len(old.frame), assumptions)
    order = pairing(old.grid, new.grid, identifier, list(old.model.card.numeric), before, after)
    earlier = old.frame.reset_index(drop=True)
    later = new.frame.take(order).reset_index(drop=True)
    shared = [name for name in earlier if name in later]
    people = ApplicantPool.of(assumptions)
    report_stage("Finding how far each row was from the cutoff", 0.1)
    tables = earlier[shared], later[shared]
    steps = steps_of(old.model, *tables, about.rules, people, about.cutoff, accept_below)
    x, ends = steps.before[:, np.newaxis], steps.after[:, np.newaxis]
    line = _Problem(Linear(np.ones(1), 0.0), x, ends, Mahalanobis(np.ones(1)), None)
    notes = merged(notes + steps.notes)
    summary = _fitted(line, steps.prices, assumptions, notes, BehaviourRemark.POOR_FIT_TO_MODEL)
    if summary.travel > steps.furthest:
        summary.notes.append(BehaviourRemark.UNSEEN_TRAVEL(furthest=steps.furthest))
    return summary


def _require_enough(rows: int, assumptions: Assumptions) -> None:
    _checks.parameter("reach", assumptions.reach)
    if rows < _LEAST_ROWS:
        raise ValueError(f"fitting needs at least {_LEAST_ROWS} rows; got {rows}")


def _fitted(
    problem: _Problem,
    prices: dict[str, float],
    assumptions: Assumptions,
    notes: list[Note],
    poor_fit: BehaviourRemark,
) -> BehaviourSummary:
    """`prices` are those of a unit of each column that can move."""
    model, x, after, cost, rules = problem
    report_stage("Fitting behaviour", 0.2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fit_behaviour ")  # It becomes a note below.
        fit = fit_behaviour(
            model,
            x,
            after=after,
            cost=cost,
            cost_weight=float(usual_prospect(assumptions.reach, None).cost_weight),
            noise=assumptions.noise,
            rules=rules,
            key=jax.random.key(assumptions.seed),
        )
    if not fit.converged:
        notes.append(BehaviourRemark.NOT_CONVERGED())
    best = max(fit.comparison, key=lambda name: fit.comparison[name].log_likelihood)
    if best == "baseline" or fit.unexplained > 0.5:
        notes += [poor_fit(), BehaviourRemark.OTHER_PEOPLE()]
    travel = mean_travel(fit.population)
    reach = reach_for(travel, assumptions.noise)
    notes.append(BehaviourRemark.REACH(travel=travel, reach=reach))
    errors = {name: se if np.isfinite(se) else None for name, se in fit.standard_errors.items()}
    report_stage("Done", 1.0)
    return BehaviourSummary(
        format=_FORMAT,
        rows=len(x),
        moved=float((x != after).any(axis=1).mean()),
        movable=list(prices),
        assumptions=assumptions,
        estimates=fit.estimates,
        standard_errors=errors,
        unidentified=list(fit.unidentified),
        at_limit=list(fit.at_limit),
        comparison=fit.comparison,
        unexplained=fit.unexplained,
        converged=fit.converged,
        notes=list(notes),
        travel=travel,
        reach=reach,
        prices=prices,
    )


def from_scores(
    x: np.ndarray, cells: pd.Series, notation: Notation, threshold: Threshold, notes: list[Note]
) -> Linear:
    """Regress the scores on the rows, or their log-odds if that fits better."""
    _checks.require_finite("threshold", threshold.value)
    numbers = as_numbers(cells, notation)
    if numbers is None:
        raise ValueError(f"{cells.name!r} holds text, not scores; for decisions, use --target")
    if numbers.isna().any():
        raise ValueError(f"line {numbers.isna().idxmax()} has no score in {cells.name!r}")
    scores = numbers.to_numpy()
    low, high = scores.min(), scores.max()
    if not low <= threshold.value <= high or low == high:
        raise ValueError(
            f"the threshold {threshold.value:g} does not divide {cells.name!r}, which runs from "
            f"{low:g} to {high:g}"
        )
    if len(x) < 2 * (x.shape[1] + 1):
        raise ValueError(f"{len(x)} rows are too few to recover a score of {x.shape[1]} features")
    kind = BehaviourRemark.LINEAR_SCORE
    weights, error = _regress(x, scores - threshold.value, np.ones(len(x)))
    if low >= 0 and high <= 1 and 0 < threshold.value < 1:
        # Rounding a probability blurs its log-odds most near 0 and 1, so those count least.
        odds = logit(scores.clip(1e-9, 1 - 1e-9)) - logit(threshold.value)
        odds_weights, odds_error = _regress(x, odds, scores * (1 - scores))
        if odds_error < error:
            kind = BehaviourRemark.LINEAR_LOG_ODDS
            weights = odds_weights
            error = odds_error
    if not error <= _MOST_ERROR:
        raise ValueError(
            f"{cells.name!r} is not a linear function of the other columns (a regression misses by "
            f"{error:.2f} standard deviations); include every column that it uses, or give "
            "the model itself with --model"
        )
    notes.append(kind(name=cells.name, error=error))
    weights = -weights if threshold.accept_below else weights
    return Linear(weights[:-1], weights[-1])


def _regress(x: np.ndarray, scores: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and then the bias, and the share of the scores' spread that they miss."""
    design = np.column_stack([x, np.ones(len(x))]) * precision[:, np.newaxis]
    weights = np.linalg.lstsq(design, scores * precision, rcond=1e-7)[0]
    spread = np.linalg.norm((scores - scores.mean()) * precision)
    miss = np.linalg.norm(design @ weights - scores * precision)
    return weights, float(miss / spread) if spread > 0 else np.inf


def from_decisions(x: np.ndarray, cells: pd.Series, favourable: str, notes: list[Note]) -> Linear:
    """A boundary between the accepted rows and the rest, by barely penalised regression."""
    accepted = read_labels(cells, [favourable], notes) == 1
    model = logistic_regression(jnp.asarray(x), jnp.asarray(accepted), ridge=1e-3)
    agreement = float(np.mean((np.asarray(model(x)) >= 0) == accepted))
    if agreement < _LEAST_AGREEMENT:
        raise ValueError(
            f"a linear rule reproduces only {agreement:.1%} of {cells.name!r}; it must hold the "
            "decisions that people faced, not their true outcomes, and every column that the "
            "classifier uses must be there"
        )
    notes.append(BehaviourRemark.INFERRED_BOUNDARY(name=cells.name, agreement=agreement))
    return model
