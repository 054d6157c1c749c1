"""A grid's columns as text: empty cells, dates, errors and levels.

A column holds text, numbers, or as objects both. The work is done on its distinct values.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax._text import EMPTY, fold
from prosf_jax.data.schema.columns import is_number

TEXT = pd.ArrowDtype(pa.string())
Texts: TypeAlias = pa.Array | pa.ChunkedArray

_MONTH = r"(?:jan|feb|m\S{1,2}r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_TIME = r"\d{1,2}:\d\d.*"
_DATE = (
    rf"^(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){{1,2}}"
    rf"|{_DAY}[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}})(?:,?[ t]{_TIME})?$"
)
MONTH_AND_YEAR = rf"^{_MONTH}[- /,']*(?:\d\d){{1,2}}$"
_NUMBERED_MONTH = r"^(?:(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d)$"
_ERROR = r"^(?:#\pL[\pL/0]*[!?]|#{3,}|err:\d{3})$"  # As #REF!, in any language.


def is_stored_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def spelt(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return _in_full(text).removesuffix(".0") if is_stored_number(cell) else text


def _in_full(number: str) -> str:
    """Without an exponent, which would spoil an identifier such as 12345678901."""
    return f"{Decimal(number):f}" if "e" in number.lower() else number


def is_readable(cells: pd.Series) -> bool:
    """Whether it holds numbers or text, and not durations, bytes or lists."""
    is_text = cells.dtype in (object, TEXT) or isinstance(cells.dtype, pd.StringDtype)
    return is_text or is_number(cells)


def is_blank(cells: pd.Series) -> np.ndarray:
    if is_number(cells) or not is_readable(cells):
        return cells.isna().to_numpy()
    return np.asarray(pc.equal(strings(cells), ""))


def strings(cells: pd.Series) -> Texts:
    """As text, with "" for an empty cell."""
    if not is_readable(cells):
        raise ValueError(f"{cells.name!r} holds durations, bytes or lists, not numbers or text")
    array = pa.array(cells.map(spelt) if cells.dtype == object else cells, from_pandas=True)
    text = pc.fill_null(array.cast(pa.string()), "")
    return map_matching(_in_full, text, r"\d[eE]") if is_number(cells) else text


def as_text(cells: pd.Series) -> pd.Series:
    return pd.Series(strings(cells), cells.index, TEXT, cells.name)


def _unchunked(text: Texts) -> pa.Array:
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def distinct(text: Texts) -> tuple[pa.Array, np.ndarray]:
    """The distinct values in order of appearance, and each cell's index into them, or -1."""
    encoded = _unchunked(text).dictionary_encode()
    return encoded.dictionary, pc.fill_null(encoded.indices, -1).to_numpy()


def map_matching(function: Callable[[str], str], text: Texts, pattern: str) -> pa.Array:
    """With `function` applied where `pattern` matches, so that few cells go through Python."""
    text = _unchunked(text)
    chosen = pc.match_substring_regex(text, pattern)
    mapped = pa.array(map(function, text.filter(chosen).to_pylist()), pa.string())
    return pc.replace_with_mask(text, chosen, mapped)


def fold_all(text: pa.Array) -> pa.Array:
    """`fold` of each, and null where that is empty."""
    lowered = pc.ascii_lower(map_matching(fold, text, r"[^ -~]|  |^ | $"))
    return pc.if_else(pc.is_in(lowered, pa.array(sorted(EMPTY))), None, lowered)


def folded(cells: pd.Series) -> pd.Series:
    """Cells without their differences of case and spacing, and missing where they are empty."""
    values, places = distinct(strings(cells))
    return pd.Series(fold_all(values).take(places), cells.index, "string[pyarrow]", cells.name)


def as_truths(cells: pd.Series) -> pd.Series | None:
    """True and False as 1 and 0; or None if it holds anything else. The first few settle most."""
    for part in cells[:100], cells:
        words = folded(part)
        if not words.dropna().isin(["true", "false"]).all():
            return None
    return (words == "true").astype("Float64").astype(float)


def as_levels(cells: pd.Series, known: Sequence[object] = ()) -> pd.Series:
    """In the commonest spelling of each level, and missing where they are empty.

    A model's `known` levels come first: they stay apart, and none of them is empty.
    """
    values, places = distinct(strings(cells))
    keys = fold_all(values)
    if (errors := matches(keys, _ERROR)).any():
        advice = "correct or empty that cell, or leave the column out"
        raise bad_cell(cells, errors[places], f"is a spreadsheet's error; {advice}")
    _, level_of_value = distinct(pc.utf8_rtrim(keys, "."))
    commonest_first = np.argsort(-np.bincount(places), kind="stable")
    levels, first = np.unique(level_of_value[commonest_first], return_index=True)
    commonest = commonest_first[first][np.searchsorted(levels, level_of_value)]
    spellings = values.take(pa.array(commonest, mask=level_of_value < 0))
    if len(known):
        exact = set(map(str, known)) - {""}
        seeming_empty = set(map(fold, exact)) & EMPTY
        kept = [text in exact or fold(text) in seeming_empty for text in values.to_pylist()]
        spellings = pc.if_else(pa.array(kept, pa.bool_()), values, spellings)
    return pd.Series(spellings.take(places), cells.index, "string[pyarrow]", cells.name)


def bad_cell(cells: pd.Series, rows: np.ndarray, fault: str) -> ValueError:
    """An error that names the first cell in the mask `rows`."""
    line = cells.index[rows.argmax()]
    cell = cells[line] if isinstance(cells[line], str) else float(cells[line])
    return ValueError(f"line {line}, column {cells.name!r}: {cell!r} {fault}")


def refuse_repeated_header(cells: pd.Series, is_own_name: np.ndarray) -> None:
    """A few cells that hold their column's name are headers. Many would be a real value."""
    if 0 < is_own_name.mean() < 0.05:
        line = cells.index[is_own_name.argmax()]
        raise ValueError(f"line {line} repeats the column names; remove it")


def matches(text: Texts, pattern: str) -> np.ndarray:
    return np.asarray(pc.fill_null(pc.match_substring_regex(text, pattern), False))


def is_date(cells: pd.Series) -> bool:
    """Whether every cell that is not empty is one. The first few settle most columns."""
    if is_number(cells):
        return False
    for part in cells[:100], cells:
        known = fold_all(distinct(strings(part))[0]).drop_null()
        if not matches(known, f"{_DATE}|{MONTH_AND_YEAR}|{_NUMBERED_MONTH}").all():
            return False
    return len(known) > 0
