"""A saved model or an analyst's scorecard, applied to a file."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from prosf_jax.app import saved
from prosf_jax.app.job import Progress
from prosf_jax.data.cells import as_label, folded, respelt
from prosf_jax.data.grid import Reading, named, read_grid
from prosf_jax.data.numbers import Notation, as_numbers
from prosf_jax.data.rulebook import guess
from prosf_jax.data.table import read_labels
from prosf_jax.data.text import fold, listing
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.entry import linear_world
from prosf_jax.stress.findings import Audit, examine
from prosf_jax.stress.people import Assumptions
from prosf_jax.stress.scorecard import PerLevel, PerUnit, Scorecard

_HEADINGS = {
    "feature": ("feature", "column", "variable", "characteristic", "name", "term"),
    "value": ("value", "level", "category", "attribute"),
    "points": ("points", "weight", "coefficient", "coef", "estimate"),
}
_INTERCEPTS = ("intercept", "(intercept)", "bias", "constant", "const", "base")


def _column(text: pd.Series, notation: Notation, *, numeric: bool) -> pd.Series:
    cells = folded(text)
    numbers = as_numbers(cells, notation, insist=True) if numeric else None
    return respelt(cells.str.rstrip("."), text) if numbers is None else numbers


def features(path: Path, grid: pd.DataFrame, notation: Notation, card: Scorecard) -> pd.DataFrame:
    """The model's columns, found by name and read as the kinds that it takes."""
    spellings = {fold(name): name for name in grid}
    found = {name: name if name in grid else spellings.get(fold(name)) for name in card.terms}
    if absent := [name for name, own in found.items() if own is None]:
        raise ValueError(
            f"{path} lacks {listing(absent)}, which the model needs; "
            f"it has {listing(list(grid), 40)}"
        )
    columns = {
        name: _column(grid[found[name]], notation, numeric=isinstance(term, PerUnit))
        for name, term in card.terms.items()
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def predict(
    model: Path, path: Path, keep: Sequence[str], reading: Reading, out: TextIO
) -> list[str]:
    """Write a line of CSV for each row, and return the notes."""
    card, notes = saved.load(model).card, list[str]()
    grid, notation = read_grid(path, list(card.terms), notes, reading)
    kept = [named(list(grid), name, "keep") for name in keep]
    frame = features(path, grid, notation, card)
    scores = card.score(frame)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([*map(_inert, kept), "score", "decision"])
    copies = (grid[name].map(_inert) for name in kept)
    writer.writerows(zip(*copies, scores.tolist(), (scores >= 0).astype(int).tolist(), strict=True))
    return notes + card.surprises(frame)


def _inert(text: str) -> str:
    """`text` in a form that no spreadsheet runs as a formula, and no terminal as a command."""
    text = "".join(mark if mark.isprintable() else " " for mark in text)
    number = text[1:].replace(".", "", 1).isdecimal() and text[0] in "+-"
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not number else text


def read_scorecard(path: Path, reading: Reading, notes: list[str]) -> Scorecard:
    """From a table of `feature`, `points` and perhaps `value`. Empty cells have no points yet."""
    grid, notation = read_grid(path, [*_HEADINGS["points"], *_HEADINGS["feature"]], [], reading)
    own = {fold(name): grid[name] for name in grid}
    columns = {role: [own[n] for n in names if n in own] for role, names in _HEADINGS.items()}
    if not columns["feature"] or not columns["points"]:
        raise ValueError(
            f"{path} needs the columns 'feature' and 'points'; it has {listing(list(grid))}"
        )
    points = _column(columns["points"][0], notation, numeric=True)
    values = columns["value"][0] if columns["value"] else [""] * len(grid)
    entries: dict[str, dict[str | None, float]] = {}
    spellings: dict[str, str] = {}
    for line, name, value, worth in zip(
        grid.index, columns["feature"][0], values, points, strict=True
    ):
        name = "intercept" if fold(name) in _INTERCEPTS else spellings.setdefault(fold(name), name)
        level = "" if fold(value) == "missing" else as_label(value) if value else None
        if not name or np.isnan(worth) or level in entries.setdefault(name, {}):
            raise ValueError(f"{path}, line {line} repeats an entry, or lacks a feature or points")
        entries[name][level] = worth
    if "intercept" not in entries:
        notes.append("The scorecard has no intercept, so that is 0.")
    intercept, terms = sum(entries.pop("intercept", {}).values()), dict[str, PerUnit | PerLevel]()
    for name, entry in entries.items():
        slope = [key for key in (None, "log") if key in entry]
        if slope and set(entry) - {""} == {slope[0]}:
            terms[name] = PerUnit(entry[slope[0]], entry.get("", np.nan), slope[0] == "log")
        elif None in entry:
            raise ValueError(f"{path}: {name!r} has points both per unit and for values")
        else:
            terms[name] = PerLevel({str(level): worth for level, worth in entry.items()})
    if not terms:
        raise ValueError(f"{path} gives points to no feature")
    return Scorecard(intercept, terms)


def _completed(card: Scorecard, frame: pd.DataFrame, notes: list[str]) -> Scorecard:
    """With the median's points for empty cells that have none. It must fit the table's levels."""
    terms = dict(card.terms)
    for name, term in terms.items():
        cells = frame[name].dropna()
        if isinstance(term, PerUnit) and np.isnan(term.missing):
            terms[name] = replace(
                term, missing=float(np.median(term.score(cells))) if len(cells) else 0.0
            )
            notes += [f"A missing {name!r} gets the median's points."] * (len(cells) < len(frame))
        elif isinstance(term, PerLevel) and len(cells) and term.look_up(cells).isna().all():
            raise ValueError(
                f"no {name!r} in the table is one of the scorecard's {listing(list(term.points))}; "
                "if those are ranges, put each row's range in the table"
            )
    return replace(card, terms=terms)


@dataclass(frozen=True)
class Request:
    """The options of `prosf audit`. A `reach` or `noise` of None is the saved model's."""

    model: Path
    table: Path
    target: str
    favourable: str
    cutoff: float | None
    accept_below: bool
    rules: Path | None
    group: str | None
    limit: float | None
    reach: float | None
    noise: float | None
    reading: Reading


def audit(request: Request, progress: Progress) -> Audit:
    notes, model, assumed = list[str](), None, Assumptions(3.0, 0.05, 0)
    if request.model.is_dir() or request.model.suffix.lower() == ".json":
        model = saved.load(request.model)
        card, assumed = model.card, model.assumptions
    else:
        card = read_scorecard(request.model, Reading(decimal=request.reading.decimal), notes)
        if request.cutoff is None:
            raise ValueError("a scorecard needs --cutoff, the least total that is accepted")
    reach = assumed.reach if request.reach is None else request.reach
    noise = assumed.noise if request.noise is None else request.noise
    assumed = replace(assumed, reach=reach, noise=noise)
    regimes = assumed.regimes()
    grid, notation = read_grid(request.table, [request.target, *card.terms], notes, request.reading)
    good = read_labels(
        grid[named(list(grid), request.target, "predict")], request.favourable, notes
    )
    frame, groups = features(request.table, grid, notation, card), None
    if request.group is not None:
        text = grid[named(list(grid), request.group, "group by")]
        numeric = as_numbers(folded(text), notation) is not None
        groups = grouped(_column(text, notation, numeric=numeric))
    card = _completed(card, frame, notes)
    progress("Finding each person's cheapest way in", 0.2)
    book, side = model.book if model else guess(frame), -1 if request.accept_below else 1
    others = {name: "" for name in grid if fold(name) not in set(map(fold, frame))}
    world = linear_world(
        card, book, frame.assign(**others), request.rules, request.cutoff or 0.0, side, notes
    )
    return examine(
        world, good == 1, assumed, regimes, groups=groups, limit=request.limit, notes=notes
    )
