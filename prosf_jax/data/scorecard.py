"""An additive model in a table's own units: so many points per unit, category or range."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from prosf_jax.data.columns import Column, is_number, places_among, warp
from prosf_jax.data.encoding import Category, Encoder, Number
from prosf_jax.data.text import listing

if TYPE_CHECKING:
    from prosf_jax.models import Linear


@dataclass(frozen=True)
class PerUnit:
    """`points` for each unit, of `log(1 + value)` if `log`, and `missing` for an empty cell.

    `special` has the points of codes.
    """

    points: float
    missing: float
    log: bool = False
    special: dict[float, float] = field(default_factory=dict)

    def score(self, cells: pd.Series) -> np.ndarray:
        values = _numbers(cells)
        points = self.points * warp(values, Column(log=self.log))
        for code, worth in self.special.items():
            points[values == code] = worth
        return np.where(np.isnan(values), self.missing, points)


@dataclass(frozen=True)
class PerRange:
    """Points for each bin `[a, b)` between `edges`. NaN stands for a line that the card lacks.

    `special` has the points of codes, and `unlisted` those of codes that the card does not name.
    """

    edges: tuple[float, ...]
    points: tuple[float, ...]
    missing: float = np.nan
    special: dict[float, float] = field(default_factory=dict)
    unlisted: float = np.nan

    def score(self, cells: pd.Series) -> np.ndarray:
        values = _numbers(cells)
        points = np.array(self.points)[np.searchsorted(self.edges, values, side="right")]
        points[np.isnan(values)] = self.missing
        for code, worth in self.special.items():
            points[values == code] = worth
        if (outside := np.isnan(points)).any():
            value = values[outside][0]
            shown = "an empty cell" if np.isnan(value) else f"{value:.15g}"
            raise ValueError(
                f"no bin of the scorecard's {cells.name!r} covers {shown} ({outside.sum():,} rows "
                "have no bin); add a line for that, or correct the table"
            )
        return points


def _numbers(cells: pd.Series) -> np.ndarray:
    if not is_number(cells) and cells.notna().any():
        raise ValueError(f"{cells.name!r} must hold numbers; got {cells.dropna().iloc[0]!r}")
    return cells.to_numpy(float, na_value=np.nan)


@dataclass(frozen=True)
class PerLevel:
    """Points for each level, "" being an empty cell. Any other level gets none."""

    points: dict[str, float]

    def look_up(self, levels: pd.Series) -> pd.Series:
        """Points by exact spelling, or else regardless of case; NaN for an unknown level."""
        known = list(self.points)
        places = places_among(levels, known, known.index("") if "" in known else np.nan)
        worths = np.array([*self.points.values(), np.nan])
        return pd.Series(worths[np.nan_to_num(places, nan=-1).astype(int)], levels.index)

    def score(self, cells: pd.Series) -> np.ndarray:
        return self.look_up(cells).fillna(0).to_numpy()


Term = PerUnit | PerRange | PerLevel


@dataclass(frozen=True)
class Scorecard:
    """The score is `intercept` plus each column's points."""

    intercept: float
    terms: dict[str, Term]

    @classmethod
    def of(cls, model: "Linear", encoder: Encoder) -> "Scorecard":
        weights, intercept = np.asarray(model.weights, float), float(model.bias)
        terms: dict[str, Term] = {}
        for part, span in encoder.spans:
            own = weights[span]
            if isinstance(part, Number):
                points = float(own[0] / part.unit) if part.spread else 0.0
                flags = [0.0, *own[1:]][part.flagged :]
                missing, *coded = (float(points * part.median + flag) for flag in flags)
                log, special = (
                    bool(part.rule and part.rule.log),
                    zip(part.special, coded, strict=True),
                )
                terms[part.name] = PerUnit(points, missing, log, dict(special))
                intercept -= points * float(part.centre)
            else:
                terms[part.name] = PerLevel(dict(zip(part.levels, own.tolist(), strict=True)))
        return cls(intercept, terms)

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(name for name, term in self.terms.items() if isinstance(term, PerLevel))

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: not isinstance(term, PerLevel) for name, term in self.terms.items()}

    @property
    def logarithms(self) -> set[str]:
        return {name for name, term in self.terms.items() if isinstance(term, PerUnit) and term.log}

    @property
    def special(self) -> dict[str, tuple[float, ...]]:
        """The codes that have points of their own."""
        numbers = ((n, term) for n, term in self.terms.items() if not isinstance(term, PerLevel))
        return {name: tuple(term.special) for name, term in numbers if term.special}

    @property
    def has_ranges(self) -> bool:
        return any(isinstance(term, PerRange) for term in self.terms.values())

    def columns_of(self, frame: pd.DataFrame) -> pd.DataFrame:
        if absent := [name for name in self.terms if name not in frame]:
            raise ValueError(f"the model needs the columns {listing(absent)}")
        return frame[list(self.terms)]

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        total = np.full(len(frame), self.intercept, float)
        for name, cells in self.columns_of(frame).items():
            total += self.terms[name].score(cells)
        return total

    def term_for(self, part: Number | Category) -> Term:
        term = self.terms[part.name]
        if isinstance(part, Category) != isinstance(term, PerLevel):
            kind = "a category" if isinstance(term, PerLevel) else "numbers"
            raise ValueError(f"the model takes {part.name!r} as {kind}, so the rules must too")
        return term

    def weights(self, encoder: Encoder) -> np.ndarray:
        """The points that a step in each of another encoding's features is worth."""
        weights = np.zeros(len(encoder.names))
        for part, span in encoder.spans:
            term = self.term_for(part)
            if isinstance(term, PerUnit) and isinstance(part, Number):
                weights[span[0]] = term.points * part.unit
            elif not isinstance(part, Number):
                weights[span] = term.score(pd.Series(part.levels))
        return weights

    def surprises(self, frame: pd.DataFrame) -> list[str]:
        """Notes on cells that have no points of their own."""
        notes = []
        for name, term in self.terms.items():
            cells = frame[name]
            if isinstance(term, PerUnit) and (empty := int(cells.isna().sum())):
                notes.append(f"Empty cells in {name!r} ({empty:,}) score as missing values.")
            elif isinstance(term, PerLevel) and (unknown := term.look_up(cells).isna()).any():
                levels = listing(list(cells[unknown].astype("string").fillna("").unique()), 5)
                if self.has_ranges:
                    raise ValueError(f"no bin of the scorecard's {name!r} covers {levels}")
                notes.append(
                    f"Rows with a {name!r} that the model does not know ({unknown.sum():,}) get no "
                    f"points for it: {levels}."
                )
        return notes

    def table(self) -> pd.DataFrame:
        """In the form that `prosf audit` reads."""
        rows: list[tuple[str, str, float]] = [("intercept", "", self.intercept)]
        for name, term in self.terms.items():
            if isinstance(term, PerUnit):
                rows += [(name, "log" * term.log, term.points), (name, "missing", term.missing)]
                rows += [(name, f"{code:.15g}", n) for code, n in term.special.items()]
            elif isinstance(term, PerLevel):
                rows += [(name, level or "missing", n) for level, n in term.points.items()]
        return pd.DataFrame(rows, columns=["feature", "value", "points"])
