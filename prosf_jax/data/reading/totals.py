"""Rows that sum up a table, and would otherwise be taken for people."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from prosf_jax.data.reading.cells import is_readable, matches, strings
from prosf_jax.data.schema.columns import is_number, numbers_of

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
            values = pc.unique(strings(cells))
            if (found := matches(values, _LABEL)).any():
                labelled |= np.asarray(pc.is_in(strings(cells), values.filter(found)))
    if labelled.sum() > count / 4:  # So common a word is a level.
        labelled[:] = False
    marked = np.flatnonzero(labelled)[:_MOST_LABELLED].tolist()
    ends = [*range(_ENDS), *range(count - _ENDS, count)]
    inner = ~labelled
    for row in sorted({*marked, *ends}):
        spans: list[slice | np.ndarray]
        if labelled[row]:
            start = max([place + 1 for place in marked if place < row], default=0)
            spans = [slice(start, row), *([inner] if row in ends else [])]
        else:
            spans = [slice(row + 1, None) if row < _ENDS else slice(row)]
        if any(_sums_up(numbers, row, span, bool(labelled[row])) for span in spans):
            raise ValueError(
                f"line {grid.index[row]} is a total or an average of other rows, not a person; "
                "remove it"
            )


def _sums_up(
    numbers: dict[str, np.ndarray], row: int, span: slice | np.ndarray, labelled: bool
) -> bool:
    """Whether most of the row's numbers are sums or means, and too many for a coincidence."""
    filled = [own for own in numbers.values() if own[row] and not np.isnan(own[row])]
    sums = means = rows = 0
    for index, own in enumerate(filled):
        if 2 * (index - sums - means) > len(filled):
            return False
        value, others = own[row], own[span]
        if np.isnan(total := others.sum()):
            others = others[~np.isnan(others)]
            total = others.sum()
        if len(others) < (2 if labelled else 4):
            continue
        rows = len(others)
        if abs(value - total) <= 1e-3 * abs(value) and abs(value) > np.abs(others).max():
            sums += 1
        elif abs(value * rows - total) <= 1e-3 * abs(total) and value not in others:
            means += 1
    least = 1 if labelled or rows >= 20 else 2
    return 2 * (sums + means) > len(filled) and (sums >= least or sums + means >= 3 - 2 * labelled)
