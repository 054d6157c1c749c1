"""Numbers as people write them: with signs, units, grouping and either decimal mark."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax._text import fold
from prosf_jax.data.reading.cells import (
    Texts,
    bad_cell,
    distinct,
    fold_all,
    is_readable,
    is_stored_number,
    matches,
    refuse_repeated_header,
    strings,
)
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import FileRemark

_CURRENCIES = "usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|brl|zar|kr\\.?|z\u0142"
_UNIT = f"(?:(?:us|[acr])?\\$|[\u00a3\u00a5\u20a0-\u20bf%]|{_CURRENCIES})"
_NUMERAL = (
    rf"^'?(?P<lead>[-+( ]*(?P<before>{_UNIT})?[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?:e(?P<power>[+-]?\d{1,9}))?"
    rf"(?P<tail> ?-? ?(?P<after>{_UNIT})?\)?)$"
)
_FORMS = {  # The digits of a number, for each decimal mark.
    mark: rf"^(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})(?:[{mark}]\d*)?$"
    for mark, other in (".,", ",.")
}
_SIGNS = {"\u2212": "-", "\u2013": "-", "\u2019": "'"}
USUAL_EMPTY = ("", "?", "NA", "N/A", "NULL", "null")
_COMMA_GROUPS = r"^(?:(?:us|[ac])?\$|£|¥|usd|gbp)$"  # Such money never has three decimals.
_CORRECT = "correct that cell"
_SAMPLE = 2000
_LARGEST = 1e30


class Notation(NamedTuple):
    """How a file writes numbers."""

    decimal: str | None = None  # The decimal mark, if it is known.
    stated: bool = False  # Whether a person said so.
    plain: bool = True  # Whether 1.234 may be taken at face value.


class _Numerals:
    """Texts split into the groups of `_NUMERAL`. `fits[mark]` says which are numbers with it."""

    def __init__(self, text: pa.Array) -> None:
        for sign, plain in _SIGNS.items():
            text = pc.replace_substring(text, sign, plain)
        groups = pc.extract_regex(text, _NUMERAL)
        self.parts = parts = dict(zip(groups.type.names, groups.flatten(), strict=True))
        self.units = pc.if_else(pc.equal(parts["before"], ""), parts["after"], parts["before"])
        closed = np.asarray(pc.equal(pc.count_substring(text, "("), pc.count_substring(text, ")")))
        self.fits = {mark: closed & matches(parts["digits"], form) for mark, form in _FORMS.items()}
        self.valid = self.fits["."] | self.fits[","]

    def fit_only(self, mark: str) -> np.ndarray:
        return self.fits[mark] & ~self.fits["," if mark == "." else "."]

    def values(self, mark: str) -> np.ndarray:
        """A percentage goes into the exponent, so that 1.1% is rounded once and equals 0.011."""
        digits = pc.replace_substring_regex(self.parts["digits"], rf"[^\d{mark}]", "")
        digits = pc.replace_substring(digits, mark, ".")
        power = pc.if_else(pc.equal(self.parts["power"], ""), "0", self.parts["power"])
        power = pc.utf8_ltrim(power, "+").cast(pa.int64()).to_numpy()
        power = np.where(matches(self.units, "%"), power - 2, power)
        text = pc.binary_join_element_wise(digits, pa.array(power).cast(pa.string()), "e")
        negative = matches(self.parts["lead"], r"[-(]") | matches(self.parts["tail"], "-")
        return np.where(negative, -1.0, 1.0) * text.cast(pa.float64()).to_numpy()


def is_numeral(text: str) -> bool:
    """Whether one folded cell is a number, with either decimal mark."""
    match = re.match(_NUMERAL, text.translate(str.maketrans(_SIGNS)), re.ASCII)
    if not match or text.count("(") != text.count(")"):
        return False
    return any(re.match(form, match["digits"]) for form in _FORMS.values())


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
            if delimiter and matches(strings(cells[:100]), r"\.(?:\d\d?|\d{4,})$|^-?0\.").any():
                shown.add(".")
        elif is_readable(cells):
            spellings, _ = distinct(_written_text(cells))
            numerals = _Numerals(fold_all(spellings).drop_null())
            if numerals.valid.sum() >= 0.8 * len(numerals.valid):
                shown.update(mark for mark in _FORMS if numerals.fit_only(mark).any())
    if shown == {","}:
        notes.append(FileRemark.DECIMAL_COMMAS())
    return Notation(shown.pop() if len(shown) == 1 else None, plain=delimiter != ";")


def _written_text(cells: pd.Series) -> Texts:
    """With "" for any stored numbers, which are never parsed again."""
    if cells.dtype == object:
        cells = cells.mask(cells.map(is_stored_number).astype(bool), "")
    return strings(cells)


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
        raise bad_cell(cells, huge, f"is too large; {_CORRECT}")
    return pd.Series(values, cells.index, name=cells.name, copy=False)


def _plain(text: Texts, notation: Notation) -> np.ndarray | None:
    """The quick way, for a column of bare digits and the file's own decimal mark."""
    if notation.decimal == "," or not (notation.decimal or notation.plain):
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".") if notation.decimal else text
    if matches(text[:100], r"^[a-mo-zA-MO-Z]").any():  # Words, on which a cast is slow to fail.
        return None
    with suppress(pa.ArrowInvalid):
        return np.asarray(text.cast(pa.float64()))
    with suppress(pa.ArrowInvalid):
        text = pc.if_else(pc.is_in(text, pa.array(USUAL_EMPTY)), None, text)
        return np.asarray(text.cast(pa.float64()))
    return None


def _parsed(cells: pd.Series, notation: Notation, insist: bool) -> np.ndarray | None:
    sample = cells[:: 1 + len(cells) // _SAMPLE]
    if len(sample) < len(cells) and not insist and matches(strings(sample), r"^\pL\D*$").all():
        return None  # Words throughout, so the rest need not be looked at.
    stored = np.full(len(cells), np.nan)
    if cells.dtype == object:
        stored = np.array([cell if is_stored_number(cell) else np.nan for cell in cells], float)
    spellings, spelling_of_row = distinct(_written_text(cells))
    texts, text_of_spelling = distinct(fold_all(spellings))
    places = text_of_spelling[spelling_of_row]  # In `texts`, or -1 for a row that has none.
    numerals = _Numerals(texts)

    def rows(of_texts: np.ndarray) -> np.ndarray:
        return np.append(of_texts, False)[places]

    if (words := ~numerals.valid).any():
        numbers = numerals.valid.sum() + len(np.unique(stored[~np.isnan(stored)]))
        heading = rows(np.asarray(pc.equal(texts, fold(str(cells.name)))) & words)
        if numbers:
            refuse_repeated_header(cells, heading)
        if insist or _are_mistakes(texts.filter(words), rows(words), numbers):
            advice = _CORRECT if insist else "correct or empty that cell, or leave the column out"
            raise bad_cell(cells, rows(words), f"is not a number; {advice}")
        return None
    mark = _decimal_mark(numerals, notation)
    if mark is None:
        doubtful = matches(numerals.parts["digits"], "," if notation.plain else "[.,]")
        if doubtful.any():
            advice = "pass --decimal point or --decimal comma"
            fault = f"could hold a thousands separator or a decimal mark; {advice}"
            raise bad_cell(cells, rows(doubtful), fault)
    elif (others := ~numerals.fits[mark]).any():
        raise bad_cell(cells, rows(others), f"does not have the decimal mark {mark!r}; {_CORRECT}")
    values = numerals.values(mark or ".")
    units = np.asarray(numerals.units)
    # Among percentages, a bare number other than 0 counts as being in another unit.
    measured = (units != "") | ((values != 0) & (units == "%").any())
    if measured.any() and (mixed := measured & (units != units[measured][0])).any():
        reason = f"is not in the unit of {texts[measured.argmax()].as_py()!r}"
        raise bad_cell(cells, rows(mixed), f"{reason}; write the column in one unit")
    return np.where(places < 0, stored, np.append(values, np.nan)[places])


def _are_mistakes(words: pa.Array, rows: np.ndarray, numbers: int) -> bool:
    """Whether words among this many distinct numbers are typing errors, and not levels."""
    levels = len(words) + numbers
    if levels > 10:
        return len(words) <= 0.2 * levels
    # A few levels, such as 1, 2, 3 and "4+", are a category even if most are numbers.
    rare = len(rows) >= 20 and rows.sum() <= max(1, len(rows) / 100)
    return rare and numbers >= 3 and not matches(words, r"\d").any()


def _decimal_mark(numerals: _Numerals, notation: Notation) -> str | None:
    if notation.stated:
        return notation.decimal
    votes = {mark: numerals.fit_only(mark).sum() for mark in ",."}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return "." if matches(numerals.units, _COMMA_GROUPS).any() else notation.decimal
