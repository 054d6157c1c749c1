"""Allowing for derived columns that are stored rounded, and so are rounded anew after a move."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.formulas import quantities
from prosf_jax.data.schema.relations import last_digit
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.model import TabularModel

_MOST_ERROR = 0.501  # In last digits. A value that is exactly half way may be rounded either way.


def rounded_unfavourably(
    model: TabularModel, actions: TableActions, points: np.ndarray
) -> dict[str, np.ndarray]:
    """Such columns, with each cell that a move changes off its formula by half a last digit.

    That is on the side where the move to `points` scores less. If neither does, the cell stays.
    """
    book = actions.encoder.book
    before = actions.frame
    moved = actions.moved(np.arange(len(before)), points)
    errors = {}
    for name in book.following:
        stated, after = (quantities(rows, [name], book.special)[name] for rows in (before, moved))
        exact = _by_formula(before, name, book)
        known = np.isfinite(stated + exact)
        changes = np.isfinite(stated + after) & (after != stated)
        if not changes.any() or np.allclose(stated[known], exact[known], rtol=1e-9, atol=0):
            continue
        digit = np.where(changes, last_digit(stated[known]), np.nan)
        down, up = (model.margins(_restated(moved, {name: way * digit}, book)) for way in (-1, 1))
        errors[name] = np.where(down == up, np.nan, np.sign(down - up) * digit * _MOST_ERROR)
    restated = _restated(before, errors, book)
    return {name: numbers_of(restated[name]) for name in errors}


def _by_formula(frame: pd.DataFrame, name: str, book: RuleBook) -> np.ndarray:
    formula = book.following[name]
    return formula(quantities(frame, formula.inputs, book.special))


def _restated(
    frame: pd.DataFrame, errors: Mapping[str, np.ndarray], book: RuleBook
) -> pd.DataFrame:
    """With these columns that far off their formulas. An error of NaN leaves the cell as it is."""
    for name, error in errors.items():
        values = _by_formula(frame, name, book) + error
        frame = frame.assign(**{name: np.where(np.isfinite(values), values, frame[name])})
    return frame
