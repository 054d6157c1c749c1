"""The files of other libraries and people: trees, PMML and scorecards."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prosf_jax._text import column_called, listing, named
from prosf_jax.data.reading.cells import as_levels
from prosf_jax.data.schema.columns import is_number
from prosf_jax.data.schema.defaults import Profile
from prosf_jax.data.schema.entries import codes_of, stated_values
from prosf_jax.data.schema.rulebook import RuleBook, guess
from prosf_jax.report.model_notes import ModelRemark, ReadingRemark, ReadingWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.cards.lines import read_lines
from prosf_jax.tabular.importers.cards.terms import card_of, fill_missing_points, possible_columns
from prosf_jax.tabular.importers.imported import ImportedPmml, ImportedTrees
from prosf_jax.tabular.importers.pmml.models import is_pmml, read_pmml, stated_cutoff
from prosf_jax.tabular.importers.source import ModelFile, ModelSource
from prosf_jax.tabular.importers.trees.levels import with_levels
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.reading import read_tree_file
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import ColumnModel, PerLevel, Scorecard


def read_foreign(source: ModelSource, content: bytes) -> ModelFile | None:
    """None for JSON that is no library's."""
    if is_pmml(content):
        return _pmml(source, content)
    if (trees := read_tree_file(source.path)) is not None:
        return _trees(source, trees)
    return None if source.path.suffix.lower() == ".json" else _scorecard(source)


def readings_of(model: TabularModel, frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """What a column of the model's own scores may hold."""
    scores = model.score(frame)
    if isinstance(model.card, ImportedTrees):
        sums = model.card.trees.total(model.card.inputs(frame))
    elif isinstance(model.card, ImportedPmml) and model.card.scoring.link:
        sums = model.card.scoring.sums(frame)
    else:
        return {"scores": scores}
    return {"probabilities": scores, "other class's probabilities": 1 - scores, "sums": sums}


def advice_on_scores(model: TabularModel) -> str:
    is_cut = isinstance(model.card, ImportedTrees) and model.card.trees.unused_trees
    return ". Or they may be of all the trees, which a Booster uses" if is_cut else ""


def _imported(card: ColumnModel, cutoff: float | None) -> TabularModel:
    """Its rules are still to be guessed."""
    if cutoff is None:
        raise ValueError("a scorecard needs --cutoff, the least total that is accepted")
    book = RuleBook({}, guessed=True)
    return TabularModel(card, book, Assumptions(), cutoff=cutoff, is_imported=True)


def _scorecard(source: ModelSource) -> ModelFile:
    about = source.about
    lines = read_lines(source.path, about.decimal)
    grid, notation = source.read(possible_columns(lines))
    special = stated_values(about.rules, "special")
    card = card_of(source.path, lines, grid, special, source.notes)
    if source.table is None:
        _require_plain_labels(source, card)
    found = source.with_rows(_imported(card, about.cutoff), grid, notation)
    card = fill_missing_points(card, found.frame, source.notes)
    card = card.with_codes(
        {column_called(card.terms, n) or n: codes_of(c) for n, c in special.items()}
    )
    return found._replace(model=replace(found.model, card=card, book=guess(found.frame)))


def _require_plain_labels(source: ModelSource, card: Scorecard) -> None:
    for name, term in card.terms.items():
        is_list = isinstance(term, PerLevel) and set(",;|") & set("".join(term.points))
        if is_list or (
            not isinstance(term, PerLevel) and not card.has_ranges and np.isnan(term.missing)
        ):
            raise ValueError(
                f"only a table can settle what {source.path} gives to each cell of {name!r}; pass "
                "one with --data"
            )


def _pmml(source: ModelSource, content: bytes) -> ModelFile:
    about = source.about
    scoring = read_pmml(source.path, content, about.favourable, source.notes)
    cutoff, accept_below = stated_cutoff(content)
    if about.cutoff is not None:
        cutoff = about.cutoff
    elif cutoff is None and scoring.link:
        cutoff = 0.5
    model = _imported(ImportedPmml(content, list(about.favourable)), cutoff)
    return source.with_rows(replace(model, accept_below=accept_below), *source.read(scoring.names))


def _trees(source: ModelSource, trees: TreeModel) -> ModelFile:
    """Its columns keep the table's own names."""
    stated = stated_values(source.about.rules, "levels")
    grid, notation = source.read(trees.names)
    names = [column_called(grid, name) or name for name in trees.names]
    names = names or _in_order(source, trees, grid)
    if source.table is None and trees.level_lists and len(stated) < len(trees.level_lists):
        raise ValueError(
            f"{source.path} does not say which columns have the levels "
            f"{listing(trees.level_lists, 3)}; pass a table with --data"
        )
    stated = {column_called(names, name) or name: levels for name, levels in stated.items()}
    given = {index: stated[name] for index, name in enumerate(names) if name in stated}
    if (trees.nodes.coded or trees.level_lists or given) and set(names) <= set(grid):
        words = {
            name: grid[name] if is_number(grid[name]) else as_levels(grid[name]) for name in names
        }
        trees = with_levels(trees, pd.DataFrame(words), given)
    trees = _with_missing(source, replace(trees, names=names))
    missing = None if trees.missing is None or np.isnan(trees.missing) else trees.missing
    model = replace(_imported(ImportedTrees(trees), 0.5), missing=missing)
    found = source.with_rows(model, grid, notation)
    if not source.has_every_score(grid):
        _question_likely_codes(trees, found.frame, source.notes)
    if trees.unused_trees:
        used = len(trees.nodes.roots)
        source.notes.append(ReadingRemark.BEST_ROUND(used=used, unused=trees.unused_trees))
    return found


def _in_order(source: ModelSource, trees: TreeModel, grid: pd.DataFrame) -> list[str]:
    about, width = source.about, trees.nodes.width
    if source.table is None:
        raise ValueError("the model's features have no names; pass a table of them with --data")
    others = filter(None, (about.target, about.scores))
    names = list(grid.columns.drop([named(list(grid), name, "find") for name in others]))
    if len(names) != width:
        kept = [named(list(grid), name, "keep") for name in about.kept]
        names = [name for name in names if name not in kept]
    if len(names) != width:
        raise ValueError(
            f"the model has {width} features without names, so {source.table} needs just those "
            f"and any target; it has {len(names)} other columns"
        )
    source.notes.append(ModelRemark.BY_POSITION())
    return names


def _with_missing(source: ModelSource, trees: TreeModel) -> TreeModel:
    stated = source.about.missing
    if stated is not None and trees.missing is not None and not np.isnan(trees.missing):
        if stated != trees.missing:
            raise ValueError(
                f"--missing is {stated:g}, but {source.path} says that it is {trees.missing:g}"
            )
    elif stated is not None:
        trees = trees.with_missing(stated)
    if trees.missing is not None and not np.isnan(trees.missing):
        source.notes.append(ReadingRemark.MISSING_CODE(code=trees.missing))
    elif source.table is None and trees.missing is None and trees.may_have_missing_code:
        source.notes.append(ReadingRemark.NO_MISSING_CODE())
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
            if met_missing or abs(code) >= 99:
                raise ValueError(doubt.sentence.rstrip("."))
            notes.append(doubt)
