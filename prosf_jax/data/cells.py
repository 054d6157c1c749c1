"""Columns of text: empty cells, dates and labels."""

import re

import pandas as pd

from prosf_jax.data.text import EMPTY, fold

_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_MONTH = r"(?:jan|feb|m\S{1,2}r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY, _TIME = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"\d{1,2}:\d\d.*"
_DATE = (
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){{1,2}}"
    rf"|{_DAY}[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}})(?:,?[ t]{_TIME})?"
)


def folded(cells: pd.Series) -> pd.Series:
    """Cells without their differences of case and spacing, and missing where they are empty."""
    spellings = {text: fold(text) for text in cells.unique()}
    same = cells.map(spellings).astype("string")
    return same.mask(same.isin(EMPTY))


def is_date(cells: pd.Series) -> bool:
    return all(re.fullmatch(_DATE, text) for text in cells.dropna().unique())


def as_label(text: str) -> str:
    """One spelling for a label, so that 1 and 1.0 agree, as do `Yes` and `yes.`."""
    text = fold(text)
    number = re.fullmatch(_PLAIN, text.replace(",", "."))
    return f"{float(number[0]):.15g}" if number else text.rstrip(".")


def respelt(levels: pd.Series, text: pd.Series) -> pd.Series:
    """Folded `levels` in the commonest spelling that `text` has for each."""
    counts = pd.DataFrame({"level": levels, "text": text}).value_counts().reset_index()
    commonest = counts.drop_duplicates("level").set_index("level")["text"]
    return levels.map(commonest).astype("string")
