"""A table's columns, and the rule by which each may move."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import cpu_count
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prosf_jax._text import as_label

T = TypeVar("T")
_MOST_THREADS = 4  # Each holds a column or two of its own.


@dataclass(frozen=True)
class Column:
    """How a column may move, in its own units. A column without one is frozen.

    Attributes:
        lower: The least value that anyone moves to.
        upper: The greatest.
        increase_only: Whether it cannot fall.
        decrease_only: Whether it cannot rise.
        whole: Whether it moves by whole numbers.
        log: Whether it is modelled as `log(1 + value)`, which suits heavy tails.
        cost: Of one unit, step or switch; by default a standard deviation or a switch costs 1.
        fillable: Whether an empty cell of a category may be filled in.
        cost_down: Of one unit or step down, if that is not `cost`.
        max_change: The most units or steps that it moves by.
        max_relative_change: The same as a share of its size.
        order: A category's levels from lowest to highest, if they have an order.
        improving: Whether a change in it is real, and so changes the outcome and passes a check.
    """

    lower: float = -np.inf
    upper: float = np.inf
    increase_only: bool = False
    decrease_only: bool = False
    whole: bool = False
    log: bool = False
    cost: float | None = None
    fillable: bool = False
    cost_down: float | None = None
    max_change: float = np.inf
    max_relative_change: float = np.inf
    order: tuple[str, ...] = ()
    improving: bool = False

    @property
    def capped(self) -> bool:
        return min(self.max_change, self.max_relative_change) < np.inf


def map_columns(function: Callable[[Any], T], columns: Iterable[Any]) -> list[T]:
    """In order, but on several cores: NumPy and pyarrow work without Python's lock."""
    with ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(function, columns))


def is_number(cells: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(cells))


def numbers_of(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy() if cells.dtype == np.float64 else cells.to_numpy(float, na_value=np.nan)


def places_among(cells: pd.Series, levels: Sequence[object], empty: float = np.nan) -> np.ndarray:
    """Each cell's index among `levels`, by exact spelling or else regardless of case; or NaN."""
    exact = {str(level): place for place, level in enumerate(levels)}
    loose = {as_label(level): place for level, place in exact.items()}
    which, found = pd.factorize(cells)
    places = [exact.get(str(own), loose.get(as_label(str(own)), np.nan)) for own in found]
    return np.array([*places, empty])[which]


def warp(values: np.ndarray, rule: Column | None) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values)) if rule and rule.log else values


def unwarp(values: np.ndarray, rule: Column | None) -> np.ndarray:
    """The inverse of `warp`, which stays finite in single precision."""
    if rule is None or not rule.log:
        return values
    return np.sign(values) * np.expm1(np.minimum(np.abs(values), 80))
