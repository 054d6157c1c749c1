"""A scorecard from a file, and the columns of another file that it scores."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, fold, listing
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
_INTERCEPTS = ("intercept", "(intercept)", "bias", "constant", "const", "base", "basepoints")


def read_scorecard(path: Path, decimal: str | None, notes: list[Note]) -> Scorecard:
    """From a table of `feature`, `points` and perhaps `value`. Empty cells have no points yet."""
    wanted = [*_HEADINGS["points"], *_HEADINGS["feature"]]
    grid, notation = read_grid(path, wanted, [], Reading(decimal=decimal, subheadings=False))
    own = {fold(name): grid[name] for name in grid}
    columns = {role: [own[n] for n in names if n in own] for role, names in _HEADINGS.items()}
    if not columns["feature"] or not columns["points"]:
        raise ValueError(
            f"{path} needs the columns 'feature' and 'points'; it has {listing(list(grid))}"
        )
    try:
        points = read_column(columns["points"][0], notation, numeric=True)
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    values = as_text(columns["value"][0]) if columns["value"] else [""] * len(grid)
    entries: dict[str, dict[str | None, float]] = {}
    spellings: dict[str, str] = {}
    for line, name, value, worth in zip(
        grid.index, as_text(columns["feature"][0]), values, points, strict=True
    ):
        # A spreadsheet needs an apostrophe before text that looks like a formula.
        name, value = (re.sub(r"^'(?=\s*[=+@-])", "", own) for own in (name, value))
        name = "intercept" if fold(name) in _INTERCEPTS else spellings.setdefault(fold(name), name)
        level = "" if fold(value) == "missing" else as_label(value) if value else None
        if not name or np.isnan(worth) or level in entries.setdefault(name, {}):
            raise ValueError(f"{path}, line {line} repeats an entry, or lacks a feature or points")
        entries[name][level] = worth
    if "intercept" not in entries:
        notes.append(TableRemark.NO_INTERCEPT())
    intercept, terms = sum(entries.pop("intercept", {}).values()), dict[str, Term]()
    for name, entry in entries.items():
        slope = [key for key in (None, "log") if key in entry]
        codes = {key: worth for key, worth in entry.items() if key and re.fullmatch(r"-?\d+", key)}
        if slope and set(entry) - {"", *codes} == {slope[0]}:
            special = {float(code): worth for code, worth in codes.items()}
            terms[name] = PerUnit(
                entry[slope[0]], entry.get("", np.nan), slope[0] == "log", special
            )
        elif None in entry:
            raise ValueError(f"{path}: {name!r} has points both per unit and for values")
        else:
            terms[name] = PerLevel({str(level): worth for level, worth in entry.items()})
    if not terms:
        raise ValueError(f"{path} gives points to no feature")
    return Scorecard(intercept, terms)


def fill_missing_points(card: Scorecard, frame: pd.DataFrame, notes: list[Note]) -> Scorecard:
    """With the median's points for empty cells that have none. It must fit the table's levels."""
    terms = dict(card.terms)
    for name, term in terms.items():
        cells = frame[name].dropna()
        if isinstance(term, PerUnit) and np.isnan(term.missing):
            terms[name] = replace(
                term, missing=float(np.median(term.score(cells))) if len(cells) else 0.0
            )
            if len(cells) < len(frame):
                notes.append(TableRemark.MEDIAN_POINTS(name=name))
        elif isinstance(term, PerLevel) and len(cells) and term.look_up(cells).isna().all():
            raise ValueError(
                f"no {name!r} in the table is one of the scorecard's {listing(list(term.points))}; "
                "if those are ranges, write them as [10, 20)"
            )
    return replace(card, terms=terms)
