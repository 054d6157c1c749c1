"""Columns that tell the outcome too well to have been known when the decision was made."""

from collections.abc import Iterator
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._ranks import auc
from prosf_jax.data.remarks import independent_rows
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import Leak

_SAMPLE = 50_000
_LEAST_OF_EACH = 10  # With fewer rows of an outcome, chance explains anything.
_NEARLY_PERFECT_AUC = 0.97
_NEARLY_PERFECT_ACCURACY = 0.95
_COMMON = 0.06, 0.25  # A common value or range holds this share of the rows, or of its outcome's.
_ABSENT = 25  # Rows of the other outcome that a value would hold, if it told nothing.
_BESIDE = 10  # Rows of the other outcome that show a range to be no mere tail.
_MOST_PAIRED = 200  # Columns.
_FIRST_LOOK = 300  # Rows, for whether two columns are ever equal.


class _Counts(NamedTuple):
    """The rows of each outcome, bad and then good, at each of a column's `values` and if empty."""

    values: np.ndarray
    by_value: np.ndarray
    empty: np.ndarray

    @staticmethod
    def of(cells: pd.Series, good: np.ndarray) -> "_Counts":
        places, values = pd.factorize(cells, sort=is_number(cells))
        counts = np.bincount(2 * (places + 1) + good, minlength=2 * len(values) + 2).reshape(-1, 2)
        return _Counts(np.asarray(values), counts[1:], counts[0])

    @property
    def totals(self) -> np.ndarray:
        return self.by_value.sum(axis=0) + self.empty


def likely_leaks(frame: pd.DataFrame, favourable: np.ndarray, book: RuleBook) -> list[Note]:
    """A warning for each, unless its rule says that it is known in advance."""
    rows = np.sort(np.random.default_rng(0).permutation(len(frame))[:_SAMPLE])
    good = np.asarray(favourable, bool)[rows]
    counted = independent_rows(frame.take(rows).assign(**{"": good}), [])
    rows, good = rows[counted], good[counted]
    if min(good.sum(), (~good).sum()) < _LEAST_OF_EACH:
        return []
    frame = book.typed(frame.take(rows))
    aucs = {}
    leaks = {}
    for name, cells in frame.items():
        counts = _Counts.of(cells, good)
        is_ordered = is_number(cells)
        one_outcome = _one_outcome_range if is_ordered else _one_outcome_level
        leak = _ranks_perfectly(name, counts, is_ordered) or one_outcome(name, counts)
        if leak is None and _is_telling(counts.empty, counts.totals):
            leak = _found(name, "is empty", counts.empty)
        leaks[name] = leak
        if is_ordered:
            aucs[name] = _either_way_auc(counts.by_value)
    for name, leak in _equal_for_one_outcome(frame, good, aucs):
        leaks[name] = leaks[name] or leak
    return [leak for name, leak in leaks.items() if leak and not book.about(name).known_in_advance]


def _either_way_auc(by_value: np.ndarray) -> float:
    """In whichever direction it is the greater."""
    bad, good = by_value.T
    area = auc(good, bad) if good.any() and bad.any() else 0.5
    return max(area, 1 - area)


def _ranks_perfectly(name: str, counts: _Counts, is_ordered: bool) -> Note | None:
    totals = counts.totals
    if not is_ordered and len(counts.values) > totals.sum() / 10:
        return None  # So many levels can fit any labels.
    balanced = _best_accuracy(counts, 0.5 / totals, is_ordered)
    accuracy = _best_accuracy(counts, np.ones(2) / totals.sum(), is_ordered)
    beats_constant = 1 - accuracy <= totals.min() / totals.sum() / 3
    if max(balanced, accuracy * beats_constant) >= _NEARLY_PERFECT_ACCURACY:
        return Leak.PREDICTS(name=name, accuracy=accuracy)
    is_mostly_known = (counts.empty <= totals / 2).all()
    area = _either_way_auc(counts.by_value) if is_ordered and is_mostly_known else 0.5
    if area >= _NEARLY_PERFECT_AUC:
        return Leak.RANKS(name=name, auc=area)
    return None


def _best_accuracy(counts: _Counts, weights: np.ndarray, is_ordered: bool) -> float:
    """From one threshold, or else a decision for each level. Each outcome has a weight."""
    stakes = weights * [-1, 1]
    by_value = counts.by_value @ stakes
    gain = np.abs(by_value).sum()
    if is_ordered:
        below = np.cumsum(by_value)
        gain = (np.abs(below) + np.abs(by_value.sum() - below)).max(initial=0)
    return float(1 + gain + abs(counts.empty @ stakes)) / 2


def _is_telling(held: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Whether each of these pairs of counts is common, and has one outcome beyond any chance."""
    absent = held * totals[::-1] / totals.sum()
    is_common = (held >= _COMMON[0] * totals.sum()) | (held >= _COMMON[1] * totals)
    return ((held[..., ::-1] == 0) & is_common & (absent >= _ABSENT)).any(axis=-1)


def _one_outcome_level(name: str, counts: _Counts) -> Note | None:
    if not (telling := _is_telling(counts.by_value, counts.totals)).any():
        return None
    level = telling.argmax()
    return _found(name, f"is {str(counts.values[level])!r}", counts.by_value[level])


def _found(name: str, condition: str, held: np.ndarray) -> Note:
    outcome = "favourable" if held[1] else "unfavourable"
    return Leak.ONE_OUTCOME(name=name, condition=condition, rows=int(held.sum()), outcome=outcome)


def _one_outcome_range(name: str, counts: _Counts) -> Note | None:
    """A strong honest column has such ranges in its tails, but they fade out gradually."""
    sums = np.cumsum(np.r_[[[0, 0]], counts.by_value], axis=0)
    for outcome in 0, 1:
        interruptions = np.r_[-1, np.flatnonzero(counts.by_value[:, 1 - outcome]), len(sums) - 1]
        firsts, ends = interruptions[:-1] + 1, interruptions[1:]
        longest = np.argmax(sums[ends, outcome] - sums[firsts, outcome])
        first, end = firsts[longest], ends[longest]
        held = sums[end] - sums[first]
        if not _is_telling(held, counts.totals):
            continue
        beside = counts.by_value[:first][::-1], counts.by_value[end:]
        others_beside = max(_among_nearest(side, held.sum() / 8)[1 - outcome] for side in beside)
        is_tail = first == 0 or end == len(counts.values)
        if others_beside >= _BESIDE or (is_tail and _is_too_pure(counts, outcome, held[outcome])):
            low, high = counts.values[[first, end - 1]]
            span = f"{low:,.10g}" if low == high else f"from {low:,.10g} to {high:,.10g}"
            return _found(name, f"is {span}", held)
    return None


def _among_nearest(by_value: np.ndarray, rows: float) -> np.ndarray:
    """The counts of each outcome among the first so many rows."""
    sums = np.cumsum(np.r_[[[0, 0]], by_value], axis=0)
    return np.array([np.interp(rows, sums.sum(axis=1), of_outcome) for of_outcome in sums.T])


def _is_too_pure(counts: _Counts, outcome: int, held: int) -> bool:
    """For a tail of the rarer outcome, beside two normal distributions with the same AUC."""
    totals = counts.by_value.sum(axis=0)
    if totals[outcome] > totals[1 - outcome] or held == totals[outcome]:
        return False
    normal = NormalDist()
    separation = 2**0.5 * normal.inv_cdf(min(_either_way_auc(counts.by_value), 0.999))
    share_of_others = normal.cdf(normal.inv_cdf(held / totals[outcome]) - separation)
    return bool(share_of_others * totals[1 - outcome] >= _BESIDE)


def _equal_for_one_outcome(
    frame: pd.DataFrame, good: np.ndarray, aucs: dict[str, float]
) -> Iterator[tuple[str, Note]]:
    """As the principal repaid equals the amount lent. Of the two, the one that ranks better."""
    names = list(aucs)[:_MOST_PAIRED]
    columns = {name: numbers_of(frame[name]) for name in names}
    look = slice(None, None, 1 + len(frame) // _FIRST_LOOK)
    totals = np.bincount(good)
    for pair in combinations(names, 2):
        first, second = map(columns.__getitem__, pair)
        if np.count_nonzero((first[look] == second[look]) & (first[look] != 0)) < _LEAST_OF_EACH:
            continue
        held = np.bincount(good[first == second], minlength=2)
        if _is_telling(held, totals) and (held >= totals / 2).any():
            other, name = sorted(pair, key=aucs.__getitem__)
            yield name, _found(name, f"equals {other!r}", held)
