"""A table's rows as an `ActionSet`, and its points as rows of the table again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import Column, numbers_of
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.data.schema.formulas import derived_values
from prosf_jax.response.host.action_set import ActionSet, MovableColumn


class Blank(NamedTuple):
    """The choice to leave out a number, which is that `column` of the action set."""

    name: str
    column: int


Part = Number | Category | Blank


class _Limits(NamedTuple):
    """One column of an `ActionSet`."""

    column: MovableColumn
    home: np.ndarray
    low: np.ndarray | float
    high: np.ndarray | float
    up: float
    down: float
    switches: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class TableActions:
    """What the rules let each row of a table do, in the units of `encoder`.

    Attributes:
        frame: The rows, as a model reads them.
        encoder: Of the columns that the model or a formula reads.
        level_cells: For each movable category, a cell with each level, of the table's own type.
        emptiable: The derived columns that become empty if one of their inputs is left blank.
        codes: Special codes that a scorecard's search steps over, so that they set no limit.
        is_widened: Whether the derived columns come after the others, as if they moved freely.
    """

    frame: pd.DataFrame
    encoder: Encoder
    level_cells: Mapping[str, pd.Series]
    emptiable: tuple[str, ...] = ()
    codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    is_widened: bool = False

    @staticmethod
    def of(frame: pd.DataFrame, encoder: Encoder) -> "TableActions":
        frame = frame.reset_index(drop=True)
        level_cells = {
            part.name: _cell_of_each_level(part, frame[part.name])
            for part in encoder.parts
            if isinstance(part, Category) and part.can_move
        }
        emptiable = [part.name for part in encoder.parts if getattr(part, "blankable", False)]
        following = encoder.book.following
        for name, formula in following.items():
            if frame[name].hasnans and set(formula.inputs) & set(emptiable):
                emptiable.append(name)
        derived = tuple(name for name in emptiable if name in following)
        return TableActions(frame, encoder, level_cells, derived)

    def take(self, rows: np.ndarray) -> "TableActions":
        return replace(self, frame=self.frame.take(rows).reset_index(drop=True))

    @cached_property
    def widened(self) -> "TableActions":
        return replace(self, is_widened=True) if self.encoder.book.following else self

    @cached_property
    def parts(self) -> list[Part]:
        """In the order of the action set: the movable columns, and then their blanks."""
        groups = [[part for part in self.encoder.parts if part.can_move]]
        if self.is_widened:
            following = self.encoder.book.following
            groups.append([self._freed(p) for p in self.encoder.parts if p.name in following])
        parts: list[Part] = []
        for group in groups:
            numbered = enumerate(group, start=len(parts))
            blanks = [
                Blank(p.name, i) for i, p in numbered if isinstance(p, Number) and p.blankable
            ]
            parts += [*group, *blanks]
        return parts

    def _freed(self, part: Number | Category) -> Number | Category:
        cost_blank = 1.0 if part.name in self.emptiable else np.inf
        return replace(part, rule=Column(cost=1.0, cost_blank=cost_blank))

    def mask(self, names: Collection[str]) -> np.ndarray:
        return np.array([part.name in names for part in self.parts], bool)

    def left_blank(self, points: np.ndarray) -> np.ndarray:
        """A mask of the entries that say a cell is empty. A category's says so by its level."""
        empty = np.full(len(self.parts), np.nan)
        for index, part in enumerate(self.parts):
            if isinstance(part, Blank):
                empty[index] = 1
            elif isinstance(part, Category) and "" in part.levels:
                empty[index] = part.levels.index("")
        return points == empty

    @cached_property
    def allowed(self) -> ActionSet:
        return self._action_set(limited=True, blanking=True)

    @cached_property
    def without_blanks(self) -> ActionSet:
        return self._action_set(limited=True, blanking=False)

    @cached_property
    def unlimited(self) -> ActionSet:
        """With bounds, directions and blanks set aside, as for an accepted row's distance."""
        return self._action_set(limited=False, blanking=False)

    def _action_set(self, *, limited: bool, blanking: bool) -> ActionSet:
        spans = {part.name: span for part, span in self.encoder.spans}
        shape = len(self.frame), len(self.parts)
        home, low, high = np.empty((3, *shape))
        up, down = np.empty((2, len(self.parts)))
        switches = [np.zeros((len(self.frame), 0))]
        columns = []
        for index, part in enumerate(self.parts):
            if isinstance(part, Category):
                limits = self._of_category(part, spans[part.name], limited, blanking)
            elif isinstance(part, Number):
                limits = self._of_number(part, spans[part.name], limited)
            else:
                limits = self._of_blank(part, spans[part.name], blanking)
            columns.append(limits.column)
            home[:, index] = limits.home
            low[:, index], high[:, index] = limits.low, limits.high
            up[index], down[index] = limits.up, limits.down
            switches += [] if limits.switches is None else [limits.switches]
        up, down, fees = (np.broadcast_to(prices, shape) for prices in (up, down, 0.0))
        return ActionSet(home, low, high, up, down, fees, np.hstack(switches), tuple(columns))

    def _of_category(self, part: Category, span: range, limited: bool, blanking: bool) -> _Limits:
        costs, barred = part.switches()
        if not limited:
            barred = np.logical_or(barred.all(axis=0), barred.all(axis=1, keepdims=True))
        terms = np.where(barred, np.inf, costs**2)
        if blanking and part.rule is not None and part.rule.blankable:
            terms[:, part.levels.index("")] = part.rule.cost_blank**2
        places = part.places(self.frame[part.name])
        price = min(part.price, part.price_down) ** 2
        column = MovableColumn(tuple(span), whole=True, is_category=True)
        return _Limits(column, places, -1, len(span) - 1, price, price, terms[places])

    def _of_number(self, part: Number, span: range, limited: bool) -> _Limits:
        cells = self.frame[part.name]
        home = np.nan_to_num(part.encode(cells)[:, 0])
        ends = map(part.position, part.limits(numbers_of(cells))) if limited else (-np.inf, np.inf)
        is_held = self._is_held(part)
        low, high = (np.where(is_held, home, end) for end in ends)
        column = MovableColumn((span[0],), part.whole, is_category=False)
        return _Limits(column, home, low, high, *part.metric)

    def _of_blank(self, blank: Blank, span: range, blanking: bool) -> _Limits:
        part = self.number(blank)
        assert part.rule is not None
        features = tuple(span[: 1 + part.flagged])
        column = MovableColumn(features, True, False, blank.column, part.empty_position)
        price = part.rule.cost_blank**2
        high = blanking & ~self._is_held(part)
        return _Limits(column, np.zeros(len(self.frame)), 0, high, price, price)

    def number(self, blank: Blank) -> Number:
        part = self.parts[blank.column]
        assert isinstance(part, Number)
        return part

    def _is_held(self, part: Number) -> np.ndarray:
        values = numbers_of(self.frame[part.name])
        return part.is_held(values) | np.isin(values, self.codes.get(part.name, ()))

    @cached_property
    def _cells_and_levels(self) -> dict[str, pd.Series]:
        """For each movable category, the table's cells and then one with each level."""
        return {
            name: pd.concat([self.frame[name], levels], ignore_index=True)
            for name, levels in self.level_cells.items()
        }

    def moved(self, rows: np.ndarray, points: np.ndarray) -> pd.DataFrame:
        """These rows at these points, with any derived column worked out again."""
        before = self.frame.take(rows).reset_index(drop=True)
        columns = dict(before.items())
        home = self.allowed.home[rows]
        for index, part in enumerate(self.parts):
            changed = points[:, index] != home[:, index]
            if not changed.any():
                continue
            cells = before[part.name]
            if isinstance(part, Category):
                source = np.where(changed, len(self.frame) + points[:, index], rows).astype(int)
                switched = self._cells_and_levels[part.name].take(source)
                columns[part.name] = switched.reset_index(drop=True)
            elif isinstance(part, Blank):
                values = numbers_of(pd.Series(columns[part.name]))
                columns[part.name] = as_type_of(cells, np.where(changed, np.nan, values))
            else:
                values = numbers_of(cells)
                reached = np.clip(
                    part.value(points[:, index], home[:, index]), *part.limits(values)
                )
                columns[part.name] = as_type_of(cells, np.where(changed, reached, values))
        return self.with_derived(pd.DataFrame(columns, copy=False), before)

    def with_derived(self, moved: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        book = self.encoder.book
        derived = derived_values(moved, before, book.following, book.special, self.emptiable)
        return moved.assign(**derived) if derived else moved


def _cell_of_each_level(part: Category, cells: pd.Series) -> pd.Series:
    cells = cells.drop_duplicates()
    seen = cells.set_axis(part.places(cells))
    named = pd.Series(part.levels, dtype=object).drop(seen.index, errors="ignore")
    unseen = named[named != ""]
    every = pd.concat([seen, unseen]) if len(unseen) else seen
    return every[~every.index.duplicated()].reindex(range(len(part.levels)))


def as_type_of(cells: pd.Series, values: np.ndarray) -> np.ndarray:
    """A model may compute differently with another type of number."""
    if cells.dtype == np.float32:
        return values.astype(np.float32)
    is_integer = cells.dtype.name.startswith(("int", "uint"))
    fits = is_integer and (values == values.round()).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if fits else values
