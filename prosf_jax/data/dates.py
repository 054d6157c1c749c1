"""A column of dates, by which the latest rows are held out."""

import re
import warnings

import numpy as np
import pandas as pd

from prosf_jax.data.reading.cells import as_text
from prosf_jax.data.schema.columns import is_number
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark


def latest_rows(cells: pd.Series, share: float, notes: list[Note]) -> np.ndarray:
    """A mask of about this share of the rows. One date's rows stay together."""
    times = _in_time(cells)
    if (unread := np.isnan(times)).any():
        line, shown = cells.index[unread.argmax()], as_text(cells).iloc[unread.argmax()]
        raise ValueError(
            f"line {line} has no date in {cells.name!r}, or one unlike the first ({shown!r}; "
            f"{unread.sum():,} in all); write each as 2024-03-31"
        )
    dates, counts = np.unique(times, return_counts=True)
    if len(dates) < 2:
        raise ValueError(f"every row has the same {cells.name!r}, so none is later than the rest")
    later = 1 - np.cumsum(counts)[:-1] / len(times)
    first = dates[1 + np.argmin(np.abs(later - share))]
    shown = as_text(cells).iloc[np.argmax(times == first)]
    notes.append(TableRemark.LATEST_HELD_OUT(name=cells.name, date=shown))
    return times >= first


def _in_time(cells: pd.Series) -> np.ndarray:
    """Numbers that are in the order of the dates. Years and serial numbers are that already."""
    if is_number(cells):
        return cells.to_numpy(float, na_value=np.nan)
    text = as_text(cells).astype(object)
    first = next(filter(None, text), "")
    if re.fullmatch(r"[\d.]+", first) and first.count(".") < 2:
        return pd.to_numeric(text, errors="coerce").to_numpy(float)
    if re.match(r"\d{4}-\d\d", first):
        return _parsed(text, format="ISO8601")
    if not (found := re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)", first.split(" ")[0])):
        return _parsed(text, format="mixed")
    days, mark = text.str.split(" ").str[0], found[1]
    year = "%Y" if len(found[2]) == 4 else "%y"
    orders = ("%d", "%m", year), ("%m", "%d", year)
    readings = [_parsed(days, format=mark.join(own)) for own in orders[: 1 if mark == "." else 2]]
    complete = [own for own in readings if not np.isnan(own).any()]
    if len({np.unique(own, return_inverse=True)[1].tobytes() for own in complete}) > 1:
        raise ValueError(
            f"the dates in {cells.name!r}, such as {first!r}, could begin with the day or the "
            "month; write each as 2024-03-31"
        )
    return min(readings, key=lambda own: np.isnan(own).sum())


def _parsed(text: pd.Series, format: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format=format, errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
