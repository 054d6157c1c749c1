"""A table's columns, and the rule by which each may move."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prosf_jax._execution.threads import map_threads
from prosf_jax._text import as_label

T = TypeVar("T")
_MOST_THREADS = 4  # Each one holds a copy of a column or two.
_MOST_BLOCKS = 90  # From 100 separate arrays on, pandas warns whenever a column is added.


@dataclass(frozen=True)
class Column:
    """How a column may move, in its own units. A column without one is frozen."""

    lower: float = -np.inf
    upper: float = np.inf
    increase_only: bool = False
    decrease_only: bool = False
    whole: bool = False  # Whether it moves by whole numbers.
    log: bool = False  # Whether it is modelled as log(1 + value), which suits heavy tails.
    cost: float | None = None  # Of a unit, step or switch. None: 1 a standard deviation or switch.
    fillable: bool = False  # Whether an empty cell of a category may be filled in.
    cost_down: float | None = None  # Of a unit or step down, if that is not `cost`.
    max_change: float = np.inf  # The most units or steps that it moves by.
    max_relative_change: float = np.inf  # The same as a share of its size.
    order: tuple[str, ...] = ()  # A category's levels from lowest to highest, if it is ordered.
    improving: bool = False  # Whether a change is real, so changes the outcome and passes a check.
    cost_blank: float = np.inf  # Of leaving the cell empty.

    @property
    def blankable(self) -> bool:
        return self.cost_blank < np.inf

    @property
    def capped(self) -> bool:
        return min(self.max_change, self.max_relative_change) < np.inf

    @property
    def stated(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {key: value for key, value in vars(self).items() if value != getattr(Column, key)}


def map_columns(function: Callable[[Any], T], columns: Iterable[Any]) -> list[T]:
    """In order, but on several cores: NumPy and pyarrow work without Python's lock."""
    return map_threads(function, list(columns), most=_MOST_THREADS)


def frame_of(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """A narrow frame shares its columns' memory. A wide one is copied into a few arrays."""
    return pd.DataFrame(columns, copy=len(columns) > _MOST_BLOCKS)


def is_number(cells: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(cells))


def numbers_of(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy() if cells.dtype == np.float64 else cells.to_numpy(float, na_value=np.nan)


def with_missing_as_empty(frame: pd.DataFrame, code: float | None) -> pd.DataFrame:
    """`code` is a number that means missing."""
    if code is None or np.isnan(code):
        return frame
    numbers = {name: cells for name, cells in frame.items() if is_number(cells)}
    return frame.assign(**{name: cells.mask(cells == code) for name, cells in numbers.items()})


def known_values(values: np.ndarray, codes: Sequence[float] = ()) -> np.ndarray:
    """Without empty cells or these codes. Most columns have neither, and are not copied."""
    if codes or np.isnan(values.sum()):
        return values[~np.isnan(values) & ~np.isin(values, codes)]
    return values


def places_among(cells: pd.Series, levels: Sequence[object], empty: float = np.nan) -> np.ndarray:
    """Each cell's index among `levels`, by exact spelling or else regardless of case; or NaN."""
    exact = {str(level): place for place, level in enumerate(levels)}
    loose = {as_label(level): place for level, place in exact.items()}
    value_of_cell, values = pd.factorize(cells)
    places = [exact.get(text, loose.get(as_label(text), np.nan)) for text in map(str, values)]
    return np.array([*places, empty])[value_of_cell]


def warp(values: np.ndarray, rule: Column | None) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values)) if rule and rule.log else values


def unwarp(values: np.ndarray, rule: Column | None) -> np.ndarray:
    """The inverse of `warp`, which stays finite in single precision."""
    if rule is None or not rule.log:
        return values
    return np.sign(values) * np.expm1(np.minimum(np.abs(values), 80))
