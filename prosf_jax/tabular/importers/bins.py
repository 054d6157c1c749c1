"""A scorecard's labels as bins: ranges, special codes, and several values to a line."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, fold
from prosf_jax.data.reading.cells import folded
from prosf_jax.data.reading.numbers import is_numeral
from prosf_jax.tabular.scorecard import PerLevel, PerRange, Scorecard

_END = r"\s*([-+]?(?:inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*"
_SYMBOLS = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2212": "-", "\u221e": "inf"})
_QUOTED = r"'[^']*'|\"[^\"]*\""


def with_bins(card: Scorecard, grid: pd.DataFrame) -> Scorecard:
    """The card as it applies to this text. A label that the table holds as it is stays a level."""
    columns = {fold(name): cells for name, cells in grid.items()}
    terms = dict(card.terms)
    for name, term in card.terms.items():
        if not isinstance(term, PerLevel) or fold(name) not in columns:
            continue
        values = set(folded(columns[fold(name)]).dropna())
        levels = set(map(as_label, values))
        points: dict[str, float] = {}
        for label, worth in term.points.items():
            for member in [label] if label in levels else _members(label):
                if points.setdefault(member, worth) != worth:
                    raise ValueError(f"the scorecard has {member!r} in two bins of {name!r}")
        ranges = {label for label in points if _range(label)}
        ranged = ranges and not ranges & levels and (not values or any(map(is_numeral, values)))
        terms[name] = _per_range(name, points) if ranged else PerLevel(points)
    return replace(card, terms=terms)


def _members(label: str) -> list[str]:
    """scorecardpy joins a bin's members with `%,%`, and optbinning prints them as an array."""
    members = label.split("%,%")
    if words := re.search(rf"\[((?:\s*(?:{_QUOTED}),?)+)\]", label):
        members = [word[1:-1] for word in re.findall(_QUOTED, words[1])]
    elif re.fullmatch(r"\[[-\d. ]+\]", label):
        members = label[1:-1].split()
    return ["" if fold(member) == "missing" else as_label(member) for member in members]


def _range(label: str) -> tuple[float, float] | None:
    """As `[low, high)`, from `[a, b)` with any brackets, `a to b`, `a - b`, `< b` or `>= a`."""
    text = label.translate(_SYMBOLS)
    if ";" in text:
        text = text.replace(",", ".").replace(";", ",")
    if match := re.fullmatch(rf"<(=?){_END}", text):
        text = f"(-inf,{match[2]}]" if match[1] else f"(-inf,{match[2]})"
    elif match := re.fullmatch(rf">(=?){_END}", text):
        text = f"[{match[2]},inf)" if match[1] else f"({match[2]},inf)"
    elif match := re.fullmatch(rf"{_END}(?:to|-|\u2013){_END}", text):
        text = f"[{match[1]},{match[2]}]"
    if not (match := re.fullmatch(rf"[\[(]{_END},{_END}[\])]", text)):
        return None
    low, high = map(float, match.groups())
    if text.startswith("(") and np.isfinite(low):
        low = np.nextafter(low, np.inf)
    if text.endswith("]") and np.isfinite(high):
        high = np.nextafter(high, np.inf)
    return low, high


def _per_range(name: str, points: dict[str, float]) -> PerRange:
    missing = points.pop("", np.nan)
    unlisted = points.pop("special", np.nan)
    ranges = {label: ends for label in points if (ends := _range(label))}
    codes = {}
    for label, worth in points.items():
        if re.fullmatch(_END, label):
            codes[float(label)] = worth
        elif label not in ranges:
            raise ValueError(f"the scorecard's {name!r} has ranges, but {label!r} is not one")
    from_edge = {-np.inf: np.nan}  # The points from each edge up. A gap between ranges has NaN.
    for label in sorted(ranges, key=lambda label: (ranges[label], label)):
        low, high = ranges[label]
        if low < max(from_edge) or high <= low:
            raise ValueError(f"the scorecard's range {label!r} of {name!r} overlaps, or is empty")
        from_edge[low] = points[label]
        from_edge[high] = np.nan
    from_edge.pop(np.inf, None)
    return PerRange(tuple(from_edge)[1:], tuple(from_edge.values()), missing, codes, unlisted)
