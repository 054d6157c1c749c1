"""A scorecard from a file, whose labels may be ranges, special codes or lists of values."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, errors_prefixed, fold, listing
from prosf_jax.data.reading.cells import as_text, folded
from prosf_jax.data.reading.grid import Reading, read_grid
from prosf_jax.data.reading.numbers import is_numeral
from prosf_jax.data.reading.selection import read_column
from prosf_jax.data.schema.columns import is_number
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard, Term

_HEADINGS = {
    "feature": ("feature", "column", "variable", "characteristic", "name", "term"),
    "value": ("value", "level", "category", "attribute", "bin", "range"),
    "points": ("points", "weight", "coefficient", "coef", "estimate"),
}
_Entry = dict[str | None, float]  # A feature's points by level: "" if missing, None for per unit.
_INTERCEPTS = ("intercept", "(intercept)", "bias", "constant", "const", "base", "basepoints")
_END = r"\s*([-+]?(?:inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*"
_SYMBOLS = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2212": "-", "\u221e": "inf"})
_QUOTED = r"'[^']*'|\"[^\"]*\""


def read_scorecard(path: Path, decimal: str | None, notes: list[Note]) -> Scorecard:
    """From a table of `feature`, `points` and perhaps `value`. Empty cells have no points yet."""
    entries = _read_entries(path, decimal)
    if "intercept" not in entries:
        notes.append(TableRemark.NO_INTERCEPT())
    intercept = sum(entries.pop("intercept", {}).values())
    if not entries:
        raise ValueError(f"{path} gives points to no feature")
    return Scorecard(intercept, {name: _term(path, name, entry) for name, entry in entries.items()})


def _read_entries(path: Path, decimal: str | None) -> dict[str, _Entry]:
    wanted = [*_HEADINGS["points"], *_HEADINGS["feature"]]
    grid, notation = read_grid(path, wanted, [], Reading(decimal=decimal, subheadings=False))
    by_heading = {fold(name): cells for name, cells in grid.items()}
    columns = {
        role: [by_heading[heading] for heading in headings if heading in by_heading]
        for role, headings in _HEADINGS.items()
    }
    if not columns["feature"] or not columns["points"]:
        raise ValueError(
            f"{path} needs the columns 'feature' and 'points'; it has {listing(list(grid))}"
        )
    with errors_prefixed(f"{path}, "):
        points = read_column(columns["points"][0], notation, numeric=True)
    values = as_text(columns["value"][0]) if columns["value"] else [""] * len(grid)
    names = as_text(columns["feature"][0])
    entries: dict[str, _Entry] = {}
    spellings: dict[str, str] = {}
    for line, name, value, worth in zip(grid.index, names, values, points, strict=True):
        # A spreadsheet needs an apostrophe before text that looks like a formula.
        name, value = (re.sub(r"^'(?=\s*[=+@-])", "", text) for text in (name, value))
        name = "intercept" if fold(name) in _INTERCEPTS else spellings.setdefault(fold(name), name)
        level = "" if fold(value) == "missing" else as_label(value) if value else None
        if not name or np.isnan(worth) or level in entries.setdefault(name, {}):
            raise ValueError(f"{path}, line {line} repeats an entry, or lacks a feature or points")
        entries[name][level] = worth
    return entries


def _term(path: Path, name: str, entry: _Entry) -> Term:
    codes = [level for level in entry if level and re.fullmatch(r"-?\d+", level)]
    others = set(entry) - {"", *codes}
    if others in ({None}, {"log"}):
        slope = others.pop()
        special = {float(code): entry[code] for code in codes}
        return PerUnit(entry[slope], entry.get("", np.nan), log=slope == "log", special=special)
    if None in entry:
        raise ValueError(f"{path}: {name!r} has points both per unit and for values")
    return PerLevel({str(level): worth for level, worth in entry.items()})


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


def with_bins(card: Scorecard, grid: pd.DataFrame) -> Scorecard:
    """The card as it applies to this text. A label that the table holds as it is stays a level."""
    columns = {fold(name): cells for name, cells in grid.items()}
    terms = dict(card.terms)
    for name, term in card.terms.items():
        if not isinstance(term, PerLevel) or fold(name) not in columns:
            continue
        cells = columns[fold(name)]
        # No number is spelt as a range, so one stands for them all.
        values = set(folded(cells.dropna()[:1] if is_number(cells) else cells).dropna())
        levels = set(map(as_label, values))
        points: dict[str, float] = {}
        for label, worth in term.points.items():
            for member in [label] if label in levels else _members(label):
                if points.setdefault(member, worth) != worth:
                    raise ValueError(f"the scorecard has {member!r} in two bins of {name!r}")
        ranges = {label for label in points if _range(label)}
        ranged = ranges and not ranges & levels and (not values or any(map(is_numeral, values)))
        terms[name] = _per_range(name, points) if ranged else PerLevel(points)
    return replace(card, terms=terms)


def _members(label: str) -> list[str]:
    """scorecardpy joins a bin's members with `%,%`, and optbinning prints them as an array."""
    members = label.split("%,%")
    if words := re.search(rf"\[((?:\s*(?:{_QUOTED}),?)+)\]", label):
        members = [word[1:-1] for word in re.findall(_QUOTED, words[1])]
    elif re.fullmatch(r"\[[-\d. ]+\]", label):
        members = label[1:-1].split()
    return ["" if fold(member) == "missing" else as_label(member) for member in members]


def _range(label: str) -> tuple[float, float] | None:
    """As `[low, high)`, from `[a, b)` with any brackets, `a to b`, `a - b`, `< b` or `>= a`."""
    text = label.translate(_SYMBOLS)
    if ";" in text:
        text = text.replace(",", ".").replace(";", ",")
    if match := re.fullmatch(rf"<(=?){_END}", text):
        text = f"(-inf,{match[2]}]" if match[1] else f"(-inf,{match[2]})"
    elif match := re.fullmatch(rf">(=?){_END}", text):
        text = f"[{match[2]},inf)" if match[1] else f"({match[2]},inf)"
    elif match := re.fullmatch(rf"{_END}(?:to|-|\u2013){_END}", text):
        text = f"[{match[1]},{match[2]}]"
    if not (match := re.fullmatch(rf"[\[(]{_END},{_END}[\])]", text)):
        return None
    low, high = map(float, match.groups())
    if text.startswith("(") and np.isfinite(low):
        low = np.nextafter(low, np.inf)
    if text.endswith("]") and np.isfinite(high):
        high = np.nextafter(high, np.inf)
    return low, high


def _per_range(name: str, points: dict[str, float]) -> PerRange:
    missing = points.pop("", np.nan)
    unlisted = points.pop("special", np.nan)
    ranges = {label: ends for label in points if (ends := _range(label))}
    codes = {}
    for label, worth in points.items():
        if re.fullmatch(_END, label):
            codes[float(label)] = worth
        elif label not in ranges:
            raise ValueError(f"the scorecard's {name!r} has ranges, but {label!r} is not one")
    from_edge = {-np.inf: np.nan}  # The points from each edge up. A gap between ranges has NaN.
    for label in sorted(ranges, key=lambda label: (ranges[label], label)):
        low, high = ranges[label]
        if low < max(from_edge) or high <= low:
            raise ValueError(f"the scorecard's range {label!r} of {name!r} overlaps, or is empty")
        from_edge[low] = points[label]
        from_edge[high] = np.nan
    from_edge.pop(np.inf, None)
    return PerRange(tuple(from_edge)[1:], tuple(from_edge.values()), missing, codes, unlisted)
