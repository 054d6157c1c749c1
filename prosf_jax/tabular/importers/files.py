"""A model's file, of any kind, and the table as that model reads it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, fold, named
from prosf_jax.data.labels import Labelling, only_decided
from prosf_jax.data.reading.cells import folded
from prosf_jax.data.reading.grid import Reading, read_grid
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.data.reading.selection import scored_columns
from prosf_jax.data.schema.columns import is_number, places_among
from prosf_jax.data.schema.rulebook import Given, formula_inputs, guess
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.scorecard_file import (
    fill_missing_points,
    read_scorecard,
    with_bins,
)
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.reading import read_tree_file
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.saved import load_model
from prosf_jax.tabular.scorecard import PerLevel, PerRange, Scorecard, some_levels


class ModelFile(NamedTuple):
    """A model, and the rows as it reads them.

    Attributes:
        model: As `read_model` takes it.
        frame: Its columns, and then the others as blanks, for the rules to name.
        grid: The table's cells as they were written.
        notation: How those write numbers.
    """

    model: TabularModel | TreeModel
    frame: pd.DataFrame
    grid: pd.DataFrame
    notation: Notation


GridReader = Callable[[Iterable[str]], tuple[pd.DataFrame, Notation]]
"""Gives a table's cells, when told which columns to look for."""


def grid_reader(table: Path, labelling: Labelling, how: Reading, notes: list[Note]) -> GridReader:
    def read(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
        grid, notation = read_grid(table, [labelling.column, *names], notes, how)
        target = named(list(grid), labelling.column, "predict")
        return only_decided(grid, labelling._replace(column=target), notes), notation

    return read


def read_model_file(
    path: Path,
    table: Path,
    read: GridReader,
    target: str | None,
    notes: list[Note],
    *,
    cutoff: float | None,
    decimal: str | None = None,
    rules: Given = None,
) -> ModelFile:
    model: TabularModel | TreeModel
    if path.is_file() and (trees := read_tree_file(path)) is not None:
        model = trees
        grid, notation = read(trees.names)
        frame = _tree_columns(trees, table, grid, notation, target, notes)
    elif path.is_dir() or path.suffix.lower() == ".json":
        model = load_model(path)
        grid, notation = read(model.card.numeric)
        frame = scored_columns(table, grid, notation, model.card.numeric)
    else:
        card = read_scorecard(path, decimal, notes)
        if cutoff is None:
            raise ValueError("a scorecard needs --cutoff, the least total that is accepted")
        grid, notation = read(card.numeric)
        card = with_bins(card, grid)
        frame = scored_columns(table, _missing_as_empty(card, grid), notation, card.numeric)
        card = fill_missing_points(card, frame, notes)
        model = TabularModel(card, guess(frame), Assumptions())
    scored = set(map(fold, frame))
    if inputs := [name for name in formula_inputs(rules, list(grid)) if fold(name) not in scored]:
        frame = frame.join(scored_columns(table, grid, notation, dict.fromkeys(inputs, True)))
    others = [name for name in grid if fold(name) not in scored and name not in frame]
    blanks = pd.DataFrame("", frame.index, others)
    return ModelFile(model, pd.concat([frame, blanks], axis=1), grid, notation)


def _missing_as_empty(card: Scorecard, grid: pd.DataFrame) -> pd.DataFrame:
    """A card's line for empty cells also covers those that read "Missing"."""
    grid = grid.copy(deep=False)
    for name, term in card.terms.items():
        column = column_called(grid, name)
        has_line = isinstance(term, PerRange) or (isinstance(term, PerLevel) and "" in term.points)
        if column and has_line and not is_number(grid[column]):
            grid[column] = grid[column].mask(folded(grid[column]).isin(["missing"]), "")
    return grid


def _tree_columns(
    trees: TreeModel,
    path: Path,
    grid: pd.DataFrame,
    notation: Notation,
    target: str | None,
    notes: list[Note],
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
        notes.append(ModelRemark.BY_POSITION())
    numeric = {name: j not in trees.levels for j, name in enumerate(names)}
    frame = scored_columns(path, grid, notation, numeric)
    for j, levels in trees.levels.items():
        cells = frame[names[j]].dropna()
        if (unknown := np.isnan(places_among(cells, levels))).any():
            shown = some_levels(cells[unknown])
            notes.append(
                ModelRemark.UNKNOWN_AS_MISSING(name=names[j], count=unknown.sum(), levels=shown)
            )
    return frame
