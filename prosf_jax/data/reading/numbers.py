"""Numbers as people write them: with signs, units, grouping and either decimal mark."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax._text import fold
from prosf_jax.data.reading.cells import (
    distinct,
    fold_all,
    is_readable,
    is_stored_number,
    matches,
    strings,
)
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

_CODES = "usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|brl|zar|kr\\.?|z\u0142"
_UNIT = f"(?:(?:us|[acr])?\\$|[\u00a3\u00a5\u20a0-\u20bf%]|{_CODES})"
_NUMERAL = (
    rf"^'?(?P<lead>[-+( ]*(?P<before>{_UNIT})?[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?:e(?P<power>[+-]?\d{1,9}))?"
    rf"(?P<tail> ?-? ?(?P<after>{_UNIT})?\)?)$"
)
_FORMS = {
    mark: rf"^(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})(?:[{mark}]\d*)?$"
    for mark, other in (".,", ",.")
}
_SIGNS = {"\u2212": "-", "\u2013": "-", "\u2019": "'"}
USUAL_EMPTY = ("", "?", "NA", "N/A", "NULL", "null")
_COMMA_GROUPS = r"^(?:(?:us|[ac])?\$|£|¥|usd|gbp)$"  # Such money never has three decimals.
_SAMPLE = 2000
_LARGEST = 1e30


class Notation(NamedTuple):
    """A file's decimal mark, if it is known, and whether `1.234` may be taken at face value."""

    decimal: str | None = None
    stated: bool = False
    plain: bool = True


class _Numerals(NamedTuple):
    """Texts in their parts. `marks[m]` says which are numbers if the decimal mark is m."""

    parts: dict[str, pa.Array]
    marks: dict[str, np.ndarray]

    @staticmethod
    def of(text: pa.Array) -> "_Numerals":
        for sign, plain in _SIGNS.items():
            text = pc.replace_substring(text, sign, plain)
        found = pc.extract_regex(text, _NUMERAL)
        parts = dict(zip(found.type.names, found.flatten(), strict=True))
        closed = pc.equal(pc.count_substring(text, "("), pc.count_substring(text, ")"))
        closed = pc.fill_null(closed, False).to_numpy(zero_copy_only=False)
        return _Numerals(
            parts, {m: closed & matches(parts["digits"], f) for m, f in _FORMS.items()}
        )

    @property
    def valid(self) -> np.ndarray:
        return self.marks["."] | self.marks[","]

    def only(self, mark: str) -> np.ndarray:
        return self.marks[mark] & ~self.marks["," if mark == "." else "."]

    @property
    def units(self) -> pa.Array:
        return pc.if_else(
            pc.equal(self.parts["before"], ""), self.parts["after"], self.parts["before"]
        )

    def values(self, mark: str) -> np.ndarray:
        """Each is rounded once, so that 1.1% is the same number as 0.011."""
        digits = pc.replace_substring_regex(self.parts["digits"], rf"[^\d{mark}]", "")
        power = pc.utf8_ltrim(
            pc.if_else(pc.equal(self.parts["power"], ""), "0", self.parts["power"]), "+"
        )
        power = pa.array(power.cast(pa.int64()).to_numpy() - 2 * matches(self.units, "%"))
        text = pc.binary_join_element_wise(
            pc.replace_substring(digits, mark, "."), power.cast(pa.string()), "e"
        )
        negative = matches(self.parts["lead"], r"[-(]") | matches(self.parts["tail"], "-")
        return np.where(negative, -1.0, 1.0) * text.cast(pa.float64()).to_numpy()


def is_numeral(text: str) -> bool:
    """Of one folded cell."""
    found = re.match(_NUMERAL, text.translate(str.maketrans(_SIGNS)), re.ASCII)
    closed = text.count("(") == text.count(")")
    return bool(
        found and closed and any(re.match(form, found["digits"]) for form in _FORMS.values())
    )


def notation_of(
    grid: pd.DataFrame, delimiter: str, stated: str | None, notes: list[Note]
) -> Notation:
    """The decimal mark that the first rows of text show, if they agree."""
    if stated is not None:
        return Notation(stated, stated=True)
    shown: set[str] = set()
    for _, cells in grid.head(_SAMPLE).items():
        if is_number(cells):
            # A fraction that cannot be a group of thousands shows the point that a text file had.
            digits = strings(cells[:100]) if delimiter else pa.array([], pa.string())
            shown.update("." if matches(digits, r"\.(?:\d\d?|\d{4,})$|^-?0\.").any() else "")
        elif is_readable(cells):
            numerals = _Numerals.of(fold_all(distinct(strings(_written(cells)))[0]).drop_null())
            if numerals.valid.sum() >= 0.8 * len(numerals.valid):
                shown.update(mark for mark in _FORMS if numerals.only(mark).any())
    if shown == {","}:
        notes.append(FileRemark.DECIMAL_COMMAS())
    return Notation(shown.pop() if len(shown) == 1 else None, plain=delimiter != ";")


def _written(cells: pd.Series) -> pd.Series:
    """Without any stored numbers, which are never parsed again."""
    return (
        cells.mask(cells.map(is_stored_number).astype(bool), "") if cells.dtype == object else cells
    )


def as_numbers(cells: pd.Series, notation: Notation, *, insist: bool = False) -> pd.Series | None:
    """A grid's column as numbers, or None if it holds words, unless we `insist`.

    Numbers that cannot be read beyond doubt are refused, since as categories they would give a
    result that looks right and is not. A percentage becomes a fraction.
    """
    values: np.ndarray | None
    if is_number(cells):
        values = numbers_of(cells)
    elif cells.dtype == object or (values := _plain(strings(cells), notation)) is None:
        values = _parsed(cells, notation, insist)
    if values is None:
        return None
    if (huge := (values > _LARGEST) | (values < -_LARGEST)).any():
        raise _refusal(cells, huge, "is too large", "correct that cell")
    return pd.Series(values, cells.index, name=cells.name, copy=False)


def _plain(text: pa.Array | pa.ChunkedArray, notation: Notation) -> np.ndarray | None:
    """The quick way, for a column of bare digits and the file's own decimal mark."""
    if notation.decimal == "," or not (notation.decimal or notation.plain):
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".") if notation.decimal else text
    if matches(text[:100], r"^[a-mo-zA-MO-Z]").any():  # Words, on which a cast is slow to fail.
        return None
    try:
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            numbers = pc.if_else(pc.is_in(text, pa.array(USUAL_EMPTY)), None, text).cast(
                pa.float64()
            )
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)


def _parsed(cells: pd.Series, notation: Notation, insist: bool) -> np.ndarray | None:
    spread = cells[:: 1 + len(cells) // _SAMPLE]
    if len(spread) < len(cells) and not insist and matches(strings(spread), r"^\pL\D*$").all():
        return None  # Words throughout, so the rest need not be looked at.
    stored = np.full(len(cells), np.nan)
    if cells.dtype == object:
        stored = np.array([cell if is_stored_number(cell) else np.nan for cell in cells], float)
    spellings, places = distinct(strings(_written(cells)))
    known, same = distinct(fold_all(spellings))
    places, numerals = same[places], _Numerals.of(known)

    def rows(which: np.ndarray) -> np.ndarray:
        return np.append(which, False)[places]

    if (words := ~numerals.valid).any():
        numbers = numerals.valid.sum() + len(np.unique(stored[~np.isnan(stored)]))
        heading = rows(np.asarray(pc.equal(known, fold(str(cells.name)))) & words)
        if numbers and 0 < heading.mean() < 0.05:
            line = cells.index[heading.argmax()]
            raise ValueError(f"line {line} repeats the column names; remove it")
        if insist or _are_mistakes(known.filter(words), rows(words), numbers):
            optional = "correct or empty that cell, or leave the column out"
            advice = "correct that cell" if insist else optional
            raise _refusal(cells, rows(words), "is not a number", advice)
        return None
    mark = _decimal_mark(numerals, notation)
    if mark is None:
        doubtful = matches(numerals.parts["digits"], "," if notation.plain else "[.,]")
        if doubtful.any():
            reason = "could hold a thousands separator or a decimal mark"
            raise _refusal(cells, rows(doubtful), reason, "pass --decimal point or --decimal comma")
    elif (others := ~numerals.marks[mark]).any():
        reason = f"does not have the decimal mark {mark!r}"
        raise _refusal(cells, rows(others), reason, "correct that cell")
    values, units = numerals.values(mark or "."), numerals.units
    counted = matches(units, ".") | ((values != 0) & matches(units, "%").any())
    first = int(counted.argmax()) if counted.any() else None
    if first is not None and (mixed := counted & (np.asarray(units) != units[first].as_py())).any():
        reason = f"is not in the unit of {known[first].as_py()!r}"
        raise _refusal(cells, rows(mixed), reason, "write the column in one unit")
    return np.where(places < 0, stored, np.append(values, np.nan)[places])


def _are_mistakes(words: pa.Array, rows: np.ndarray, numbers: int) -> bool:
    """Whether words are slips in a column of this many distinct numbers, and not its levels."""
    levels = len(words) + numbers
    if levels > 10:
        return len(words) <= 0.2 * levels
    # A few levels, such as 1, 2, 3 and "4+", are a category even if most are numbers.
    rare = len(rows) >= 20 and rows.sum() <= max(1, len(rows) / 100)
    return rare and numbers >= 3 and not matches(words, r"\d").any()


def _decimal_mark(numerals: _Numerals, notation: Notation) -> str | None:
    if notation.stated:
        return notation.decimal
    votes = {mark: numerals.only(mark).sum() for mark in ",."}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return "." if matches(numerals.units, _COMMA_GROUPS).any() else notation.decimal


def _refusal(cells: pd.Series, rows: np.ndarray, reason: str, advice: str) -> ValueError:
    line = cells.index[rows.argmax()]
    cell = cells[line] if isinstance(cells[line], str) else float(cells[line])
    return ValueError(f"line {line}, column {cells.name!r}: {cell!r} {reason}; {advice}")
