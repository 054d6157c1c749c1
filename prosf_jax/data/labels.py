"""A table's outcomes: which are favourable, and which are not known yet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import EMPTY, as_label, fold, listing
from prosf_jax.data.reading.cells import as_levels
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark


class Labelling(NamedTuple):
    """The column to predict, the values that people want, and those whose rows are left out."""

    column: str
    favourable: Sequence[str]
    undecided: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.column} = {' or '.join(self.favourable)}"


def decided_rows(cells: pd.Series, undecided: Sequence[str], notes: list[Note]) -> np.ndarray:
    """A mask of the rows whose label is not one of `undecided`, in which "" is an empty cell."""
    labels = _Labels.of(cells)
    left_out = labels.among(undecided)
    if left_out.all():
        raise ValueError(f"every value of {cells.name!r} is undecided")
    if undecided:
        count = int(left_out.sum())
        notes.append(TableRemark.UNDECIDED(count=count, rows=len(cells), values=list(undecided)))
    return ~left_out


def read_labels(cells: pd.Series, favourable: Sequence[str], notes: list[Note]) -> np.ndarray:
    labels = _Labels.of(cells)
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
    repeated = np.array([own == as_label(cells.name) for own in labels.same])[labels.places]
    if 0 < repeated.sum() < 0.05 * len(cells):
        raise ValueError(
            f"line {cells.index[repeated.argmax()]} repeats the column names; remove it"
        )
    wanted = set(map(as_label, favourable))
    others = [value for same, value in labels.values.items() if same not in wanted]
    if len(others) > 1:
        notes.append(TableRemark.SEVERAL_UNFAVOURABLE(values=others))
    return chosen.astype(np.int32)


class _Labels(NamedTuple):
    """A column's distinct spellings, each as a label, and each row's index into them, or -1."""

    name: str
    spellings: list[str]
    same: list[str]
    places: np.ndarray

    @staticmethod
    def of(cells: pd.Series) -> "_Labels":
        places, spellings = pd.factorize(as_levels(cells))
        return _Labels(cells.name, list(spellings), list(map(as_label, spellings)), places)

    @property
    def values(self) -> dict[str, str]:
        return dict(zip(self.same, self.spellings, strict=True))

    def among(self, given: Sequence[str]) -> np.ndarray:
        """Which rows have one of these values. A value that none has is a slip."""
        for value in given:
            if fold(value) not in EMPTY and as_label(value) not in self.same:
                found = listing(list(self.values.values()))
                raise ValueError(f"{self.name!r} is never {value!r}; its values are {found}")
        wanted, empty = set(map(as_label, given)), any(fold(value) in EMPTY for value in given)
        return np.array([*(own in wanted for own in self.same), empty])[self.places]
