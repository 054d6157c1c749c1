"""A labelled table, and its division into rows to train and to test on, at random or by date."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from prosf_jax._labels import stratified
from prosf_jax._text import named
from prosf_jax.data.reading.cells import MONTH_AND_YEAR, as_text
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.entries import Given
from prosf_jax.data.schema.rulebook import RuleBook, amend
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark, TableWarning

if TYPE_CHECKING:  # Reading a table must not import JAX, so what needs it is imported late.
    from prosf_jax.actions import Mahalanobis, Rules


@dataclass(frozen=True, eq=False)
class Split:
    """Arrays for `train` and `evaluate`, encoded and scaled by the training rows alone.

    Attributes:
        x_train: The (n, d) training rows.
        y_train: Their labels, 1 for favourable.
        x_test: The held-out rows.
        y_test: Their labels.
        names: What each of the d features is.
        rules: The data set's rules, in the encoded units.
        cost: Euclidean distance in standard deviations, a change of category counting as one.
            A held-out row whose level no training row has sets no indicator, and so pays √½.
    """

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    names: tuple[str, ...]
    rules: Rules
    cost: Mahalanobis


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table in its own units.

    Attributes:
        name: What to call it.
        features: The columns that a classifier may use, numbers and categories.
        labels: 1 where a row has the favourable outcome, 0 elsewhere.
        favourable: That outcome, in words.
        ignored: Columns of the source that are not features.
        notes: Its credit, and anything that was guessed or that a user should know.
    """

    name: str
    features: pd.DataFrame = field(repr=False)
    labels: np.ndarray = field(repr=False)
    favourable: str
    ignored: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    _book: RuleBook = field(default_factory=lambda: RuleBook({}), repr=False)
    _clipped: bool = field(default=False, repr=False)  # Whether training clips its outliers.
    _missing: float | None = field(default=None, repr=False)  # A number that was read as empty.
    # By their roles: "date", "undecided date", "group" and "amount".
    _others: dict[str, pd.Series] = field(default_factory=dict, repr=False)

    @property
    def columns(self) -> dict[str, str]:
        """Each column's kind: "number", "category" or "ignored"."""
        kinds = {
            str(name): "number" if is_number(cells) else "category"
            for name, cells in self.features.items()
        }
        return kinds | dict.fromkeys(self.ignored, "ignored")

    @property
    def movable(self) -> tuple[str, ...]:
        """The columns that people can change."""
        return tuple(name for name in self.features if name in self._book.movable)

    def split(self, *, seed: int = 0, test_share: float = 0.2) -> Split:
        """Hold out about `test_share` of each label. Identical rows stay on one side."""
        return self._split(self._hold_out(seed, test_share))

    def _split(self, held: np.ndarray) -> Split:
        from prosf_jax.data.schema.constraints import cost_and_rules

        encoder = Encoder.fit(self.features[~held], self._book)
        cost, rules = cost_and_rules(encoder, self.features)
        x = encoder.encode(self.features)
        return Split(
            x_train=x[~held],
            y_train=self.labels[~held],
            x_test=x[held],
            y_test=self.labels[held],
            names=encoder.names,
            rules=rules,
            cost=cost,
        )

    def _ruled(self, rules: Given) -> Dataset:
        book = amend(self._book, rules, self.features, self.ignored)
        return replace(self, features=book.typed(self.features), _book=book)

    def _without(self, names: Sequence[str]) -> Dataset:
        dropped = [named(list(self.features), name, "ignore") for name in names]
        features = self.features.drop(columns=dropped)
        book = self._book.of_columns(list(features))
        return replace(self, features=features, ignored=(*self.ignored, *dropped), _book=book)

    def _with_others(self, **by_role: str | None) -> Dataset:
        columns = list(self.features)
        others = {
            role: self.features[named(columns, name, f"take the {role} from")]
            for role, name in by_role.items()
            if name is not None
        }
        return replace(self, _others=others)

    def _groups(self) -> np.ndarray:
        return identical_rows(self.features)

    def _hold_out(self, seed: int, share: float) -> np.ndarray:
        return hold_out(self.name, self._groups(), self.labels, seed, share)


def identical_rows(frame: pd.DataFrame) -> np.ndarray:
    """A number for each row, which identical rows share."""
    return frame.groupby(list(frame), dropna=False, sort=False, observed=True).ngroup().to_numpy()


def hold_out(
    name: str, group: np.ndarray, labels: np.ndarray, seed: int, share: float
) -> np.ndarray:
    """A mask of about `share` of each label, which splits no group."""
    from prosf_jax import _checks

    _checks.parameter("test_share", share, high=0.9)
    _checks.count("seed", seed, least=0)
    sizes = np.bincount(group)
    mostly_favourable = np.bincount(group, labels) > sizes / 2
    order = np.random.default_rng(seed).permutation(len(sizes))
    rows = stratified(order, mostly_favourable, sizes, lambda count: float(share * count))[group]
    if not rows.any() or len(np.unique(labels[~rows])) < 2:
        raise ValueError(
            f"{name} has too few distinct rows ({len(sizes)}) of each label to hold out "
            f"{share:.0%} and train on the rest"
        )
    return rows


def latest_rows(
    cells: pd.Series, share: float, notes: list[Note], undecided: pd.Series | None = None
) -> np.ndarray:
    """A mask of about this share of the rows, by their dates. One date's rows stay together.

    `undecided` has the dates of the rows that were left out for having no outcome yet.
    """
    every = cells if undecided is None else pd.concat([cells, undecided])
    times, left_out = np.split(_as_times(every), [len(cells)])
    if (unread := np.isnan(times)).any():
        row = unread.argmax()
        raise ValueError(
            f"line {cells.index[row]} has no date in {cells.name!r}, or one unlike the first "
            f"({as_text(cells).iloc[row]!r}; {unread.sum():,} in all); write each as 2024-03-31"
        )
    dates, counts = np.unique(times, return_counts=True)
    if len(dates) < 2:
        raise ValueError(f"every row has the same {cells.name!r}, so none is later than the rest")
    share_later = 1 - np.cumsum(counts)[:-1] / len(times)
    first = dates[1 + np.argmin(np.abs(share_later - share))]
    shown = as_text(cells).iloc[np.argmax(times == first)]
    notes.append(TableRemark.LATEST_HELD_OUT(name=cells.name, date=shown))
    held = times >= first
    lost = np.sum(left_out >= first)
    if lost > held.sum():
        share_lost = lost / (lost + held.sum())
        notes.append(TableWarning.MOSTLY_UNDECIDED(share=share_lost, rows="the latest rows"))
    return held


def _as_times(cells: pd.Series) -> np.ndarray:
    """Numbers that are in the order of the dates. Years and serial numbers are that already."""
    if is_number(cells):
        return numbers_of(cells)
    text = as_text(cells).astype(object)
    first = next(filter(None, text), "")
    if re.fullmatch(r"[\d.]+", first) and first.count(".") < 2:
        return pd.to_numeric(text, errors="coerce").to_numpy(float)
    if re.match(r"\d{4}-\d\d", first):
        return _in_seconds(text, format="ISO8601")
    if re.match(MONTH_AND_YEAR, first.lower()):  # Dec-11 would pass for a day of this year.
        months = text.str.replace(r"^(\D{3})\D*", r"\1 ", regex=True)
        return _in_seconds(months, format="%b %Y" if first[-4:].isdigit() else "%b %y")
    match = re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)", first.split(" ")[0])
    if not match:
        return _in_seconds(text, format="mixed")
    days = text.str.split(" ").str[0]
    separator = match[1]
    year = "%Y" if len(match[2]) == 4 else "%y"
    readings = [_in_seconds(days, format=separator.join(["%d", "%m", year]))]
    if separator != ".":  # Nobody writes the month first with points.
        readings.append(_in_seconds(days, format=separator.join(["%m", "%d", year])))
    complete = [times for times in readings if not np.isnan(times).any()]
    rankings = {np.unique(times, return_inverse=True)[1].tobytes() for times in complete}
    if len(rankings) > 1:
        raise ValueError(
            f"the dates in {cells.name!r}, such as {first!r}, could begin with the day or the "
            "month; write each as 2024-03-31"
        )
    return min(readings, key=lambda times: np.isnan(times).sum())


def _in_seconds(text: pd.Series, format: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format=format, errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
