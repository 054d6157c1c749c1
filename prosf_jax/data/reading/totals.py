"""Rows that sum up a table, and would otherwise be taken for people."""

import numpy as np
import pandas as pd

from prosf_jax.data.reading.cells import distinct, is_readable, matches, strings
from prosf_jax.data.schema.columns import is_number, known_values, numbers_of

_LABEL = r"(?i)^(?:.* )?(?:(?:sub-?)?totals?|sum|summe|gesamt\S*|average|avg|mean|median)\W*$"
_MOST_LABELLED = 200
_ENDS = 3  # A row with no label is suspected only this near the top or the bottom.


def refuse_totals(grid: pd.DataFrame, columns: pd.DataFrame) -> None:
    """`columns` are those of `grid` that are used, already read as numbers or levels."""
    numbers = {name: numbers_of(cells) for name, cells in columns.items() if is_number(cells)}
    count = len(grid)
    if count < 5 or not numbers:
        return
    labelled = np.zeros(count, bool)
    for name, cells in grid.items():
        if name not in numbers and is_readable(cells) and not is_number(cells):
            values, places = distinct(strings(cells))
            labelled |= matches(values, _LABEL)[places]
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
