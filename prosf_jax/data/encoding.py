"""From a table in its own units to standardised arrays, and its rules along with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prosf_jax.actions.rules import Rules


@dataclass(frozen=True)
class Column:
    """How a numeric column may move, in its own units. Other columns are frozen.

    With `log`, the column is modelled as `log(1 + value)`, which suits heavy tails.
    """

    lower: float = -np.inf
    upper: float = np.inf
    increase_only: bool = False
    decrease_only: bool = False
    log: bool = False


@dataclass(frozen=True)
class _Number:
    """A standardised column. An empty cell takes the median, and sets a frozen flag."""

    name: str
    rule: Column | None
    median: float
    mean: float
    spread: float
    flagged: bool

    @classmethod
    def fit(cls, cells: pd.Series, rule: Column | None) -> "_Number":
        values = _warp(cells.to_numpy(float, na_value=np.nan), rule)
        known = values[~np.isnan(values)]
        if len(known) == 0 or np.ptp(known) == 0:
            # A constant has no standard deviation to price a move in, so it stays put.
            level = float(known[0]) if len(known) else 0.0
            return cls(str(cells.name), rule, level, level, 0.0, len(known) < len(values))
        statistics = float(np.median(known)), float(known.mean()), float(known.std())
        return cls(str(cells.name), rule, *statistics, len(known) < len(values))

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"] if self.flagged else [self.name]

    def encode(self, cells: pd.Series) -> np.ndarray:
        values = cells.to_numpy(float, na_value=np.nan)
        missing = np.isnan(values)
        filled = np.where(missing, self.median, _warp(values, self.rule))
        return np.column_stack([self._standard(filled), missing][: len(self.names)])

    @property
    def limits(self) -> list[Column | None]:
        """Its rules in standardised units, None where frozen."""
        limit = None
        if self.rule is not None and self.spread > 0:
            ends = self._standard(_warp(np.array([self.rule.lower, self.rule.upper]), self.rule))
            limit = replace(self.rule, lower=ends[0], upper=ends[1])
        return [limit, None][: len(self.names)]

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.spread if self.spread else np.zeros_like(values)


def _warp(values: np.ndarray, rule: Column | None) -> np.ndarray:
    logged = rule is not None and rule.log
    return np.sign(values) * np.log1p(np.abs(values)) if logged else values


@dataclass(frozen=True)
class _Category:
    """One indicator per level. Being empty is a level; an unseen level sets none."""

    name: str
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, cells: pd.Series) -> "_Category":
        return cls(str(cells.name), tuple(sorted(_levels(cells).unique())))

    @property
    def names(self) -> list[str]:
        return [
            f"{self.name} = {level}" if level else f"{self.name} is missing"
            for level in self.levels
        ]

    def encode(self, cells: pd.Series) -> np.ndarray:
        codes = pd.Index(self.levels).get_indexer(_levels(cells))
        return codes[:, np.newaxis] == np.arange(len(self.levels))

    @property
    def limits(self) -> list[Column | None]:
        return [None] * len(self.levels)


def _levels(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("")


def is_number(cells: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(cells))


@dataclass(frozen=True)
class Encoder:
    """The encoding of each column, with the statistics of the rows that it was fitted on."""

    parts: tuple[_Number | _Category, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, movable: Mapping[str, Column]) -> "Encoder":
        return cls(
            tuple(
                _Number.fit(cells, movable.get(name)) if is_number(cells) else _Category.fit(cells)
                for name, cells in frame.items()
            )
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.names)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        blocks = [part.encode(frame[part.name]) for part in self.parts]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    @property
    def rules(self) -> Rules:
        limits = [limit for part in self.parts for limit in part.limits]
        ranges = pd.DataFrame([limit or Column() for limit in limits])
        lower, upper = (ranges[end].to_numpy(np.float32) for end in ("lower", "upper"))
        return Rules(
            frozen=np.array([limit is None for limit in limits]),
            # Leaving out bounds that bind nothing keeps the response on its fastest path.
            lower=lower if np.isfinite(lower).any() else None,
            upper=upper if np.isfinite(upper).any() else None,
            increase_only=ranges["increase_only"].to_numpy(),
            decrease_only=ranges["decrease_only"].to_numpy(),
        )
