"""A user's table as a `Dataset`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax.data.cells import as_label, folded, is_date, respelt
from prosf_jax.data.dataset import Dataset
from prosf_jax.data.encoding import is_number
from prosf_jax.data.grid import GUESSED, Reading, named, read_grid
from prosf_jax.data.numbers import Notation, as_numbers
from prosf_jax.data.rulebook import guess
from prosf_jax.data.text import listing

_MOST_LEVELS = 1000
_SERIAL_DATES = 25_569, 51_136  # The years 1970 to 2039.
_GIVEAWAY = 0.98  # The balanced accuracy at which one column is suspect.


def read_table(
    path: Path,
    *,
    target: str,
    favourable: str,
    ignore: Sequence[str] = (),
    reading: Reading = GUESSED,
) -> Dataset:
    """Read a table of any supported kind. Every guess ends up in the result's `notes`."""
    notes: list[str] = []
    grid, notation = read_grid(path, [target], notes, reading)
    unwanted = {named(list(grid), name, "ignore") for name in ignore}
    target = named(list(grid), target, "predict")
    labels = read_labels(grid.pop(target), favourable, notes)
    features = {}
    for name, text in grid.items():
        column = None if name in unwanted else read_feature(folded(text), notation, notes)
        if column is not None:
            features[name] = column if is_number(column) else respelt(column, text)
    if not features:
        raise ValueError(f"{path} has no column left to predict {target!r} from")
    frame = pd.DataFrame(features).reset_index(drop=True)
    movable = guess(frame).movable
    if codes := [name for name in frame if is_number(frame[name]) and name not in movable]:
        notes.append(f"Frozen by default, since a few values may be codes: {listing(codes)}.")
    for name in frame:
        if (share := _separation(frame[name], labels)) >= _GIVEAWAY:
            notes.append(
                f"Warning: {name!r} alone gives away {share:.0%} of the labels. If it is not "
                f"known when the decision is made, pass --ignore {name!r}."
            )
    return Dataset(
        name=path.name,
        features=frame,
        labels=labels,
        favourable=f"{target} = {favourable}",
        ignored=tuple(name for name in grid if name not in features),
        notes=tuple(notes),
        _movable=movable,
    )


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
        raise ValueError(f"{text.name!r} is {favourable!r} in every row; both kinds are needed")
    if (repeated := labels == as_label(text.name)).any() and repeated.sum() < 0.05 * len(text):
        raise ValueError(f"line {repeated.idxmax()} repeats the column names; remove it")
    if len(values) > 2:
        others = [value for value in values if as_label(value) != as_label(favourable)]
        notes.append(f"All of these count as unfavourable: {listing(others)}.")
    return chosen.to_numpy(np.int32)


def read_feature(cells: pd.Series, notation: Notation, notes: list[str]) -> pd.Series | None:
    """The column as numbers or categories, or None if it is no use as a feature."""
    name, levels = cells.name, cells.nunique()
    if levels == 0 or is_date(cells):
        notes.append(f"Ignored {name!r}, which {'holds dates' if levels else 'is empty'}.")
        return None
    numbers = as_numbers(cells, notation)
    if numbers is None and is_free_text(cells):
        notes.append(f"Ignored {name!r}: {levels:,} different texts are too many for a category.")
        return None
    if numbers is not None and _is_identifier(numbers):
        notes.append(f"Ignored {name!r}, which looks like an identifier.")
        return None
    if numbers is not None and numbers.dropna().between(*_SERIAL_DATES).all():
        notes.append(
            f"Warning: {name!r} may hold a spreadsheet's serial numbers for dates. It was read as "
            f"a quantity; if it is a date, pass --ignore {name!r}."
        )
    if numbers is not None and cells.str.contains("%", regex=False).any():
        notes.append(f"Percentages in {name!r} were read as fractions.")
    if missing := int(cells.isna().sum()):
        policy = "form a category" if numbers is None else "take the median and are flagged"
        notes.append(f"Empty cells in {name!r} ({missing:,}) {policy}.")
    return cells.str.rstrip(".") if numbers is None else numbers


def is_free_text(cells: pd.Series) -> bool:
    return bool(cells.nunique() > min(max(20, cells.count() / 2), _MOST_LEVELS))


def _is_identifier(numbers: pd.Series) -> bool:
    name = str(numbers.name)
    ending = r"(?:^|[\W_])(?i:id|no\.?|nr\.?|number|key|index)$|[a-z]I[dD]$"
    hinted = re.search(ending, name) or re.fullmatch(r"(?i)column 1|unnamed: 0", name)
    distinct = numbers.is_unique and bool((numbers % 1 == 0).all())
    consecutive = numbers.max() - numbers.min() == len(numbers) - 1
    return distinct and len(numbers) > 2 and bool(hinted or consecutive)


def _separation(cells: pd.Series, labels: np.ndarray) -> float:
    """The best balanced accuracy from one threshold on a number, or from a category's levels."""
    favour = pd.Series(np.where(labels, 1 / labels.sum(), -1 / (len(labels) - labels.sum())))
    by_level = favour.groupby(cells).sum()
    empty = favour[cells.isna()].sum()
    if is_number(cells):
        below = by_level.cumsum()
        return float(2 + (below.abs() + (below + empty).abs()).max() + abs(empty)) / 4
    return float(2 + by_level.abs().sum() + abs(empty)) / 4
