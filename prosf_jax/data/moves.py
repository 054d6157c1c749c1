"""A user's two tables of the same people, before and after they could react."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, errors_prefixed, fold, listing, named
from prosf_jax.data.reading.cells import as_levels, as_text, bad_cell, is_readable
from prosf_jax.data.reading.grid import GUESSED, Reading, read_grid
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.schema.columns import Column, frame_of, is_number, places_among
from prosf_jax.data.schema.defaults import may_be_codes
from prosf_jax.data.table import read_features
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import BehaviourRemark

_OTHER_PEOPLE = "If they hold different people, use prosf monitor"
LEAST_MOVE = 1e-5  # A change of fewer standard deviations than this comes from saving the file.


@dataclass(frozen=True, eq=False)
class Moves:
    """Paired rows in their own units, indexed by their line in the first file."""

    before: pd.DataFrame
    after: pd.DataFrame
    verdicts: pd.Series  # How the classifier judged `before`.
    notation: Notation  # Of the first file.
    movable: dict[str, Column]  # The rule for each column that people changed.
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
    with errors_prefixed(f"{before}, "):
        wanted = [name for name in first if name not in unwanted and name != key]
        old = read_features(first, wanted, first_notation, notes)
    if old.empty:
        raise ValueError(f"{before} has no column left that a classifier could use")

    second, second_notation = read_grid(after, list(old), notes, reading)
    spellings = {fold(name): name for name in first}
    second = second.rename(columns=lambda name: spellings.get(fold(name), name))
    if absent := [name for name in [*old, key] if name is not None and name not in second]:
        raise ValueError(f"{after} lacks {listing(absent)}, which {before} has; add or --ignore it")
    second = second.iloc[pairing(first, second, key, list(old), before, after)]

    new = {}
    movable = {}
    for name, cells in old.items():
        with errors_prefixed(f"{after}, "):
            later = _read_like(cells, second[name], second_notation).set_axis(cells.index)
        blank = cells.isna() | later.isna()
        if lost := int((cells.isna() != later.isna()).sum()):
            notes.append(BehaviourRemark.EMPTY_IN_ONE_FILE(name=name, count=lost))
        unchanged = blank | _unchanged(cells, later) | (name in fixed)
        new[name] = cells.where(unchanged, later)
        if not unchanged.all():
            movable[name] = _rule(pd.concat([cells, new[name]]))
    if not movable:
        raise ValueError(f"nothing that people may change differs between {before} and {after}")
    notes = list(dict.fromkeys(notes))
    return Moves(old, frame_of(new), verdicts, first_notation, movable, notes)


def pairing(
    first: pd.DataFrame,
    second: pd.DataFrame,
    identifier: str | None,
    scored: Sequence[str],
    before: Path,
    after: Path,
) -> np.ndarray:
    """For each row of the first file's cells, the position of the same person in the second's."""
    if identifier is not None:
        keys = (grid[named(list(grid), identifier, "pair rows by")] for grid in (first, second))
        old, new = map(as_text, keys)
        return _partners(old, new, before, after)
    unused = [name for name in first if name in second and name not in scored]
    unused = [name for name in unused if is_readable(first[name])]
    _check_order(first[unused], second[unused], before, after)
    return np.arange(len(first))


def _partners(first: pd.Series, second: pd.Series, before: Path, after: Path) -> np.ndarray:
    first_keys = first.map(_identity)
    second_keys = second.map(_identity)
    _check_identifiers(before, first, first_keys, others=second_keys)
    _check_identifiers(after, second, second_keys, others=first_keys)
    return pd.Index(second_keys).get_indexer(first_keys)


def _check_identifiers(path: Path, cells: pd.Series, keys: pd.Series, others: pd.Series) -> None:
    faults = {
        "is empty": keys == "",
        "is used twice": keys.duplicated(),
        "is not in the other file": ~keys.isin(others),
    }
    for fault, rows in faults.items():
        if rows.any():
            line = rows.idxmax()
            raise ValueError(
                f"{path}, line {line}: {cells.name} {cells[line]!r} {fault} "
                f"(such lines: {rows.sum():,}); each person needs one line in each file. "
                f"{_OTHER_PEOPLE}"
            )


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
            f"the same people, in the same order unless you {advice}. {_OTHER_PEOPLE}"
        )
    for name in first:
        old, new = (list(map(_identity, as_text(frame[name]))) for frame in (first, second))
        if len(set(old)) == len(old) and set(old) == set(new) and old != new:
            raise ValueError(f"{name!r} is in another order in {after}; {advice}")


def _read_like(before: pd.Series, cells: pd.Series, notation: Notation) -> pd.Series:
    """A grid's cells as the kind of column that `before` is."""
    if is_number(before):
        return as_numbers(cells, notation, insist=True)
    cells = as_levels(cells)
    levels = before.dropna().unique()
    places = places_among(cells, levels, empty=-1)
    if (unseen := np.isnan(places)).any():
        fault = "is a category that nobody had before, so its effect on the score is unknown"
        raise bad_cell(cells, unseen, fault)
    known = levels.take(places.astype(int), allow_fill=True)
    return pd.Series(known, cells.index, name=cells.name)


def _unchanged(before: pd.Series, after: pd.Series) -> pd.Series:
    if is_number(before):
        return (after - before).abs() <= LEAST_MOVE * before.std(ddof=0)
    return (before == after).fillna(False).astype(bool)


def _rule(cells: pd.Series) -> Column:
    is_count = is_number(cells) and may_be_codes(cells) and (cells.dropna() % 1 == 0).all()
    return Column(np.nanmin(cells), np.nanmax(cells), whole=True) if is_count else Column()
