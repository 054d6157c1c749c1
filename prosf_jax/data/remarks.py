"""What a user should know of a table before trusting a result on it."""

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number, map_columns
from prosf_jax.data.schema.defaults import Profile, may_be_codes, why_frozen
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark, TableWarning

_GIVEAWAY = 0.95  # The accuracy at which one column is suspect.
_SAMPLE = 10_000


def remarks(frame: pd.DataFrame, book: RuleBook, unit: str = "row") -> list[Note]:
    """On outliers, likely codes and what was frozen. The index of `frame` counts in `unit`s."""
    notes, frozen, few = [], dict[TableRemark, list[str]](), []
    numbers = [
        cells for name, cells in frame.items() if is_number(cells) and name not in book.codes
    ]
    profiles = map_columns(lambda own: Profile.of(own, book.special.get(own.name, ())), numbers)
    for cells, profile in zip(numbers, profiles, strict=True):
        name = cells.name
        if profile.outliers.any():
            first = int(profile.outliers.argmax())
            notes.append(
                TableWarning.OUTLIERS(
                    name=name,
                    count=profile.outliers.sum(),
                    value=cells.iloc[first],
                    unit=unit,
                    row=frame.index[first],
                )
            )
        if profile.codes:
            notes.append(TableWarning.SPECIAL_CODES(name=name, codes=profile.codes))
        if book.guessed and name not in book.movable and (reason := why_frozen(cells)):
            frozen.setdefault(reason, []).append(name)
        elif book.guessed and may_be_codes(cells):
            few.append(name)
    notes += [reason(names=names) for reason, names in frozen.items()]
    if few:
        notes.append(TableRemark.FEW_VALUES(names=few))
    return notes


def giveaways(frame: pd.DataFrame, labels: np.ndarray) -> list[Note]:
    """Warnings of columns that predict the label too well to have been known in advance."""
    rows = np.random.default_rng(0).choice(len(frame), min(len(frame), _SAMPLE), replace=False)
    good = labels[rows] == 1
    if good.all() or not good.any():
        return []
    balanced = np.where(good, 0.5 / good.sum(), -0.5 / (~good).sum())
    plain, rarer = np.where(good, 1, -1) / len(good), min(good.mean(), 1 - good.mean())
    notes = []
    for name, cells in frame.items():
        levels, _ = pd.factorize(cells.iloc[rows], sort=is_number(cells))
        even, right = (_best_accuracy(levels, own, is_number(cells)) for own in (balanced, plain))
        if even >= _GIVEAWAY or (right >= _GIVEAWAY and 1 - right <= rarer / 3):
            notes.append(TableWarning.GIVEAWAY(name=name, accuracy=right))
    return notes


def _best_accuracy(levels: np.ndarray, favour: np.ndarray, ordered: bool) -> float:
    """From one threshold on ordered levels, or else a decision for each. Empty cells are level -1.

    `favour` has the rows' weights, which are negative for unfavourable ones.
    """
    (empty,), by_level = np.split(np.bincount(levels + 1, favour), [1])
    gain = np.abs(by_level).sum()
    if ordered:
        below = np.cumsum(by_level)
        gain = (np.abs(below) + np.abs(by_level.sum() - below)).max(initial=0)
    return float(1 + gain + abs(empty)) / 2


def independent_rows(frame: pd.DataFrame, notes: list[Note]) -> np.ndarray:
    """A mask of the first of each set of identical rows, unless chance explains the repeats."""
    first = ~frame.duplicated().to_numpy()
    if first.all():
        return first
    shares = (cells.value_counts(normalize=True, dropna=False) for _, cells in frame.items())
    by_chance = len(frame) * np.prod([(own**2).sum() for own in shares])
    if by_chance > 0.5 * (1 - first.mean()):
        return np.ones(len(frame), bool)
    notes.append(TableRemark.REPEATS(distinct=first.sum(), rows=len(frame)))
    return first
