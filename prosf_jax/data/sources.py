"""From a file, be it text, a workbook or Parquet, to numbered lines of text cells."""

import codecs
import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

MOST_BYTES = 2**30  # Once unpacked.
MOST_COLUMNS = 5_000
MOST_CELLS = 100_000_000

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}

Lines = dict[int, list[str]]


def read_lines(path: Path, sheet: str | None, notes: list[str]) -> tuple[Lines, str]:
    """The stripped cells of each line that is not empty, and their delimiter, if they had one."""
    raw = _unpacked(path)
    workbook, delimiter = raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")), ""
    if workbook:
        rows = _workbook(path, raw, sheet, notes)
    elif sheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    elif raw.startswith(b"PAR1"):
        rows = _parquet(path, raw)
    else:
        text = decode(path, raw, notes)
        delimiter = max(_DELIMITERS, key=lambda mark: _regularity(text, mark))
        if text[:4].lower() == "sep=" and text[4:5] in _DELIMITERS:  # Excel's hint.
            delimiter, text = text[4], text[5:]
        if delimiter != ",":
            notes.append(f"Columns are separated by {_DELIMITERS[delimiter]}.")
        rows = _delimited(text, delimiter)
    lines, cells = {}, 0
    for number, row in rows:
        lines[number], cells = row, cells + len(row)
        _check_size(path, len(row), cells)
    return lines, delimiter


def _check_size(path: Path, columns: int = 0, cells: int = 0, size: int = 0) -> None:
    limits = (
        (size, MOST_BYTES, "bytes"),
        (columns, MOST_COLUMNS, "columns"),
        (cells, MOST_CELLS, "cells"),
    )
    for found, most, unit in limits:
        if found > most:
            raise ValueError(f"{path} has more than the limit of {most:,} {unit}; use a part of it")


def _unpacked(path: Path) -> bytes:
    _check_size(path, size=path.stat().st_size)
    raw = path.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
        _check_size(path, size=len(raw))
    return raw


def decode(path: Path, raw: bytes, notes: list[str]) -> str:
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not wide and b"\0" in raw[:4096]:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 with a mark, or Windows-1252")
    try:
        return raw.decode("utf-16" if wide else "utf-8-sig").rstrip("\x1a")
    except UnicodeDecodeError:
        if wide:
            raise ValueError(f"{path} is damaged UTF-16 text; save it again") from None
        notes.append("The file is not UTF-8, so it was read as Windows-1252.")
        return raw.decode("cp1252", errors="replace")


def _delimited(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}; look for an unclosed quote") from None


def _regularity(text: str, delimiter: str) -> tuple[bool, bool, int, int]:
    """How well `delimiter` cuts the first lines into a table. Spaces are the last resort."""
    widths = [len(cells) for _, cells in islice(_delimited(text[:131_072], delimiter), 200)]
    width, times = Counter(widths or [0]).most_common(1)[0]
    return width > 1, delimiter != " ", times, width


def _spelt(rows: Iterable[Iterable[object]]) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(rows, start=1):
        cells = ["" if cell is None else str(cell).strip() for cell in row]
        if any(cells):
            yield number, [cell.removesuffix(".0") for cell in cells]


def _workbook(
    path: Path, raw: bytes, sheet: str | None, notes: list[str]
) -> Iterator[tuple[int, list[str]]]:
    try:
        if raw.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
            _check_size(path, size=sum(member.file_size for member in members))
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
        chosen = [name for name in names if sheet is None or name.casefold() == sheet.casefold()]
        if len(chosen) != 1:
            wanted = "" if sheet is None else f", and none called {sheet!r}"
            raise ValueError(f"{path} has the filled sheets {names}{wanted}; pass --sheet NAME")
        notes.append(f"Read the sheet {chosen[0]!r}.")
        return _spelt(book.get_sheet_by_name(chosen[0]).to_python(skip_empty_area=False))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a workbook that can be read: {error}") from None


def _parquet(path: Path, raw: bytes) -> Iterator[tuple[int, list[str]]]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise ValueError(
            f"{path} is Parquet; pip install 'prosf-jax[parquet]' to read it"
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(raw))
        _check_size(
            path, file.metadata.num_columns, file.metadata.num_columns * file.metadata.num_rows
        )
        table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"{path} is a damaged Parquet file: {error}") from None
    # An unnamed index gets the empty name that it has in a CSV file.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return _spelt(chain([names], zip(*(c.to_pylist() for c in table.columns), strict=True)))
