"""A scorecard's lines as a model of one table, whose cells settle what a label can mean."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import EMPTY, as_label, column_called, fold, listing
from prosf_jax.data.reading.cells import distinct, strings
from prosf_jax.data.reading.numbers import is_numeral
from prosf_jax.data.schema.columns import is_number
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark
from prosf_jax.tabular.importers.cards.lines import Line, are_bin_numbers
from prosf_jax.tabular.importers.cards.ranges import NUMBER, half_open, range_of, rounded_edges
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard, Term

_INTERCEPT = "(intercept)"
_INTERCEPTS = (
    *("intercept", "(intercept)", "bias", "constant", "const", "base", "basepoints"),
    *("base points", "base_points", "base score", "base_score", "basescore"),
)
_CATCH_ALL = {"other", "others", "all other", "all others", "else", "otherwise", "rest", "*"}
_QUOTED = r"'[^']*'|\"[^\"]*\""
_SEPARATORS = r"\|", r",(?![^\[(]*[\])])", r";(?![^\[(]*[\])])"  # Not those inside brackets.
_JOINED = r"\s*[:=]\s*"

PointsByLabel = dict[str, float]
"""A feature's points by label. "" is for an empty cell, or for each unit, as `_term` reads it."""


def possible_columns(lines: Sequence[Line]) -> list[str]:
    """The columns that the card may be of."""
    return [name for line in lines for name in (line.feature, re.split(_JOINED, line.feature)[0])]


def card_of(
    path: Path,
    lines: Sequence[Line],
    grid: pd.DataFrame,
    special: Mapping[str, object],
    notes: list[Note],
) -> Scorecard:
    """`special` is what the rules say of each column's codes. Empty cells have no points yet."""
    entries = _entries(path, lines, grid)
    if _INTERCEPT not in entries:
        notes.append(TableRemark.NO_INTERCEPT())
    intercept = sum(entries.pop(_INTERCEPT, {}).values())
    if not entries:
        raise ValueError(f"{path} gives points to no feature")
    table = pd.DataFrame(lines)
    is_numbered = len(entries) > 1 and are_bin_numbers(table["value"], table["feature"])
    terms = {}
    for name, entry in entries.items():
        column = column_called(grid, name)
        cells = _Cells(name, grid[column] if column else pd.Series([], dtype=object))
        codes = special.get(column_called(special, name) or "")
        terms[name] = _term(path, entry, cells, codes, notes)
        if is_numbered and (unlisted := cells.labels - {"", *map(as_label, entry)}):
            raise ValueError(
                f"{path} seems only to number its bins, and {name!r} holds {min(unlisted)!r}, "
                "which is none of them; add a column that has each bin's range or levels"
            )
    return Scorecard(intercept, terms)


def _entries(path: Path, lines: Sequence[Line], grid: pd.DataFrame) -> dict[str, PointsByLabel]:
    entries: dict[str, PointsByLabel] = {}
    spellings: dict[str, str] = {}
    for number, name, value, points in lines:
        pieces = re.split(_JOINED, name, maxsplit=1)
        if not value and not column_called(grid, name) and column_called(grid, pieces[0]):
            name, value = pieces
        is_intercept = fold(name) in _INTERCEPTS and not (value and column_called(grid, name))
        name = _INTERCEPT if is_intercept else spellings.setdefault(fold(name), name)
        if not name or np.isnan(points) or value in entries.setdefault(name, {}):
            raise ValueError(
                f"{path}, line {number} repeats an entry, or lacks a feature or points"
            )
        entries[name][value] = points
    return entries


class _Cells:
    """What one of the table's columns holds: its `spellings`, their `labels`, and its `numbers`."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name = name
        self._cells = cells

    @cached_property
    def spellings(self) -> list[str]:
        return distinct(strings(self._cells.drop_duplicates()))[0].to_pylist()

    @cached_property
    def labels(self) -> set[str]:
        return set(map(as_label, self.spellings))

    @cached_property
    def numbers(self) -> np.ndarray:
        cells = (
            self._cells
            if is_number(self._cells)
            else pd.Series(strings(self._cells), dtype=object).str.replace(",", ".")
        )
        return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)

    def has(self, label: str) -> bool:
        """No number is spelt as a word or a range, so many need not be looked through."""
        return (not is_number(self._cells) or is_numeral(fold(label))) and as_label(
            label
        ) in self.labels

    @property
    def has_numbers(self) -> bool:
        known = (
            [text for text in self.spellings if fold(text) not in EMPTY]
            if not is_number(self._cells)
            else []
        )
        return not known or any(is_numeral(fold(text)) for text in known)


def _term(
    path: Path, entry: PointsByLabel, cells: _Cells, codes: object, notes: list[Note]
) -> Term:
    labelled = {"missing" if fold(k) in EMPTY - {""} else as_label(k): v for k, v in entry.items()}
    whole = [label for label in labelled if re.fullmatch(r"-?\d+", label)]
    others = set(labelled) - {"missing", *whole}
    if others in ({""}, {"log"}):
        slope = others.pop()
        special = {float(code): labelled[code] for code in whole}
        return PerUnit(labelled[slope], labelled.get("missing", np.nan), slope == "log", special)
    if "" in entry:
        raise ValueError(f"{path}: {cells.name!r} has points both per unit and for values")
    points: PointsByLabel = {}
    members = [
        (member, worth) for label, worth in entry.items() for member in _members(label, cells)
    ]
    alike = Counter(map(as_label, {member for member, _ in members}))
    for member, worth in members:
        # Levels that differ only in case keep their spelling, if the table has them so.
        is_distinct = alike[as_label(member)] > 1 and any(
            as_label(other) == as_label(member) and other in cells.spellings for other, _ in members
        )
        if points.setdefault(member if is_distinct else as_label(member), worth) != worth:
            raise ValueError(f"the scorecard has {member!r} in two bins of {cells.name!r}")
    ranges = [label for label in points if range_of(label)]
    if ranges and not any(map(cells.has, ranges)) and cells.has_numbers:
        return _per_range(points, cells, codes, notes)
    return _per_level(points, cells)


def _members(label: str, cells: _Cells) -> list[str]:
    """scorecardpy joins a bin's members with `%,%`, and optbinning prints them as an array."""
    if fold(label) == "missing":
        return [""]
    if cells.has(label) or range_of(label):
        return [label]
    members = label.split("%,%")
    if words := re.search(rf"\[((?:\s*(?:{_QUOTED}),?)+)\s*\]", label):
        members = [word[1:-1] for word in re.findall(_QUOTED, words[1])]
    elif re.fullmatch(r"\[[-\d. ]+\]", label):
        members = label[1:-1].split()
    elif len(members) == 1 and not _has_comma_in_range(label):
        splits = ([piece.strip() for piece in re.split(mark, label)] for mark in _SEPARATORS)
        lists = (pieces for pieces in splits if any(cells.has(p) or range_of(p) for p in pieces))
        members = next(lists, members)
    return ["" if fold(member) == "missing" else member for member in members]


def _has_comma_in_range(label: str) -> bool:
    """As in `< 2,500` or `1,5 to 3`, which list no members."""
    without = re.sub(r"(?<=\d),(?=\d)", "", label)
    return without != label and range_of(without) is not None


def _per_level(points: PointsByLabel, cells: _Cells) -> PerLevel:
    """A line such as NA is for empty cells too. A catch-all is for each level without a line."""
    if words := [label for label in points if fold(label) in EMPTY - {"?", "-"}]:
        points.setdefault("", points[words[0]])
    worth = None
    catch_alls = ["*"] if "*" in points else [label for label in points if label in _CATCH_ALL]
    for label in filterfalse(cells.has, catch_alls):
        worth = points.pop(label)
        listed = set(map(as_label, points))
        for level in sorted(cells.labels - listed):
            points.setdefault("" if level in EMPTY else level, worth)
    return PerLevel(points, worth)


def _per_range(points: PointsByLabel, cells: _Cells, codes: object, notes: list[Note]) -> PerRange:
    name = cells.name
    ranges = {label: found for label in points if (found := range_of(label))}
    special = {float(k): v for k, v in points.items() if re.fullmatch(NUMBER, k)}
    words = {k: v for k, v in points.items() if k not in ranges and not re.fullmatch(NUMBER, k)}
    other = _popped(words, _CATCH_ALL, np.nan)
    missing = _popped(words, EMPTY, other)
    unlisted = words.pop("special", other)
    if words:
        special |= _named_codes(name, words, codes)
    notes += rounded_edges(name, ranges, cells.numbers)
    from_edge = {-np.inf: other}  # The points from each edge up. A gap between ranges has NaN.
    ends = half_open(name, ranges, cells.numbers, notes)
    for label in sorted(ends, key=lambda label: (ends[label], label)):
        low, high = ends[label]
        if low < max(from_edge) or high <= low:
            raise ValueError(f"the scorecard's range {label!r} of {name!r} overlaps, or is empty")
        from_edge[low] = points[label]
        from_edge[high] = other
    from_edge.pop(np.inf, None)
    return PerRange(tuple(from_edge)[1:], tuple(from_edge.values()), missing, special, unlisted)


def _popped(words: PointsByLabel, labels: Collection[str], default: float) -> float:
    found = [words.pop(label) for label in list(words) if label in labels]
    return found[0] if found else default


def _named_codes(name: str, words: PointsByLabel, stated: object) -> dict[float, float]:
    """The points of the codes behind bins that have only names, which the rules must give."""
    if isinstance(stated, Mapping):
        by_label = {as_label(label): np.atleast_1d(codes) for label, codes in stated.items()}
        if set(words) <= set(by_label):
            return {
                float(code): worth for label, worth in words.items() for code in by_label[label]
            }
    elif isinstance(stated, list | tuple) and len(set(words.values())) == 1:
        return dict.fromkeys(map(float, stated), *set(words.values()))
    example = ", ".join(f'"{label}" = [{-9 + place}]' for place, label in enumerate(words))
    raise ValueError(
        f"the scorecard's {name!r} has ranges, but {listing(list(words))} is not one. If that "
        f"names special codes, give them in its rules, as special = {{ {example} }}"
    )


def fill_missing_points(card: Scorecard, frame: pd.DataFrame, notes: list[Note]) -> Scorecard:
    """With the median's points for empty cells that have none. It must fit the table's levels."""
    terms = dict(card.terms)
    for name, term in terms.items():
        cells = frame[name].dropna()
        if isinstance(term, PerUnit) and np.isnan(term.missing):
            median = float(np.median(term.score(cells))) if len(cells) else 0.0
            terms[name] = replace(term, missing=median)
            if len(cells) < len(frame):
                notes.append(TableRemark.MEDIAN_POINTS(name=name))
        elif isinstance(term, PerLevel) and len(cells) and term.look_up(cells).isna().all():
            raise ValueError(
                f"no {name!r} in the table is one of the scorecard's {listing(list(term.points))}; "
                "if those are ranges, write them as [10, 20)"
            )
    return replace(card, terms=terms)
