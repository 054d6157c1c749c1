"""A user's table as a `Dataset`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from prosf_jax._text import as_label, named
from prosf_jax.data.dataset import Dataset
from prosf_jax.data.labels import Labelling, decided_rows, read_labels
from prosf_jax.data.reading.cells import as_levels, is_date, is_readable, matches, strings
from prosf_jax.data.reading.grid import GUESSED, read_grid
from prosf_jax.data.reading.layout import Reading
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.reading.selection import read_column
from prosf_jax.data.reading.totals import refuse_totals
from prosf_jax.data.remarks import giveaways, remarks
from prosf_jax.data.schema import defaults
from prosf_jax.data.schema.columns import is_number, map_columns
from prosf_jax.data.schema.rulebook import Given, amend, guess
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
) -> Dataset:
    """Read a table of any supported kind. Every guess ends up in the result's `notes`.

    The `date` column is no feature. The `group` column is one unless it is ignored.
    """
    notes: list[Note] = []
    grid, notation = read_grid(path, [labelling.column], notes, reading)
    unwanted = {named(list(grid), name, "ignore") for name in ignore}
    labelling = labelling._replace(column=named(list(grid), labelling.column, "predict"))
    grid = only_decided(grid, labelling, notes)
    others = {}
    if date is not None:
        others["date"] = grid[named(list(grid), date, "hold out by")]
        unwanted.add(others["date"].name)
    if group is not None:
        cells = grid[named(list(grid), group, "group by")]
        others["group"] = read_column(cells, notation, numeric=None)
    names = [name for name in grid if name != labelling.column]
    said = {name: list[Note]() for name in names if name not in unwanted}
    columns = [grid[name] for name in said]
    columns = map_columns(lambda cells: read_feature(cells, notation, said[cells.name]), columns)
    features = {name: own for name, own in zip(said, columns, strict=True) if own is not None}
    notes += [note for own in said.values() for note in own]
    frame = pd.DataFrame(features, grid.index, copy=False)
    refuse_totals(grid, frame)
    labels = read_labels(grid[labelling.column], labelling.favourable, notes)
    if not features:
        raise ValueError(f"{path} has no column left to predict {labelling.column!r} from")
    ignored = [name for name in names if name not in features]
    book = amend(guess(frame), rules, frame, unwanted, set(ignored) - unwanted)
    notes += remarks(frame, book, "line") + giveaways(frame, labels)
    return Dataset(
        name=path.name,
        features=book.typed(frame).reset_index(drop=True),
        labels=labels,
        favourable=str(labelling),
        ignored=tuple(ignored),
        notes=tuple(notes),
        _book=book,
        _clipped=True,
        _others=others,
    )


def only_decided(grid: pd.DataFrame, labelling: Labelling, notes: list[Note]) -> pd.DataFrame:
    if not labelling.undecided:
        return grid
    if both := set(map(as_label, labelling.favourable)) & set(map(as_label, labelling.undecided)):
        raise ValueError(f"{min(both)!r} cannot be both favourable and undecided")
    return grid[decided_rows(grid[labelling.column], labelling.undecided, notes)]


def read_feature(cells: pd.Series, notation: Notation, notes: list[Note]) -> pd.Series | None:
    """A grid's column as numbers or categories, or None if it is no use as a feature."""
    name = cells.name
    column = _typed(cells, notation)
    if isinstance(column, Note):
        notes.append(column)
        return None
    if is_number(column) and _SERIAL_DATES[0] <= column.min() <= column.max() <= _SERIAL_DATES[1]:
        notes.append(TableWarning.SERIAL_DATES(name=name))
    if is_number(column) and matches(strings(cells[:5000]), "%").any():
        notes.append(TableRemark.PERCENTAGES(name=name))
    if missing := int(column.isna().sum()):
        kind = TableRemark.EMPTY_NUMBERS if is_number(column) else TableRemark.EMPTY_LEVELS
        notes.append(kind(name=name, count=missing))
    return column


def _typed(cells: pd.Series, notation: Notation) -> pd.Series | Note:
    """The column, or what is wrong with it."""
    if not is_readable(cells):
        return TableRemark.UNREADABLE(name=cells.name)
    if is_date(cells):
        return TableRemark.DATES(name=cells.name)
    if not is_number(cells) and defaults.is_identifier(cells):
        return TableRemark.IDENTIFIER(name=cells.name)
    numbers = as_numbers(cells, notation)
    if numbers is None:
        levels = as_levels(cells)
        if defaults.is_free_text(levels):
            return TableRemark.FREE_TEXT(name=cells.name, count=levels.nunique())
        return levels
    if numbers.first_valid_index() is None:
        return TableRemark.EMPTY_COLUMN(name=cells.name)
    if defaults.is_identifier(numbers) or defaults.is_row_number(numbers):
        return TableRemark.IDENTIFIER(name=cells.name)
    return TableRemark.DATES(name=cells.name) if defaults.is_compact_date(numbers) else numbers
