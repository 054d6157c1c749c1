"""What people may change, by column name and in the table's own units."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, listing, named
from prosf_jax.data.schema.columns import Column, is_number, map_columns, numbers_of
from prosf_jax.data.schema.defaults import default_rule, is_whole, why_frozen
from prosf_jax.data.schema.formulas import Formula, quantities

Given = str | PathLike[str] | Mapping[str, Mapping[str, Any]] | None
"""A TOML file, or the same as a dictionary."""

_SWITCHES = ("frozen", "category", "increase_only", "decrease_only", "whole", "improving")
_LIMITS = ("lower", "upper")
_SIZES = ("cost", "cost_up", "cost_down", "max_change", "max_relative_change")
_KEYS = *_SWITCHES, *_LIMITS, *_SIZES, "special", "order", "derived", "monotone"
_TRENDS = {"increasing": 1, "decreasing": -1, "none": 0}
_FOR_ANY_CATEGORY = {"frozen", "category", "cost", "order", "improving"}
_FOR_ORDERED = {"increase_only", "decrease_only", "cost_up", "cost_down", "max_change"}


@dataclass(frozen=True)
class RuleBook:
    """What is known of a table's columns.

    Attributes:
        movable: The rule of each column that can move.
        codes: The columns whose numbers are categories.
        special: A column's values that are not quantities.
        derived: The formula of each column that follows others, after those that it follows.
        guessed: Whether these are the defaults, which then also fill the gaps in a given rule.
        monotone: The way that a trained scorecard's points run with a column: 1, -1 or 0 for any.
    """

    movable: dict[str, Column]
    codes: tuple[str, ...] = ()
    special: dict[str, tuple[float, ...]] = field(default_factory=dict)
    derived: dict[str, Formula] = field(default_factory=dict)
    guessed: bool = field(default=False, compare=False)
    monotone: dict[str, int] = field(default_factory=dict, compare=False)

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        def spelt(cells: pd.Series) -> pd.Series:
            return cells.map("{:.15g}".format, na_action="ignore").astype("string")

        coded = [name for name in self.codes if name in frame and is_number(frame[name])]
        return frame.assign(**{name: spelt(frame[name]) for name in coded})

    @property
    def improving(self) -> list[str]:
        return [name for name, rule in self.movable.items() if rule.improving]

    def of_columns(self, names: Collection[str]) -> "RuleBook":
        """What it says of these columns."""
        parts = {key: getattr(self, key) for key in ("movable", "special", "derived")}
        kept: Any = {key: {n: own[n] for n in own if n in names} for key, own in parts.items()}
        return replace(self, **kept, codes=tuple(name for name in self.codes if name in names))

    @property
    def following(self) -> dict[str, Formula]:
        """The derived columns that some move can change."""
        found: dict[str, Formula] = {}
        for name, formula in self.derived.items():
            if any(own in self.movable or own in found for own in formula.inputs):
                found[name] = formula
        return found


def guess(frame: pd.DataFrame) -> RuleBook:
    """Numbers move by their `default_rule` unless there is a reason, and categories are frozen."""
    free = [name for name, cells in frame.items() if is_number(cells) and not why_frozen(cells)]
    rules = map_columns(default_rule, [frame[name] for name in free])
    return RuleBook(dict(zip(free, rules, strict=True)), guessed=True)


def amend(
    book: RuleBook,
    given: Given,
    frame: pd.DataFrame,
    unused: Collection[str] = (),
    unusable: Collection[str] = (),
) -> RuleBook:
    """`book`, with the rule of each column that `given` names replaced by what that says.

    A rule for an `unused` column has no effect. One that lets an `unusable` one move is an error.
    """
    if given is None:
        return book
    monotone = dict(book.monotone)
    movable, special, derived = dict(book.movable), dict(book.special), dict(book.derived)
    codes, source = list(book.codes), "the rules" if isinstance(given, Mapping) else str(given)
    entries = _entries(given)
    try:
        for name, entry in _by_column(entries, [*frame, *unused, *unusable]).items():
            if name in unusable and not entry.get("frozen"):
                raise ValueError(
                    f"{name!r} was set aside as neither numbers nor a category, so it cannot move"
                )
            if name not in frame:
                continue
            before, cells = movable.pop(name, None), frame[name]
            special.pop(name, None)
            derived.pop(name, None)
            if "special" in entry:
                special[name] = tuple(map(float, entry["special"]))
            if "monotone" in entry:
                monotone[name] = _TRENDS[entry["monotone"]]
            if "derived" in entry:
                derived[name] = _formula(name, entry, frame)
                continue
            usual = default_rule(cells, special.get(name, ())) if book.guessed else Column()
            rule = _rule(name, entry, cells, usual)
            if is_number(cells) and (entry.get("category") or "order" in entry):
                codes.append(name)
            if entry and set(entry) <= {
                "special",
                "monotone",
            }:  # Those say nothing of whether it moves.
                rule = before and (rule if book.guessed else before)
            if rule is not None:
                movable[name] = replace(rule, log=bool(before and before.log))
        derived = in_order(derived)
        for name in derived:
            _check_formula(name, derived[name], frame, special)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    ordered = {name: movable[name] for name in frame if name in movable}
    return RuleBook(ordered, tuple(dict.fromkeys(codes)), special, derived, monotone=monotone)


def formula_inputs(given: Given, columns: list[str]) -> list[str]:
    """The columns that any formula reads, which a model need not."""
    entries = () if given is None else _entries(given).values()
    texts = (own["derived"] for own in entries if isinstance(own, Mapping) and "derived" in own)
    names = [name for text in texts if isinstance(text, str) for name in Formula(text).inputs]
    return [named(columns, name, "derive a column from") for name in names]


def _entries(given: Given) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    if not isinstance(given, str | PathLike):
        raise TypeError(f"rules must be a TOML file's path or a dictionary; got {given!r}")
    try:
        return tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{given} is not valid TOML, which is UTF-8 text: {error}") from None


def _by_column(entries: Mapping[str, Any], columns: list[str]) -> dict[str, Mapping[str, Any]]:
    found: dict[str, Mapping[str, Any]] = {}
    for spelling, entry in entries.items():
        name = named(list(dict.fromkeys(columns)), str(spelling), "set rules for")
        if name in found:
            raise ValueError(f"{name!r} has two sets of rules")
        if not isinstance(entry, Mapping):
            raise ValueError(
                f'{name!r} needs a table of rules, as ["{name}"] and then frozen = true'
            )
        for key, value in entry.items():
            if key not in _KEYS:
                raise ValueError(f"{name!r} has no rule {key!r}; use {listing(_KEYS, 20)}")
            if wanted := _wrong_kind(key, value):
                raise ValueError(f"{key} of {name!r} must be {wanted}; got {value!r}")
        found[name] = entry
    return found


def _wrong_kind(key: str, value: Any) -> str | None:  # noqa: ANN401
    """What the value should have been, if it is not."""

    def is_amount(value: Any) -> bool:  # noqa: ANN401
        return isinstance(value, Real) and not isinstance(value, bool) and value == value

    listed = isinstance(value, list | tuple)
    if key == "special":
        return None if listed and all(map(is_amount, value)) else "a list of numbers"
    if key == "order":
        return None if listed and len(value) > 1 else "a list of two or more levels"
    if key == "monotone":
        return None if str(value) in _TRENDS else f"one of {listing(list(_TRENDS))}"
    if key == "derived":
        return None if isinstance(value, str) else 'a formula, as "debt / income"'
    if key in _SWITCHES:
        return None if isinstance(value, bool | np.bool_) else "true or false"
    return None if is_amount(value) else "a number"


def _rule(name: str, entry: Mapping[str, Any], cells: pd.Series, usual: Column) -> Column | None:
    numeric = is_number(cells) and not entry.get("category") and "order" not in entry
    stated = {key: value for key, value in entry.items() if key in vars(usual)}
    if "cost_up" in entry:
        stated |= {"cost": entry["cost_up"]}
        stated.setdefault("cost_down", entry.get("cost", (usual.cost if numeric else None) or 1.0))
    rule = replace(usual if numeric else Column(), **stated)
    if rule.lower > rule.upper:  # A stated limit prevails over a guessed one.
        rule = replace(rule, lower=entry.get("lower", -np.inf), upper=entry.get("upper", np.inf))
    if "order" in entry:
        rule = replace(rule, order=_order(name, entry["order"], cells))
    fitting = _FOR_ANY_CATEGORY | (_FOR_ORDERED if rule.order else set())
    misfits = [] if numeric else [k for k in entry if k not in fitting and entry[k] is not False]
    values = numbers_of(cells.dropna()) if numeric else np.zeros(0)
    ends = (np.ceil(rule.lower), np.floor(rule.upper)) if rule.whole else (rule.lower, rule.upper)
    sizes = [key for key in _SIZES if key in entry and not 0 < entry[key] < np.inf]
    for broken, reason in (
        (misfits, f"is a category, so it takes no {listing(misfits)}; an order allows directions"),
        (ends[0] > ends[1] or np.inf in (ends[0], -ends[1]), "has no value from lower to upper"),
        (rule.increase_only and rule.decrease_only, "cannot be increase_only and decrease_only"),
        (sizes, f"needs a finite {''.join(sizes[:1])} above 0"),
        (
            rule.whole and not is_whole(values[~np.isin(values, entry.get("special", ()))]),
            "is said to be whole, but has fractions",
        ),
    ):
        if broken:
            raise ValueError(f"{name!r} {reason}")
    return None if entry.get("frozen") else rule


def _order(name: str, given: list[object], cells: pd.Series) -> tuple[str, ...]:
    levels = tuple(map(str, given))
    same = set(map(as_label, levels))
    if len(same) < len(levels):
        raise ValueError(f"the order of {name!r} has a level twice")
    if left := [str(own) for own in cells.dropna().unique() if as_label(str(own)) not in same]:
        raise ValueError(f"the order of {name!r} leaves out {listing(left)}")
    return levels


def _formula(name: str, entry: Mapping[str, Any], frame: pd.DataFrame) -> Formula:
    if others := [key for key in entry if key not in ("derived", "special")]:
        raise ValueError(f"{name!r} follows its formula, so it takes no {listing(others)}")
    formula = Formula(entry["derived"])
    formula = formula.renamed(lambda own: named(list(frame), own, f"derive {name!r} from"))
    if words := [own for own in (name, *formula.inputs) if not is_number(frame[own])]:
        raise ValueError(f"a formula is for numbers, but {listing(words)} holds text")
    return formula


def in_order(derived: dict[str, Formula]) -> dict[str, Formula]:
    try:
        names = TopologicalSorter(
            {name: own.inputs for name, own in derived.items()}
        ).static_order()
        return {name: derived[name] for name in names if name in derived}
    except CycleError as error:
        raise ValueError(f"{error.args[1][0]!r} is derived from itself") from None


def _check_formula(
    name: str, formula: Formula, frame: pd.DataFrame, special: Mapping[str, tuple[float, ...]]
) -> None:
    """It must give the column as it stands, but for that column's rounding."""
    columns = quantities(frame, (name, *formula.inputs), special)
    stated = columns[name]
    found = np.broadcast_to(formula(columns), stated.shape)
    known = np.isfinite(stated) & np.isfinite(found)
    digits = next(
        (k for k in range(7) if np.allclose(stated[known], stated[known].round(k), 0, 1e-12)), 7
    )
    wrong = known & ~np.isclose(found, stated, rtol=0.01, atol=10.0**-digits)
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"{name!r} is not {formula.text} in {wrong.sum():,} rows; row {row + 1} of the data "
            f"has {stated[row]:.6g}, and the formula gives {found[row]:.6g}"
        )
