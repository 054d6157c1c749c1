"""A user's table as a `Dataset`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax.data.cells import as_label, as_numbers, folded, is_date
from prosf_jax.data.dataset import Dataset
from prosf_jax.data.encoding import Column, is_number
from prosf_jax.data.grid import fold, listing, read_grid

_MOST_CODES = 10  # Whole numbers with no more distinct values than this may be category codes.
_MOST_LEVELS = 1000


def read_table(path: Path, *, target: str, favourable: str, ignore: Sequence[str] = ()) -> Dataset:
    """Read a delimited text file. Every guess ends up in the result's `notes`."""
    notes: list[str] = []
    grid, delimiter = read_grid(path, target, notes)
    unwanted = {named(grid, name, "ignore") for name in ignore}
    target = named(grid, target, "predict")
    labels = read_labels(grid.pop(target), favourable, notes)
    features = {}
    for name, text in grid.items():
        if name not in unwanted:
            column = read_feature(folded(text), delimiter, notes)
            if column is not None:
                features[name] = column
    if not features:
        raise ValueError(f"{path} has no column left to predict {target!r} from")
    frame = pd.DataFrame(features).reset_index(drop=True)
    numbers = [name for name in frame if is_number(frame[name])]
    codes = [name for name in numbers if may_be_codes(frame[name])]
    if codes:
        notes.append(f"Frozen, since a few values may be codes: {listing(codes)}.")
    return Dataset(
        name=path.name,
        features=frame,
        labels=labels,
        favourable=f"{target} = {favourable}",
        ignored=tuple(name for name in grid if name not in features),
        notes=tuple(notes),
        _movable={name: Column() for name in numbers if name not in codes},
    )


def named(grid: pd.DataFrame, name: str, verb: str) -> str:
    """The column that a person means by `name`."""
    for column in grid:
        if fold(column) == fold(name):
            return str(column)
    raise ValueError(f"cannot {verb} {name!r}; the columns are {listing(list(grid), 40)}")


def read_labels(text: pd.Series, favourable: str, notes: list[str]) -> np.ndarray:
    empty = folded(text).isna()
    if empty.any():
        raise ValueError(
            f"line {empty.idxmax()} has no value for {text.name!r} ({empty.sum()} in all); "
            "fill in or remove those rows"
        )
    labels = text.map({cell: as_label(cell) for cell in text.unique()})
    values = text[~labels.duplicated()].tolist()
    chosen = labels == as_label(favourable)
    if not chosen.any():
        raise ValueError(f"{text.name!r} is never {favourable!r}; its values are {listing(values)}")
    if chosen.all():
        raise ValueError(f"{text.name!r} is {favourable!r} in every row; training needs both kinds")
    if (repeated := labels == as_label(text.name)).any() and repeated.sum() < 0.05 * len(text):
        raise ValueError(f"line {repeated.idxmax()} repeats the column names; remove it")
    if len(values) > 2:
        others = [value for value in values if as_label(value) != as_label(favourable)]
        notes.append(f"All of these count as unfavourable: {listing(others)}.")
    return chosen.to_numpy(np.int32)


def read_feature(cells: pd.Series, delimiter: str, notes: list[str]) -> pd.Series | None:
    """The column as numbers or categories, or None if it is no use as a feature."""
    name, levels = cells.name, cells.nunique()
    if levels == 0 or is_date(cells):
        notes.append(f"Ignored {name!r}, which {'holds dates' if levels else 'is empty'}.")
        return None
    numbers = as_numbers(cells, delimiter)
    if numbers is None and levels > min(max(20, cells.count() / 2), _MOST_LEVELS):
        notes.append(f"Ignored {name!r}: {levels:,} different texts are too many for a category.")
        return None
    if numbers is not None and _is_identifier(numbers):
        notes.append(f"Ignored {name!r}, which looks like an identifier.")
        return None
    if missing := int(cells.isna().sum()):
        policy = "form a category" if numbers is None else "take the median and are flagged"
        notes.append(f"Empty cells in {name!r} ({missing:,}) {policy}.")
    return cells.str.rstrip(".") if numbers is None else numbers


def _is_identifier(numbers: pd.Series) -> bool:
    named = re.search(r"(?:^|[\W_])(?i:id)$|[a-z]I[dD]$", str(numbers.name)) is not None
    return bool((named and numbers.is_unique) or (np.diff(numbers) == 1).all())


def may_be_codes(numbers: pd.Series) -> bool:
    values = numbers.dropna().unique()
    return len(values) <= 2 or (len(values) <= _MOST_CODES and bool((values % 1 == 0).all()))
