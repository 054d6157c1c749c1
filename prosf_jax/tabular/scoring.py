"""Getting a model ready to score new rows, and what a person should know of those."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from prosf_jax.data.schema.entries import EVERY_COLUMN, Given, checked_entries, codes_of, entries_of
from prosf_jax.data.schema.rulebook import Annotation, amend, check_formula
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableWarning
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import Scorecard
from prosf_jax.tabular.training_rows import departures


def ruled(model: TabularModel, frame: pd.DataFrame, rules: Given) -> TabularModel:
    """With what these rules add to scores and reasons: special codes, and labels."""
    if rules is None:
        return model
    read = model.card.columns_of(frame)
    book = amend(model.book, rules, frame.select_dtypes("number").assign(**read), list(frame))
    return _amended(model, book.special, book.annotations)


def ruled_without_table(model: TabularModel, rules: Given, notes: list[Note]) -> TabularModel:
    """The same, when there is no table to check the rules against."""
    entries = entries_of(rules)
    stated, shared = checked_entries(entries, [*model.card.numeric, *set(entries) - {EVERY_COLUMN}])
    if "special" in shared:
        raise ValueError("only a table can tell which columns hold those codes; pass --data")
    if unread := [name for name in stated if name not in model.card.numeric]:
        notes.append(ModelRemark.RULES_FOR_OTHERS(names=unread))
    annotations = {
        name: model.book.about(name)._replace(label=entry["label"])
        for name, entry in stated.items()
        if "label" in entry
    }
    codes = {
        name: codes_of(entry["special"]) for name, entry in stated.items() if "special" in entry
    }
    return _amended(model, codes, model.book.annotations | annotations)


def _amended(
    model: TabularModel, codes: Mapping[str, Sequence[float]], annotations: dict[str, Annotation]
) -> TabularModel:
    card = model.card.with_codes(codes) if isinstance(model.card, Scorecard) else model.card
    return replace(model, card=card, book=replace(model.book, annotations=annotations))


def notes_on_rows(model: TabularModel, frame: pd.DataFrame) -> list[Note]:
    """`frame` has the model's columns."""
    special = model.book.special | (model.card.special if isinstance(model.card, Scorecard) else {})
    notes = list(departures(frame, model.usual, model.typical, model.levels, special))
    for name, formula in model.book.derived.items():
        try:
            if {name, *formula.inputs} <= set(frame):
                check_formula(name, formula, frame, model.book.special)
        except ValueError as fault:
            notes.append(TableWarning.STALE_FORMULA(fault=fault))
    return notes + model.card.surprises(frame)
