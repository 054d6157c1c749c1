"""Text tables. pyarrow reads a regular one whole, and any other is checked line by line."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from prosf_jax.data.reading.sources import SAMPLE, check_size

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_CELLS_AT_ONCE = 500_000


class Delimited:
    """A `Source` whose cells are all text."""

    def __init__(self, path: Path, raw: bytes, notes: list[str]) -> None:
        decoded = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        if decoded is None:
            raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
        self._path, self._text = path, decoded.output().rstrip(b"\x1a\r\n")
        if decoded.encoding == "cp1252":
            notes.append("The file is not UTF-8, so it was read as Windows-1252.")
        head = self._text[:131_072].rpartition(b"\n")[0] or self._text[:131_072]
        self.delimiter = max(_DELIMITERS, key=lambda mark: _regularity(head, mark))
        if head[:4].lower() == b"sep=" and (hint := head[4:5].decode("latin-1")) in _DELIMITERS:
            self.delimiter, self._text = hint, self._text[5:]  # Excel's own way to say so.
        if self.delimiter != ",":
            notes.append(f"Columns are separated by {_DELIMITERS[self.delimiter]}.")
        filled = (pair for pair in _records(self._text, self.delimiter) if any(pair[1]))
        self.sample = dict(islice(filled, SAMPLE))
        check_size(path, columns=max(map(len, self.sample.values()), default=0))

    def body(self, names: list[str], first: int) -> pd.DataFrame:
        lines = 1 + (self._text.count(b"\n") or self._text.count(b"\r"))
        check_size(self._path, cells=(lines - first + 1) * len(names))
        table, index = self._regular(len(names), first), pd.RangeIndex(first, lines + 1)
        if table is None or table.num_rows != len(index):
            table, index = self._line_by_line(names, first)
        columns, self._text, table = table.columns, b"", None
        for place, column in enumerate(columns):  # In place, so that only one is held twice.
            columns[place] = pd.arrays.ArrowExtensionArray(pc.utf8_trim_whitespace(column))
        return pd.DataFrame(dict(enumerate(columns)), index=index, copy=False)

    def _regular(self, width: int, first: int) -> pa.Table | None:
        """None unless every line is one row of this width."""
        quoted, names = b'"' in self._text, list(map(str, range(width)))
        if self.delimiter == " " or (quoted and b' "' in self._text):
            return None  # pyarrow does not skip the spaces before a cell.
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(self._text),
                arrow_csv.ReadOptions(skip_rows=first - 1, column_names=names),
                arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None

    def _line_by_line(self, names: list[str], first: int) -> tuple[pa.Table, pd.Index]:
        width, lines, parts = len(names), list[int](), []
        rows = self._fitted(names, first, lines)
        while chunk := list(islice(rows, _CELLS_AT_ONCE // width)):
            parts.append([pa.array(cells, pa.string()) for cells in zip(*chunk, strict=True)])
        columns = [pa.chunked_array([part[i] for part in parts], pa.string()) for i in range(width)]
        return pa.table(columns, list(map(str, range(width)))), pd.Index(lines, int)

    def _fitted(self, names: list[str], first: int, lines: list[int]) -> Iterator[list[str]]:
        """Each row at the header's width. Its line number is appended to `lines`."""
        width, last = len(names), 0
        for line, cells in _records(self._text, self.delimiter):
            spans, last = line > last + 1, line
            if line < first or (len(cells) < max(width, 2) and not any(cells)):
                continue
            if spans and any("\n" in c and c.count(self.delimiter) >= width - 1 for c in cells):
                raise ValueError(
                    f"{self._path}: a stray quote runs rows together, up to line {line}"
                )
            if len(cells) != width and (any(cells[width:]) or any(names[len(cells) :])):
                raise ValueError(
                    f"{self._path}, line {line}: {len(cells)} cells, but the header has {width}; "
                    "complete or remove that line, or quote any cell that holds a separator"
                )
            lines.append(line)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]


def _records(text: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line on which each record ends, and its stripped cells."""
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", "ignore", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}; look for an unclosed quote") from None


def _regularity(head: bytes, delimiter: str) -> tuple[bool, bool, int, int]:
    """How well `delimiter` cuts the first lines into a table. Spaces are the last resort."""
    widths = [len(cells) for _, cells in islice(_records(head, delimiter), 200) if any(cells)]
    width, times = Counter(widths or [0]).most_common(1)[0]
    return width > 1, delimiter != " ", times, width
