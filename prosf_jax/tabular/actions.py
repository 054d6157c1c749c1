"""A table's rows as an `ActionSet`, and its points as rows of the table again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.data.schema.formulas import with_derived
from prosf_jax.response.host.action_set import ActionSet, MovableColumn


@dataclass(frozen=True, eq=False)
class TableActions:
    """What the rules let each row of a table do, in the units of `encoder`.

    Attributes:
        frame: The rows, as a model reads them.
        encoder: Of the columns that the model or a formula reads.
        level_cells: For each movable category, a cell with each level, of the table's own type.
        codes: Special codes that a scorecard's search steps over, so that they set no limit.
    """

    frame: pd.DataFrame
    encoder: Encoder
    level_cells: Mapping[str, pd.Series]
    codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    @staticmethod
    def of(frame: pd.DataFrame, encoder: Encoder) -> "TableActions":
        frame = frame.reset_index(drop=True)
        level_cells = {}
        for part in encoder.parts:
            if isinstance(part, Category) and part.can_move:
                cells = frame[part.name].drop_duplicates()
                seen = cells.set_axis(part.places(cells))
                unseen = pd.Series(part.levels, dtype=object).drop(seen.index, errors="ignore")
                every = pd.concat([seen, unseen]) if len(unseen) else seen
                level_cells[part.name] = every[~every.index.duplicated()].loc[
                    range(len(part.levels))
                ]
        return TableActions(frame, encoder, level_cells)

    def take(self, rows: np.ndarray) -> "TableActions":
        return replace(self, frame=self.frame.take(rows).reset_index(drop=True))

    @cached_property
    def parts(self) -> list[Number | Category]:
        """Those of the movable columns, in the order of the action set."""
        return [part for part in self.encoder.parts if part.can_move]

    def mask(self, names: Collection[str]) -> np.ndarray:
        return np.array([part.name in names for part in self.parts], bool)

    @cached_property
    def allowed(self) -> ActionSet:
        return self._action_set(limited=True)

    @cached_property
    def unlimited(self) -> ActionSet:
        """With bounds and directions set aside, as for an accepted row's distance."""
        return self._action_set(limited=False)

    def _action_set(self, *, limited: bool) -> ActionSet:
        shape = len(self.frame), len(self.parts)
        home, low, high = np.empty((3, *shape))
        up, down = np.empty((2, len(self.parts)))
        switches = [np.zeros((len(self.frame), 0))]
        columns = []
        spans = [span for part, span in self.encoder.spans if part.can_move]
        for index, (part, span) in enumerate(zip(self.parts, spans, strict=True)):
            cells = self.frame[part.name]
            if isinstance(part, Category):
                columns.append(MovableColumn(tuple(span), whole=True, is_category=True))
                costs, barred = part.switches()
                places = home[:, index] = part.places(cells)
                if not limited:
                    barred = np.logical_or(barred.all(axis=0), barred.all(axis=1, keepdims=True))
                switches.append(np.where(barred, np.inf, costs**2)[places])
                low[:, index], high[:, index] = -1, len(span) - 1
                up[index] = down[index] = min(part.price, part.price_down) ** 2
                continue
            columns.append(MovableColumn((span[0],), part.whole, is_category=False))
            values = numbers_of(cells)
            held = part.is_held(values) | np.isin(values, self.codes.get(part.name, ()))
            home[:, index] = np.nan_to_num(part.encode(cells)[:, 0])
            ends = map(part.position, part.limits(values)) if limited else (-np.inf, np.inf)
            low[:, index], high[:, index] = (np.where(held, home[:, index], end) for end in ends)
            up[index], down[index] = part.metric
        up, down, fees = (np.broadcast_to(prices, shape) for prices in (up, down, 0.0))
        return ActionSet(home, low, high, up, down, fees, np.hstack(switches), tuple(columns))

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
                levels = self.level_cells[part.name]
                source = np.where(changed, points[:, index], len(levels) + before.index)
                both = pd.concat([levels, cells], ignore_index=True)
                columns[part.name] = both.take(source.astype(int)).reset_index(drop=True)
            else:
                values = numbers_of(cells)
                reached = np.clip(
                    part.value(points[:, index], home[:, index]), *part.limits(values)
                )
                columns[part.name] = as_type_of(cells, np.where(changed, reached, values))
        after = pd.DataFrame(columns, copy=False)
        book = self.encoder.book
        return with_derived(after, before, book.following, book.special)


def as_type_of(cells: pd.Series, values: np.ndarray) -> np.ndarray:
    """A model may compute differently with another type of number."""
    if cells.dtype == np.float32:
        return values.astype(np.float32)
    is_integer = cells.dtype.name.startswith(("int", "uint"))
    fits = is_integer and (values == values.round()).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if fits else values
