"""A linear model in a table's own units: so many points per unit, or per category."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prosf_jax.data.cells import as_label
from prosf_jax.data.encoding import Column, Encoder, Number, is_number, warp
from prosf_jax.data.text import listing
from prosf_jax.models import Linear


@dataclass(frozen=True)
class PerUnit:
    """`points` for each unit, of `log(1 + value)` if `log`, and `missing` for an empty cell."""

    points: float
    missing: float
    log: bool = False

    def score(self, cells: pd.Series) -> np.ndarray:
        if not is_number(cells) and cells.notna().any():
            raise ValueError(f"{cells.name!r} must hold numbers; got {cells.dropna().iloc[0]!r}")
        values = warp(cells.to_numpy(float, na_value=np.nan), Column(log=self.log))
        return np.where(np.isnan(values), self.missing, self.points * values)


@dataclass(frozen=True)
class PerLevel:
    """Points for each level, "" being an empty cell. Any other level gets none."""

    points: dict[str, float]

    def look_up(self, levels: pd.Series) -> pd.Series:
        """Points by exact spelling, or else regardless of case; NaN for an unknown level."""
        loose = {as_label(level): points for level, points in self.points.items()}
        text = levels.astype("string").fillna("").astype(object)
        known = {t: self.points.get(t, loose.get(as_label(t), np.nan)) for t in text.unique()}
        return text.map(known).astype(float)

    def score(self, cells: pd.Series) -> np.ndarray:
        return self.look_up(cells).fillna(0).to_numpy()


@dataclass(frozen=True)
class Scorecard:
    """The score is `intercept` plus each column's points."""

    intercept: float
    terms: dict[str, PerUnit | PerLevel]

    @classmethod
    def of(cls, model: Linear, encoder: Encoder) -> "Scorecard":
        weights, intercept = np.asarray(model.weights, float), float(model.bias)
        terms: dict[str, PerUnit | PerLevel] = {}
        for part, span in encoder.spans:
            own = weights[span]
            if isinstance(part, Number):
                points = float(own[0] / part.unit) if part.spread else 0.0
                missing = float(points * part.median + own[1:].sum())
                terms[part.name] = PerUnit(points, missing, bool(part.rule and part.rule.log))
                intercept -= points * float(part.centre)
            else:
                terms[part.name] = PerLevel(dict(zip(part.levels, own.tolist(), strict=True)))
        return cls(intercept, terms)

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(name for name, term in self.terms.items() if isinstance(term, PerLevel))

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        if absent := [name for name in self.terms if name not in frame]:
            raise ValueError(f"the model needs the columns {listing(absent)}")
        total = np.full(len(frame), self.intercept)
        for name, term in self.terms.items():
            total += term.score(frame[name])
        return total

    def weights(self, encoder: Encoder) -> np.ndarray:
        """The points that a step in each of another encoding's features is worth."""
        weights = np.zeros(len(encoder.names))
        for part, span in encoder.spans:
            term = self.terms[part.name]
            if isinstance(part, Number) != isinstance(term, PerUnit):
                kind = "numbers" if isinstance(term, PerUnit) else "a category"
                raise ValueError(f"the model takes {part.name!r} as {kind}, so the rules must too")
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
            else:
                rows += [(name, level or "missing", n) for level, n in term.points.items()]
        return pd.DataFrame(rows, columns=["feature", "value", "points"])
