"""A model's file, of any kind, and the table as that model reads it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, fold, named
from prosf_jax.data.labels import Labelling, only_decided
from prosf_jax.data.reading.cells import as_levels, folded
from prosf_jax.data.reading.grid import Reading, read_grid
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.data.reading.selection import read_column, scored_columns
from prosf_jax.data.reading.sources import unpacked
from prosf_jax.data.schema.columns import is_number, places_among
from prosf_jax.data.schema.defaults import Profile
from prosf_jax.data.schema.rulebook import Given, codes_of, formula_inputs, guess, stated_values
from prosf_jax.report.model_notes import ModelRemark, ReadingRemark, ReadingWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.adapters import Scoring
from prosf_jax.tabular.importers.cards.lines import read_lines
from prosf_jax.tabular.importers.cards.terms import card_of, fill_missing_points, possible_columns
from prosf_jax.tabular.importers.own_scores import check_reading
from prosf_jax.tabular.importers.pmml.models import is_pmml, read_pmml
from prosf_jax.tabular.importers.trees.levels import with_levels
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.reading import read_tree_file
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.saved import is_saved_model, load_model
from prosf_jax.tabular.scorecard import PerLevel, PerRange, Scorecard, some_levels

FileModel = TabularModel | TreeModel | Scoring


class ModelFile(NamedTuple):
    """A model, and the rows as it reads them.

    Attributes:
        model: As `read_model` takes it.
        frame: Its columns, and then the others as blanks, for the rules to name.
        grid: The table's cells as they were written.
        notation: How those write numbers.
    """

    model: FileModel
    frame: pd.DataFrame
    grid: pd.DataFrame
    notation: Notation


class AboutModel(NamedTuple):
    """What a person has said that a model's file may not.

    Attributes:
        scores: The table's column of the model's own scores.
        missing: The number that it was told means missing; NaN for none.
        inputs: Further columns to read as numbers, beside those of the rules' formulas.
    """

    cutoff: float | None = None
    decimal: str | None = None
    rules: Given = None
    target: str | None = None
    favourable: Sequence[str] = ()
    scores: str | None = None
    missing: float | None = None
    inputs: Sequence[str] = ()


GridReader = Callable[[Iterable[str]], tuple[pd.DataFrame, Notation]]
"""Gives a table's cells, when told which columns to look for."""


def grid_reader(table: Path, labelling: Labelling, how: Reading, notes: list[Note]) -> GridReader:
    def read(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
        grid, notation = read_grid(table, [labelling.column, *names], notes, how)
        target = named(list(grid), labelling.column, "predict")
        return only_decided(grid, labelling._replace(column=target), notes), notation

    return read


def read_model_file(
    path: Path, table: Path, read: GridReader, about: AboutModel, notes: list[Note]
) -> ModelFile:
    reader = _FileReader(path, table, read, about, notes)
    content = unpacked(path) if path.is_file() else b""
    if is_ours := is_saved_model(path, content):
        found = reader.saved()
    elif is_pmml(content):
        found = reader.pmml(read_pmml(path, content, about.favourable, notes))
    elif (trees := read_tree_file(path)) is not None:
        found = reader.trees(trees)
    else:
        found = reader.saved() if path.suffix.lower() == ".json" else reader.scorecard()
    model, frame, grid, notation = found
    if about.scores is not None:
        stated = read_column(
            grid[named(list(grid), about.scores, "check by")], notation, numeric=True
        )
        checked = check_reading(_readings(found, about), stated, frame, _advice(model))
        if _has_every_score(grid, about):
            notes[:] = [note for note in notes if note.kind is not ReadingWarning.ROUNDED_EDGES]
        notes.append(checked)
    elif not is_ours:
        notes.append(ReadingRemark.UNCHECKED())

    scored = set(map(fold, frame))
    inputs = [*formula_inputs(about.rules, list(grid)), *about.inputs]
    if inputs := [name for name in inputs if fold(name) not in scored]:
        frame = frame.join(scored_columns(table, grid, notation, dict.fromkeys(inputs, True)))
    others = [name for name in grid if fold(name) not in scored and name not in frame]
    blanks = pd.DataFrame("", frame.index, others)
    return found._replace(frame=pd.concat([frame, blanks], axis=1))


def _has_every_score(grid: pd.DataFrame, about: AboutModel) -> bool:
    if about.scores is None:
        return False
    return not folded(grid[named(list(grid), about.scores, "check by")]).hasnans


def _readings(found: ModelFile, about: AboutModel) -> dict[str, np.ndarray]:
    """What a column of the model's own scores may hold."""
    model, frame = found.model, found.frame
    if isinstance(model, TabularModel):
        card = model.card
        if isinstance(card, Scorecard):
            stated = stated_values(about.rules, "special").items()
            card = card.with_codes({column_called(frame, n) or n: codes_of(c) for n, c in stated})
        return {"scores": replace(model, card=card).score(frame)}
    if isinstance(model, TreeModel):
        sums = model.total(model.inputs(frame))
        chances = model.probabilities(model.inputs(frame))
    else:
        sums, chances = model.sums(frame), model.score(frame)
        if model.link is None:
            return {"scores": sums}
    return {"probabilities": chances, "other class's probabilities": 1 - chances, "sums": sums}


def _advice(model: FileModel) -> str:
    is_cut = isinstance(model, TreeModel) and model.unused_trees
    return ". Or they may be of all the trees, which a Booster uses" if is_cut else ""


@dataclass
class _FileReader:
    """The arguments of `read_model_file`, with a method for each kind of file."""

    path: Path
    table: Path
    read: GridReader
    about: AboutModel
    notes: list[Note]

    def _columns(
        self,
        grid: pd.DataFrame,
        notation: Notation,
        levels: Mapping[str, Sequence[object] | None],
        missing: float | None = None,
    ) -> pd.DataFrame:
        """Those with no `levels` are numbers, in which a code for missing becomes an empty cell."""
        numeric = {name: known is None for name, known in levels.items()}
        frame = scored_columns(self.table, grid, notation, numeric, levels)
        code = self.about.missing if missing is None else missing
        if code is None:
            return frame
        numbers = (name for name, is_numeric in numeric.items() if is_numeric)
        return frame.assign(**{name: frame[name].mask(frame[name] == code) for name in numbers})

    def saved(self) -> ModelFile:
        model = load_model(self.path)
        grid, notation = self.read(model.card.numeric)
        return ModelFile(model, self._columns(grid, notation, model.card.known), grid, notation)

    def scorecard(self) -> ModelFile:
        lines = read_lines(self.path, self.about.decimal)
        self._require_cutoff()
        grid, notation = self.read(possible_columns(lines))
        card = card_of(
            self.path, lines, grid, stated_values(self.about.rules, "special"), self.notes
        )
        frame = self._columns(_missing_as_empty(card, grid), notation, card.known)
        card = fill_missing_points(card, frame, self.notes)
        return ModelFile(TabularModel(card, guess(frame), Assumptions()), frame, grid, notation)

    def _require_cutoff(self) -> None:
        if self.about.cutoff is None:
            raise ValueError("a scorecard needs --cutoff, the least total that is accepted")

    def pmml(self, model: Scoring) -> ModelFile:
        if model.link is None:
            self._require_cutoff()
        grid, notation = self.read(model.names)
        frame = self._columns(
            grid, notation, {name: model.levels.get(name) for name in model.names}
        )
        if (unscored := np.isnan(model.score(frame))).any():
            raise ValueError(
                f"{self.path} gives no score to {unscored.sum():,} rows, the first on line "
                f"{grid.index[unscored.argmax()]}; it has no rule for one of the cells "
                f"{frame[unscored].iloc[0].to_dict()}"
            )
        return ModelFile(model, frame, grid, notation)

    def trees(self, trees: TreeModel) -> ModelFile:
        """Its columns keep the table's own names."""
        grid, notation = self.read(trees.names)
        names = [column_called(grid, name) or name for name in trees.names]
        names = names or self._in_order(trees, grid)
        stated = stated_values(self.about.rules, "levels")
        stated = {column_called(names, name) or name: levels for name, levels in stated.items()}
        given = {j: stated[name] for j, name in enumerate(names) if name in stated}
        if (trees.nodes.coded or trees.level_lists or given) and set(names) <= set(grid):
            words = {
                name: grid[name] if is_number(grid[name]) else as_levels(grid[name])
                for name in names
            }
            trees = with_levels(trees, pd.DataFrame(words), given)
        trees = self._with_missing(trees)
        levels = {name: trees.levels.get(j) for j, name in enumerate(names)}
        frame = self._columns(grid, notation, levels, trees.missing)
        if not _has_every_score(grid, self.about):
            _question_likely_codes(trees, frame, self.notes)
        for j, known in trees.levels.items():
            cells = frame[names[j]].dropna()
            if (unknown := np.isnan(places_among(cells, known))).any():
                shown = some_levels(cells[unknown])
                self.notes.append(
                    ModelRemark.UNKNOWN_AS_MISSING(name=names[j], count=unknown.sum(), levels=shown)
                )
        if trees.unused_trees:
            self.notes.append(
                ReadingRemark.BEST_ROUND(used=len(trees.nodes.roots), unused=trees.unused_trees)
            )
        return ModelFile(trees, frame, grid, notation)

    def _in_order(self, trees: TreeModel, grid: pd.DataFrame) -> list[str]:
        others = filter(None, (self.about.target, self.about.scores))
        names = list(grid.columns.drop([named(list(grid), name, "find") for name in others]))
        if len(names) != trees.nodes.width:
            raise ValueError(
                f"the model has {trees.nodes.width} features without names, so {self.table} needs "
                f"just those and the target; it has {len(names)} other columns"
            )
        self.notes.append(ModelRemark.BY_POSITION())
        return names

    def _with_missing(self, trees: TreeModel) -> TreeModel:
        stated = self.about.missing
        if stated is not None and trees.missing is not None and not np.isnan(trees.missing):
            if stated != trees.missing:
                raise ValueError(
                    f"--missing is {stated:g}, but {self.path} says that it is {trees.missing:g}"
                )
        elif stated is not None:
            trees = trees.with_missing(stated)
        if trees.missing is not None and not np.isnan(trees.missing):
            self.notes.append(ReadingRemark.MISSING_CODE(code=trees.missing))
        return trees


def _question_likely_codes(trees: TreeModel, frame: pd.DataFrame, notes: list[Note]) -> None:
    """If the file does not say what the model took for missing, and the answer changes a score.

    A model that met no missing value sends them the same way at every split. Others can too, so
    that makes the likes of -1 only a warning, and is no excuse for -999.
    """
    if trees.missing is not None or not trees.may_have_missing_code:
        return
    splits = trees.nodes.children[trees.nodes.input >= 0]
    met_missing = len(np.unique(splits[:, 2] == splits[:, 0])) > 1
    inputs = trees.inputs(frame)
    scores = trees.total(inputs)
    for name, cells in frame.items():
        for code in Profile.of(cells).codes if is_number(cells) else ():
            if (trees.total(np.where(inputs == code, np.nan, inputs)) == scores).all():
                continue
            doubt = ReadingWarning.MAY_MEAN_MISSING(name=name, code=code)
            if met_missing or abs(code) >= 9:
                raise ValueError(doubt.sentence.rstrip("."))
            notes.append(doubt)


def _missing_as_empty(card: Scorecard, grid: pd.DataFrame) -> pd.DataFrame:
    """A card's line for empty cells also covers those that read "Missing"."""
    grid = grid.copy(deep=False)
    for name, term in card.terms.items():
        column = column_called(grid, name)
        has_line = isinstance(term, PerRange) or (isinstance(term, PerLevel) and "" in term.points)
        if column and has_line and not is_number(grid[column]):
            grid[column] = grid[column].mask(folded(grid[column]).isin(["missing"]), "")
    return grid
