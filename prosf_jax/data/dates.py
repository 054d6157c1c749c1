"""A column of dates, by which the latest rows are held out."""

import re
import warnings

import numpy as np
import pandas as pd

from prosf_jax.data.reading.cells import as_text
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark


def latest_rows(cells: pd.Series, share: float, notes: list[Note]) -> np.ndarray:
    """A mask of about this share of the rows. One date's rows stay together."""
    times = _as_times(cells)
    if (unread := np.isnan(times)).any():
        row = unread.argmax()
        raise ValueError(
            f"line {cells.index[row]} has no date in {cells.name!r}, or one unlike the first "
            f"({as_text(cells).iloc[row]!r}; {unread.sum():,} in all); write each as 2024-03-31"
        )
    dates, counts = np.unique(times, return_counts=True)
    if len(dates) < 2:
        raise ValueError(f"every row has the same {cells.name!r}, so none is later than the rest")
    share_later = 1 - np.cumsum(counts)[:-1] / len(times)
    first = dates[1 + np.argmin(np.abs(share_later - share))]
    shown = as_text(cells).iloc[np.argmax(times == first)]
    notes.append(TableRemark.LATEST_HELD_OUT(name=cells.name, date=shown))
    return times >= first


def _as_times(cells: pd.Series) -> np.ndarray:
    """Numbers that are in the order of the dates. Years and serial numbers are that already."""
    if is_number(cells):
        return numbers_of(cells)
    text = as_text(cells).astype(object)
    first = next(filter(None, text), "")
    if re.fullmatch(r"[\d.]+", first) and first.count(".") < 2:
        return pd.to_numeric(text, errors="coerce").to_numpy(float)
    if re.match(r"\d{4}-\d\d", first):
        return _parsed(text, format="ISO8601")
    match = re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)", first.split(" ")[0])
    if not match:
        return _parsed(text, format="mixed")
    days = text.str.split(" ").str[0]
    separator = match[1]
    year = "%Y" if len(match[2]) == 4 else "%y"
    readings = [_parsed(days, format=separator.join(["%d", "%m", year]))]
    if separator != ".":  # Nobody writes the month first with points.
        readings.append(_parsed(days, format=separator.join(["%m", "%d", year])))
    complete = [times for times in readings if not np.isnan(times).any()]
    rankings = {np.unique(times, return_inverse=True)[1].tobytes() for times in complete}
    if len(rankings) > 1:
        raise ValueError(
            f"the dates in {cells.name!r}, such as {first!r}, could begin with the day or the "
            "month; write each as 2024-03-31"
        )
    return min(readings, key=lambda times: np.isnan(times).sum())


def _parsed(text: pd.Series, format: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format=format, errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
