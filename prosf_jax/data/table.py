"""A user's table as a `Dataset`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import named
from prosf_jax.data.dataset import Dataset
from prosf_jax.data.labels import Labelling, only_decided, read_labels
from prosf_jax.data.reading.cells import is_date, is_readable, matches, strings
from prosf_jax.data.reading.grid import GUESSED, Reading, read_grid
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.data.reading.selection import read_column, refuse_totals
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.columns import frame_of, is_number, map_columns, with_missing_as_empty
from prosf_jax.data.schema.defaults import is_identifier, why_unusable
from prosf_jax.data.schema.entries import Given
from prosf_jax.data.schema.rulebook import amend, guess
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark, TableWarning

_SERIAL_DATES = 25_569, 51_136  # The years 1970 to 2039.


def read_table(
    path: Path,
    labelling: Labelling,
    *,
    ignore: Sequence[str] = (),
    reading: Reading = GUESSED,
    rules: Given = None,
    date: str | None = None,
    group: str | None = None,
    amount: str | None = None,
    missing: float | None = None,
) -> Dataset:
    """Read a table of any supported kind. Every guess ends up in the result's `notes`.

    The `date` column is no feature. The `group` and the `amount` are, unless they are ignored.
    A number that is `missing` is an empty cell.
    """
    notes: list[Note] = []
    grid, notation = read_grid(path, [labelling.column], notes, reading)
    unwanted = {named(list(grid), name, "ignore") for name in ignore}
    labelling = labelling._replace(column=named(list(grid), labelling.column, "predict"))
    with_undecided = grid
    grid = only_decided(grid, labelling, notes)
    others = {}
    if date is not None:
        others["date"] = grid[named(list(grid), date, "hold out by")]
        others["undecided date"] = with_undecided[others["date"].name].drop(grid.index)
        unwanted.add(others["date"].name)
    if amount is not None:
        cells = grid[named(list(grid), amount, "take the amount from")]
        others["amount"] = read_column(cells, notation, numeric=True)
    if group is not None:
        cells = grid[named(list(grid), group, "take the group from")]
        others["group"] = read_column(cells, notation, numeric=None)
    names = [name for name in grid if name != labelling.column]
    frame = read_features(grid, [name for name in names if name not in unwanted], notation, notes)
    frame = with_missing_as_empty(frame, missing)
    labels = read_labels(grid[labelling.column], labelling.favourable, notes)
    if frame.empty:
        raise ValueError(f"{path} has no column left to predict {labelling.column!r} from")
    ignored = [name for name in names if name not in frame]
    book = amend(guess(frame), rules, frame, unwanted, set(ignored) - unwanted)
    notes += remarks(frame, book, "line")
    return Dataset(
        name=path.name,
        features=book.typed(frame).reset_index(drop=True),
        labels=labels,
        favourable=str(labelling),
        ignored=tuple(ignored),
        notes=tuple(notes),
        _book=book,
        _clipped=True,
        _missing=None if missing is None or np.isnan(missing) else missing,
        _others=others,
    )


def read_features(
    grid: pd.DataFrame, names: Sequence[str], notation: Notation, notes: list[Note]
) -> pd.DataFrame:
    """These columns of a grid as numbers or categories, without any that are no use as features."""
    cells = [grid[name] for name in names]
    features = {}
    for name, column in zip(names, map_columns(partial(_typed, notation), cells), strict=True):
        if isinstance(column, Note):
            notes.append(column)
        else:
            features[name] = column
            notes += _how_read(grid[name], column)
    frame = frame_of(features)
    refuse_totals(grid, frame)
    return frame


def _typed(notation: Notation, cells: pd.Series) -> pd.Series | Note:
    """The column as numbers or levels, or a note that says why it is ignored."""
    if not is_readable(cells):
        return TableRemark.UNREADABLE(name=cells.name)
    # These two come before parsing, which would refuse them as numbers with mistakes.
    if is_date(cells):
        return TableRemark.DATES(name=cells.name)
    if not is_number(cells) and is_identifier(cells):
        return TableRemark.IDENTIFIER(name=cells.name)
    column = read_column(cells, notation, numeric=None)
    if is_number(column) and column.first_valid_index() is None:
        return TableRemark.EMPTY_COLUMN(name=cells.name)
    return why_unusable(column) or column


def _how_read(cells: pd.Series, column: pd.Series) -> Iterator[Note]:
    earliest, latest = _SERIAL_DATES
    if is_number(column) and earliest <= column.min() <= column.max() <= latest:
        yield TableWarning.SERIAL_DATES(name=cells.name)
    if is_number(column) and not is_number(cells) and matches(strings(cells[:5000]), "%").any():
        yield TableRemark.PERCENTAGES(name=cells.name)
    if missing := int(column.isna().sum()):
        kind = TableRemark.EMPTY_NUMBERS if is_number(column) else TableRemark.EMPTY_LEVELS
        yield kind(name=cells.name, count=missing)
