"""A model's file, of any kind, and the table as that model reads it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from prosf_jax._text import fold, named
from prosf_jax.data.reading.grid import Reading, read_grid
from prosf_jax.data.reading.numbers import Notation, notation_of
from prosf_jax.data.reading.selection import read_column, scored_columns
from prosf_jax.data.reading.sources import unpacked
from prosf_jax.data.schema.entries import formula_inputs
from prosf_jax.report.model_notes import ReadingRemark, ReadingWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.importers.source import AboutModel, GridReader, ModelFile, ModelSource
from prosf_jax.tabular.saved import is_saved_model, load_model
from prosf_jax.tabular.scorecard import Scorecard


def read_model_file(
    path: Path, table: Path | None, read: GridReader, about: AboutModel, notes: list[Note]
) -> ModelFile:
    source = ModelSource(path, table, read, about, notes)
    content = unpacked(path) if path.is_file() else b""
    found = None
    if path.exists() and not is_saved_model(path, content):
        from prosf_jax.tabular.importers.foreign import read_foreign  # It needs JAX.

        found = read_foreign(source, content)
    is_card_file = found is not None and isinstance(found.model.card, Scorecard)
    if about.decimal and table is None and not is_card_file:
        raise ValueError("--decimal describes a scorecard's file, or a table that --data names")
    if found is None:
        model = load_model(path)
        found = source.with_rows(model, *read(model.card.numeric))
    elif about.scores is None:
        notes.append(ReadingRemark.UNCHECKED())
    if about.scores is not None:
        _check_scores(source, found, about.scores)
    return found


def check_scored_class(favourable: Sequence[str], notes: Iterable[Note]) -> None:
    """With no outcomes to label, `favourable` must have picked a class, as the `notes` record."""
    if favourable and not any(note.kind is ReadingRemark.OF_CLASS for note in notes):
        raise ValueError("--favourable picks a class of a PMML classifier, which this model is not")


def read_sample(
    path: Path,
    table: Path,
    how: Reading,
    about: AboutModel,
    notes: list[Note],
    others: Sequence[str] = (),
) -> ModelFile:
    """A model, and a table with its ruled columns. `others` are further columns to look for."""

    def read(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
        return read_grid(table, [*names, *others], notes, how)

    found = read_model_file(path, table, read, about, notes)
    return found._replace(frame=with_ruled_columns(found, table, about))


def no_table(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
    grid = pd.DataFrame(columns=list(dict.fromkeys(names)), dtype=float)
    return grid, notation_of(grid, "", ".", [])


def with_ruled_columns(found: ModelFile, table: Path, about: AboutModel) -> pd.DataFrame:
    """The model's columns, those that a formula reads, and then the others as blanks."""
    model, frame, grid, notation = found
    scored = set(map(fold, frame))
    inputs = [*formula_inputs(about.rules, list(grid)), *about.inputs, *model.book.formula_columns]
    if inputs := [name for name in inputs if fold(name) not in scored]:
        frame = frame.join(scored_columns(table, grid, notation, dict.fromkeys(inputs, True)))
    taken = set(map(fold, frame))
    blanks = pd.DataFrame("", frame.index, [name for name in grid if fold(name) not in taken])
    return pd.concat([frame, blanks], axis=1)


def _check_scores(source: ModelSource, found: ModelFile, column: str) -> None:
    from prosf_jax.tabular.importers.foreign import advice_on_scores, readings_of
    from prosf_jax.tabular.importers.own_scores import check_reading

    model, frame, grid, notation = found
    stated = read_column(grid[named(list(grid), column, "check by")], notation, numeric=True)
    checked = check_reading(readings_of(model, frame), stated, frame, advice_on_scores(model))
    notes = source.notes
    if source.has_every_score(grid):
        notes[:] = [note for note in notes if note.kind is not ReadingWarning.ROUNDED_EDGES]
    notes.append(checked)
