"""Recovering any model that adds up over the columns that can change, by asking it for scores.

Each column is varied alone in one row. The sum of what that shows is then held to the model on
every row, on recombinations of rows, and later on every move.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import known_values, numbers_of
from prosf_jax.data.schema.encoding import Category, Number
from prosf_jax.report.model_notes import BlackBoxReason, ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.response.host.derived import DerivedScore
from prosf_jax.tabular.actions import Blank, as_type_of
from prosf_jax.tabular.cutoff import LINKS, Cutoff
from prosf_jax.tabular.importers.profiles import Sums, profile_of
from prosf_jax.tabular.lowering import LoweredModel, NotAdditiveError, Scorer, additive_structure
from prosf_jax.tabular.scorecard import PerLevel, PerUnit, Scorecard, Term

T = TypeVar("T")
_PAIRS = 500  # Of rows, for a first look.
_RECOMBINED = 6000  # Rows of each of three kinds.
_SURE = 1e-3  # A sum that may be further off than this proves nothing.


def recover(model: LoweredModel, sums: Scorer | None, notes: list[Note]) -> LoweredModel:
    """With an additive structure, or else a `NotAdditiveError`.

    `sums` may give the model's scores before their link, which far out are more precise.
    """
    parts = [part for part in model.actions.widened.parts if not isinstance(part, Blank)]
    random = np.random.default_rng(0)
    asker = _additive_scale(model, sums, [part.name for part in parts], random)
    standing = asker(model.actions.frame)
    if (standing.errors[model.margins < 0] > _SURE).any():
        raise NotAdditiveError(BlackBoxReason.SATURATED())
    reference = model.actions.frame.iloc[[np.abs(model.margins).argmin()]]
    columns = {part.name: _column(asker, model, part, reference) for part in parts}
    if columns:
        _check_recombinations(asker, model.actions.frame, standing, columns, random)

    card = Scorecard(0.0, {name: column.term for name, column in columns.items()}).without_gaps(1)
    rounding = 2 * float(np.max(standing.errors, where=standing.errors <= _SURE, initial=0))
    raised = standing.values + sum(column.overstated for column in columns.values())
    structure = additive_structure(card, model.actions, 1, raised, rounding * (1 + len(columns)))
    model = replace(model, cutoff=asker.cutoff)
    if curved := [name for name, column in columns.items() if column.is_curved]:
        if not isinstance(structure, AdditiveScore):
            raise NotAdditiveError(BlackBoxReason.CURVED(names=curved))
        notes.append(ModelRemark.CURVED(names=curved))
        return replace(model, envelope=structure)
    assert isinstance(structure, AdditiveScore | DerivedScore)
    notes.append(ModelRemark.ADDITIVE())
    return replace(model, structure=structure, check=asker.check)


def as_black_box_if_refuted(job: Callable[[Note | None], T]) -> T:
    """`job(reason)` runs again with a reason, if some move shows that the model is not additive."""
    try:
        return job(None)
    except NotAdditiveError as error:
        return job(error.args[0])


@dataclass(frozen=True)
class _Asker:
    """Gives a table's sums, oriented by the cutoff. `precision` is the model's relative error."""

    scorer: Scorer
    sums: Scorer | None
    cutoff: Cutoff
    precision: float
    size: float = 1.0

    def __call__(self, table: pd.DataFrame) -> Sums:
        with _refusal_as_reason():
            return self.of_scores(np.asarray((self.sums or self.scorer)(table), float))

    def of_scores(self, scores: np.ndarray) -> Sums:
        scores = np.where(np.isfinite(scores), scores, np.nan)
        values = self.cutoff.side * scores if self.sums else self.cutoff.oriented(scores)
        errors = self.precision * (self.size + np.abs(np.nan_to_num(values)))
        if self.cutoff.link and not self.sums:
            tail = np.fmin(np.fmin(scores, 1 - scores).clip(1e-100), 0.5)
            errors = errors + (4e-7 if self.precision > 1e-9 else 1e-15) / tail
        return Sums(values, errors)

    def check(self, table: pd.DataFrame, expected: np.ndarray, slack: np.ndarray | float) -> None:
        found = self(table)
        if (np.abs(found.values - expected) > found.errors + slack).any():
            raise NotAdditiveError(BlackBoxReason.INTERACTS())


@contextmanager
def _refusal_as_reason() -> Iterator[None]:
    """These rows need not obey the rules, so a model has every right to refuse them."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        raise NotAdditiveError(BlackBoxReason.REFUSED(error=type(error).__name__)) from None


def _additive_scale(
    model: LoweredModel, sums: Scorer | None, names: list[str], random: np.random.Generator
) -> _Asker:
    """The one on which two rows' total stays the same, whichever cells they swap."""
    frame, cutoff, scores = model.actions.frame, model.cutoff, model.scores
    rows = random.integers(len(frame), size=2 * _PAIRS)
    partners = np.roll(rows, _PAIRS)
    is_swapped = np.tile(random.random((len(names), _PAIRS)) < 0.5, 2)
    sources = np.where(is_swapped, partners, rows)
    swaps = {name: frame[name].take(source) for name, source in zip(names, sources, strict=True)}
    swapped = _with_cells(frame.take(rows), swaps)

    is_single = (frame.dtypes == np.float32).any() or _are_single(scores)
    precision = 2e-6 if is_single else 1e-11
    are_chances = 0 < cutoff.value < 1 and 0 <= scores.min() <= scores.max() <= 1
    links = [cutoff.link, None, *(LINKS.values() if are_chances else ())]
    askers = [_Asker(model.scorer, None, cutoff._replace(link=link), precision) for link in links]
    if sums is not None and cutoff.link:
        direct = _Asker(model.scorer, sums, cutoff, precision)
        if np.allclose(cutoff.unoriented(direct(frame).values), scores, 0, precision):
            askers.insert(0, direct)
    for asker in askers:
        before = asker(frame.take(rows))
        asker = replace(asker, size=1 + float(np.median(np.abs(before.values))))
        before, after = asker(frame.take(rows)), asker(swapped)
        change = (after.values - before.values).reshape(2, -1).sum(axis=0)
        if not (np.abs(change) > (before.errors + after.errors).reshape(2, -1).sum(axis=0)).any():
            return asker
    raise NotAdditiveError(BlackBoxReason.INTERACTS())


def _are_single(scores: np.ndarray) -> bool:
    """Whether they were computed in single precision, and are not merely round numbers."""
    return bool((scores.astype(np.float32) == scores).all() and (scores * 1024 % 1).any())


def _with_cells(rows: pd.DataFrame, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    cells = {name: column.reset_index(drop=True) for name, column in columns.items()}
    return pd.DataFrame(dict(rows.reset_index(drop=True).items()) | cells)


class _Column(NamedTuple):
    """What was found of one column.

    Attributes:
        cells: Those that were asked about. A number's quantities come first, in order.
        sums: For each of those.
        places: Of each of the table's rows among them.
        ends: The places of its least and its greatest quantity.
        term: Its points.
        overstated: For a curve, by how much those pass each row's own.
    """

    cells: pd.Series
    sums: Sums
    places: np.ndarray
    ends: tuple[int, int]
    term: Term
    overstated: np.ndarray | float = 0.0
    is_curved: bool = False


def _column(
    asker: _Asker, model: LoweredModel, part: Number | Category, reference: pd.DataFrame
) -> _Column:
    row_cells = model.actions.frame[part.name]

    def ask_cells(cells: pd.Series) -> Sums:
        return asker(_with_cells(reference.take(np.zeros(len(cells), int)), {part.name: cells}))

    if isinstance(part, Category):
        cells = model.actions.level_cells[part.name]
        sums = ask_cells(cells)
        _require_sure(sums)
        term = PerLevel(dict(zip(part.levels, sums.values.tolist(), strict=True)))
        return _Column(cells, sums, part.places(row_cells), (0, len(cells) - 1), term)

    def typed(values: np.ndarray) -> pd.Series:
        return pd.Series(as_type_of(row_cells, values))

    values = numbers_of(row_cells)
    seen = np.unique(known_values(values, part.special))
    seen = seen if len(seen) else np.zeros(1)
    lower, upper = part.limits(seen)
    limits = float(lower.min()), float(upper.max())
    profile = profile_of(lambda asked: ask_cells(typed(asked)), seen, limits, part.whole)
    if not isinstance(profile.term, PerUnit):
        _require_sure(profile.sums, gaps=not profile.is_curved)
    others = np.array([*part.special, *([np.nan] if part.blankable or row_cells.hasnans else [])])
    cells = typed(np.append(profile.values, others))
    sums = ask_cells(cells)
    _require_sure(sums.take(slice(len(profile.values), None)))
    places = np.searchsorted(profile.values, values)
    for place, other in enumerate(others, start=len(profile.values)):
        places[np.isnan(values) if np.isnan(other) else values == other] = place

    middle = profile.sums.errors.argmin()
    offset = sums.values[middle] - profile.term.score(pd.Series(profile.values[[middle]]))[0]
    points = sums.values[len(profile.values) :] - (
        offset if isinstance(profile.term, PerUnit) else 0
    )
    special = dict(zip(part.special, points.tolist(), strict=False))
    missing = points[-1] if np.isnan(others).any() else np.nan
    number = replace(profile.term, special=special, missing=missing)
    column = _Column(cells, sums, places, (0, len(profile.values) - 1), number)
    if not profile.is_curved:
        return column
    return column._replace(overstated=number.score(row_cells) - sums.values[places], is_curved=True)


def _require_sure(sums: Sums, *, gaps: bool = False) -> None:
    """With `gaps`, there may be no score between two steps."""
    is_gap = np.isnan(sums.values)
    if is_gap[[0, -1] if gaps else slice(None)].any():
        raise NotAdditiveError(BlackBoxReason.REFUSED(error="a score that is not finite"))
    if (sums.errors[~is_gap] > _SURE * (1 + np.abs(sums.values[~is_gap]))).any():
        raise NotAdditiveError(BlackBoxReason.SATURATED())


def _check_recombinations(
    asker: _Asker,
    frame: pd.DataFrame,
    standing: Sums,
    columns: Mapping[str, _Column],
    random: np.random.Generator,
) -> None:
    """Every row with another's cells; then rows with cells from anywhere, and from the extremes."""
    donors = random.permutation(len(frame))
    rows = np.r_[np.arange(len(frame)), random.integers(len(frame), size=3 * _RECOMBINED)]
    expected, slack = standing.take(rows)
    cells = {}
    for name, column in columns.items():
        home = column.places[rows]
        from_rows = random.choice(column.places, _RECOMBINED)
        anywhere = random.integers(len(column.cells), size=_RECOMBINED)
        seen = column.places[column.places <= column.ends[1]]
        extremes = [*column.ends, seen.min(initial=column.ends[1]), seen.max(initial=0)]
        at_ends = random.choice(extremes, _RECOMBINED)
        drawn = np.r_[from_rows, anywhere, at_ends]
        stays = random.random(len(drawn)) < 0.25
        places = np.r_[column.places[donors], np.where(stays, home[len(frame) :], drawn)]
        cells[name] = column.cells.take(places)
        expected = expected + column.sums.values[places] - column.sums.values[home]
        slack = slack + column.sums.errors[places] + column.sums.errors[home]
    asker.check(_with_cells(frame.take(rows), cells), expected, slack)
