"""What people may change, by column name and in the table's own units."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.encoding import Column, is_number
from prosf_jax.data.grid import named
from prosf_jax.data.sources import decode
from prosf_jax.data.text import listing

Given = str | PathLike[str] | Mapping[str, Mapping[str, Any]] | None
"""A TOML file, or the same as a dictionary."""

_MOST_CODES = 10  # Whole numbers with no more distinct values than this may be category codes.
_SWITCHES = ("frozen", "category", "increase_only", "decrease_only", "whole")
_AMOUNTS = ("lower", "upper", "cost")
_KEYS = *_SWITCHES, *_AMOUNTS, "special"
_PREFACE = """\
# What people can change, and what that costs them. Pass this file as --rules.
# As written, it states what is guessed without it. Under each column:
#
#   frozen = true            nobody can change it
#   lower = 0, upper = 100   its limits, each on its own line
#   increase_only = true     or decrease_only = true
#   whole = true             it moves by whole numbers
#   category = true          its numbers are only codes
#   cost = 0.5               the cost of one unit, or of switching category
#
# Acceptance is worth a cost of --reach, which is 3 by default. Without a cost, a standard deviation
# or a switch costs 1. Changes to several columns add up as the sides of a right triangle do.
"""


@dataclass(frozen=True)
class RuleBook:
    """The rule of each column that can move, and the columns whose numbers are categories."""

    movable: dict[str, Column]
    codes: tuple[str, ...] = ()

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        def spelt(cells: pd.Series) -> pd.Series:
            return cells.map("{:.15g}".format, na_action="ignore").astype("string")

        coded = [name for name in self.codes if name in frame and is_number(frame[name])]
        return frame.assign(**{name: spelt(frame[name]) for name in coded})


def may_be_codes(numbers: pd.Series) -> bool:
    values = numbers.dropna().unique().astype(float)
    return len(values) <= 2 or (len(values) <= _MOST_CODES and bool((values % 1 == 0).all()))


def guess(frame: pd.DataFrame) -> RuleBook:
    """Numbers move freely unless they may be codes, and categories are frozen."""
    free = [name for name in frame if is_number(frame[name]) and not may_be_codes(frame[name])]
    return RuleBook(dict.fromkeys(free, Column()))


def amend(
    book: RuleBook, given: Given, frame: pd.DataFrame, unused: tuple[str, ...] = ()
) -> RuleBook:
    """`book`, with the rule of each column that `given` names replaced by what that says."""
    source = "the rules" if isinstance(given, Mapping | None) else str(given)
    movable, codes, seen = dict(book.movable), list(book.codes), set()
    for spelling, entry in _entries(given).items():
        try:
            name = named([*frame, *unused], str(spelling), "set rules for")
            if name in seen:
                raise ValueError(f"{name!r} has two sets of rules")
            seen.add(name)
            if name not in frame:
                continue
            rule = _rule(name, entry, frame[name])
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
        codes += [name] * (entry.get("category", False) and is_number(frame[name]))
        before = movable.pop(name, Column())
        if rule is not None:
            movable[name] = replace(rule, log=before.log)
    return RuleBook({name: movable[name] for name in frame if name in movable}, tuple(codes))


def special_codes(given: Given, columns: list[str]) -> dict[str, list[float]]:
    """From rules that have passed `amend`."""
    return {
        named(columns, str(name), "set rules for"): list(map(float, entry["special"]))
        for name, entry in _entries(given).items()
        if "special" in entry
    }


def _entries(given: Given) -> Mapping[str, Any]:
    if isinstance(given, Mapping | None):
        return given or {}
    if not isinstance(given, str | PathLike):
        raise TypeError(f"rules must be a TOML file's path or a dictionary; got {given!r}")
    path = Path(given)
    try:
        return tomllib.loads(decode(path, path.read_bytes(), []))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def _rule(name: str, entry: object, cells: pd.Series) -> Column | None:
    if not isinstance(entry, Mapping):
        raise ValueError(f'{name!r} needs a table of rules, as ["{name}"] and then frozen = true')
    for key, value in entry.items():
        if key not in _KEYS:
            raise ValueError(f"{name!r} has no rule {key!r}; use {listing(_KEYS)}")
        if key == "special":
            if not isinstance(value, list | tuple) or not all(isinstance(v, Real) for v in value):
                raise ValueError(f"special of {name!r} must be a list of numbers; got {value!r}")
            continue
        switch = isinstance(value, bool | np.bool_)
        amount = isinstance(value, int | float | np.number) and not switch and not np.isnan(value)
        if not (switch if key in _SWITCHES else amount):
            allowed = "true or false" if key in _SWITCHES else "a number"
            raise ValueError(f"{key} of {name!r} must be {allowed}; got {value!r}")
    rule = Column(**{k: v for k, v in entry.items() if k not in ("frozen", "category", "special")})
    numeric = is_number(cells) and not entry.get("category")
    values = cells.dropna().astype(float) if numeric else pd.Series([], dtype=float)
    ends = (np.ceil(rule.lower), np.floor(rule.upper)) if rule.whole else (rule.lower, rule.upper)
    for broken, reason in (
        (not numeric and rule != Column(cost=rule.cost), "is a category: it takes frozen or cost"),
        (ends[0] > ends[1] or np.inf in (ends[0], -ends[1]), "has no value from lower to upper"),
        (rule.increase_only and rule.decrease_only, "cannot be increase_only and decrease_only"),
        (rule.cost is not None and not 0 < rule.cost < np.inf, "needs a finite cost above 0"),
        (rule.whole and (values % 1 != 0).any(), "is said to be whole, but has fractions"),
    ):
        if broken:
            raise ValueError(f"{name!r} {reason}")
    return None if entry.get("frozen") else rule


def starter(frame: pd.DataFrame, book: RuleBook) -> str:
    """A commented file that states `book`, with suggestions from the data."""
    parts = [_PREFACE]
    for name, column in frame.items():
        cells = column.dropna()
        lines = [f"[{json.dumps(name, ensure_ascii=not str(name).isprintable())}]"]
        lines.append(f"frozen = {str(name not in book.movable).lower()}")
        if is_number(column):
            low, high, spread = cells.min(), cells.max(), cells.std(ddof=0) or 1.0
            lines[0] += f"  # From {low:.6g} to {high:.6g}; standard deviation {spread:.3g}"
            lines += [f"# lower = {min(low, 0):.15g}", f"# upper = {high:.15g}"]
            lines += ["# whole = true"] * bool((cells % 1 == 0).all())
            lines.append(f"# cost = {1 / spread:.3g}")
        else:
            lines[0] += f"  # {listing(list(cells.unique()), 5)}"
            lines.append("# cost = 1")
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def in_words(rule: Column | None, *, numeric: bool) -> str:
    if rule is None:
        return "frozen"
    parts = [
        "rises only" if rule.increase_only else "falls only" if rule.decrease_only else "moves"
    ]
    parts += [f"at least {rule.lower:,.10g}"] * bool(np.isfinite(rule.lower))
    parts += [f"at most {rule.upper:,.10g}"] * bool(np.isfinite(rule.upper))
    parts += ["whole numbers"] * rule.whole
    cost = rule.cost or 1.0
    if not numeric:
        return f"switches, at a cost of {cost:.3g}{'; may be filled in' * rule.fillable}"
    step = (
        f"a factor of about {np.exp(1 / cost):.3g}"
        if rule.log
        else f"a change of {rounded(1 / cost)}"
    )
    return f"{', '.join(parts)}; {step} costs 1"


def rounded(value: float, digits: int = 3) -> str:
    """A number for reading: whole if it is large, and otherwise to a few significant digits."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"
