"""Data frames and labels that come from Python rather than from a file."""

from collections.abc import Collection
from numbers import Number

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prosf_jax._text import listing, named
from prosf_jax.data.reading.cells import is_date
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.columns import frame_of, is_number, numbers_of
from prosf_jax.data.schema.defaults import why_unusable
from prosf_jax.data.schema.entries import Given, ruled_columns
from prosf_jax.data.schema.rulebook import RuleBook, amend, guess
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark


def as_frame(table: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    """With a plain index, and columns named by text: "column 1" and so on for an array."""
    if not isinstance(table, pd.DataFrame):
        array = np.asarray(table)
        if array.ndim != 2:
            raise ValueError(f"the table must have rows and columns; got shape {array.shape}")
        names = [f"column {place + 1}" for place in range(array.shape[1])]
        table = pd.DataFrame(array, columns=names).infer_objects()
    frame = table.rename(columns=str).reset_index(drop=True)
    if frame.empty:
        raise ValueError(f"the table is empty; its shape is {frame.shape}")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"the table has two columns called {twice!r}")
    return frame_of({name: _checked(cells) for name, cells in frame.items()})


def _checked(cells: pd.Series) -> pd.Series:
    if _holds_boxed_numbers(cells):
        cells = cells.astype(object).fillna(np.nan).astype(float)
    if is_number(cells) and np.isinf(numbers_of(cells)).any():
        raise ValueError(f"{cells.name!r} holds an infinity; make that cell a number, or empty")
    return cells


def _holds_boxed_numbers(cells: pd.Series) -> bool:
    """Such as `Decimal`, which a database gives."""
    if cells.dtype != object:
        return str(cells.dtype).startswith("decimal")
    known = cells.dropna()
    return len(known) > 0 and all(isinstance(c, Number) and not isinstance(c, bool) for c in known)


def cells_of(role: str, given: str | ArrayLike, table: pd.DataFrame) -> pd.Series:
    """From a column's name, or from a value for each row."""
    if isinstance(given, str):
        return table[named(list(table), given, f"take the {role} from")]
    cells = pd.Series(given).reset_index(drop=True)
    if len(cells) != len(table):
        raise ValueError(f"{role} has {len(cells)} values, but the table has {len(table)} rows")
    return cells.rename(f"the given {role}")  # Its own name may be that of some other values.


def ruled_features(
    table: pd.DataFrame, rules: Given, notes: list[Note]
) -> tuple[pd.DataFrame, RuleBook]:
    """The columns that can be trained on, with the default rules and then the given ones."""
    features = features_of(table, notes, kept=ruled_columns(rules, list(table)))
    book = amend(guess(features), rules, features, unusable=set(table) - set(features))
    notes += remarks(features.set_axis(features.index + 1), book)
    return book.typed(features), book


def features_of(frame: pd.DataFrame, notes: list[Note], kept: Collection[str] = ()) -> pd.DataFrame:
    """Without dates, identifiers and free text, which are neither quantities nor categories.

    What looks like a row number or a date stays if it is to be `kept`, if it is a column of an
    array, or if nothing else is left.
    """
    kept = frame.columns if frame.columns.str.fullmatch(r"column \d+").all() else kept
    dates = [name for name in frame if name not in kept and _holds_dates(frame[name])]
    unusable = [name for name in frame if why_unusable(frame[name], row_numbers=name not in kept)]
    unused = [name for name in frame if name in dates or name in unusable]
    if len(unused) == frame.shape[1]:
        unused = [name for name in frame if why_unusable(frame[name], row_numbers=False)]
    if unused:
        notes.append(TableRemark.SET_ASIDE(names=unused))
    if len(unused) == frame.shape[1]:
        raise ValueError(f"every column holds dates, identifiers or free text: {listing(unused)}")
    return frame.drop(columns=unused)


def _holds_dates(cells: pd.Series) -> bool:
    return not is_number(cells) and is_date(cells.drop_duplicates().astype("string"))


def as_labels(outcomes: object, favourable: object, count: int) -> tuple[object, np.ndarray]:
    """The favourable label, and a mask of the rows that have it."""
    labels = np.asarray(outcomes)
    if labels.shape != (count,):
        raise ValueError(f"labels must have shape ({count},), one per row; got {labels.shape}")
    if pd.isna(labels).any():
        raise ValueError(f"row {np.argmax(pd.isna(labels))} has no label; fill it in or remove it")
    values = pd.unique(labels).tolist()
    if favourable is None and set(values) <= {0, 1}:
        favourable = 1
    if favourable not in values or len(values) < 2:
        raise ValueError(
            f"favourable must be one of two or more labels; got {favourable!r}, and the labels "
            f"are {listing(values)}"
        )
    return favourable, labels == favourable
