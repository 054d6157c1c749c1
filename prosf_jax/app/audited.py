"""The files of `prosf audit`: a model of any kind, and the table as that model reads it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, fold, listing, named
from prosf_jax.data.labels import Labelling
from prosf_jax.data.reading.cells import folded
from prosf_jax.data.reading.grid import read_grid
from prosf_jax.data.reading.layout import Reading
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.data.reading.selection import scored_columns
from prosf_jax.data.schema.columns import is_number, places_among
from prosf_jax.data.schema.rulebook import Given, formula_inputs, guess
from prosf_jax.data.table import only_decided
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.importers import scorecard_file as files
from prosf_jax.tabular.importers.bins import with_bins
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.reading import read_tree_file
from prosf_jax.tabular.model import Assumptions, TabularModel
from prosf_jax.tabular.saved import load_model
from prosf_jax.tabular.scorecard import PerLevel, PerRange


class Audited(NamedTuple):
    """`frame` has the model's columns, and then the others as blanks, for the rules to name."""

    model: TabularModel | TreeModel
    frame: pd.DataFrame
    grid: pd.DataFrame
    notation: Notation
    assumptions: Assumptions


GridReader = Callable[[Iterable[str]], tuple[pd.DataFrame, Notation]]
"""Gives a table's cells, when told which columns to look for."""


def grid_reader(table: Path, labelling: Labelling, how: Reading, notes: list[str]) -> GridReader:
    def read(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
        grid, notation = read_grid(table, [labelling.column, *names], notes, how)
        target = named(list(grid), labelling.column, "predict")
        return only_decided(grid, labelling._replace(column=target), notes), notation

    return read


def read_audited(
    model: Path,
    table: Path,
    read: GridReader,
    target: str | None,
    notes: list[str],
    *,
    has_cutoff: bool,
    decimal: str | None = None,
    rules: Given = None,
) -> Audited:
    def widened(frame: pd.DataFrame) -> pd.DataFrame:
        """With the columns that only a formula reads."""
        scored = set(map(fold, frame))
        more = {n: True for n in formula_inputs(rules, list(grid)) if fold(n) not in scored}
        return frame.join(scored_columns(table, grid, notation, more)) if more else frame

    if trees := read_tree_file(model) if model.is_file() else None:
        grid, notation = read(trees.names)
        frame = widened(_tree_columns(trees, table, grid, notation, target, notes))
        return Audited(trees, _with_unscored(frame, grid), grid, notation, Assumptions())
    saved = load_model(model) if model.is_dir() or model.suffix.lower() == ".json" else None
    card = saved.card if saved else files.read_scorecard(model, decimal, notes)
    if saved is None and not has_cutoff:
        raise ValueError("a scorecard needs --cutoff, the least total that is accepted")
    grid, notation = read(card.numeric)
    if isinstance(card, BoostedTrees):
        assert saved is not None
        frame = widened(scored_columns(table, grid, notation, card.numeric))
        return Audited(saved, _with_unscored(frame, grid), grid, notation, saved.assumptions)
    card, cells = card if saved else with_bins(card, grid), grid.copy()
    for name, term in card.terms.items():
        own = column_called(grid, name)
        has_line = isinstance(term, PerRange) or (isinstance(term, PerLevel) and "" in term.points)
        if own and has_line and not saved and not is_number(grid[own]):
            cells[own] = grid[own].mask(folded(grid[own]).isin(["missing"]), "")
    frame = widened(scored_columns(table, cells, notation, card.numeric))
    card = files.fill_missing_points(card, frame, notes)
    whole = replace(saved, card=card) if saved else TabularModel(card, guess(frame), Assumptions())
    return Audited(whole, _with_unscored(frame, grid), grid, notation, whole.assumptions)


def _tree_columns(
    trees: TreeModel,
    path: Path,
    grid: pd.DataFrame,
    notation: Notation,
    target: str | None,
    notes: list[str],
) -> pd.DataFrame:
    """Under the table's own names."""
    names = [column_called(grid, name) or name for name in trees.names]
    if not names:
        names = list(grid.columns.drop(named(list(grid), target, "predict") if target else []))
        if len(names) != trees.nodes.width:
            raise ValueError(
                f"the model has {trees.nodes.width} features without names, so {path} needs just "
                f"those and the target; it has {len(names)} other columns"
            )
        notes.append("The model's features have no names, so the columns were taken in order.")
    numeric = {name: j not in trees.levels for j, name in enumerate(names)}
    frame = scored_columns(path, grid, notation, numeric)
    for j, levels in trees.levels.items():
        cells = frame[names[j]].dropna()
        if (unknown := np.isnan(places_among(cells, levels))).any():
            notes.append(
                f"Rows with a {names[j]!r} that the model does not know ({unknown.sum():,}) are "
                f"scored as if it were missing: {listing(list(cells[unknown].unique()), 5)}."
            )
    return frame


def _with_unscored(frame: pd.DataFrame, grid: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{name: "" for name in grid if fold(name) not in set(map(fold, frame))})
