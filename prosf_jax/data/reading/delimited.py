"""Text tables. pyarrow reads a regular one whole, and any other is checked line by line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from prosf_jax.data.reading.numbers import USUAL_EMPTY
from prosf_jax.data.reading.sources import SAMPLE, check_size
from prosf_jax.data.schema.columns import map_columns
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BARE = re.compile(r"|NA|-?(?:0|[1-9][0-9]{0,11})(?:\.[0-9]+)?")  # Not a code such as 007.
_CELLS_AT_ONCE = 500_000


class Delimited:
    """A `Source` of text. Columns whose first cells are bare numbers are read as numbers."""

    def __init__(self, path: Path, raw: bytes, notes: list[Note]) -> None:
        # The library's own ranking can prefer Windows-1252 to valid UTF-8 that has many symbols.
        decodings = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=np.inf)
        decoded = min(decodings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if decoded is None or str(decoded).count("\0", 0, 1000) > 50:
            raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
        self._path = path
        text = raw if decoded.encoding == "utf_8" and not decoded.bom else decoded.output()
        self._text = text.rstrip(b"\x1a")  # DOS marks the end of a file so.
        if decoded.encoding == "cp1252":
            notes.append(FileRemark.NOT_UTF8())
        head = self._text[:131_072].rpartition(b"\n")[0] or self._text[:131_072]
        self.delimiter = max(_DELIMITERS, key=lambda mark: _regularity(head, mark))
        if head[:4].lower() == b"sep=" and (hint := head[4:5].decode("latin-1")) in _DELIMITERS:
            self.delimiter = hint  # Excel states it in a first line such as "sep=;".
            self._text = self._text[5:]
        if self.delimiter != ",":
            notes.append(FileRemark.DELIMITER(delimiter=_DELIMITERS[self.delimiter]))
        filled = ((line, row) for line, row in _records(self._text, self.delimiter) if any(row))
        self.sample = dict(islice(filled, SAMPLE))
        check_size(path, columns=max(map(len, self.sample.values()), default=0))

    def body(self, names: list[str], first: int, verbatim: Collection[int]) -> pd.DataFrame:
        end = len(self._text)
        while end and self._text[end - 1] in b"\r\n":
            end -= 1
        lines = 1 + (self._text.count(b"\n", 0, end) or self._text.count(b"\r", 0, end))
        check_size(self._path, cells=(lines - first + 1) * len(names))
        numeric = self._numeric_columns(first) - set(verbatim)
        index = pd.RangeIndex(first, lines + 1)
        table = self._regular(len(names), first, end, numeric)
        if table is None and numeric:
            table = self._regular(len(names), first, end, set())
        if table is None or table.num_rows != len(index):
            table, index = self._line_by_line(names, first)
        # Dropping these, and converting in place, keeps few columns in memory twice.
        columns = table.columns
        del table, self._text

        def convert(place: int) -> None:
            if columns[place].type == pa.string():
                trimmed = pc.utf8_trim_whitespace(columns[place])
                columns[place] = pd.arrays.ArrowExtensionArray(trimmed)
            else:
                columns[place] = columns[place].to_numpy()

        map_columns(convert, range(len(columns)))
        return pd.DataFrame(dict(enumerate(columns)), index=index, copy=False)

    def _numeric_columns(self, first: int) -> set[int]:
        """The columns whose first cells are plain digits, unless decimal commas are likely."""
        rows = [cells for line, cells in self.sample.items() if line >= first]
        has_commas = any(re.search(r"\d,\d", cell) for cells in rows for cell in cells)
        if has_commas or self.delimiter == ";":
            return set()
        columns = enumerate(zip(*rows, strict=False))
        return {i for i, cells in columns if any(cells) and all(map(_BARE.fullmatch, cells))}

    def _regular(self, width: int, first: int, end: int, numeric: set[int]) -> pa.Table | None:
        """None unless every line up to byte `end` is one row of this width, with these numbers."""
        quoted = b'"' in self._text
        if self.delimiter == " " or (quoted and b' "' in self._text):
            return None  # pyarrow does not skip the spaces before a cell.
        types = {str(i): pa.float64() if i in numeric else pa.string() for i in range(width)}
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(memoryview(self._text)[:end]),
                arrow_csv.ReadOptions(skip_rows=first - 1, column_names=list(types)),
                arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted),
                arrow_csv.ConvertOptions(column_types=types, null_values=USUAL_EMPTY),
            )
        except pa.ArrowInvalid:
            return None

    def _line_by_line(self, names: list[str], first: int) -> tuple[pa.Table, pd.Index]:
        width = len(names)
        schema = pa.schema((str(i), pa.string()) for i in range(width))
        rows = self._checked_rows(names, first)
        lines: list[int] = []
        batches = []
        while chunk := dict(islice(rows, _CELLS_AT_ONCE // width)):
            lines.extend(chunk)
            batches.append(pa.record_batch(list(zip(*chunk.values(), strict=True)), schema))
        return pa.Table.from_batches(batches, schema), pd.Index(lines, int)

    def _checked_rows(self, names: list[str], first: int) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number, and its cells at the header's width."""
        width = len(names)
        previous = 0
        for line, cells in _records(self._text, self.delimiter):
            multiline = line > previous + 1
            previous = line
            if line < first or (len(cells) < max(width, 2) and not any(cells)):
                continue
            if multiline and any("\n" in c and c.count(self.delimiter) >= width - 1 for c in cells):
                raise ValueError(
                    f"{self._path}: a stray quote runs rows together, up to line {line}"
                )
            if len(cells) != width and (any(cells[width:]) or any(names[len(cells) :])):
                raise ValueError(
                    f"{self._path}, line {line}: {len(cells)} cells, but the header has {width}; "
                    "complete or remove that line, or quote any cell that holds a separator"
                )
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]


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
    """A sort key for how well `delimiter` cuts the first lines up. Spaces are the last resort."""
    widths = [len(cells) for _, cells in islice(_records(head, delimiter), 200) if any(cells)]
    width, times = Counter(widths or [0]).most_common(1)[0]
    return width > 1, delimiter != " ", times, width
