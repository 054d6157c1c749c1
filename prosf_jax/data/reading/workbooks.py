"""A sheet of a workbook, whose stored numbers stay numbers."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from prosf_jax.data.reading.cells import TEXT, is_stored_number, spelt
from prosf_jax.data.reading.sources import MOST_CELLS, SAMPLE, check_size
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

_Rows = Iterable[Sequence[object]]


class Workbook:
    """A `Source` of the one visible sheet that has content, or of the one that is named."""

    delimiter = ""

    def __init__(self, path: Path, raw: bytes, sheet: str | None, notes: list[Note]) -> None:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
            sheets = book.sheets_metadata
            visible = [tab.name for tab in sheets if tab.visible == SheetVisibleEnum.Visible]
            named = [name for name in book.sheet_names if name.casefold() == str(sheet).casefold()]
            read = _openpyxl_reader(raw) if _needs_openpyxl(raw) else _calamine_reader(book)
            filled = {tab: rows for tab in named or visible if (rows := _filled(path, read(tab)))}
        except (CalamineError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a workbook that can be read: {error}") from None
        if len(filled) != 1 or (sheet is not None and not named):
            wanted = "" if sheet is None else f", and none called {sheet!r}"
            raise ValueError(
                f"{path} has the filled sheets {list(filled)}{wanted}; pass --sheet NAME"
            )
        name, self._rows = filled.popitem()
        notes.append(FileRemark.SHEET(name=name))
        width = max(map(len, self._rows.values()))
        check_size(path, columns=width, cells=width * max(self._rows))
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
        columns = (_typed(pd.Series(column, lines, object)) for column in cells.T)
        return pd.DataFrame(dict(enumerate(columns)))


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers, text, or as objects a mixture of the two."""
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds and kinds <= {int, float}:
        return cells.astype(float)
    if kinds == {timedelta}:
        return pd.to_timedelta(cells)
    mixed = [cell if is_stored_number(cell) else spelt(cell) for cell in cells]
    return pd.Series(mixed, cells.index, object if kinds & {int, float} else TEXT)


def _filled(path: Path, rows: _Rows) -> dict[int, list[object]]:
    """The rows that are not empty, by number. Empty cells are None, or dropped from a row's end."""
    filled = {}
    count = 0
    for line, row in enumerate(rows, start=1):
        cells = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            filled[line] = cells
            count += len(cells)
            check_size(path, columns=len(cells), cells=count)
    return filled


def _calamine_reader(book: CalamineWorkbook) -> Callable[[str], _Rows]:
    def read(name: str) -> _Rows:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.to_python(skip_empty_area=False)

    return read


def _openpyxl_reader(raw: bytes) -> Callable[[str], _Rows]:
    import openpyxl  # Only now, since it is slow to import and to read.

    book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)

    def read(name: str) -> _Rows:
        if name not in [sheet.title for sheet in book.worksheets]:
            return []  # A chart.
        book[name].reset_dimensions()
        return book[name].iter_rows(values_only=True)

    return read


def _needs_openpyxl(raw: bytes) -> bool:
    """calamine reads an error as an empty cell, and allocates the whole rectangle of a sheet."""
    if not raw.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(raw))
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            xml = archive.read(name)
            last = re.match(rb'<row [^>]*?r="(\d+)', xml[xml.rfind(b"<row ") :][:200])
            # Columns from AAA on are too many, and in a long sheet so are those from AA to ZZ.
            is_long = last is not None and 702 * int(last[1]) > MOST_CELLS / 4
            if b't="e"' in xml or re.search(rb' r="[A-Z]{%d}' % (2 if is_long else 3), xml):
                return True
    return False
