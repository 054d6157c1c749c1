"""What a model remembers of the rows that it was made on, and how new rows differ from those."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number, known_values, numbers_of, places_among
from prosf_jax.data.schema.defaults import Profile
from prosf_jax.data.schema.describing import rounded
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableWarning

Typical = dict[str, float | str | None]
"""A cell for each column. None stands for an empty one."""

_SAMPLE = 20_000
_FEW_ROWS = 5  # Fewer can be unusual by chance.
_FAR_FACTOR = 5


class Usual(NamedTuple):
    """A column's share of empty cells, and for a number, its 5th, 50th and 95th percentiles."""

    empty: float
    low: float | None = None
    median: float | None = None
    high: float | None = None


def sample_of(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[:: 1 + len(frame) // _SAMPLE]


def usual_values(frame: pd.DataFrame) -> dict[str, Usual]:
    usual = {}
    for name, cells in sample_of(frame).items():
        known = known_values(numbers_of(cells)) if is_number(cells) else ()
        percentiles = np.quantile(known, [0.05, 0.5, 0.95], method="nearest") if len(known) else ()
        usual[name] = Usual(round(float(cells.isna().mean()), 4), *map(float, percentiles))
    return usual


def typical_accepted(frame: pd.DataFrame, margins: np.ndarray) -> Typical:
    """Each column's median or commonest level among the accepted, or else the best tenth."""
    accepted = frame[margins >= min(0, np.quantile(margins, 0.9))]
    return {name: _typical(cells) for name, cells in accepted.items()}


def _typical(cells: pd.Series) -> float | str | None:
    if cells.isna().mean() > 0.5:
        return None
    if is_number(cells):
        return float(np.quantile(known_values(numbers_of(cells)), 0.5, method="nearest"))
    return str(cells.mode()[0])


def departures(
    frame: pd.DataFrame,
    usual: Mapping[str, Usual],
    typical: Typical,
    levels: Mapping[str, tuple[str, ...]],
    special: Mapping[str, tuple[float, ...]],
) -> Iterator[Note]:
    """Warnings of columns that are unlike those. With no `usual` values, it goes by the typical."""
    is_many = len(frame) >= _FEW_ROWS
    for name, cells in sample_of(frame).items():
        empty = float(cells.isna().mean())
        was_empty = usual[name].empty if name in usual else None
        if empty == 1 and (was_empty or 0) < 0.5 and (is_many or not was_empty):
            yield TableWarning.WHOLLY_EMPTY(name=name)
        elif is_many and was_empty is not None and empty > was_empty + 0.5:
            yield TableWarning.OFTEN_EMPTY(name=name, share=empty, usual=was_empty)
        elif name in levels:
            unknown = np.isnan(places_among(cells, levels[name], empty=0)).mean()
            if is_many and unknown > 0.5:
                yield TableWarning.UNKNOWN_LEVELS(name=name, share=unknown)
        elif is_number(cells) and empty < 1:
            values = known_values(numbers_of(cells))
            yield from _far(name, values, usual.get(name), typical.get(name))
            yield from _new_codes(cells, usual.get(name), special.get(name, ()))


def _new_codes(cells: pd.Series, usual: Usual | None, known: tuple[float, ...]) -> Iterator[Note]:
    """The likes of -999, where the model has no such code and its usual values are elsewhere."""
    if usual is None or usual.low is None or usual.high is None:
        return
    codes = Profile.of(cells, known).codes
    if new := [code for code in codes if abs(code) >= 9 and not usual.low <= code <= usual.high]:
        yield TableWarning.NEW_CODES(name=cells.name, codes=new)


def _far(name: str, values: np.ndarray, usual: Usual | None, typical: object) -> Iterator[Note]:
    """Most of many rows are beyond a percentile; or of few, by a large factor."""
    _, low, median, high = usual or (None, None, None, None)
    factor = 1 if len(values) >= _FEW_ROWS else _FAR_FACTOR
    if usual is None and isinstance(typical, float | int) and typical > 0 and factor == 1:
        low, median, high = typical / _FAR_FACTOR, typical, typical * _FAR_FACTOR
    if low is None or median is None or high is None:
        return
    middle = float(np.median(values))
    slack = (factor - 1) * (high - low)
    least = low / factor if low > 0 else low - slack
    if not least <= middle <= high + slack:
        yield TableWarning.FAR_FROM_TRAINING(
            name=name, median=rounded(middle), usual=rounded(median)
        )
