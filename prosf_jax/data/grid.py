"""From a file to a grid of text cells under their column names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from prosf_jax.data.numbers import Notation, is_numeral, notation_of
from prosf_jax.data.sources import Lines, read_lines
from prosf_jax.data.text import EMPTY, fold, listing

_PREAMBLE = 30  # The header is sought in this many lines.


class Reading(NamedTuple):
    """What a person has said about a file. None leaves it to be guessed."""

    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    subheadings: bool = True  # Whether a line of words below the header may be skipped.


GUESSED = Reading()


def read_grid(
    path: Path, wanted: Sequence[str], notes: list[str], reading: Reading = GUESSED
) -> tuple[pd.DataFrame, Notation]:
    """The stripped cells below the header, indexed by line number, and how numbers are written.

    The header is the line that names most of `wanted` and is about as wide as the table. Whatever
    had to be guessed is added to `notes`.
    """
    rows, delimiter = read_lines(path, reading.sheet, notes)
    if not rows or (len(rows) < 2 and reading.header is not False and not position(wanted[0])):
        raise ValueError(f"{path} needs a line of column names, and rows of data below it")
    names, first = _header(path, rows, wanted, reading, notes)
    body = {line: cells for line, cells in rows.items() if line >= first}
    for line, cells in body.items():
        if delimiter and any("\n" in c and c.count(delimiter) >= len(names) - 1 for c in cells):
            raise ValueError(f"{path}: a stray quote runs rows together, up to line {line}")
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}; "
                "complete or remove that line, or quote any cell that holds a separator"
            )
    if not body:
        raise ValueError(f"{path} has no rows below its column names")
    if delimiter and (blank := max(body) - min(body) + 1 - len(body)):
        notes.append(f"Lines that start no row of data ({blank:,}) were skipped.")
    frame = pd.DataFrame(body.values(), index=list(body), dtype=object)
    frame = frame.reindex(columns=range(len(names))).fillna("")
    frame = frame[[i for i, name in enumerate(names) if name or frame[i].any()]]
    frame.columns = [names[i] or f"column {i + 1}" for i in frame.columns]
    for name, times in Counter(map(fold, frame.columns)).items():
        if times > 1:
            raise ValueError(f"{path} has {times} columns called {name!r}; rename or remove one")
    return frame, notation_of(frame, delimiter, reading.decimal, notes)


def position(name: str) -> int | None:
    """The column that "3", "column 3", "-1" or "last" stands for."""
    found = re.fullmatch(r"(?:column )?(-?[1-9]\d{0,3})", fold(name))
    return -1 if fold(name) == "last" else int(found[1]) if found else None


def named(columns: Sequence[str], name: str, verb: str) -> str:
    """The column that a person means by `name`."""
    place = position(name)
    for spelling in fold(name), f"column {place}":
        for column in columns:
            if fold(column) == spelling:
                return column
    if place is not None and abs(place) <= len(columns) and not fold(name).startswith("column"):
        return columns[place - (place > 0)]
    raise ValueError(f"cannot {verb} {name!r}; the columns are {listing(list(columns), 40)}")


def _header(
    path: Path, rows: Lines, wanted: Sequence[str], reading: Reading, notes: list[str]
) -> tuple[list[str], int]:
    """The column names, and the line on which the data begin."""
    given = reading.header
    filled = {line: sum(map(bool, cells)) for line, cells in islice(rows.items(), _PREAMBLE)}
    wide = [line for line, count in filled.items() if 2 * count > max(filled.values())]
    # A number among the data must not be taken for a column's name.
    words = {fold(name) for name in wanted if not is_numeral(fold(name))}
    matches = {line: len(words & set(map(fold, rows[line]))) for line in wide}
    top = max(wide, key=matches.__getitem__)
    if given is False or not matches[top]:
        top = wide[0]
        if given is None and not all(map(position, wanted)):
            raise ValueError(
                f"{path} has no column {wanted[0]!r}; line {top}, which should name the columns, "
                f"has {listing(rows[top], 40)}. If it has no names, give a column by its number"
            )
        if not (_is_heading(rows, top, first=True) if given is None else given):
            skipped = "" if top == min(rows) else f" The data begin on line {top}."
            notes.append(f"There are no column names, so columns are numbered from 1.{skipped}")
            return [f"column {place + 1}" for place in range(len(rows[top]))], top
    if top != min(rows):
        notes.append(f"The column names are on line {top}; the lines above it were skipped.")
    second = next((line for line in rows if line > top), top)
    if reading.subheadings and second > top and _is_heading(rows, second, first=False):
        notes.append(f"Line {second} was skipped as a second row of headings.")
        return rows[top], second + 1
    return rows[top], top + 1


def _is_heading(rows: Lines, line: int, *, first: bool) -> bool:
    """Whether a line has words where those below have numbers, and nothing that they repeat."""
    cells = list(map(fold, rows[line]))
    below = list(islice((row for at, row in rows.items() if at > line), 200))
    columns = [{fold(row[i]) for row in below if i < len(row)} - EMPTY for i in range(len(cells))]
    if not below:
        return first and not any(map(is_numeral, cells))
    if first and cells[-2:] == [str(len(set(cells) - {""}) - back) for back in (2, 1)]:
        return cells[:2] in (["0", "1"], ["", "0"])  # As pandas numbers its columns.
    pairs = [(c, column) for c, column in zip(cells, columns, strict=True) if c not in EMPTY]
    numeric = [is_numeral(c) for c, column in pairs if column and all(map(is_numeral, column))]
    repeated = any(cell in column for cell, column in pairs)
    return not repeated and not any(numeric) and (first or bool(numeric))
