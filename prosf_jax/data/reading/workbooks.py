"""A sheet of a workbook, whose stored numbers stay numbers."""

import io
import re
import zipfile
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from prosf_jax.data.reading.cells import TEXT, is_stored_number, spelt
from prosf_jax.data.reading.sources import MOST_CELLS, SAMPLE, check_size
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

Cells = dict[int, Sequence[Any]]
"""Each row that is not empty, by its number."""


class Workbook:
    """A `Source` of the one visible sheet that has content, or of the one that is named."""

    delimiter = ""

    def __init__(self, path: Path, raw: bytes, sheet: str | None, notes: list[Note]) -> None:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
            seen = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            named = [name for name in book.sheet_names if name.casefold() == str(sheet).casefold()]
            read = _stream(path, raw) if _needs_streaming(raw) else _whole(path, book)
            filled = {name: rows for name in named or seen if (rows := read(name))}
        except (CalamineError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a workbook that can be read: {error}") from None
        if len(filled) != 1 or (sheet is not None and not named):
            wanted = "" if sheet is None else f", and none called {sheet!r}"
            raise ValueError(
                f"{path} has the filled sheets {list(filled)}{wanted}; pass --sheet NAME"
            )
        ((name, self._rows),) = filled.items()
        notes.append(FileRemark.SHEET(name=name))
        width = max(map(len, self._rows.values()))
        check_size(path, width, width * max(self._rows))
        self.sample = {
            line: [*map(spelt, row), *[""] * (width - len(row))]
            for line, row in islice(self._rows.items(), SAMPLE)
        }

    def body(self, names: list[str], first: int, verbatim: Collection[int]) -> pd.DataFrame:
        lines = pd.RangeIndex(first, max(self._rows) + 1)
        cells = np.full((len(lines), len(names)), None, object)
        for line, row in self._rows.items():
            if line >= first:
                cells[line - first, : len(row)] = row
        return pd.DataFrame(
            {place: _typed(pd.Series(own, lines, object)) for place, own in enumerate(cells.T)}
        )


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers, text, or as objects a mixture of the two."""
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds and kinds <= {int, float}:
        return cells.astype(float)
    if kinds == {timedelta}:
        return pd.to_timedelta(cells)
    mixed = [cell if is_stored_number(cell) else spelt(cell) for cell in cells]
    return pd.Series(mixed, cells.index, object if kinds & {int, float} else TEXT)


def _filled(path: Path, rows: Iterable[Sequence[Any]]) -> Cells:
    """With None for an empty cell, and none of those at the end of a row."""
    filled, count = Cells(), 0
    for line, row in enumerate(rows, start=1):
        cells = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            filled[line], count = cells, count + len(cells)
            check_size(path, len(cells), count)
    return filled


def _whole(path: Path, book: CalamineWorkbook) -> Any:  # noqa: ANN401
    return lambda name: _filled(path, book.get_sheet_by_name(name).to_python(skip_empty_area=False))


def _stream(path: Path, raw: bytes) -> Any:  # noqa: ANN401
    import openpyxl  # Only now, since it is slow to import and to read.

    book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)

    def read(name: str) -> Cells:
        if name not in [sheet.title for sheet in book.worksheets]:
            return {}  # A chart.
        book[name].reset_dimensions()
        return _filled(path, book[name].iter_rows(values_only=True))

    return read


def _needs_streaming(raw: bytes) -> bool:
    """calamine reads an error as an empty cell, and allocates the whole rectangle of a sheet."""
    if not raw.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(raw))
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            xml = archive.read(name)
            last = re.match(rb'<row [^>]*?r="(\d+)', xml[xml.rfind(b"<row ") :][:200])
            far = last is not None and 702 * int(last[1]) > MOST_CELLS / 4
            if b't="e"' in xml or re.search(rb' r="[A-Z]{%d}' % (2 if far else 3), xml):
                return True
    return False
