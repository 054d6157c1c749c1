"""What a user should know of a table before trusting a result on it."""

from itertools import chain

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number, map_columns
from prosf_jax.data.schema.defaults import Profile, may_be_codes, why_frozen
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark, TableWarning


def remarks(frame: pd.DataFrame, book: RuleBook, unit: str = "row") -> list[Note]:
    """On outliers, likely codes and what was frozen. The index of `frame` counts in `unit`s."""
    names = [name for name in frame if is_number(frame[name]) and name not in book.codes]
    columns = [frame[name] for name in names]
    warnings = map_columns(lambda cells: _odd_values(cells, book, unit), columns)
    notes = list(chain.from_iterable(warnings))
    if not book.guessed:
        return notes
    frozen: dict[TableRemark, list[str]] = {}
    for name in names:
        if name not in book.movable and (reason := why_frozen(frame[name])):
            frozen.setdefault(reason, []).append(name)
    for name, formula in book.derived.items():
        notes.append(TableRemark.DERIVED(name=name, formula=formula.text.replace("`", "")))
    notes += [reason(names=alike) for reason, alike in frozen.items()]
    if counts := [name for name in names if name in book.movable and may_be_codes(frame[name])]:
        notes.append(TableRemark.FEW_VALUES(names=counts))
    return notes


def _odd_values(cells: pd.Series, book: RuleBook, unit: str) -> list[Note]:
    profile = Profile.of(cells, book.special.get(cells.name, ()))
    notes = []
    if count := profile.outliers.sum():
        row, value = next(cells[profile.outliers].items())
        notes.append(
            TableWarning.OUTLIERS(name=cells.name, count=count, value=value, unit=unit, row=row)
        )
    if profile.codes:
        stated = (int(code) if code % 1 == 0 else code for code in book.special.get(cells.name, ()))
        codes = sorted({*profile.codes, *stated})
        notes.append(TableWarning.SPECIAL_CODES(name=cells.name, codes=codes))
    return notes


def independent_rows(frame: pd.DataFrame, notes: list[Note]) -> np.ndarray:
    """A mask of the first of each set of identical rows, unless chance explains the repeats."""
    first = ~frame.duplicated().to_numpy()
    if first.all():
        return first
    # How many copies a row would have if the columns were independent.
    shares = (cells.value_counts(normalize=True, dropna=False) for _, cells in frame.items())
    by_chance = len(frame) * np.prod([(share**2).sum() for share in shares])
    if by_chance > 0.5 * (1 - first.mean()):
        return np.ones(len(frame), bool)
    notes.append(TableRemark.REPEATS(distinct=first.sum(), rows=len(frame)))
    return first
