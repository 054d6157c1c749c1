"""Checking how a model's file was read against the scores that the model itself gave."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.data.schema.defaults import Profile
from prosf_jax.data.schema.relations import last_digit
from prosf_jax.report.model_notes import ReadingRemark
from prosf_jax.report.note import Note

_AGREEMENT = 2e-5  # Relative. A library may sum in single precision.
_CLEAR = 0.1  # The likeness of neighbouring rows' errors from which a column is named.


def check_reading(
    readings: Mapping[str, np.ndarray], stated: pd.Series, frame: pd.DataFrame, advice: str
) -> Note:
    """`readings` are what those scores could be, by name, the usual one first.

    `stated` is indexed by line, and `frame` has the model's columns.
    """
    given = numbers_of(stated)
    known = ~np.isnan(given)
    if not known.any():
        raise ValueError(f"--scores {stated.name!r} is empty")
    given, frame = given[known], frame[known]
    unit = last_digit(given)
    if np.isin(given, (0, 1)).all() and np.ptp(next(iter(readings.values()))) <= 1:
        raise ValueError(f"--scores {stated.name!r} holds decisions, and not the model's scores")
    errors = {name: given - scores[known] for name, scores in readings.items()}
    allowed = 0.501 * unit + _AGREEMENT * np.maximum(np.abs(given), 1)
    kind = min(errors, key=lambda name: float(np.median(np.abs(errors[name]))))
    wrong = np.abs(errors[kind]) > allowed
    if not wrong.any():
        return ReadingRemark.CHECKED(kind=kind, name=stated.name, rows=len(given))
    first = wrong.argmax()
    raise ValueError(
        f"the model, as it was read, does not give {stated.name!r} in {wrong.sum():,} of "
        f"{len(given):,} rows; line {stated.index[known][first]} has {given[first]:.7g}, and the "
        f"reading gives {given[first] - errors[kind][first]:.7g}. "
        f"{_likeliest_cause(errors[kind], wrong, allowed, frame)}{advice}"
    )


def _likeliest_cause(
    errors: np.ndarray, wrong: np.ndarray, allowed: np.ndarray, frame: pd.DataFrame
) -> str:
    if np.all(np.abs(errors - np.median(errors)) <= 2 * allowed):
        return f"Every row is out by {np.median(errors):.6g}, so check the intercept"
    likeness = {
        name: max(_likeness(cells, by_row) for by_row in (errors, np.abs(errors), wrong * 1.0))
        for name, cells in frame.items()
    }
    name = max(likeness, key=likeness.__getitem__)
    if likeness[name] < _CLEAR:
        return "No one column explains that, so check that these scores are this model's"
    cells = frame[name]
    if not is_number(cells):
        return f"The likeliest column is {name!r}; check the order of its levels, in its rules"
    codes = [code for code in Profile.of(cells).codes if wrong[cells == code].mean() > 0.5]
    if codes:
        return (
            f"The likeliest column is {name!r}; if {codes[0]} means missing there, pass "
            f"--missing {codes[0]}, and if it is a special code, say so in the rules"
        )
    return f"The likeliest column is {name!r}; check its units, and that its edges were not rounded"


def _likeness(cells: pd.Series, errors: np.ndarray) -> float:
    """The correlation between the errors of rows that are neighbours in this column."""
    shuffled = np.random.default_rng(0).permutation(len(cells))
    ranks, _ = pd.factorize(cells.iloc[shuffled], sort=True)
    ordered = errors[shuffled[np.argsort(ranks, kind="stable")]] - errors.mean()
    return float(ordered[1:] @ ordered[:-1] / (ordered @ ordered or 1.0))
