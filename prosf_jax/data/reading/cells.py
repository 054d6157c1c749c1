"""A grid's columns as text: empty cells, dates, errors and levels.

A column holds text, numbers, or as objects both. The work is done on its distinct values.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax._text import EMPTY, fold
from prosf_jax.data.schema.columns import is_number

TEXT = pd.ArrowDtype(pa.string())

_MONTH = r"(?:jan|feb|m\S{1,2}r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY, _TIME = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"\d{1,2}:\d\d.*"
_DATE = (
    rf"^(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){{1,2}}"
    rf"|{_DAY}[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}})(?:,?[ t]{_TIME})?$"
)
_ERROR = r"^(?:#\pL[\pL/0]*[!?]|#{3,}|err:\d{3})$"  # As #REF!, in any language.


def is_stored_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def spelt(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return text.removesuffix(".0") if is_stored_number(cell) else text


def is_readable(cells: pd.Series) -> bool:
    """Whether it holds numbers or text, and not durations, bytes or lists."""
    return (
        is_number(cells) or cells.dtype in (object, TEXT) or isinstance(cells.dtype, pd.StringDtype)
    )


def is_blank(cells: pd.Series) -> np.ndarray:
    if is_number(cells) or not is_readable(cells):
        return cells.isna().to_numpy()
    return pc.equal(strings(cells), "").to_numpy(zero_copy_only=False)


def strings(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    """As text, with "" for an empty cell."""
    if not is_readable(cells):
        raise ValueError(f"{cells.name!r} holds durations, bytes or lists, not numbers or text")
    array = pa.array(cells.map(spelt) if cells.dtype == object else cells, from_pandas=True)
    return pc.fill_null(array.cast(pa.string()), "")


def as_text(cells: pd.Series) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(strings(cells)), cells.index, name=cells.name)


def whole(text: pa.Array | pa.ChunkedArray) -> pa.Array:
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def distinct(text: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct values in order of appearance, and each cell's index into them, or -1."""
    encoded = whole(text).dictionary_encode()
    return encoded.dictionary, pc.fill_null(encoded.indices, -1).to_numpy()


def fold_all(text: pa.Array) -> pa.Array:
    """`fold` of each, and null where that is empty."""
    irregular = pc.match_substring_regex(text, r"[^ -~]|  |^ | $")
    same = pa.array(map(fold, text.filter(irregular).to_pylist()), pa.string())
    same = pc.replace_with_mask(pc.ascii_lower(text), irregular, same)
    return pc.if_else(pc.is_in(same, pa.array(sorted(EMPTY))), None, same)


def map_distinct(function: Callable[[pa.Array], pa.Array], cells: pd.Series) -> pd.Series:
    values, places = distinct(strings(cells))
    mapped = pd.array(function(values).take(places), "string[pyarrow]")
    return pd.Series(mapped, cells.index, name=cells.name)


def folded(cells: pd.Series) -> pd.Series:
    """Cells without their differences of case and spacing, and missing where they are empty."""
    return map_distinct(fold_all, cells)


def as_levels(cells: pd.Series) -> pd.Series:
    """In the commonest spelling of each level, and missing where they are empty."""
    values, places = distinct(strings(cells))
    same = fold_all(values)
    if (errors := matches(same, _ERROR)).any():
        line = cells.index[np.argmax(errors[places])]
        raise ValueError(
            f"line {line}, column {cells.name!r}: {cells[line]!r} is a spreadsheet's error; "
            "correct or empty that cell, or leave the column out"
        )
    _, level = distinct(pc.utf8_rtrim(same, "."))
    order = np.argsort(-np.bincount(places), kind="stable")
    levels, first = np.unique(level[order], return_index=True)
    commonest = pa.array(order[first][np.searchsorted(levels, level)], mask=level < 0)
    spellings = values.take(commonest).take(places)
    return pd.Series(pd.array(spellings, "string[pyarrow]"), cells.index, name=cells.name)


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    found = pc.fill_null(pc.match_substring_regex(text, pattern), False)
    return found.to_numpy(zero_copy_only=False)


def is_date(cells: pd.Series) -> bool:
    """Whether every cell that is not empty is one. The first few settle most columns."""
    if is_number(cells):
        return False
    for part in cells[:100], cells:
        known = fold_all(distinct(strings(part))[0]).drop_null()
        if not matches(known, _DATE).all():
            return False
    return len(known) > 0
