"""Why a saved model rejects a row, and the cheapest change that would get it accepted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.agents import Population, Rational
from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Number
from prosf_jax.data.schema.entries import Given
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.response.solver import is_proved
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.lowering import LoweredModel
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.reasons import REASONS, in_words, main_reasons, protected_reasons
from prosf_jax.tabular.rounding import rounded_unfavourably

_FURTHEST = 1e4  # The cost beyond which there is said to be no way in.


def explain(
    model: TabularModel, frame: pd.DataFrame, rules: Given, notes: list[Note]
) -> pd.DataFrame:
    """As text, and empty for an accepted row: the reasons, the way in, and the reasons in words."""
    places = range(1, REASONS + 1)
    names = [f"reason_{place}" for place in places] + ["way_in", "way_in_cost"]
    names += [f"reason_text_{place}" for place in places]
    explained = pd.DataFrame("", frame.index, names, object)
    rejected = model.margins(frame) < 0
    if not rejected.any():
        return explained
    if model.is_imported and not model.typical:
        model = model.with_typical(frame)
        notes.append(ModelRemark.TYPICAL_OF_TABLE())
    rows = frame[rejected].reset_index(drop=True)
    reasons = main_reasons(model, rows)
    ways_in = _ways_in(model, frame, rules, np.flatnonzero(rejected))
    explained[rejected] = np.column_stack([reasons, ways_in, in_words(model, rows, reasons)])
    notes += protected_reasons(model, sorted(set(reasons.ravel()) - {""}))
    return explained


def _ways_in(
    model: TabularModel, frame: pd.DataFrame, rules: Given, rows: np.ndarray
) -> np.ndarray:
    model = replace(model, fingerprints=())
    lowered = read_model(model, frame, rules=rules).take(rows)
    found = _cheapest_changes(model, lowered)
    if not (rounded := rounded_unfavourably(model, lowered.actions, found.points)):
        return found.text
    cautious = frame.copy()
    for name, cells in rounded.items():
        column = numbers_of(frame[name]).copy()
        column[rows] = cells
        cautious[name] = column
    book = lowered.actions.encoder.book
    surer = _cheapest_changes(model, read_model(model, cautious, rules=book).take(rows))
    return np.where(surer.moves[:, np.newaxis], surer.text, found.text)


class _Changes(NamedTuple):
    """For each row: its point, whether that is a move, and the way in and its cost as text."""

    points: np.ndarray
    moves: np.ndarray
    text: np.ndarray


def _cheapest_changes(model: TabularModel, lowered: LoweredModel) -> _Changes:
    tireless = Population([(1.0, Rational(cost_weight=2 / _FURTHEST))])
    ways = Game(lowered, Truth(np.zeros(len(lowered.scores), bool)), tireless).ways_in
    has_way = np.isfinite(ways.cost)
    without = np.where(is_proved(ways.bound, _FURTHEST), "none", "none found")
    clauses = np.where(has_way, _in_fewest_digits(model, lowered.actions, ways.points), without)
    costs = np.where(has_way, [f"{cost:.3g}" for cost in ways.cost], "")
    return _Changes(ways.points, has_way & (ways.cost > 0), np.column_stack([clauses, costs]))


def _in_fewest_digits(model: TabularModel, actions: TableActions, points: np.ndarray) -> list[str]:
    """Each row's changes, in the fewest digits with which the model, as saved, accepts the row."""
    before = actions.frame
    after = actions.moved(np.arange(len(before)), points)
    changed = points != actions.allowed.home
    shown = after
    settled = ~changed.any(axis=1)
    for digits in 3, 4, 5, 6, 8:
        if settled.all():
            break
        rounded = {}
        for index, part in enumerate(actions.parts):
            if isinstance(part, Number) and not part.whole:
                rows = changed[:, index] & ~settled
                old, new = (numbers_of(frame[part.name])[rows] for frame in (before, after))
                rounded[part.name] = numbers_of(shown[part.name]).copy()
                rounded[part.name][rows] = _rounded_onwards(old, new, digits).clip(
                    *part.limits(old)
                )
        shown = actions.with_derived(shown.assign(**rounded), before)
        settled |= model.margins(shown) >= 0

    def words(cell: object) -> str:
        return "empty" if pd.isna(cell) else cell if isinstance(cell, str) else f"{cell:.10g}"

    clauses: list[list[str]] = [[] for _ in range(len(before))]
    for index, part in enumerate(actions.parts):
        olds, news = before[part.name].tolist(), shown[part.name].tolist()
        for row in np.flatnonzero(changed[:, index]).tolist():
            clauses[row].append(f"{part.name} from {words(olds[row])} to {words(news[row])}")
    return ["; ".join(of_row) for of_row in clauses]


def _rounded_onwards(old: np.ndarray, new: np.ndarray, digits: int) -> np.ndarray:
    """To this many significant digits, in the direction of the move."""
    size = np.fmax(np.fmax(np.abs(new), np.abs(new - old)), 1e-30)
    unit = 10.0 ** (np.floor(np.log10(size)) + 1 - digits)
    way = np.where(new > old, 1, -1)
    steps = np.round(new / unit)

    def decimal(steps: np.ndarray) -> np.ndarray:
        return np.array([float(f"{value:.{digits + 1}g}") for value in steps * unit]) + 0.0

    # A logarithm's move to an edge goes a hair past it, and the edge itself will do.
    past = way * (new - decimal(steps))
    is_short = (past > 0) & ~((past > 1e-14 * size) & (past < 1e-12 * size) & (way > 0))
    return decimal(steps + way * is_short)
