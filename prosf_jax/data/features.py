"""The features of a data frame, under its rules."""

import pandas as pd

from prosf_jax.data.frames import features_of
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.rulebook import Given, RuleBook, amend, guess, ruled_columns
from prosf_jax.report.note import Note


def ruled_features(
    table: pd.DataFrame, rules: Given, notes: list[Note]
) -> tuple[pd.DataFrame, RuleBook]:
    """The columns that can be trained on, with the default rules and then the given ones."""
    features = features_of(table, notes, kept=ruled_columns(rules, list(table)))
    book = amend(guess(features), rules, features, unusable=set(table) - set(features))
    notes += remarks(features.set_axis(features.index + 1), book)
    return book.typed(features), book
