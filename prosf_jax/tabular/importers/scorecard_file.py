"""A scorecard from a file, and the columns of another file that it scores."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, errors_prefixed, fold, listing
from prosf_jax.data.reading.cells import as_text
from prosf_jax.data.reading.grid import read_grid
from prosf_jax.data.reading.layout import Reading
from prosf_jax.data.reading.selection import read_column
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark
from prosf_jax.tabular.scorecard import PerLevel, PerUnit, Scorecard, Term

_HEADINGS = {
    "feature": ("feature", "column", "variable", "characteristic", "name", "term"),
    "value": ("value", "level", "category", "attribute", "bin", "range"),
    "points": ("points", "weight", "coefficient", "coef", "estimate"),
}
_Entry = dict[str | None, float]  # A feature's points by level: "" if missing, None for per unit.
_INTERCEPTS = ("intercept", "(intercept)", "bias", "constant", "const", "base", "basepoints")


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
