"""From a table in its own units to arrays, and each column's rule in those units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import Column, is_number, numbers_of, places_among, unwarp, warp
from prosf_jax.data.schema.rulebook import RuleBook

MOST_FEATURES = 5_000
_MOST_ENTRIES = 1_000_000_000


class Feature(NamedTuple):
    """An encoded feature: its rule in those units (None if frozen), and its metric each way."""

    name: str
    rule: Column | None = None
    up: float = 1.0
    down: float = 1.0


@dataclass(frozen=True)
class Number:
    """A standardised column. An empty cell or a special code takes the median, and sets a flag.

    One that moves by whole numbers must stay whole, so it is only centred on a whole number, and
    its standard deviation goes into the metric instead.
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
        name, values, special = str(cells.name), numbers_of(cells), tuple(special)
        flagged = bool(np.isnan(values).any())
        values = values[~np.isnan(values) & ~np.isin(values, special)]
        known = warp(values, rule)
        if len(known) == 0 or np.ptp(known) == 0:
            constant = float(known[0]) if len(known) else 0.0
            return cls(name, rule, constant, constant, 0.0, flagged, special)
        middles = np.array([np.median(known), known.mean()])
        median, centre = middles.round() if rule and rule.whole else middles
        rule = rule and _short_of_codes(name, rule, values.min(), values.max(), special)
        return cls(name, rule, median, centre, float(known.std()), flagged, special)

    def encode(self, cells: pd.Series) -> np.ndarray:
        values = numbers_of(cells)
        missing, codes = np.isnan(values), [values == code for code in self.special]
        filled = np.where(np.any([missing, *codes], axis=0), self.median, warp(values, self.rule))
        return np.column_stack(
            [self._standard(filled), *([missing] if self.flagged else []), *codes]
        )

    @property
    def features(self) -> list[Feature]:
        flags = (["missing"] if self.flagged else []) + [f"{code:g}" for code in self.special]
        return [self._value, *(Feature(f"{self.name} is {flag}") for flag in flags)]

    @property
    def _value(self) -> Feature:
        # A constant has no standard deviation to price a move in, so it stays put.
        if self.rule is None or self.spread == 0:
            return Feature(self.name)
        ends = self._standard(warp(np.array([self.rule.lower, self.rule.upper]), self.rule))
        up, down = ((price * self.unit) ** 2 for price in (self.price, self.price_down))
        return Feature(self.name, replace(self.rule, lower=ends[0], upper=ends[1]), up, down)

    def by_row(self, cells: pd.Series) -> dict[str, np.ndarray]:
        """The (n, 1) limits that depend on where each row stands."""
        rule, found = self.rule, dict[str, np.ndarray]()
        if rule is None or self.spread == 0:
            return found
        values = numbers_of(cells)[:, np.newaxis]
        if self.special:
            found["frozen"] = np.isin(values, self.special)
        if rule.capped:
            with np.errstate(invalid="ignore"):  # No relative cap, on a value of 0.
                cap = np.fmin(rule.max_change, rule.max_relative_change * np.abs(values))
            lower = np.fmin(np.fmax(rule.lower, values - cap), values)
            upper = np.fmax(np.fmin(rule.upper, values + cap), values)
            found["lower"], found["upper"] = (self._standard(warp(e, rule)) for e in (lower, upper))
        return found

    @property
    def encoded_codes(self) -> list[float]:
        return warp(np.array(self.special), self.rule).astype(np.float32).tolist()

    @property
    def unit(self) -> float:
        """What one encoded unit is in the column's own, after any logarithm."""
        return 1.0 if self.rule and self.rule.whole else self.spread

    @property
    def price(self) -> float:
        return (self.rule and self.rule.cost) or 1 / (self.spread or 1.0)

    @property
    def price_down(self) -> float:
        return (self.rule and self.rule.cost_down) or self.price

    def efforts(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """What each of these changes would cost by itself."""
        step = np.nan_to_num(warp(new, self.rule) - warp(old, self.rule))
        return np.where(step > 0, self.price, -self.price_down) * step

    def decode(self, block: np.ndarray) -> np.ndarray:
        """A feature that is at a bound, as nearly as single precision allows, gives that bound."""
        values, rule = block[:, 0].astype(float) * self.unit + self.centre, self.rule or Column()
        values = unwarp(values, rule)
        for bound in rule.lower, rule.upper:
            encoded = self._standard(warp(np.array(bound), rule)).astype(np.float32)
            values = np.where(block[:, 0] == encoded, bound, values)
        return values

    def _standard(self, values: np.ndarray) -> np.ndarray:
        if self.spread == 0:
            return np.zeros_like(values)
        return (values - self.centre) / self.unit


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
    def features(self) -> list[Feature]:
        return [self._value]

    @property
    def unit(self) -> float:
        return 1.0


@dataclass(frozen=True)
class Category:
    """One indicator per level. Being empty is a level; an unseen level sets none."""

    name: str
    levels: tuple[str, ...]
    rule: Column | None

    @classmethod
    def fit(cls, cells: pd.Series, rule: Column | None) -> "Category":
        levels = tuple(sorted(_levels(cells).unique()))
        return cls(str(cells.name), levels, rule if len(levels) > 1 else None)

    def encode(self, cells: pd.Series) -> np.ndarray:
        codes = pd.Index(self.levels).get_indexer(_levels(cells))
        return codes[:, np.newaxis] == np.arange(len(self.levels))

    @property
    def features(self) -> list[Feature]:
        # A switch changes two indicators. Nobody can switch to being missing.
        missing = Column(decrease_only=True) if self.rule and self.rule.fillable else None
        return [
            Feature(
                f"{self.name} = {level}" if level else f"{self.name} is missing",
                self.rule and (Column() if level else missing),
                self.price**2 / 2,
                self.price**2 / 2,
            )
            for level in self.levels
        ]

    @property
    def price(self) -> float:
        return (self.rule and self.rule.cost) or 1.0

    def efforts(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """What each of these changes would cost by itself."""
        if self.rule is None or not self.rule.order:
            return self.price * (old != new)
        ranks = [places_among(pd.Series(levels), self.rule.order) for levels in (old, new)]
        return np.nan_to_num(self._priced(ranks[1] - ranks[0]))

    def _priced(self, steps: np.ndarray) -> np.ndarray:
        return (
            np.where(steps > 0, self.price, -((self.rule and self.rule.cost_down) or self.price))
            * steps
        )

    def by_row(self, cells: pd.Series) -> dict[str, np.ndarray]:
        """With an order, the (n, levels) metric, and the levels that each row cannot enter."""
        rule = self.rule
        if rule is None or not rule.order:
            return {}
        here, there = (places_among(own, rule.order) for own in (cells, pd.Series(self.levels)))
        steps = there[np.newaxis] - here[:, np.newaxis]
        barred = ~(np.abs(steps) <= rule.max_change)
        barred |= (rule.increase_only & (steps < 0)) | (rule.decrease_only & (steps > 0))
        # A switch pays for the level that it leaves and for the one that it enters.
        leaving = min(self.price, rule.cost_down or np.inf) ** 2 / 2
        metric = np.fmax(self._priced(steps) ** 2 - leaving, leaving)
        return {"up": metric, "down": metric, "decrease_only": barred}

    def decode(self, block: np.ndarray) -> np.ndarray:
        return np.array(self.levels, object)[block.argmax(axis=1)]


def _levels(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("")


@dataclass(frozen=True)
class Encoder:
    """The encoding of each column, with the statistics of the rows that it was fitted on."""

    parts: tuple[Number | Category, ...]
    book: RuleBook

    @classmethod
    def fit(cls, frame: pd.DataFrame, book: RuleBook) -> "Encoder":
        parts = tuple(
            Number.fit(cells, book.movable.get(name), book.special.get(name, ()))
            if is_number(cells)
            else Category.fit(cells, book.movable.get(name))
            for name, cells in frame.items()
        )
        widths = {part.name: len(part.features) for part in parts}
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

    def movable(self) -> "Encoder":
        """Of the columns that can move; or of one that cannot, since a row needs a feature."""
        priced = self.priced
        return replace(
            self, parts=tuple(p for p in self.parts if p.name in priced) or self.parts[:1]
        )

    def unscaled(self) -> "Encoder":
        """With numbers in their own units."""
        return Encoder(
            tuple(
                Unscaled(p.name, p.rule, 0.0, 0.0, p.spread, False, p.special)
                if isinstance(p, Number)
                else p
                for p in self.parts
            ),
            self.book,
        )

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts if isinstance(part, Category))

    @property
    def features(self) -> list[Feature]:
        return [feature for part in self.parts for feature in part.features]

    @property
    def spans(self) -> list[tuple[Number | Category, range]]:
        """Each column's encoding, and the features that it fills."""
        ends = np.cumsum([0, *(len(part.features) for part in self.parts)]).tolist()
        return [(part, range(*span)) for part, span in zip(self.parts, pairwise(ends), strict=True)]

    @property
    def priced(self) -> dict[str, Column]:
        """The rule of each column that can really move, with its cost spelt out."""
        return {
            part.name: replace(part.rule, cost=part.price)
            for part in self.parts
            if part.rule and any(feature.rule for feature in part.features)
        }

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)
