"""A user's two tables of the same people, before and after they could react."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, fold, listing, named
from prosf_jax.data.reading.cells import as_levels, as_text, is_readable
from prosf_jax.data.reading.grid import GUESSED, read_grid
from prosf_jax.data.reading.layout import Reading
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.reading.totals import refuse_totals
from prosf_jax.data.schema.columns import Column, is_number, places_among
from prosf_jax.data.schema.defaults import may_be_codes
from prosf_jax.data.table import read_feature
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import BehaviourRemark

_ROUNDING = 1e-5  # A change of fewer standard deviations than this comes from saving the file.


@dataclass(frozen=True, eq=False)
class Moves:
    """Paired rows in their own units, indexed by their line in the first file.

    Attributes:
        before: The features as they were.
        after: The same afterwards.
        verdicts: The column that says how the classifier judged `before`.
        notation: How the first file writes numbers.
        movable: The rule for each column that people changed.
        notes: Whatever was guessed.
    """

    before: pd.DataFrame
    after: pd.DataFrame
    verdicts: pd.Series
    notation: Notation
    movable: dict[str, Column]
    notes: list[Note]


def read_moves(
    before: Path,
    after: Path,
    verdict: str,
    identifier: str | None,
    ignore: Sequence[str],
    frozen: Sequence[str],
    reading: Reading = GUESSED,
) -> Moves:
    """Read and pair two tables. Only the first needs the column `verdict`."""
    notes: list[Note] = []
    first, first_notation = read_grid(before, [verdict], notes, reading)
    unwanted = {named(list(first), name, "ignore") for name in ignore}
    fixed = {named(list(first), name, "freeze") for name in frozen}
    key = None if identifier is None else named(list(first), identifier, "pair rows by")
    verdicts = first.pop(named(list(first), verdict, "read"))
    with _blaming(before):
        wanted = [name for name in first if name not in unwanted and name != key]
        read = {name: read_feature(first[name], first_notation, notes) for name in wanted}
        old = {name: cells for name, cells in read.items() if cells is not None}
        refuse_totals(first, pd.DataFrame(old))
    if not old:
        raise ValueError(f"{before} has no column left that a classifier could use")

    second, second_notation = read_grid(after, list(old), notes, reading)
    spellings = {fold(name): name for name in first}
    second = second.rename(columns=lambda name: spellings.get(fold(name), name))
    if absent := [name for name in [*old, key] if name is not None and name not in second]:
        raise ValueError(f"{after} lacks {listing(absent)}, which {before} has; add or --ignore it")
    if key is not None:
        second = second.loc[_partners(as_text(first[key]), as_text(second[key]), before, after)]
    else:
        unread = [n for n in first if n not in old and n in second and is_readable(first[n])]
        _check_order(first[unread], second[unread], before, after)

    new, movable = {}, {}
    for name, cells in old.items():
        with _blaming(after):
            later = _like(cells, second[name], second_notation).set_axis(cells.index)
        blank = cells.isna() | later.isna()
        if lost := int((cells.isna() != later.isna()).sum()):
            notes.append(BehaviourRemark.EMPTY_IN_ONE_FILE(name=name, count=lost))
        same = blank | _same(cells, later) | (name in fixed)
        new[name] = cells.where(same, later)
        if not same.all():
            movable[name] = _rule(pd.concat([cells, new[name]]))
    if not movable:
        raise ValueError(f"nothing that people may change differs between {before} and {after}")
    notes = list(dict.fromkeys(notes))
    return Moves(pd.DataFrame(old), pd.DataFrame(new), verdicts, first_notation, movable, notes)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None


def _partners(first: pd.Series, second: pd.Series, before: Path, after: Path) -> pd.Index:
    """The line of the second file that has each line of the first's identifier."""
    ours, theirs = (cells.map(_identity) for cells in (first, second))
    for path, cells, keys, others in (before, first, ours, theirs), (after, second, theirs, ours):
        for broken, reason in (
            (keys == "", "is empty"),
            (keys.duplicated(), "is used twice"),
            (~keys.isin(others), "is not in the other file"),
        ):
            if broken.any():
                line = broken.idxmax()
                raise ValueError(
                    f"{path}, line {line}: {cells.name} {cells[line]!r} {reason} "
                    f"({broken.sum():,} such lines); each person needs one line in each file"
                )
    return second.index[pd.Index(theirs).get_indexer(ours)]


def _identity(text: str) -> str:
    # Long runs of digits would lose their last ones as floating-point numbers.
    text = fold(text)
    return str(int(text)) if text.isdecimal() else as_label(text)


def _check_order(first: pd.DataFrame, second: pd.DataFrame, before: Path, after: Path) -> None:
    """Refuse to pair by order if the lengths, or any identifiers, say that it would be wrong."""
    advice = "pair the rows with --id COL"
    if len(first) != len(second):
        raise ValueError(
            f"{before} has {len(first):,} rows and {after} has {len(second):,}; they must hold "
            f"the same people, in the same order unless you {advice}"
        )
    for name in first:
        ours, theirs = (as_text(frame[name]).map(_identity).to_numpy() for frame in (first, second))
        if len(set(ours)) == len(ours) and set(ours) == set(theirs) and (ours != theirs).any():
            raise ValueError(f"{name!r} is in another order in {after}; {advice}")


def _like(before: pd.Series, cells: pd.Series, notation: Notation) -> pd.Series:
    """A grid's cells as the kind of column that `before` is."""
    if is_number(before):
        return as_numbers(cells, notation, insist=True)
    cells, levels = as_levels(cells), before.dropna().unique()
    places = places_among(cells, levels)
    strange = cells.notna() & np.isnan(places)
    reason = "is a category that nobody had before, so its effect on the score is unknown"
    if strange.any():
        line = strange.idxmax()
        raise ValueError(f"line {line}, column {cells.name!r}: {cells[line]!r} {reason}")
    known = levels.take(np.nan_to_num(places, nan=-1).astype(int), allow_fill=True)
    return pd.Series(known, cells.index, name=cells.name)


def _same(before: pd.Series, after: pd.Series) -> pd.Series:
    if is_number(before):
        return (after - before).abs() <= _ROUNDING * before.std(ddof=0)
    return (before == after).fillna(False).astype(bool)


def _rule(cells: pd.Series) -> Column:
    counted = is_number(cells) and may_be_codes(cells) and (cells.dropna() % 1 == 0).all()
    return Column(np.nanmin(cells), np.nanmax(cells), whole=True) if counted else Column()
