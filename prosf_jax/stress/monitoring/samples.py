"""Later applications and any earlier ones, as one table."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import errors_prefixed
from prosf_jax.data.frames import as_frame, cells_of
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.data.schema.entries import Given
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.note import Note
from prosf_jax.tabular.lowering import LoweredModel

_MOST_PEOPLE = 1_000_000  # Counts are scaled down to about this many rows, for guessing at costs.


class Samples(NamedTuple):
    """The later rows and then any earlier ones, and how many people each stands for."""

    table: pd.DataFrame
    is_now: np.ndarray
    weight: np.ndarray

    @staticmethod
    def of(frame: object, before: object, count: str | None, needed: list[str]) -> "Samples":
        table = as_frame(frame)
        later = len(table)
        if before is not None:
            with errors_prefixed("in the earlier sample, "):
                earlier = as_frame(before)
            shared = [name for name in table if name in earlier]
            if lacking := [name for name in needed if name in table and name not in earlier]:
                raise ValueError(f"the earlier sample lacks {lacking[0]!r}")
            if not shared:
                raise ValueError("the two samples share no column")
            table = _stacked(table[shared], earlier[shared])
        people = np.ones(len(table))
        if count is not None:
            cells = cells_of("count", count, table)
            if is_number(cells):
                people = np.nan_to_num(numbers_of(cells))
            if not is_number(cells) or (people < 0).any() or (people % 1).any():
                raise ValueError(f"the count {cells.name!r} must hold whole numbers, from 0")
            if not people[:later].any():
                raise ValueError("every count in the later sample is 0")
            if before is not None and not people[later:].any():
                raise ValueError("every count in the earlier sample is 0")
            table = table.drop(columns=cells.name)
        return Samples(table, np.arange(len(table)) < later, people)

    def without_empty_rows(self) -> "Samples":
        kept = self.weight > 0
        return Samples(
            self.table[kept].reset_index(drop=True), self.is_now[kept], self.weight[kept]
        )

    def require_filled(self, scored: pd.DataFrame) -> None:
        """A column that was lost from one file moves every score, which could pass for gaming."""
        for name, cells in scored.items():
            later, earlier = (cells[rows].notna().any() for rows in (self.is_now, ~self.is_now))
            if later != earlier:
                which = "earlier" if later else "later"
                raise ValueError(f"{name!r} is wholly empty in the {which} sample, and only there")

    def lowered(
        self, read: Callable[..., LoweredModel], rules: Given, notes: list[Note], *, named: bool
    ) -> LoweredModel:
        """The model that `read` gives, on all the rows, as a frame if its columns were `named`.

        Gaming would change a cost that is guessed from a spread, so the earlier rows set those.
        """
        table = self.table if named else self.table.to_numpy()
        book: Given | RuleBook = rules
        if not self.is_now.all():
            earlier = np.flatnonzero(~self.is_now)
            copies = np.ceil(self.weight[earlier] * min(_MOST_PEOPLE / self.weight.sum(), 1))
            people = table.take(np.repeat(earlier, copies.astype(int)), axis=0)
            encoder = read(people, rules=rules).actions.encoder
            book = replace(encoder.book, movable=encoder.priced)
        return read(table, rules=book, notes=notes)


def _stacked(later: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    for name, cells in later.items():
        is_known = cells.notna().any() and earlier[name].notna().any()
        if is_known and is_number(cells) != is_number(earlier[name]):
            raise ValueError(f"{name!r} holds numbers in one sample and text in the other")
    return pd.concat([later, earlier], ignore_index=True)
