"""What each row can do, with one number for each column that can move."""

from dataclasses import field, replace
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prosf_jax import _checks
from prosf_jax._numerics import round_down
from prosf_jax._pytree import STATIC, AnyArray, record
from prosf_jax.models.stepwise import LEAST_STEP

_ZERO = 1e-30  # A threshold within this of 0 only says on which side 0 falls.
_BY_ROW = "home", "low", "high", "up", "down", "fees", "switches"


class MovableColumn(NamedTuple):
    """A number, which is one of a model's `features`; or a category, which has one a level.

    Or it is a blank, which is 1 if the number in the earlier column that it `empties` is left out.
    That number's feature is then `filled`, or else NaN, and any second feature is its flag.
    """

    features: tuple[int, ...]
    whole: bool
    is_category: bool
    empties: int | None = None
    filled: float | None = None


class Cheapest(NamedTuple):
    """Each row's cheapest move across a threshold.

    Attributes:
        points: Where it ends. A row that has no such move stays.
        cost: Of the move, or `inf` if none was found.
        bound: No such move costs less than this.
        converged: Whether the search ended by itself, and not for want of work.
    """

    points: AnyArray
    cost: AnyArray
    bound: AnyArray
    converged: AnyArray

    @staticmethod
    def unknown(actions: "ActionSet") -> "Cheapest":
        count = len(actions.home)
        return Cheapest(actions.home, np.full(count, np.inf), np.zeros(count), np.ones(count, bool))

    def take(self, rows: np.ndarray | slice) -> "Cheapest":
        return Cheapest(*(by_row[rows] for by_row in self))


class Wanted(Enum):
    """Each of these includes those before it."""

    BOUNDS = auto()  # Proof that nothing is within the horizon, where that is quick.
    DECISIONS = auto()  # Proof of which side of each travel a distance lies on.
    MOVES = auto()  # The cheapest move that can be found.
    DISTANCES = auto()  # Proof that it is the cheapest, where that is quick.
    EVERY_DISTANCE = auto()  # That proof with as much work as the decisions get.


class SearchSettings(NamedTuple):
    """What a search for the cheapest moves has to settle, if it cannot afford to prove them all.

    Attributes:
        effort: Multiplies the work that it may do.
        travels: The side of each of these on which a row's distance lies is its first concern.
            With none, each row gets the same work, whichever others are searched with it.
        wanted: What else the figures need.
        known: Moves and bounds from another search, which hold for this one too.
    """

    effort: float = 1.0
    travels: tuple[float, ...] = ()
    wanted: Wanted = Wanted.DISTANCES
    known: Cheapest | None = None


def check_effort(effort: float) -> None:
    _checks.parameter("effort", effort, high=1e6)
    _checks.number("effort", effort)


class Best(NamedTuple):
    """For each row and budget: the point of highest score, that score, and whether it is proved."""

    points: np.ndarray
    scores: np.ndarray
    proved: np.ndarray


@record
class ActionSet:
    """A point holds a number's value and a category's level, or -1 if it has none of them.

    A move costs the sum of its columns' terms, or the square root of that if `rooted`, plus a fee
    for each column that changes.

    Attributes:
        home: The (n, m) rows as they stand.
        low: The least value of each entry. An entry that cannot move has `low == high`.
        high: The greatest.
        up: A number's term is this times its rise to the `power`.
        down: The same for a fall.
        fees: Of each column.
        switches: The term of each level of each category in turn; `inf` if it is barred.
    """

    home: np.ndarray
    low: np.ndarray
    high: np.ndarray
    up: np.ndarray
    down: np.ndarray
    fees: np.ndarray
    switches: np.ndarray
    columns: tuple[MovableColumn, ...] = field(metadata=STATIC)
    power: int = field(default=2, metadata=STATIC)
    rooted: bool = field(default=True, metadata=STATIC)

    @property
    def whole(self) -> np.ndarray:
        """The columns that take only whole values, the categories among them."""
        return np.array([column.whole for column in self.columns], bool)

    @property
    def is_category(self) -> np.ndarray:
        return np.array([column.is_category for column in self.columns], bool)

    @property
    def blanks(self) -> dict[int, int]:
        """For each blank, the column that it empties."""
        columns = enumerate(self.columns)
        return {index: column.empties for index, column in columns if column.empties is not None}

    @property
    def first_levels(self) -> np.ndarray:
        """Where each column's entries in `switches` begin, and where the last one's end."""
        counts = [len(column.features) * column.is_category for column in self.columns]
        return np.cumsum([0, *counts])

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The fields from `home` to `switches`, and then `first_levels`, as kernels take them."""
        return *(getattr(self, name) for name in _BY_ROW), self.first_levels

    def take(self, rows: np.ndarray | slice) -> "ActionSet":
        taken = {name: _for_kernels(getattr(self, name)[rows]) for name in _BY_ROW}
        return ActionSet(**taken, columns=self.columns, power=self.power, rooted=self.rooted)

    def holding(self, entries: np.ndarray) -> "ActionSet":
        """With the columns, or the entries, in this mask unable to move."""
        low = np.where(entries, self.home, self.low)
        high = np.where(entries, self.home, self.high)
        return replace(self, low=low, high=high)

    def without_wasted(self, points: np.ndarray) -> np.ndarray:
        """With no change to a number that is then left blank."""
        points = points.copy()
        for blank, column in self.blanks.items():
            points[:, column] = np.where(points[:, blank], self.home[:, column], points[:, column])
        return points

    def terms(self, points: np.ndarray) -> np.ndarray:
        """Each column's part in the cost of moving to `points`."""
        step = points - self.home
        terms = np.where(step > 0, self.up, self.down) * np.abs(step) ** self.power
        for column, (first, last) in enumerate(pairwise(self.first_levels)):
            if first < last:
                levels = first + points[:, column].astype(int)
                switching = self.switches[np.arange(len(points)), levels]
                terms[:, column] = np.where(step[:, column], switching, 0.0)
        return terms

    def cost(self, points: np.ndarray) -> np.ndarray:
        terms = self.terms(points).sum(axis=1)
        fees = np.sum(self.fees, axis=1, where=points != self.home)
        return (np.sqrt(terms) if self.rooted else terms) + fees

    def nearest_allowed(self, points: np.ndarray) -> np.ndarray:
        rounded = np.where(self.whole & (points != self.home), points.round(), points)
        inside = self.without_wasted(np.clip(rounded, self.low, self.high))
        if not self.is_category.any():
            return inside
        barred = self.is_category & ((inside < 0) | np.isinf(self.terms(inside)))
        return np.where(barred, self.home, inside)

    def spend_towards(self, target: np.ndarray, spend: np.ndarray) -> np.ndarray:
        """The point on the ray through `target`, kept in bounds, that costs `spend` if any does.

        Whole columns take the target's values if that can be paid for, and else stay. The cost
        must be a Euclidean distance, as a table's is.
        """
        origin = np.where(self.whole, target, self.home)
        affordable = self.cost(origin) <= spend
        origin = np.where(affordable[:, np.newaxis], origin, self.home)
        left = spend**2 - self.terms(origin).sum(axis=1)
        step = np.where(self.whole, 0.0, target - self.home)
        rates = np.where(step > 0, self.up, self.down) * step**2
        room = np.where(step > 0, self.high, self.low) - self.home
        limits = np.divide(room, step, out=np.zeros_like(step), where=step != 0) ** 2
        # Each pass stops the columns that run out of room, and shares the rest among the others.
        stopped = limits == 0
        while True:
            spent = np.sum(rates * np.where(stopped, limits, 0.0), axis=1)
            rate = np.sum(rates, axis=1, where=~stopped)
            squared = np.divide(left - spent, rate, out=np.zeros_like(rate), where=rate > 0)
            stopping = ~stopped & (limits < squared[:, np.newaxis])
            if not stopping.any():
                break
            stopped |= stopping
        factor = np.sqrt(np.where(stopped, limits, squared.clip(0)[:, np.newaxis]))
        return np.clip(origin + factor * step, self.low, self.high)

    def place(self, x: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The rows `x` of features, moved to each of their (n, k, m) points."""
        moved = np.repeat(x[:, np.newaxis], points.shape[1], axis=1)
        changed = points != self.home[:, np.newaxis]
        for index, (features, _, is_category, empties, filled) in enumerate(self.columns):
            values = points[..., index]
            if empties is not None:
                moved[changed[..., index], features[0]] = np.nan if filled is None else filled
                for flag in features[1:]:
                    moved[changed[..., index], flag] = 1
            elif is_category:
                rows, budgets = np.nonzero(changed[..., index])
                levels = values[rows, budgets, np.newaxis] == np.arange(len(features))
                moved[rows[:, np.newaxis], budgets[:, np.newaxis], features] = levels
            else:
                np.copyto(moved[..., features[0]], values, where=changed[..., index])
        return moved


def beside_thresholds(
    thresholds: np.ndarray, whole: np.ndarray | bool, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """Where movers land: the greatest value at or below each threshold, and the least above it."""
    below = round_down(thresholds, dtype)
    with np.errstate(over="ignore"):
        above = np.nextafter(below, dtype.type(np.inf))
    at_zero = np.abs(thresholds) < _ZERO
    below = np.where(at_zero, -LEAST_STEP * (thresholds < 0), below).astype(float)
    above = np.where(at_zero, LEAST_STEP * (thresholds >= 0), above).astype(float)
    return np.where(whole, np.floor(below), below), np.where(whole, np.ceil(above), above)


def _for_kernels(array: np.ndarray) -> np.ndarray:
    """In the one layout that they are compiled for. `np.require` takes longer to check that."""
    is_ready = array.flags.carray and array.dtype == float
    return array if is_ready else np.array(array, float, order="C")
