"""A model's file, the table that comes with it, and what a person has said of the two."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, named
from prosf_jax.data.labels import Labelling, only_decided
from prosf_jax.data.reading.cells import folded
from prosf_jax.data.reading.grid import Reading, read_grid
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.data.reading.selection import scored_columns
from prosf_jax.data.schema.columns import is_number, with_missing_as_empty
from prosf_jax.data.schema.entries import Given
from prosf_jax.report.note import Note
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, Scorecard


class ModelFile(NamedTuple):
    """A model, and the rows as it reads them.

    Attributes:
        model: As `read_model` takes it.
        frame: Its columns.
        grid: The table's cells as they were written.
        notation: How those write numbers.
    """

    model: TabularModel
    frame: pd.DataFrame
    grid: pd.DataFrame
    notation: Notation


class AboutModel(NamedTuple):
    """What a person has said that a model's file may not.

    Attributes:
        scores: The table's column of the model's own scores.
        missing: The number that it was told means missing; NaN for none.
        inputs: Further columns to read as numbers, beside those of the rules' formulas.
        kept: Columns that are not the model's, beside the target and the scores.
    """

    cutoff: float | None = None
    decimal: str | None = None
    rules: Given = None
    target: str | None = None
    favourable: Sequence[str] = ()
    scores: str | None = None
    missing: float | None = None
    inputs: Sequence[str] = ()
    kept: Sequence[str] = ()


GridReader = Callable[[Iterable[str]], tuple[pd.DataFrame, Notation]]
"""Gives a table's cells, when told which columns to look for."""


def grid_reader(table: Path, labelling: Labelling, how: Reading, notes: list[Note]) -> GridReader:
    def read(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
        grid, notation = read_grid(table, [labelling.column, *names], notes, how)
        target = named(list(grid), labelling.column, "predict")
        return only_decided(grid, labelling._replace(column=target), notes), notation

    return read


@dataclass
class ModelSource:
    """With no `table`, `read` gives the columns that it is asked for, and no rows."""

    path: Path
    table: Path | None
    read: GridReader
    about: AboutModel
    notes: list[Note]

    def has_every_score(self, grid: pd.DataFrame) -> bool:
        if self.about.scores is None:
            return False
        return not folded(grid[named(list(grid), self.about.scores, "check by")]).hasnans

    def with_rows(self, model: TabularModel, grid: pd.DataFrame, notation: Notation) -> ModelFile:
        if (stated := self.about.missing) is not None:
            model = replace(model, missing=None if np.isnan(stated) else stated)
        card = model.card
        is_imported_card = model.is_imported and isinstance(card, Scorecard)
        cells = _missing_as_empty(card, grid) if is_imported_card else grid  # type: ignore[arg-type]
        frame = scored_columns(self.table or self.path, cells, notation, card.numeric, card.known)
        return ModelFile(model, with_missing_as_empty(frame, model.missing), grid, notation)


def _missing_as_empty(card: Scorecard, grid: pd.DataFrame) -> pd.DataFrame:
    """A card's line for empty cells also covers those that read "Missing"."""
    grid = grid.copy(deep=False)
    for name, term in card.terms.items():
        column = column_called(grid, name)
        has_line = isinstance(term, PerRange) or (isinstance(term, PerLevel) and "" in term.points)
        if column and has_line and not is_number(grid[column]):
            grid[column] = grid[column].mask(folded(grid[column]).isin(["missing"]), "")
    return grid
