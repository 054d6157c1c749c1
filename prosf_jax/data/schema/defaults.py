"""What is guessed of a column when no rule says: its outliers, whether it moves, and how."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import Column, is_number, known_values, numbers_of
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark

_PERSONAL = """age ages alter birth birthyear born dob sex gender male female race ethnic ethnicity
nationality citizen citizenship native religion marital marriage married disability disabled"""
_CODED = """code type kind status category class region branch zip zipcode postcode postal state
country purpose segment education occupation"""
_KEYS = "id", "uuid", "guid", "key"
_SERIALS = "no", "nr", "num", "number", "index"
_COST_BLANK = 0.1
_MOST_LEVELS = 1000
_MOST_CODES = 10  # Whole numbers with no more distinct values than this may be category codes.
_FENCE = 10  # Values this many interquartile ranges beyond the quartiles are far from the rest.
_OUTER_FENCE = 25  # And these are outliers, if they are at most the share below.
_ISOLATED = 0.01
_SAMPLE = 20_000  # Quartiles are of about this many rows, and a spread of four times as many.


class Profile(NamedTuple):
    """A column of numbers, with its special codes set aside."""

    low: float  # The least value, outliers aside.
    high: float
    spread: float  # The standard deviation of the values that are not far from the rest.
    whole: bool
    outliers: np.ndarray  # A mask of the rows.
    codes: list[int]  # Values that seem to be special codes, though no rule says so.

    @staticmethod
    def of(cells: pd.Series, special: Sequence[float] = ()) -> "Profile":
        values = numbers_of(cells)
        outliers = np.zeros(len(cells), bool)
        usual = known_values(values, special)
        codes = _likely_codes(usual)
        usual = known_values(usual, codes)
        if not len(usual):
            return Profile(0.0, 0.0, 0.0, False, outliers, codes)
        quartiles = _quartiles(usual)
        inliers = usual
        outside = ~_within(usual, quartiles, _OUTER_FENCE)
        if 0 < np.count_nonzero(outside) <= max(1, _ISOLATED * len(usual)):
            inliers = usual[~outside]
            outliers = np.isin(values, usual[outside])
        sample = usual[:: 1 + len(usual) // (4 * _SAMPLE)]
        spread = float(sample[_within(sample, quartiles, _FENCE)].std())
        low, high = float(inliers.min()), float(inliers.max())
        return Profile(low, high, spread, is_whole(usual), outliers, codes)


def _within(values: np.ndarray, quartiles: tuple[float, float], fence: float) -> np.ndarray:
    low, high = quartiles
    margin = fence * (high - low)
    return (values >= low - margin) & (values <= high + margin)


def _quartiles(values: np.ndarray) -> tuple[float, float]:
    """Where one value, such as 0, fills the middle half, they are those of the other values.

    With too few values to tell, they are infinite.
    """
    sample = values[:: 1 + len(values) // _SAMPLE]
    low, high = np.quantile(sample, [0.25, 0.75])
    if low == high and (others := sample[sample != low]).size >= 8:
        low, high = min(low, np.quantile(others, 0.25)), max(high, np.quantile(others, 0.75))
    if low == high or len(values) < 8:
        return -np.inf, np.inf
    return low, high


def is_whole(values: np.ndarray) -> bool:
    """The first few values settle most columns."""
    return all((part == np.floor(part)).all() for part in (values[:100], values))


def _likely_codes(values: np.ndarray) -> list[int]:
    """A few whole negative values in a column that has no others, and all 9s far above the rest."""
    codes = []
    if values.min(initial=0) < 0 and is_whole(negative := pd.unique(values[values < 0])):
        others = pd.unique(values[values >= 0][:5000])
        codes = sorted(map(int, negative)) if len(negative) <= 3 < len(others) else []
    top = values.max(initial=0)
    if top >= 99 and np.log10(top + 1) % 1 == 0 and top > 2 * values[values < top].max(initial=0):
        codes.append(int(top))
    return codes


def without_outliers(frame: pd.DataFrame, special: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """With each outlier replaced by the nearest other value, so that no one row decides a fit."""
    columns = dict(frame.items())
    for name, cells in columns.items():
        if not is_number(cells):
            continue
        profile = Profile.of(cells, special.get(name, ()))
        if profile.outliers.any():
            values = cells.astype(float)
            columns[name] = values.mask(profile.outliers, values.clip(profile.low, profile.high))
    return pd.DataFrame(columns, copy=False)


def default_rule(cells: pd.Series, special: Sequence[float] = ()) -> Column:
    """How a column moves if it does: within the range seen, and whole if it is."""
    if not is_number(cells):
        return default_category_rule(cells)
    profile = Profile.of(cells, special)
    cost = float(f"{1 / profile.spread:.3g}") if profile.spread > 0 else None
    rule = Column(profile.low, profile.high, whole=profile.whole, cost=cost)
    return replace(rule, cost_blank=default_category_rule(cells).cost_blank)


def default_category_rule(cells: pd.Series) -> Column:
    """A form that some people leave blank can be left blank by anybody."""
    return Column(cost_blank=_COST_BLANK if cells.hasnans else np.inf)


def is_personal(name: object) -> bool:
    """Whether a column's name says that it holds something like sex, age or ethnicity."""
    return bool(set(words_of(name)) & set(_PERSONAL.split()))


def why_frozen(cells: pd.Series) -> TableRemark | None:
    """Why a column of numbers is frozen by default. It never depends on the number of rows."""
    if is_personal(cells.name):
        return TableRemark.FROZEN_PERSONAL
    known = known_values(numbers_of(cells))
    if len(pd.unique(known[:1000])) <= 2 and len(pd.unique(known)) <= 2:
        return TableRemark.FROZEN_BINARY
    if is_identifier(cells) or (_last_word(cells.name) in _CODED.split() and is_whole(known)):
        return TableRemark.FROZEN_CODES
    return None


def may_be_codes(numbers: pd.Series) -> bool:
    if numbers[:1000].nunique() > _MOST_CODES:
        return False
    values = numbers.dropna().unique().astype(float)
    return len(values) <= 2 or (len(values) <= _MOST_CODES and is_whole(values))


def why_unusable(cells: pd.Series, *, row_numbers: bool = True) -> Note | None:
    """Why a column of a file or a frame is neither a quantity nor a category, if it is neither."""
    numeric = is_number(cells)
    if is_identifier(cells) or (numeric and row_numbers and _is_row_number(cells)):
        return TableRemark.IDENTIFIER(name=cells.name)
    if cells.dtype.kind in "mM" or (numeric and _is_compact_date(numbers_of(cells))):
        return TableRemark.DATES(name=cells.name)
    if not numeric and (count := cells.nunique()) > min(max(20, cells.count() / 2), _MOST_LEVELS):
        return TableRemark.FREE_TEXT(name=cells.name, count=count)
    return None


def is_identifier(cells: pd.Series) -> bool:
    """By its name, even if some repeat. "Number" may also be a count, so those must be large."""
    last = _last_word(cells.name)
    if not is_number(cells) or last not in (*_KEYS, *_SERIALS):
        return last in _KEYS
    values = known_values(numbers_of(cells))
    return is_whole(values) and (last in _KEYS or np.median(np.append(values, 0)) >= 1000)


def _is_row_number(numbers: pd.Series) -> bool:
    """Whole numbers that hardly repeat, and that either leave no gaps or have no real name."""
    values = numbers_of(numbers)
    if len(values) <= 2 or not is_whole(values):
        return False
    hinted = str(numbers.name).casefold() in ("column 1", "unnamed: 0")
    hinted = hinted or _last_word(numbers.name) in _SERIALS
    span = values.max() - values.min() + 1
    if span < 0.9 * len(values) or (span > len(values) and not hinted):
        return False
    count = len(pd.unique(values))
    least = 0.9 * len(values) if len(values) >= 100 else len(values)
    return count >= least and bool(hinted or span == count)


def _is_compact_date(values: np.ndarray) -> bool:
    """Written as 20230105 or 202301."""
    first = known_values(values[:1000])
    if not len(first) or first.min() < 190_001 or first.max() > 20_991_231:
        return False
    values = known_values(values)
    year, month_and_day = np.divmod(values if values.max() > 1e6 else 100 * values + 1, 10_000)
    month, day = np.divmod(month_and_day, 100)
    ranges = (year, 1900, 2099), (month, 1, 12), (day, 1, 31)
    valid = all(low <= part.min() and part.max() <= high for part, low, high in ranges)
    return valid and is_whole(values)


def _last_word(name: object) -> str:
    return "".join(words_of(name)[-1:])


def words_of(name: object) -> list[str]:
    """Of `loan_ID`, `loanId` or `Loan ID`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W\d_]+", spaced.casefold())
