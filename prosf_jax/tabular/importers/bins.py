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
    columns, terms = {fold(name): cells for name, cells in grid.items()}, dict(card.terms)
    for name, term in card.terms.items():
        if not isinstance(term, PerLevel) or fold(name) not in columns:
            continue
        held = set(folded(columns[fold(name)]).dropna())
        spelt, points = set(map(as_label, held)), dict[str, float]()
        for label, worth in term.points.items():
            for member in [label] if label in spelt else _members(label):
                if points.setdefault(member, worth) != worth:
                    raise ValueError(f"the scorecard has {member!r} in two bins of {name!r}")
        ranges = {label for label in points if _range(label)}
        ranged = ranges and not ranges & spelt and (not held or any(map(is_numeral, held)))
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
    if found := re.fullmatch(rf"(<|>)(=?){_END}", text):
        lower, upper = "[" if found[2] else "(", "]" if found[2] else ")"
        text = f"(-inf,{found[3]}{upper}" if found[1] == "<" else f"{lower}{found[3]},inf)"
    elif found := re.fullmatch(rf"{_END}(?:to|-|\u2013){_END}", text):
        text = f"[{found[1]},{found[2]}]"
    if not (found := re.fullmatch(rf"([\[(]){_END},{_END}([\])])", text)):
        return None
    ends = (float(found[2]), found[1] == "("), (float(found[3]), found[4] == "]")
    low, high = (
        np.nextafter(end, np.inf) if past and np.isfinite(end) else end for end, past in ends
    )
    return low, high


def _per_range(name: str, points: dict[str, float]) -> PerRange:
    missing, unlisted = points.pop("", np.nan), points.pop("special", np.nan)
    ranges, codes = [], {}
    for label, worth in points.items():
        if own := _range(label):
            ranges.append((own, label, worth))
        elif re.fullmatch(_END, label):
            codes[float(label)] = worth
        else:
            raise ValueError(f"the scorecard's {name!r} has ranges, but {label!r} is not one")
    ends, worths = [-np.inf], list[float]()
    for (low, high), label, worth in sorted(ranges):
        if low < ends[-1] or high <= low:
            raise ValueError(f"the scorecard's range {label!r} of {name!r} overlaps, or is empty")
        if low > ends[-1]:
            ends, worths = [*ends, low], [*worths, np.nan]
        ends, worths = [*ends, high], [*worths, worth]
    if ends[-1] < np.inf:
        ends, worths = [*ends, np.inf], [*worths, np.nan]
    return PerRange(tuple(ends[1:-1]), tuple(worths), missing, codes, unlisted)
