"""From a file to a grid: its columns under their names, as text or as the numbers it stores."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import EMPTY, fold, listing, named, position
from prosf_jax.data.reading.cells import is_blank
from prosf_jax.data.reading.delimited import Delimited
from prosf_jax.data.reading.numbers import Notation, is_numeral, notation_of
from prosf_jax.data.reading.parquet import Parquet
from prosf_jax.data.reading.sources import Lines, unpacked
from prosf_jax.data.reading.workbooks import Workbook
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

_PREAMBLE = 30  # The header is sought in this many lines.

Source = Delimited | Workbook | Parquet
"""Its `body` gives the rows from line `first` on, indexed by line, with a numbered column for each
name. The `verbatim` columns keep their digits, even if they hold only numbers."""


class Reading(NamedTuple):
    """What a person has said about a file. None leaves it to be guessed."""

    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    subheadings: bool = True  # Whether a line of words below the header may be skipped.


GUESSED = Reading()


def read_grid(
    path: Path,
    wanted: Sequence[str],
    notes: list[Note],
    reading: Reading = GUESSED,
    *,
    keep_empty: bool = False,
    verbatim: Sequence[str] = (),
) -> tuple[pd.DataFrame, Notation]:
    """The stripped cells below the header, indexed by line number, and how numbers are written.

    The header is the line that names most of `wanted` and is about as wide as the table. Whatever
    had to be guessed is added to `notes`. With `keep_empty`, a row whose cells are all empty stays,
    unless it only pads the end of a sheet or a text file. Columns named in `verbatim` keep their
    spelling.
    """
    source = _open(path, reading.sheet, notes)
    if isinstance(source, Parquet):
        names = source.names
        first = 2  # Rows count from line 2, as they would in a CSV file.
    else:
        names, first = _find_header(path, source.sample, wanted, reading, notes)
    shown = [name or f"column {place + 1}" for place, name in enumerate(names)]
    kept = [shown.index(named(shown, name, "keep")) for name in verbatim]
    frame = source.body(names, first, range(len(names)) if reading.decimal == "," else kept)
    frame = _without_empty_rows(frame, notes, keep_empty, padded=not isinstance(source, Parquet))
    if frame.empty:
        raise ValueError(f"{path} has no rows below its column names")
    frame = frame[[i for i, name in enumerate(names) if name or not is_blank(frame[i]).all()]]
    frame.columns = [shown[i] for i in frame.columns]
    for name, times in Counter(map(fold, frame.columns)).items():
        if times > 1:
            raise ValueError(f"{path} has {times} columns called {name!r}; rename or remove one")
    return frame, notation_of(frame, source.delimiter, reading.decimal, notes)


def _open(path: Path, sheet: str | None, notes: list[Note]) -> Source:
    raw = unpacked(path)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(path, raw, sheet, notes)
    if sheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    return Parquet(path, raw) if raw.startswith(b"PAR1") else Delimited(path, raw, notes)


def _without_empty_rows(
    frame: pd.DataFrame, notes: list[Note], keep: bool, *, padded: bool
) -> pd.DataFrame:
    empty = np.ones(len(frame), bool)
    for _, cells in frame.items():
        empty &= is_blank(cells)
        if not empty.any():
            break
    if keep:
        leading = np.logical_and.accumulate(empty)
        trailing = np.logical_and.accumulate(empty[::-1])[::-1]
        padding = (leading | trailing) & padded
        if (kept := empty & ~padding).any():
            line = frame.index[kept.argmax()]
            notes.append(FileRemark.EMPTY_ROWS(count=kept.sum(), line=line))
        empty = padding
    frame = frame[~empty] if empty.any() else frame
    if len(frame) and (skipped := frame.index[-1] - frame.index[0] + 1 - len(frame)):
        notes.append(FileRemark.SKIPPED_LINES(count=skipped))
    return frame


def _find_header(
    path: Path, rows: Lines, wanted: Sequence[str], reading: Reading, notes: list[Note]
) -> tuple[list[str], int]:
    """The column names, and the line on which the data begin."""
    if not rows or (len(rows) < 2 and reading.header is not False and not position(wanted[0])):
        raise ValueError(f"{path} needs a line of column names, and rows of data below it")
    filled = {line: sum(map(bool, cells)) for line, cells in islice(rows.items(), _PREAMBLE)}
    wide = [line for line, count in filled.items() if 2 * count > max(filled.values())]
    # A number among the data must not be taken for a column's name.
    words = {fold(name) for name in wanted if not is_numeral(fold(name))}
    matches = {line: len(words & set(map(fold, rows[line]))) for line in wide}
    top = max(wide, key=matches.__getitem__)
    if reading.header is False or not matches[top]:
        top = wide[0]
        if reading.header is None and not all(map(position, wanted)):
            raise ValueError(
                f"{path} has no column {wanted[0]!r}; line {top}, which should name the columns, "
                f"has {listing(rows[top], 40)}. If it has no names, give a column by its number"
            )
        if not (_is_heading(rows, top, first=True) if reading.header is None else reading.header):
            kind = FileRemark.NO_HEADER if top == min(rows) else FileRemark.NO_HEADER_LATE_START
            notes.append(kind(line=top))
            return [f"column {place + 1}" for place in range(len(rows[top]))], top
    if top != min(rows):
        notes.append(FileRemark.LATE_HEADER(line=top))
    second = next((line for line in rows if line > top), top)
    if reading.subheadings and second > top and _is_heading(rows, second, first=False):
        # Names such as X1 and X2 say less than those below them, unless the caller has used one.
        numbered = sum(bool(re.fullmatch(r"[a-z_ ]*\d+", fold(name))) for name in rows[top])
        if not matches[top] and 2 * numbered > filled[top] and len(rows[second]) == len(rows[top]):
            notes.append(FileRemark.LATE_HEADER(line=second))
            return rows[second], second + 1
        notes.append(FileRemark.SECOND_HEADER(line=second))
        return rows[top], second + 1
    return rows[top], top + 1


def _is_heading(rows: Lines, line: int, *, first: bool) -> bool:
    """Whether a line has words where those below have numbers, and nothing that they repeat."""
    cells = list(map(fold, rows[line]))
    below = list(islice((row for number, row in rows.items() if number > line), 200))
    columns = [{fold(row[i]) for row in below if i < len(row)} - EMPTY for i in range(len(cells))]
    if not below:
        return first and not any(map(is_numeral, cells))
    count = len(set(cells) - {""})
    if first and cells[-2:] == [str(count - 2), str(count - 1)]:  # As pandas numbers its columns.
        return cells[:2] in (["0", "1"], ["", "0"])
    pairs = [(cell, rest) for cell, rest in zip(cells, columns, strict=True) if cell not in EMPTY]
    if any(cell in rest for cell, rest in pairs):
        return False
    above_numbers = [cell for cell, rest in pairs if rest and all(map(is_numeral, rest))]
    return not any(map(is_numeral, above_numbers)) and (first or bool(above_numbers))
