"""What is guessed of a column when no rule says: whether it moves, how far, and at what cost."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import Column, is_number, numbers_of
from prosf_jax.report.table_notes import TableRemark

_PERSONAL = """age ages alter birth birthyear born dob sex gender male female race ethnic ethnicity
nationality citizen citizenship native religion marital marriage married disability disabled"""
_CODED = """code type kind status category class region branch zip zipcode postcode postal state
country purpose segment education occupation"""
_KEYS, _SERIALS = "id uuid guid key", "no nr num number index"
_MOST_LEVELS = 1000
_MOST_CODES = 10  # Whole numbers with no more distinct values than this may be category codes.
_FENCE = 10  # Values this many interquartile ranges beyond the quartiles are far from the rest.
_OUTER_FENCE = 25  # And these are outliers, if they are at most the share below.
_ISOLATED = 0.01
_SAMPLE = 20_000  # Quartiles are of about this many rows, and a spread of four times as many.


class Profile(NamedTuple):
    """A column of numbers, with its special codes set aside.

    Attributes:
        low: The least value, outliers aside.
        high: The greatest.
        spread: The standard deviation of the values that are not far from the rest.
        whole: Whether all are whole numbers.
        outliers: Which rows hold one of a few such values.
        codes: Values that seem to be special codes, though no rule says so.
    """

    low: float
    high: float
    spread: float
    whole: bool
    outliers: np.ndarray
    codes: list[int]

    @staticmethod
    def of(cells: pd.Series, special: Sequence[float] = ()) -> "Profile":
        values, outliers = numbers_of(cells), np.zeros(len(cells), bool)
        usual = _without(values, special)
        codes = seeming_codes(usual)
        usual = _without(usual, codes) if codes else usual
        if not len(usual):
            return Profile(0.0, 0.0, 0.0, False, outliers, codes)
        (low, high), whole, least, most = (
            _quartiles(usual),
            is_whole(usual),
            usual.min(),
            usual.max(),
        )
        near, outer = (
            (low - n * (high - low), high + n * (high - low)) for n in (_FENCE, _OUTER_FENCE)
        )
        if least < outer[0] or most > outer[1]:
            inside = (usual >= outer[0]) & (usual <= outer[1])
            if (~inside).sum() <= max(1, _ISOLATED * len(usual)):
                least, most = usual[inside].min(), usual[inside].max()
                outliers = np.isin(values, usual[~inside])
        sample = usual[:: 1 + len(usual) // (4 * _SAMPLE)]
        spread = sample[(sample >= near[0]) & (sample <= near[1])].std()
        return Profile(float(least), float(most), float(spread), whole, outliers, codes)


def _without(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Without empty cells or these codes. Most columns have neither, and are not copied."""
    if codes or np.isnan(values.sum()):
        return values[~np.isnan(values) & ~np.isin(values, codes)]
    return values


def _quartiles(values: np.ndarray) -> tuple[float, float]:
    """Where one value, such as 0, fills the middle half, they are those of the other values.

    Too few values have infinite ones.
    """
    sample = values[:: 1 + len(values) // _SAMPLE]
    low, high = np.quantile(sample, [0.25, 0.75])
    if low == high and (others := sample[sample != low]).size >= 8:
        low, high = min(low, np.quantile(others, 0.25)), max(high, np.quantile(others, 0.75))
    if low == high or len(values) < 8:
        return -np.inf, np.inf
    return low, high


def is_whole(values: np.ndarray) -> bool:
    return all((part == np.floor(part)).all() for part in (values[:100], values))


def seeming_codes(values: np.ndarray) -> list[int]:
    """A few whole negative values in a column that has no others, and all 9s far above the rest."""
    codes, top = [], values.max(initial=0)
    if values.min(initial=0) < 0 and is_whole(negative := values[values < 0]):
        few, others = pd.unique(negative), pd.unique(values[values >= 0][:5000])
        codes += sorted(map(int, few)) if len(few) <= 3 < len(others) else []
    if top >= 99 and np.log10(top + 1) % 1 == 0 and top > 2 * values[values < top].max(initial=0):
        codes.append(int(top))
    return codes


def default_rule(cells: pd.Series, special: Sequence[float] = ()) -> Column:
    """How a column moves if it does: within the range seen, and whole if it is."""
    return rule_from(Profile.of(cells, special)) if is_number(cells) else Column()


def rule_from(profile: Profile) -> Column:
    cost = float(f"{1 / profile.spread:.3g}") if profile.spread > 0 else None
    return Column(profile.low, profile.high, whole=profile.whole, cost=cost)


def is_personal(name: object) -> bool:
    """Whether a column's name says that it holds something like sex, age or ethnicity."""
    return bool(set(_words(name)) & set(_PERSONAL.split()))


def why_frozen(cells: pd.Series) -> TableRemark | None:
    """Why a column of numbers is frozen by default. It never depends on the number of rows."""
    words, values = _words(cells.name), numbers_of(cells)
    if is_personal(cells.name):
        return TableRemark.FROZEN_PERSONAL
    known = _without(values, ())
    if len(pd.unique(known[:1000])) <= 2 and len(pd.unique(known)) <= 2:
        return TableRemark.FROZEN_BINARY
    if is_identifier(cells) or (words[-1:] and words[-1] in _CODED.split() and is_whole(known)):
        return TableRemark.FROZEN_CODES
    return None


def may_be_codes(numbers: pd.Series) -> bool:
    if numbers[:1000].nunique() > _MOST_CODES:
        return False
    values = numbers.dropna().unique().astype(float)
    return len(values) <= 2 or (len(values) <= _MOST_CODES and is_whole(values))


def is_identifier(cells: pd.Series) -> bool:
    """By its name, even if some repeat. "Number" may also be a count, so those must be large."""
    last = "".join(_words(cells.name)[-1:])
    if last not in (*_KEYS.split(), *_SERIALS.split()):
        return False
    if not is_number(cells):
        return last in _KEYS.split()
    values = numbers_of(cells.dropna())
    return is_whole(values) and (last in _KEYS.split() or np.median(np.append(values, 0)) >= 1000)


def is_row_number(numbers: pd.Series) -> bool:
    """Whole numbers that hardly repeat, and that either leave no gaps or have no real name."""
    values = numbers_of(numbers)
    if len(values) <= 2 or not is_whole(values[:1000]) or not is_whole(values):
        return False
    hinted = str(numbers.name).casefold() in ("column 1", "unnamed: 0")
    hinted = hinted or "".join(_words(numbers.name)[-1:]) in _SERIALS.split()
    span = values.max() - values.min() + 1
    if span < 0.9 * len(values) or (span > len(values) and not hinted):
        return False
    count = len(pd.unique(values))
    return count >= (0.9 if len(values) >= 100 else 1) * len(values) and bool(
        hinted or span == count
    )


def is_compact_date(numbers: pd.Series) -> bool:
    """Written as 20230105 or 202301."""
    first = numbers[:1000].dropna()
    if (
        first.empty
        or not first.between(190_001, 20_991_231).all()
        or not is_whole(numbers_of(first))
    ):
        return False
    values = numbers_of(numbers.dropna())
    year, day = np.divmod(values if values.max() > 1e6 else 100 * values + 1, 10_000)
    month, day = np.divmod(day, 100)
    ranges = (year, 1900, 2099), (month, 1, 12), (day, 1, 31)
    return is_whole(values) and all(((own >= a) & (own <= b)).all() for own, a, b in ranges)


def is_free_text(cells: pd.Series) -> bool:
    return bool(cells.nunique() > min(max(20, cells.count() / 2), _MOST_LEVELS))


def _words(name: object) -> list[str]:
    """Of `loan_ID`, `loanId` or `Loan ID`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W\d_]+", spaced.casefold())
