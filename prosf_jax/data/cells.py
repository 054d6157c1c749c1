"""From a column of text to numbers or categories."""

import re

import numpy as np
import pandas as pd

from prosf_jax.data.grid import fold

_EMPTY = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null")
_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_DECIMAL_COMMA = r"[+-]?\d*,?\d+(?:e[+-]?\d+)?"
_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_DRESSED = r"\W*(?:[a-z]{3} )?\W*\d[\d.,' \u2019]*(?:e[+-]?\d+)?[^\w+]*(?: [a-z]{3})?"
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[ t]\d.*)?"


def folded(cells: pd.Series) -> pd.Series:
    """Cells without their differences of case and spacing, and missing where they are empty."""
    spellings = {text: fold(text) for text in cells.unique()}
    same = cells.map(spellings).astype("string")
    return same.mask(same.isin(_EMPTY))


def is_date(cells: pd.Series) -> bool:
    return bool(cells.dropna().str.fullmatch(_DATE).all())


def as_numbers(cells: pd.Series, delimiter: str) -> pd.Series | None:
    """Folded cells as numbers, or None if they are words.

    Numbers that cannot be read beyond doubt are refused, since as categories they would give a
    result that looks right and is not.
    """
    known = cells.dropna().str.replace("\u2212", "-").drop_duplicates()
    plain, dressed = known.str.fullmatch(_PLAIN), known.str.fullmatch(_DRESSED)
    commas = delimiter != "," and known.str.fullmatch(_DECIMAL_COMMA).all()
    if not (plain.all() or commas):
        # A few levels, such as 1, 2, 3 and "4+", are a category even if most are numbers.
        if not dressed.all() and (dressed.mean() < 0.8 or len(known) <= 10):
            return None
        raise _refusal(cells, known[~plain], "is not a plain number like -1234.5")
    marked = known[known.str.contains("[.,]")]
    # In a file that does not use the comma as its separator, 1.234 and 1,234 may be 1234.
    doubtful = len(marked) and (delimiter == ";" or not plain.all())
    if doubtful and marked.str.fullmatch(_THOUSANDS).all():
        raise _refusal(cells, marked, "could hold a thousands separator or a decimal mark")
    text = cells.str.replace("\u2212", "-").str.replace(",", ".").fillna("nan")
    numbers = pd.Series(text.to_numpy(object).astype(float), cells.index, name=cells.name)
    if (huge := np.abs(numbers) > 1e30).any():
        raise _refusal(cells, cells[huge], "is too large")
    return numbers


def _refusal(cells: pd.Series, examples: pd.Series, reason: str) -> ValueError:
    return ValueError(
        f"line {examples.index[0]}, column {cells.name!r}: {examples.iloc[0]!r} {reason}; "
        f"write that column as plain numbers, or pass --ignore {cells.name!r}"
    )


def as_label(text: str) -> str:
    """One spelling for a label, so that 1 and 1.0 agree, as do `Yes` and `yes.`."""
    text = fold(text)
    number = re.fullmatch(_PLAIN, text.replace(",", "."))
    return f"{float(number[0]):.15g}" if number else text.rstrip(".")
