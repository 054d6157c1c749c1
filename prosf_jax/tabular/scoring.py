"""Getting a model ready to score new rows, and what a person should know of those."""

from dataclasses import replace

import pandas as pd

from prosf_jax.data.schema.entries import Given, checked_entries, entries_of
from prosf_jax.data.schema.rulebook import amend, check_formula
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
    card = model.card.with_codes(book.special) if isinstance(model.card, Scorecard) else model.card
    return replace(model, card=card, book=replace(model.book, annotations=book.annotations))


def with_labels(model: TabularModel, rules: Given) -> TabularModel:
    """With the labels in these rules, for when there is no table to check them against."""
    stated, _ = checked_entries(entries_of(rules), [*model.card.numeric, *entries_of(rules)])
    labels = {name: entry["label"] for name, entry in stated.items() if "label" in entry}
    annotations = {name: model.book.about(name)._replace(label=k) for name, k in labels.items()}
    book = replace(model.book, annotations=model.book.annotations | annotations)
    return replace(model, book=book)


def notes_on_rows(model: TabularModel, frame: pd.DataFrame) -> list[Note]:
    """`frame` has the model's columns."""
    notes = list(departures(frame, model.usual, model.typical, model.levels))
    for name, formula in model.book.derived.items():
        try:
            if {name, *formula.inputs} <= set(frame):
                check_formula(name, formula, frame, model.book.special)
        except ValueError as fault:
            notes.append(TableWarning.STALE_FORMULA(fault=fault))
    return notes + model.card.surprises(frame)
