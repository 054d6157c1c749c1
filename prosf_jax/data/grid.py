"""From a delimited text file to a grid of text cells."""

import codecs
import csv
import gzip
import io
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_PREAMBLE = 30  # The header is sought in this many lines.


def fold(text: str) -> str:
    """`text` without the differences of case, spacing and encoding that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def read_grid(path: Path, target: str, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """The stripped cells below the header, indexed by line number, and their delimiter.

    The header is the first line that names `target` and is about as wide as the table. Whatever
    had to be guessed is added to `notes`.
    """
    text = _decode(path, notes)
    delimiter = max(_DELIMITERS, key=lambda mark: _regularity(text, mark))
    if delimiter != ",":
        notes.append(f"Columns are separated by {_DELIMITERS[delimiter]}.")
    rows = dict(_lines(text, delimiter))
    if len(rows) < 2:
        raise ValueError(f"{path} needs a line of column names, and rows of data below it")
    top = _header_line(path, rows, target)
    names = rows[top]
    if top != next(iter(rows)):
        notes.append(f"The column names are on line {top}; the lines above it were skipped.")
    body = {line: cells for line, cells in rows.items() if line > top}
    for line, cells in body.items():
        if any("\n" in cell and cell.count(delimiter) >= len(names) - 1 for cell in cells):
            raise ValueError(f"{path}: a stray quote runs rows together, up to line {line}")
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}; "
                "complete or remove that line, or quote any cell that holds a separator"
            )
    if not body:
        raise ValueError(f"{path} has no rows below its column names")
    frame = pd.DataFrame(body.values(), index=list(body), dtype=object)
    frame = frame.reindex(columns=range(len(names))).fillna("")
    frame = frame[[i for i, name in enumerate(names) if name or frame[i].any()]]
    frame.columns = [names[i] or f"column {i + 1}" for i in frame.columns]
    for name, times in Counter(map(fold, frame.columns)).items():
        if times > 1:
            raise ValueError(f"{path} has {times} columns called {name!r}; rename or remove one")
    return frame, delimiter


def _decode(path: Path, notes: list[str]) -> str:
    raw = path.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.decompress(raw)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not wide and (b"\0" in raw[:4096] or raw.startswith((b"PK\x03\x04", b"PAR1"))):
        raise ValueError(f"{path} is not a text table; save it as CSV in UTF-8")
    try:
        return raw.decode("utf-16" if wide else "utf-8-sig").rstrip("\x1a")
    except UnicodeDecodeError:
        if wide:
            raise ValueError(f"{path} is damaged UTF-16 text; save it again") from None
        notes.append("The file is not UTF-8, so it was read as Windows-1252.")
        return raw.decode("cp1252", errors="replace")


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The number and stripped cells of each line that is not empty."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}; look for an unclosed quote") from None


def _regularity(text: str, delimiter: str) -> tuple[bool, bool, int, int]:
    """How well `delimiter` cuts the first lines into a table. Spaces are the last resort."""
    widths = [len(cells) for _, cells in islice(_lines(text[:131_072], delimiter), 200)]
    width, times = Counter(widths or [0]).most_common(1)[0]
    return width > 1, delimiter != " ", times, width


def _header_line(path: Path, rows: dict[int, list[str]], target: str) -> int:
    filled = {line: sum(map(bool, cells)) for line, cells in islice(rows.items(), _PREAMBLE)}
    wide = [line for line, count in filled.items() if 2 * count > max(filled.values())]
    for line in wide:
        if fold(target) in map(fold, rows[line]):
            return line
    raise ValueError(
        f"{path} has no column {target!r}; line {wide[0]}, which should name the columns, has "
        f"{listing(rows[wide[0]], 40)}"
    )


def listing(values: list[str], most: int = 10) -> str:
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest
