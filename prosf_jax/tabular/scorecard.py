"""An additive model in a table's own units: so many points per unit, category or range."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from prosf_jax._text import listing
from prosf_jax.data.schema.columns import Column, is_number, places_among, unwarp, warp
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.tabular.cutoff import Cutoff

if TYPE_CHECKING:
    from prosf_jax.learning.card_form import Points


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
        values = checked_numbers(cells)
        points = self.points * warp(values, Column(log=self.log))
        return _overlaid(points, values, self.missing, self.special)

    def lines(self) -> Iterator[tuple[str, float]]:
        yield "log" if self.log else "", self.points
        yield from _other_lines(self.missing, self.special)

    def line_of(self, cells: pd.Series) -> np.ndarray:
        """Each cell's place among the `lines`."""
        return _with_other_lines(np.zeros(len(cells), int), cells, 1, self.special)


def _overlaid(
    usual: np.ndarray, values: np.ndarray, missing: float, special: Mapping[float, float]
) -> np.ndarray:
    """What is `usual` for each of these values, but for empty cells and codes."""
    overlaid = np.where(np.isnan(values), missing, usual)
    for code, entry in special.items():
        overlaid[values == code] = entry
    return overlaid


def _other_lines(missing: float, special: Mapping[float, float]) -> Iterator[tuple[str, float]]:
    yield "missing", missing
    yield from ((f"{code:.15g}", worth) for code, worth in special.items())


def _with_other_lines(
    places: np.ndarray, cells: pd.Series, missing: int, codes: Iterable[float]
) -> np.ndarray:
    code_places = {code: place for place, code in enumerate(codes, start=missing + 1)}
    return _overlaid(places, checked_numbers(cells), missing, code_places)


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
        values = checked_numbers(cells)
        points = np.array(self.points, float)[np.searchsorted(self.edges, values, side="right")]
        points = _overlaid(points, values, self.missing, self.special)
        if (outside := np.isnan(points)).any():
            value = values[outside][0]
            shown = "an empty cell" if np.isnan(value) else f"{value:.15g}"
            raise ValueError(
                f"no bin of the scorecard's {cells.name!r} covers {shown} ({outside.sum():,} rows "
                "have no bin); add a line for that, or correct the table"
            )
        return points

    def ranges(self) -> Iterator[tuple[float, float, float]]:
        """The two ends and the points of each. Neighbours with the same points share one."""
        ends = [-np.inf, *self.edges, np.inf]
        first = 0
        for worth, bins in groupby(self.points):
            last = first + len(list(bins))
            yield ends[first], ends[last], worth
            first = last

    def lines(self) -> Iterator[tuple[str, float]]:
        yield from ((_range_label(low, high), worth) for low, high, worth in self.ranges())
        yield from _other_lines(self.missing, self.special)

    def line_of(self, cells: pd.Series) -> np.ndarray:
        """Each cell's place among the `lines`."""
        starts = [low for low, _, _ in self.ranges()]
        places = np.searchsorted(starts, checked_numbers(cells), side="right") - 1
        return _with_other_lines(places, cells, len(starts), self.special)


def _range_label(low: float, high: float) -> str:
    """Of `[low, high)`."""
    start, excludes_start = _edge_label(low)
    end, includes_end = _edge_label(high)
    if np.isinf(low) and not np.isinf(high):
        return f"<= {end}" if includes_end else f"< {end}"
    if np.isinf(high) and not np.isinf(low):
        return f"> {start}" if excludes_start else f">= {start}"
    opening = "(" if excludes_start or np.isinf(low) else "["
    return f"{opening}{start}, {end}{']' if includes_end else ')'}"


def _edge_label(edge: float) -> tuple[str, bool]:
    number, is_past = short_edge(edge)
    return repr(number).removesuffix(".0"), is_past


def short_edge(edge: float) -> tuple[float, bool]:
    """The number to write for an edge, and whether the edge is the next one past that.

    If it is, `>= edge` is written as `> number`, which says the same in fewer digits.
    """
    if abs(edge) < 1e-299:
        return 0.0, bool(edge > 0)
    before = float(np.nextafter(edge, -np.inf))
    if len(repr(before)) < len(repr(float(edge))):
        return before, True
    return float(edge), False


def decoded_edge(edge: float, part: Number) -> float:
    """An encoded edge as a short number in the column's own units."""
    if part.rule and part.rule.log:
        return float(f"{unwarp(np.array(edge, float), part.rule):.4g}")
    return float(str(np.float32(edge))) + 0.0


def level_places(cells: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """As `places_among`, for levels among which "" is an empty cell."""
    return places_among(cells, levels, levels.index("") if "" in levels else np.nan)


def on_unknown_levels(kind: ModelRemark, cells: pd.Series, levels: Sequence[str]) -> list[Note]:
    """A note of this kind, if any of the cells is none of the levels."""
    unknown = cells[np.isnan(level_places(cells, levels))]
    if unknown.empty:
        return []
    shown = listing(list(unknown.astype("string").fillna("").unique()), 5)
    return [kind(name=cells.name, count=len(unknown), levels=shown)]


def checked_numbers(cells: pd.Series) -> np.ndarray:
    if not is_number(cells) and cells.notna().any():
        raise ValueError(f"{cells.name!r} must hold numbers; got {cells.dropna().iloc[0]!r}")
    return cells.to_numpy(float, na_value=np.nan)


@dataclass(frozen=True)
class PerLevel:
    """Points for each level, "" being an empty cell. Any other gets `other`, if there is that."""

    points: dict[str, float]
    other: float | None = None

    def look_up(self, levels: pd.Series) -> pd.Series:
        """Points by exact spelling, or else regardless of case; NaN for an unknown level."""
        worths = np.array([*self.points.values(), np.nan])
        return pd.Series(worths[self.line_of(levels)], levels.index)

    def score(self, cells: pd.Series) -> np.ndarray:
        return self.look_up(cells).fillna(self.other or 0).to_numpy()

    def lines(self) -> Iterator[tuple[str, float]]:
        yield from ((level or "missing", worth) for level, worth in self.points.items())
        if self.other is not None:
            yield "*", self.other

    def line_of(self, cells: pd.Series) -> np.ndarray:
        """Each cell's place among the `lines`. Any other level comes after those listed."""
        places = level_places(cells, list(self.points))
        return np.nan_to_num(places, nan=len(self.points)).astype(int)


Term = PerUnit | PerRange | PerLevel


class ColumnModel(ABC):
    """A model that reads a table's columns by name."""

    is_exportable: ClassVar[bool] = True

    @property
    @abstractmethod
    def numeric(self) -> dict[str, bool]:
        """For each of its columns, whether that holds numbers."""

    @abstractmethod
    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """Of each row."""

    @abstractmethod
    def levels_of(self, name: str) -> tuple[str, ...] | None:
        """Those that it knows of a category, or None for a number."""

    @abstractmethod
    def surprises(self, frame: pd.DataFrame) -> list[Note]:
        """Notes on cells that have no points of their own."""

    def decider(self, cutoff: float, side: int) -> Cutoff:
        """For its scores, which are accepted from `cutoff` towards that side."""
        return Cutoff(cutoff, side)

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(name for name, numeric in self.numeric.items() if not numeric)

    @property
    def known(self) -> dict[str, tuple[str, ...] | None]:
        """For each of its columns, the levels that it knows, or None for a number."""
        return {name: self.levels_of(name) for name in self.numeric}

    def columns_of(self, frame: pd.DataFrame) -> pd.DataFrame:
        if absent := [name for name in self.numeric if name not in frame]:
            raise ValueError(f"the model needs the columns {listing(absent)}")
        return frame[list(self.numeric)]


@dataclass(frozen=True)
class Scorecard(ColumnModel):
    """The score is `intercept` plus each column's points.

    If it is `binned`, it was trained as a card of whole points, in which 0 is the average.
    """

    intercept: float
    terms: dict[str, Term]
    binned: bool = False

    @classmethod
    def of(cls, weights: np.ndarray, intercept: float, encoder: Encoder) -> "Scorecard":
        """From a linear model of the encoded features."""
        terms: dict[str, Term] = {}
        for part, span in encoder.spans:
            if isinstance(part, Category):
                terms[part.name] = PerLevel(
                    dict(zip(part.levels, weights[span].tolist(), strict=True))
                )
                continue
            slope, *flags = weights[span].tolist()
            points = slope / part.unit if part.spread or part.can_move else 0.0
            flags = flags if part.flagged else [0.0, *flags]
            missing, *coded = (float(points * part.median + flag) for flag in flags)
            log = part.rule is not None and part.rule.log
            terms[part.name] = PerUnit(
                points, missing, log, dict(zip(part.special, coded, strict=True))
            )
            intercept -= points * part.centre
        return cls(float(intercept), terms)

    @classmethod
    def of_bins(
        cls, edges: list[np.ndarray], points: "Points", encoder: Encoder, shares: np.ndarray
    ) -> "Scorecard":
        """From those of the encoded features. `shares` has that of the rows at each level."""
        intercept = points.bias
        terms: dict[str, Term] = {}
        for part, span in encoder.spans:
            if isinstance(part, Number):
                terms[part.name] = PerRange(
                    tuple(decoded_edge(edge, part) for edge in edges[span[0]]),
                    tuple(points.bins[span[0]].tolist()),
                    float(points.missing[span[0]]),
                    dict(zip(part.special, points.special[span[0]].tolist(), strict=True)),
                )
            else:
                worths = np.array([points.bins[feature][1] for feature in span])
                mean = float(np.round(shares[span] @ worths))
                ranked = sorted(zip((worths - mean).tolist(), part.levels, strict=True))
                terms[part.name] = PerLevel({level: worth for worth, level in ranked})
                intercept += mean
        return cls(intercept, terms, binned=True)

    def with_codes(self, codes: Mapping[str, Sequence[float]]) -> "Scorecard":
        """With the codes that the rules put behind each `Special` line."""
        terms = dict(self.terms)
        for name, term in self.terms.items():
            if isinstance(term, PerRange) and name in codes:
                if np.isnan(term.unlisted) and not set(codes[name]) <= set(term.special):
                    raise ValueError(f"the scorecard has no Special line for the codes of {name!r}")
                special = dict.fromkeys(codes[name], term.unlisted) | term.special
                terms[name] = replace(term, special=special)
        return replace(self, terms=terms)

    def without_gaps(self, side: int) -> "Scorecard":
        """Where no range covers a value, it is no nearer acceptance than either neighbour."""
        terms = dict(self.terms)
        for name, term in self.terms.items():
            if isinstance(term, PerRange) and np.isnan(term.points).any():
                points = side * pd.Series(term.points)
                terms[name] = replace(
                    term, points=tuple(side * np.fmin(points.ffill(), points.bfill()))
                )
        return replace(self, terms=terms)

    def size(self, frame: pd.DataFrame) -> float:
        """Of the largest terms in these rows' sums, which sets how much they are rounded."""
        largest = (np.abs(term.score(frame[name])).max() for name, term in self.terms.items())
        return abs(self.intercept) + float(sum(largest))

    def knowing(self, frame: pd.DataFrame) -> "Scorecard":
        """With a line of no points for each other level in this table. No score changes."""
        terms = dict(self.terms)
        for name, term in self.terms.items():
            if isinstance(term, PerLevel):
                levels = frame[name].drop_duplicates()
                unknown = levels[term.look_up(levels).isna()].astype("string").fillna("")
                terms[name] = PerLevel(term.points | dict.fromkeys(unknown, 0.0))
        return replace(self, terms=terms)

    def levels_of(self, name: str) -> tuple[str, ...] | None:
        term = self.terms[name]
        return tuple(term.points) if isinstance(term, PerLevel) else None

    def renamed(self, names: dict[str, str]) -> "Scorecard":
        return replace(self, terms={names[name]: term for name, term in self.terms.items()})

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: not isinstance(term, PerLevel) for name, term in self.terms.items()}

    @property
    def special(self) -> dict[str, tuple[float, ...]]:
        """The codes that have points of their own."""
        numbers = ((n, term) for n, term in self.terms.items() if not isinstance(term, PerLevel))
        return {name: tuple(term.special) for name, term in numbers if term.special}

    @property
    def has_ranges(self) -> bool:
        return any(isinstance(term, PerRange) for term in self.terms.values())

    @property
    def needs_every_level(self) -> bool:
        """In someone else's card of bins, no points is not the average, so it is no default."""
        return self.has_ranges and not self.binned

    def unlisted_points(self, term: PerLevel) -> float:
        """Of a level that the term does not list; NaN if that has no score."""
        if term.other is not None:
            return term.other
        return np.nan if self.needs_every_level else 0.0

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

    @property
    def has_whole_points(self) -> bool:
        return self.has_ranges and bool((self.table()["points"] % 1 == 0).all())

    def surprises(self, frame: pd.DataFrame) -> list[Note]:
        notes = []
        for name, term in self.terms.items():
            cells = frame[name]
            if isinstance(term, PerUnit) and (empty := int(cells.isna().sum())):
                notes.append(ModelRemark.EMPTY_CELLS(name=name, count=empty))
            if not isinstance(term, PerLevel) or term.other is not None:
                continue
            unknown = on_unknown_levels(ModelRemark.UNKNOWN_TO_CARD, cells, list(term.points))
            if unknown and self.needs_every_level:
                levels = unknown[0].facts["levels"]
                raise ValueError(f"no bin of the scorecard's {name!r} covers {levels}")
            notes += unknown
        return notes

    def table(self) -> pd.DataFrame:
        """In the form that `prosf audit` reads."""
        lines = ((name, *line) for name, term in self.terms.items() for line in term.lines())
        rows = [
            ("intercept", "", self.intercept),
            *(line for line in lines if not np.isnan(line[2])),
        ]
        return pd.DataFrame(rows, columns=["feature", "value", "points"])
