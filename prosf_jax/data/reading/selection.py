"""A grid's columns as the kinds that a model takes, once it is clear that no row is a total."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, listing
from prosf_jax.data.reading.cells import (
    as_levels,
    as_truths,
    distinct,
    is_readable,
    matches,
    strings,
)
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.schema.columns import frame_of, is_number, known_values, numbers_of

_TOTAL = r"(?i)^(?:.* )?(?:(?:sub-?)?totals?|sum|summe|gesamt\S*|average|avg|mean|median)\W*$"
_MOST_LABELLED = 200
_ENDS = 3  # A total with no label is suspected only this near the top or the bottom.


def read_column(
    cells: pd.Series, notation: Notation, *, numeric: bool | None, known: Sequence[object] = ()
) -> pd.Series:
    """As numbers or as levels; with None, as numbers if it can be. A model has `known` levels."""
    if numeric and not is_number(cells) and (truths := as_truths(cells)) is not None:
        return truths
    numbers = None if numeric is False else as_numbers(cells, notation, insist=bool(numeric))
    return as_levels(cells, known) if numbers is None else numbers


def scored_columns(
    path: Path,
    grid: pd.DataFrame,
    notation: Notation,
    numeric: Mapping[str, bool],
    levels: Mapping[str, Sequence[object] | None] | None = None,
) -> pd.DataFrame:
    """The model's columns, found by name and read as the kinds that it takes."""
    spelling = {name: column_called(grid, name) for name in numeric}
    if absent := [name for name in numeric if spelling[name] is None]:
        raise ValueError(
            f"{path} lacks {listing(absent)}, which the model needs; "
            f"it has {listing(list(grid), 40)}"
        )
    columns = {
        name: read_column(
            grid[spelling[name]], notation, numeric=kind, known=(levels or {}).get(name) or ()
        )
        for name, kind in numeric.items()
    }
    frame = frame_of(columns)
    refuse_totals(grid.drop(columns=[spelling[name] for name in numeric if numeric[name]]), frame)
    return frame.reset_index(drop=True)


def refuse_totals(grid: pd.DataFrame, columns: pd.DataFrame) -> None:
    """A row that sums up others is no person. `columns` are those of `grid` that have been read."""
    numbers = {name: numbers_of(cells) for name, cells in columns.items() if is_number(cells)}
    count = len(grid)
    if count < 5 or not numbers:
        return
    labelled = np.zeros(count, bool)
    for name, cells in grid.items():
        if name not in numbers and is_readable(cells) and not is_number(cells):
            values, places = distinct(strings(cells))
            labelled |= matches(values, _TOTAL)[places]
    if labelled.sum() > count / 4:  # So common a word is a level.
        labelled[:] = False
    suspects = np.flatnonzero(labelled)[:_MOST_LABELLED].tolist()
    ends = [*range(_ENDS), *range(count - _ENDS, count)]
    for row in sorted({*suspects, *ends}):
        # The sets of rows that this one could be the total of.
        spans: list[slice | np.ndarray] = [slice(row + 1, None) if row < _ENDS else slice(row)]
        if labelled[row]:
            start = max([place + 1 for place in suspects if place < row], default=0)
            spans = [slice(start, row), ~labelled] if row in ends else [slice(start, row)]
        if any(_sums_up(numbers, row, span, labelled[row]) for span in spans):
            raise ValueError(
                f"line {grid.index[row]} is a total or an average of other rows, not a person; "
                "remove it"
            )


def _sums_up(
    numbers: dict[str, np.ndarray], row: int, span: slice | np.ndarray, labelled: bool
) -> bool:
    """Whether most of the row's numbers are sums or means, and too many for a coincidence."""
    filled = [column for column in numbers.values() if column[row] and not np.isnan(column[row])]
    sums = means = rows = 0
    for seen, column in enumerate(filled):
        if 2 * (seen - sums - means) > len(filled):  # Most are already neither.
            return False
        value = column[row]
        others = known_values(column[span])
        if len(others) < (2 if labelled else 4):
            continue
        rows = len(others)
        total = others.sum()
        if abs(value - total) <= 1e-3 * abs(value) and abs(value) > np.abs(others).max():
            sums += 1
        elif abs(value * rows - total) <= 1e-3 * abs(total) and value not in others:
            means += 1
    convincing = labelled or sums >= (1 if rows >= 20 else 2) or sums + means >= 3
    return convincing and 2 * (sums + means) > len(filled)
