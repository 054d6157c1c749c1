"""From a table in its own units to arrays, and its rules and costs along with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from prosf_jax.actions import Mahalanobis, Rules

MOST_FEATURES = 5_000
_MOST_ENTRIES = 1_000_000_000


@dataclass(frozen=True)
class Column:
    """How a column may move, in its own units. A column without one is frozen.

    With `log`, it is modelled as `log(1 + value)`, which suits heavy tails. A category has no
    limits, and may change to any other level. `cost` is that of one unit or of a switch; by default
    a standard deviation or a switch costs 1. An empty cell stays empty unless it is `fillable`.
    """

    lower: float = -np.inf
    upper: float = np.inf
    increase_only: bool = False
    decrease_only: bool = False
    whole: bool = False
    log: bool = False
    cost: float | None = None
    fillable: bool = False


@dataclass(frozen=True)
class _Feature:
    """An encoded feature: its rule in those units (None if frozen) and its entry in the metric."""

    name: str
    rule: Column | None = None
    metric: float = 1.0


@dataclass(frozen=True)
class Number:
    """A standardised column. An empty cell takes the median, and sets a frozen flag.

    One that moves by whole numbers must stay whole, so it is only centred on a whole number, and
    its standard deviation goes into the metric instead.
    """

    name: str
    rule: Column | None
    median: float
    centre: float
    spread: float
    flagged: bool

    @classmethod
    def fit(cls, cells: pd.Series, rule: Column | None) -> "Number":
        values = warp(cells.to_numpy(float, na_value=np.nan), rule)
        known = values[~np.isnan(values)]
        flagged = len(known) < len(values)
        if len(known) == 0 or np.ptp(known) == 0:
            return cls(str(cells.name), rule, 0.0, 0.0, 0.0, flagged)
        middles = np.array([np.median(known), known.mean()])
        median, centre = middles.round() if rule and rule.whole else middles
        return cls(str(cells.name), rule, median, centre, float(known.std()), flagged)

    def encode(self, cells: pd.Series) -> np.ndarray:
        values = cells.to_numpy(float, na_value=np.nan)
        missing = np.isnan(values)
        filled = np.where(missing, self.median, warp(values, self.rule))
        return np.column_stack([self._standard(filled), missing][: 1 + self.flagged])

    @property
    def features(self) -> list[_Feature]:
        own = _Feature(self.name)
        # A constant has no standard deviation to price a move in, so it stays put.
        if self.rule is not None and self.spread > 0:
            ends = self._standard(warp(np.array([self.rule.lower, self.rule.upper]), self.rule))
            rule = replace(self.rule, lower=ends[0], upper=ends[1])
            own = _Feature(self.name, rule, (self.price * self.unit) ** 2)
        return [own, _Feature(f"{self.name} is missing")][: 1 + self.flagged]

    @property
    def unit(self) -> float:
        """What one encoded unit is in the column's own, after any logarithm."""
        return 1.0 if self.rule and self.rule.whole else self.spread

    @property
    def price(self) -> float:
        return (self.rule and self.rule.cost) or 1 / (self.spread or 1.0)

    def decode(self, block: np.ndarray) -> np.ndarray:
        """A feature that is at a bound, as nearly as single precision allows, gives that bound."""
        values, rule = block[:, 0].astype(float) * self.unit + self.centre, self.rule or Column()
        if rule.log:
            values = np.sign(values) * np.expm1(np.abs(values))
        for bound in rule.lower, rule.upper:
            encoded = self._standard(warp(np.array(bound), rule)).astype(np.float32)
            values = np.where(block[:, 0] == encoded, bound, values)
        return values

    def _standard(self, values: np.ndarray) -> np.ndarray:
        if self.spread == 0:
            return np.zeros_like(values)
        return (values - self.centre) / self.unit


class Unscaled(Number):
    """A column in its own units, for a model with thresholds. An empty cell stays NaN."""

    def encode(self, cells: pd.Series) -> np.ndarray:
        return warp(cells.to_numpy(float, na_value=np.nan), self.rule)[:, np.newaxis]

    @property
    def unit(self) -> float:
        return 1.0


def warp(values: np.ndarray, rule: Column | None) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values)) if rule and rule.log else values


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
    def features(self) -> list[_Feature]:
        # A switch changes two indicators. Nobody can switch to being missing.
        missing = Column(decrease_only=True) if self.rule and self.rule.fillable else None
        return [
            _Feature(
                f"{self.name} = {level}" if level else f"{self.name} is missing",
                self.rule and (Column() if level else missing),
                self.price**2 / 2,
            )
            for level in self.levels
        ]

    @property
    def price(self) -> float:
        return (self.rule and self.rule.cost) or 1.0

    def decode(self, block: np.ndarray) -> np.ndarray:
        return np.array(self.levels, object)[block.argmax(axis=1)]


def _levels(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("")


def is_number(cells: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(cells))


@dataclass(frozen=True)
class Encoder:
    """The encoding of each column, with the statistics of the rows that it was fitted on."""

    parts: tuple[Number | Category, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, movable: Mapping[str, Column]) -> "Encoder":
        parts = tuple(
            (Number if is_number(cells) else Category).fit(cells, movable.get(name))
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
        return cls(parts)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        blocks = [part.encode(frame[part.name]) for part in self.parts]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def movable(self) -> "Encoder":
        """Of the columns that can move; or of one that cannot, since a row needs a feature."""
        priced = self.priced
        return Encoder(tuple(part for part in self.parts if part.name in priced) or self.parts[:1])

    def unscaled(self) -> "Encoder":
        """As `movable`, with numbers in their own units."""
        return Encoder(
            tuple(
                Unscaled(p.name, p.rule, 0.0, 0.0, p.spread, False) if isinstance(p, Number) else p
                for p in self.movable().parts
            )
        )

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts if isinstance(part, Category))

    @property
    def _features(self) -> list[_Feature]:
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
        return tuple(feature.name for feature in self._features)

    @property
    def cost(self) -> Mahalanobis:
        return Mahalanobis(np.array([feature.metric for feature in self._features], np.float32))

    @property
    def rules(self) -> Rules:
        ranges = pd.DataFrame([feature.rule or Column() for feature in self._features])
        lower, upper = (ranges[end].to_numpy(np.float32) for end in ("lower", "upper"))
        return Rules(
            frozen=np.array([feature.rule is None for feature in self._features]),
            # Leaving out bounds that bind nothing keeps the response on its fastest path.
            lower=lower if np.isfinite(lower).any() else None,
            upper=upper if np.isfinite(upper).any() else None,
            increase_only=ranges["increase_only"].to_numpy(),
            decrease_only=ranges["decrease_only"].to_numpy(),
            integer=ranges["whole"].to_numpy(),
            one_hot=[span for part, span in self.spans if isinstance(part, Category) and part.rule],
            _locks=tuple(
                (span[0], span[1])
                for part, span in self.spans
                if isinstance(part, Number) and part.flagged and part.features[0].rule
            ),
        )
