"""A table's outcomes: which are favourable, and which are not known yet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import EMPTY, as_label, fold, listing
from prosf_jax.data.reading.cells import as_levels, refuse_repeated_header
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark, TableWarning


class Labelling(NamedTuple):
    """The column to predict, the values that people want, and those whose rows are left out."""

    column: str
    favourable: Sequence[str]
    undecided: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.column} = {' or '.join(self.favourable)}"


def only_decided(grid: pd.DataFrame, labelling: Labelling, notes: list[Note]) -> pd.DataFrame:
    """Without the rows whose label is undecided. Among those labels, "" is an empty cell."""
    undecided = list(labelling.undecided)
    if not undecided:
        return grid
    if both := set(map(as_label, labelling.favourable)) & set(map(as_label, undecided)):
        raise ValueError(f"{min(both)!r} cannot be both favourable and undecided")
    left_out = _Labels(grid[labelling.column]).among(undecided)
    if left_out.all():
        raise ValueError(f"every value of {labelling.column!r} is undecided")
    notes.append(TableRemark.UNDECIDED(count=left_out.sum(), rows=len(grid), values=undecided))
    if left_out.mean() > 0.5:
        notes.append(TableWarning.MOSTLY_UNDECIDED(share=left_out.mean(), rows="the rows"))
    return grid[~left_out]


def read_labels(cells: pd.Series, favourable: Sequence[str], notes: list[Note]) -> np.ndarray:
    labels = _Labels(cells)
    if (empty := labels.places < 0).any():
        raise ValueError(
            f"line {cells.index[empty.argmax()]} has no value for {cells.name!r} ({empty.sum()} in "
            "all); fill in or remove those rows, or pass --undecided ''"
        )
    chosen = labels.among(favourable)
    if chosen.all():
        raise ValueError(
            f"{cells.name!r} is {listing(favourable)} in every row; both kinds are needed"
        )
    repeated = np.array([label == as_label(cells.name) for label in labels.distinct])[labels.places]
    refuse_repeated_header(cells, repeated)
    wanted = set(map(as_label, favourable))
    others = [spelling for label, spelling in labels.spellings.items() if label not in wanted]
    if len(others) > 1:
        notes.append(TableRemark.SEVERAL_UNFAVOURABLE(values=others))
    return chosen.astype(np.int32)


def known_labels(cells: pd.Series, labelling: Labelling) -> np.ndarray:
    """1 for favourable and 0 for not; NaN where the cell is empty, or the outcome undecided."""
    labels = _Labels(cells)
    return np.where(
        labels.among(["", *labelling.undecided]), np.nan, labels.among(labelling.favourable)
    )


class _Labels:
    """A column's `distinct` values as labels, and each row's place among them, or -1 if empty."""

    def __init__(self, cells: pd.Series) -> None:
        self.name = cells.name
        self.places, values = pd.factorize(as_levels(cells))
        self.distinct = list(map(as_label, values))
        self.spellings = dict(zip(self.distinct, values, strict=True))

    def among(self, values: Sequence[str]) -> np.ndarray:
        """Which rows have one of these values. A value that no row has is an error."""
        for value in values:
            if fold(value) not in EMPTY and as_label(value) not in self.distinct:
                present = listing(list(self.spellings.values()))
                raise ValueError(f"{self.name!r} is never {value!r}; its values are {present}")
        wanted = set(map(as_label, values))
        empty_wanted = any(fold(value) in EMPTY for value in values)
        return np.array([*(label in wanted for label in self.distinct), empty_wanted])[self.places]
