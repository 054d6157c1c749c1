"""From a file to a grid: its columns under their names, as text or as the numbers it stores."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import fold, named
from prosf_jax.data.reading.cells import is_blank
from prosf_jax.data.reading.delimited import Delimited
from prosf_jax.data.reading.layout import Reading, find_header
from prosf_jax.data.reading.numbers import Notation, notation_of
from prosf_jax.data.reading.parquet import Parquet
from prosf_jax.data.reading.sources import unpacked
from prosf_jax.data.reading.workbooks import Workbook
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

GUESSED = Reading()

Source = Delimited | Workbook | Parquet
"""Its `body` gives the rows from line `first` on, indexed by line, with a numbered column for each
name. The `verbatim` columns keep their digits, even if they hold only numbers."""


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
        names, first = find_header(path, source.sample, wanted, reading, notes)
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
