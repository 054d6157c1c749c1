"""The ranges in a scorecard's labels."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from prosf_jax.report.model_notes import ReadingRemark, ReadingWarning
from prosf_jax.report.note import Note

NUMBER = r"\s*([-+]?(?:inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*"
_SYMBOLS = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2212": "-", "\u221e": "inf"})
_IN_WORDS = {
    r"^(?:up to|at most) ": "<=",
    r"^(?:under|below|less than) ": "<",
    r"^(?:over|above|more than) ": ">",
    r"^at least ": ">=",
    r"^(\S+) or (?:more|over)$": r">=\1",
    r"^(\S+) or (?:less|fewer|under)$": r"<=\1",
}
_WITH_DECIMAL_COMMA = r"[<>]=?\s*-?\d+,(?!\d{3}$)\d+"  # Three digits may be thousands.
_ROUNDED = r"[\[(](?:-inf|-?\d+\.\d\d), (?:inf|-?\d+\.\d\d)\)"  # As optbinning writes them.


class StatedRange(NamedTuple):
    """Whether it has each end is None where the label does not say."""

    low: float
    high: float
    has_low: bool | None
    has_high: bool | None


def range_of(label: str) -> StatedRange | None:
    """From `[a, b)` or `[a ~ b)` with any brackets, `a to b`, `a - b`, `< b`, `>= a` or `a+`."""
    text = label.lower().translate(_SYMBOLS)
    for words, symbols in _IN_WORDS.items():
        text = re.sub(words, symbols, text)
    if ";" in text or re.fullmatch(_WITH_DECIMAL_COMMA, text):
        text = text.replace(",", ".").replace(";", ",")
    if match := re.fullmatch(rf"<(=?){NUMBER}", text):
        return StatedRange(-np.inf, float(match[2]), False, bool(match[1]))
    if match := re.fullmatch(rf">(=?){NUMBER}", text):
        return StatedRange(float(match[2]), np.inf, bool(match[1]), False)
    if match := re.fullmatch(rf"{NUMBER}\+", text):
        return StatedRange(float(match[1]), np.inf, True, False)
    if match := re.fullmatch(rf"{NUMBER}(?:to|-|~|\u2013){NUMBER}", text):
        return StatedRange(float(match[1]), float(match[2]), None, None)
    if match := re.fullmatch(rf"([\[(]){NUMBER}[,~]{NUMBER}([\])])", text):
        return StatedRange(float(match[2]), float(match[3]), match[1] == "[", match[4] == "]")
    return None


def half_open(
    name: str, ranges: Mapping[str, StatedRange], values: np.ndarray, notes: list[Note]
) -> dict[str, tuple[float, float]]:
    """Each as `[low, high)`. `values` are the table's.

    A range with no brackets has both its ends, unless it shares one with its neighbour.
    """
    lows = {each.low: each for each in ranges.values()}
    highs = {each.high: each for each in ranges.values()}
    shared = {
        end: (highs[end].has_high, lows[end].has_low)
        for end in lows.keys() & highs.keys()
        if lows[end] is not highs[end]
    }
    unsettled = [end for end, sides in shared.items() if sides == (None, None)]
    # For each shared end that a label settles, whether the upper range has it.
    settled = {
        not in_lower if in_upper is None else in_upper
        for in_lower, in_upper in shared.values()
        if (in_lower, in_upper) != (None, None)
    }
    upper_has_end = settled != {False}
    if unsettled and len(settled) != 1:
        if len(on_edge := values[np.isin(values, unsettled)]):
            raise ValueError(
                f"two of the scorecard's ranges of {name!r} end at {on_edge[0]:g}, and it does not "
                "say which has that value; write them with brackets, as [10, 20) or (10, 20]"
            )
        notes.append(ReadingRemark.SHARED_ENDS(name=name))

    def edge(end: float, is_low: bool, has_end: bool | None) -> float:
        if has_end is None:
            neighbour_has_end = shared[end][not is_low] if end in shared else False
            is_open = neighbour_has_end is None
            has_end = upper_has_end == is_low if is_open else not neighbour_has_end
        return float(np.nextafter(end, np.inf)) if np.isfinite(end) and has_end != is_low else end

    return {
        label: (edge(each.low, True, each.has_low), edge(each.high, False, each.has_high))
        for label, each in ranges.items()
    }


def rounded_edges(name: str, ranges: Mapping[str, StatedRange], values: np.ndarray) -> list[Note]:
    """A warning if the edges have two decimals, and some values are fine enough to feel that."""
    if not all(re.fullmatch(_ROUNDED, label) for label in ranges):
        return []
    edges = np.array([each.low for each in ranges.values() if np.isfinite(each.low)])
    is_near = (np.abs(values[:, np.newaxis] - edges) <= 0.005).any(axis=1)
    is_fine = not np.allclose(values, values.round(1), 0, 1e-12, equal_nan=True)
    return (
        [ReadingWarning.ROUNDED_EDGES(name=name, count=is_near.sum())]
        if is_fine and is_near.any()
        else []
    )
