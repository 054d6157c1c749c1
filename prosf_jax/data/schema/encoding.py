"""From a table in its own units to arrays, and what each column's rule allows each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import (
    Column,
    is_number,
    known_values,
    numbers_of,
    places_among,
    unwarp,
    warp,
)
from prosf_jax.data.schema.rulebook import RuleBook, as_category

MOST_FEATURES = 5_000
_MOST_ENTRIES = 1_000_000_000


@dataclass(frozen=True)
class Number:
    """A standardised column. An empty cell or a special code takes the median, and sets a flag.

    One that moves by whole numbers must stay whole, so it is only centred on a whole number, and
    its standard deviation goes into its price instead. A frozen one has no `rule`.
    """

    name: str
    rule: Column | None
    median: float
    centre: float
    spread: float
    flagged: bool
    special: tuple[float, ...] = ()

    @classmethod
    def fit(cls, cells: pd.Series, rule: Column | None, special: Sequence[float] = ()) -> "Number":
        name = str(cells.name)
        values = numbers_of(cells)
        flagged = bool(np.isnan(values).any() or (rule is not None and rule.blankable))
        values = known_values(values, special)
        known = warp(values, rule) if len(values) else np.zeros(1)
        spread = float(known.std()) if np.ptp(known) else 0.0
        middles = np.array([np.median(known), known.mean() if spread else known[0]])
        median, centre = middles.round() if rule and rule.whole else middles
        if rule is not None and len(values):
            rule = _short_of_codes(name, rule, values.min(), values.max(), special)
        return cls(name, rule, median, centre, spread, flagged, tuple(special))

    @property
    def can_move(self) -> bool:
        """A constant has no standard deviation to price a move in, so it needs a stated cost."""
        return self.rule is not None and bool(self.spread or self.rule.cost)

    @property
    def blankable(self) -> bool:
        return self.can_move and self.rule is not None and self.rule.blankable

    @property
    def empty_position(self) -> float | None:
        """Where an empty cell is encoded, or None if it stays NaN."""
        return (self.median - self.centre) / self.unit

    @property
    def names(self) -> list[str]:
        flags = ["missing"] if self.flagged else []
        flags += [f"{code:g}" for code in self.special]
        return [self.name, *(f"{self.name} is {flag}" for flag in flags)]

    @property
    def whole(self) -> bool:
        return self.rule is not None and self.rule.whole and not self.rule.log

    @property
    def unit(self) -> float:
        """What one encoded unit is in the column's own, after any logarithm."""
        return 1.0 if self.whole else self.spread or 1.0

    @property
    def price(self) -> float:
        return (self.rule and self.rule.cost) or 1 / (self.spread or 1.0)

    @property
    def price_down(self) -> float:
        return (self.rule and self.rule.cost_down) or self.price

    @property
    def metric(self) -> tuple[float, float]:
        """The squared cost of one encoded unit up, and of one down."""
        return (self.price * self.unit) ** 2, (self.price_down * self.unit) ** 2

    def encode(self, cells: pd.Series) -> np.ndarray:
        values = numbers_of(cells)
        flags = [np.isnan(values), *(values == code for code in self.special)]
        positions = self.position(values)
        positions[np.any(flags, axis=0)] = self.empty_position
        return np.column_stack([positions, *flags[0 if self.flagged else 1 :]])

    def position(self, values: np.ndarray) -> np.ndarray:
        """These quantities in encoded units."""
        if not (self.spread or self.can_move):
            return np.zeros_like(values)
        return (warp(values, self.rule) - self.centre) / self.unit

    def value(self, positions: np.ndarray, home: np.ndarray) -> np.ndarray:
        """The inverse of `position`, after a move from `home`. Rounding never leaves it short."""
        values = unwarp(positions * self.unit + self.centre, self.rule)
        if self.rule is not None and self.rule.log:
            values = values + 1e-13 * np.abs(values) * np.sign(positions - home)
        return values

    def is_held(self, values: np.ndarray) -> np.ndarray:
        """An empty cell or a special code is no quantity, so nobody moves from one."""
        return np.isnan(values) | np.isin(values, self.special)

    def limits(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest that each of these may become, in the column's own units."""
        rule = self.rule or Column()
        with np.errstate(invalid="ignore"):  # No relative cap, on a value of 0.
            cap = np.fmin(rule.max_change, rule.max_relative_change * np.abs(values))
        lower, upper = np.fmax(rule.lower, values - cap), np.fmin(rule.upper, values + cap)
        if self.whole:
            lower, upper = np.ceil(lower), np.floor(upper)
        lower = values if rule.increase_only else np.fmin(lower, values)
        upper = values if rule.decrease_only else np.fmax(upper, values)
        return lower, upper


def _short_of_codes(
    name: str, rule: Column, low: float, high: float, codes: Sequence[float]
) -> Column:
    """`rule`, with limits that keep movers off the codes. `low` and `high` are the other values."""
    for code in (code for code in codes if rule.lower <= code <= rule.upper):
        if low < code < high and rule.whole:
            raise ValueError(
                f"the special code {code:g} of {name!r} lies among its other values, so people "
                "would move onto it; recode it, or freeze the column"
            )
        rule = replace(rule, lower=min(low, rule.upper)) if code < low else rule
        rule = replace(rule, upper=max(high, rule.lower)) if code > high else rule
    return rule


class Unscaled(Number):
    """A column in its own units, for a model with thresholds. An empty cell stays NaN."""

    def encode(self, cells: pd.Series) -> np.ndarray:
        return warp(numbers_of(cells), self.rule)[:, np.newaxis]

    @property
    def names(self) -> list[str]:
        return [self.name]

    @property
    def unit(self) -> float:
        return 1.0

    @property
    def empty_position(self) -> None:
        return None


@dataclass(frozen=True)
class Category:
    """One indicator per level. Being empty is the level ""; an unseen level sets none."""

    name: str
    levels: tuple[str, ...]
    rule: Column | None

    @classmethod
    def fit(cls, cells: pd.Series, rule: Column | None, known: Sequence[str] = ()) -> "Category":
        """It also has those of a model's `known` levels that no cell spells in any way."""
        levels = sorted(set(as_category(pd.Series(cells.unique())).fillna("")))
        seen = places_among(pd.Series(levels, dtype=object), known)
        levels += [level for place, level in enumerate(known) if level and place not in seen]
        if rule is not None and rule.blankable and "" not in levels:
            levels.append("")
        return cls(str(cells.name), tuple(levels), rule)

    @property
    def can_move(self) -> bool:
        return self.rule is not None and len(self.levels) > 1

    @property
    def names(self) -> list[str]:
        return [f"{self.name} {f'= {level}' if level else 'is missing'}" for level in self.levels]

    @property
    def price(self) -> float:
        return (self.rule and self.rule.cost) or 1.0

    @property
    def price_down(self) -> float:
        return (self.rule and self.rule.cost_down) or self.price

    def places(self, cells: pd.Series) -> np.ndarray:
        """Each cell's index among the levels, or -1."""
        which, distinct = pd.factorize(cells, use_na_sentinel=False)
        spellings = as_category(pd.Series(distinct)).fillna("")
        return pd.Index(self.levels).get_indexer(spellings)[which]

    def encode(self, cells: pd.Series) -> np.ndarray:
        return self.places(cells)[:, np.newaxis] == np.arange(len(self.levels))

    def switches(self) -> tuple[np.ndarray, np.ndarray]:
        """From each level, and last from none, to each level: the cost, and whether it is barred.

        Only a `fillable` column switches from being empty. Emptying one is no switch, but a blank.
        """
        rule = self.rule or Column()
        is_empty = np.array([*self.levels, "none"]) == ""
        barred = is_empty[:-1] | (is_empty & (not rule.fillable))[:, np.newaxis]
        if not rule.order:
            return np.full(barred.shape, self.price), barred
        ranks = places_among(pd.Series([*self.levels, None], dtype=object), rule.order)
        steps = ranks[:-1] - ranks[:, np.newaxis]
        barred |= ~(np.abs(steps) <= rule.max_change)
        barred |= (rule.increase_only & (steps < 0)) | (rule.decrease_only & (steps > 0))
        costs = np.where(steps > 0, self.price, -self.price_down) * steps
        return np.nan_to_num(costs, nan=self.price), barred


@dataclass(frozen=True)
class Encoder:
    """The encoding of each column, with the statistics of the rows that it was fitted on."""

    parts: tuple[Number | Category, ...]
    book: RuleBook

    @classmethod
    def fit(
        cls, frame: pd.DataFrame, book: RuleBook, levels: Mapping[str, Sequence[str]] | None = None
    ) -> "Encoder":
        """`levels` are those that a model knows of its categories."""
        parts = tuple(
            Number.fit(cells, book.movable.get(name), book.special.get(name, ()))
            if is_number(cells) and name not in book.codes
            else Category.fit(cells, book.movable.get(name), (levels or {}).get(name, ()))
            for name, cells in frame.items()
        )
        widths = {part.name: len(part.names) for part in parts}
        total = sum(widths.values())
        if total > MOST_FEATURES or total * len(frame) > _MOST_ENTRIES:
            raise ValueError(
                f"{len(frame):,} rows of {total:,} numbers and category levels pass the limit of "
                f"{MOST_FEATURES:,} a row or {_MOST_ENTRIES:,} in all; leave out wide columns "
                f"such as {max(widths, key=widths.__getitem__)!r}"
            )
        return cls(parts, book)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        blocks = [part.encode(frame[part.name]) for part in self.parts]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def unscaled(self) -> "Encoder":
        """With numbers in their own units."""
        parts = (
            Unscaled(part.name, part.rule, 0.0, 0.0, part.spread, False, part.special)
            if isinstance(part, Number)
            else part
            for part in self.parts
        )
        return Encoder(tuple(parts), self.book)

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts if isinstance(part, Category))

    @cached_property
    def spans(self) -> list[tuple[Number | Category, range]]:
        """Each column's encoding, and the features that it fills."""
        ends = np.cumsum([0, *(len(part.names) for part in self.parts)]).tolist()
        return [(part, range(*span)) for part, span in zip(self.parts, pairwise(ends), strict=True)]

    @property
    def unit_prices(self) -> dict[str, float]:
        """Of each column that can move."""
        return {part.name: part.price for part in self.parts if part.can_move}

    @property
    def priced(self) -> dict[str, Column]:
        """The rule of each column that can really move, with its cost spelt out."""
        movable = (part for part in self.parts if part.can_move)
        return {part.name: replace(part.rule, cost=part.price) for part in movable if part.rule}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.names)

    def mask(self, columns: Sequence[str]) -> np.ndarray:
        """The features of these columns."""
        return np.array([part.name in columns for part, span in self.spans for _ in span])
