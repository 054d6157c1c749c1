"""Rules as a person writes them: a table of keys for each column, in TOML or as a dictionary."""

import tomllib
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from prosf_jax._text import column_called, listing, named
from prosf_jax.data.schema.formulas import Formula

Entry = Mapping[str, Any]
"""One column's rules."""
Given = str | PathLike[str] | Mapping[str, Entry] | None
"""A TOML file, or the same as a dictionary."""

EVERY_COLUMN = "*"
TRENDS = {"increasing": 1, "decreasing": -1, "none": 0}
SIZES = "cost", "cost_up", "cost_down", "max_change", "max_relative_change"
DESCRIPTIONS = "special", "monotone", "levels"
"""These say nothing of whether a column moves."""
ANNOTATIONS = "label", "verify_cost", "known_in_advance"
"""Nor do these, and they leave the rest of its rule as it is."""

_SWITCHES = "frozen", "category", "increase_only", "decrease_only", "whole", "improving"
_LIMITS = "lower", "upper"
_KEYS = *_SWITCHES, *_LIMITS, *SIZES, "cost_blank", "order", "derived", *DESCRIPTIONS, *ANNOTATIONS
_OF_ONE_COLUMN = "derived", "order", "levels", "label", "category"


def entries_of(given: Given) -> Mapping[str, Any]:
    if isinstance(given, Mapping | None):
        return given or {}
    if not isinstance(given, str | PathLike):
        raise TypeError(f"rules must be a TOML file's path or a dictionary; got {given!r}")
    try:
        return tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{given} is not valid TOML, which is UTF-8 text: {error}") from None


def checked_entries(
    entries: Mapping[str, Any], columns: list[str]
) -> tuple[dict[str, Entry], Entry]:
    """Under the table's own spelling of each column; and the entry for every column."""
    by_column: dict[str, Entry] = {}
    shared: Entry = {}
    for spelling, entry in entries.items():
        if spelling == EVERY_COLUMN and spelling not in columns:
            shared = _checked(spelling, entry)
            continue
        name = named(list(dict.fromkeys(columns)), str(spelling), "set rules for")
        if name in by_column:
            raise ValueError(f"{name!r} has two sets of rules")
        by_column[name] = _checked(name, entry)
    if misfits := [key for key in shared if key in _OF_ONE_COLUMN]:
        raise ValueError(f"{listing(misfits)} is for one column, and not for {EVERY_COLUMN!r}")
    return by_column, shared


def _checked(name: str, entry: object) -> Entry:
    if not isinstance(entry, Mapping):
        raise ValueError(f'{name!r} needs a table of rules, as ["{name}"] and then frozen = true')
    for key, value in entry.items():
        if key not in _KEYS:
            raise ValueError(f"{name!r} has no rule {key!r}; use {listing(_KEYS, len(_KEYS))}")
        if wanted := _wrong_kind(key, value):
            raise ValueError(f"{key} of {name!r} must be {wanted}; got {value!r}")
    return entry


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and value == value  # Not NaN.


def _wrong_kind(key: str, value: Any) -> str | None:  # noqa: ANN401
    """What the value should have been, if it is not."""
    if key == "special":
        lists = list(value.values()) if isinstance(value, Mapping) else [value]
        valid = all(isinstance(each, list | tuple) and all(map(_is_amount, each)) for each in lists)
        return None if valid else "a list of numbers"
    if key in ("order", "levels"):
        valid = isinstance(value, list | tuple) and len(value) > 1
        return None if valid else "a list of two or more levels"
    if key == "monotone":
        return None if str(value) in TRENDS else f"one of {listing(list(TRENDS))}"
    if key == "derived":
        return None if isinstance(value, str) else 'a formula, as "debt / income"'
    if key == "label":
        return None if isinstance(value, str) and value.strip() else "some text"
    if key == "verify_cost":
        return None if _is_amount(value) and value >= 0 else "0 or more, or inf"
    if key in (*_SWITCHES, "known_in_advance"):
        return None if isinstance(value, bool | np.bool_) else "true or false"
    return None if _is_amount(value) else "a number"


def codes_of(special: Sequence[float] | Mapping[str, Sequence[float]]) -> tuple[float, ...]:
    """From a list, or from one for each of a scorecard's named bins."""
    lists = special.values() if isinstance(special, Mapping) else [special]
    return tuple(float(code) for codes in lists for code in codes)


def ruled_columns(rules: Given, columns: list[str]) -> list[str]:
    """Those that these rules do anything with but freeze."""
    names = [name for name, entry in entries_of(rules).items() if entry != {"frozen": True}]
    return [column for name in names if (column := column_called(columns, str(name)))]


def stated_values(given: Given, key: str) -> dict[str, Any]:
    """One key's value for each column that has it, under the rules' own spelling."""
    entries = entries_of(given).items()
    found = {name: e[key] for name, e in entries if isinstance(e, Mapping) and key in e}
    return {name: value for name, value in found.items() if not _wrong_kind(key, value)}


def formula_inputs(given: Given, columns: list[str]) -> list[str]:
    """The columns that any formula reads, which a model need not."""
    names = [
        name for text in stated_values(given, "derived").values() for name in Formula(text).inputs
    ]
    return [named(columns, name, "derive a column from") for name in names]
