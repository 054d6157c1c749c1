"""Finding the line that names a table's columns, among its first lines."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from prosf_jax._text import EMPTY, fold, listing, position
from prosf_jax.data.reading.numbers import is_numeral
from prosf_jax.data.reading.sources import Lines
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

_PREAMBLE = 30  # The header is sought in this many lines.


class Reading(NamedTuple):
    """What a person has said about a file. None leaves it to be guessed."""

    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    subheadings: bool = True  # Whether a line of words below the header may be skipped.


def find_header(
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
