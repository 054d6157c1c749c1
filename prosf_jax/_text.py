"""Comparing and quoting what people type."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

EMPTY = frozenset(("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"))
_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"


def fold(text: str) -> str:
    """`text` without the differences of case, spacing and encoding that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", text.replace("\0", "")).split()).casefold()


def as_label(text: str) -> str:
    """One spelling for a label, so that 1 and 1.0 agree, as do `Yes` and `yes.`."""
    text = fold(text)
    number = re.fullmatch(_PLAIN, text.replace(",", "."))
    return f"{float(number[0]):.15g}" if number else text.rstrip(".")


def listing(values: Sequence[object], most: int = 10) -> str:
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest


def position(name: str) -> int | None:
    """The column that "3", "column 3", "-1" or "last" stands for."""
    if fold(name) == "last":
        return -1
    match = re.fullmatch(r"(?:column )?(-?[1-9]\d{0,3})", fold(name))
    return int(match[1]) if match else None


def named(columns: Sequence[str], name: str, verb: str) -> str:
    """The column that a person means by `name`. An error says that we cannot `verb` it."""
    place = position(name)
    for spelling in fold(name), f"column {place}":
        for column in columns:
            if fold(column) == spelling:
                return column
    if place is not None and abs(place) <= len(columns) and not fold(name).startswith("column"):
        return columns[place - 1 if place > 0 else place]
    raise ValueError(f"cannot {verb} {name!r}; the columns are {listing(list(columns), 40)}")


def column_called(columns: Iterable[str], name: str) -> str | None:
    """By exact spelling, or else regardless of case. LightGBM writes a space as an underscore."""
    names = list(columns)
    if name in names:
        return name
    loose = {fold(column.replace("_", " ")): column for column in names}
    loose |= {fold(column): column for column in names}
    return loose.get(fold(name), loose.get(fold(name.replace("_", " "))))


@contextmanager
def errors_prefixed(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}{error}") from None


def printable(text: str) -> str:
    """`text` without control characters, which a file could use to rewrite the screen."""
    return "".join(char if char.isprintable() else " " for char in text)
