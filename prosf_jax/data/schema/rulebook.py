"""What people may change, by column name and in the table's own units."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, column_called, errors_prefixed, listing, named
from prosf_jax.data.schema.columns import Column, frame_of, is_number, map_columns, numbers_of
from prosf_jax.data.schema.defaults import default_rule, is_whole, why_frozen
from prosf_jax.data.schema.formulas import Formula, quantities
from prosf_jax.data.schema.relations import find_relations, last_digit

T = TypeVar("T")
_Entry = Mapping[str, Any]  # One column's rules, as a person wrote them.
Given = str | PathLike[str] | Mapping[str, _Entry] | None
"""A TOML file, or the same as a dictionary."""

_SWITCHES = ("frozen", "category", "increase_only", "decrease_only", "whole", "improving")
_SIZES = ("cost", "cost_up", "cost_down", "max_change", "max_relative_change")
_DESCRIPTIONS = "special", "monotone", "levels"  # They say nothing of whether a column moves.
_KEYS = *_SWITCHES, "lower", "upper", *_SIZES, "cost_blank", "order", "derived", *_DESCRIPTIONS
TRENDS = {"increasing": 1, "decreasing": -1, "none": 0}
_FOR_ANY_CATEGORY = {"frozen", "category", "cost", "order", "improving", "cost_blank", "levels"}
_FOR_ORDERED = {"increase_only", "decrease_only", "cost_up", "cost_down", "max_change"}


@dataclass(frozen=True)
class RuleBook:
    """What is known of a table's columns."""

    movable: dict[str, Column]  # The rule of each column that can move.
    codes: tuple[str, ...] = ()  # The columns whose numbers are categories.
    special: dict[str, tuple[float, ...]] = field(default_factory=dict)  # Not quantities.
    derived: dict[str, Formula] = field(default_factory=dict)  # Each comes after its inputs.
    # Whether these are the defaults, which then also fill the gaps in a given rule.
    guessed: bool = field(default=False, compare=False)
    # The way that a trained scorecard's points run with a column: 1, -1 or 0 for any.
    monotone: dict[str, int] = field(default_factory=dict, compare=False)

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With the columns of codes as text."""
        columns = dict(frame.items())
        for name in self.codes:
            if name in frame and is_number(frame[name]):
                columns[name] = as_category(frame[name])
        return frame_of(columns)

    @property
    def improving(self) -> list[str]:
        return [name for name, rule in self.movable.items() if rule.improving]

    @property
    def blankable(self) -> list[str]:
        return [name for name, rule in self.movable.items() if rule.blankable]

    def without_blanks(self) -> "RuleBook":
        movable = {name: replace(rule, cost_blank=np.inf) for name, rule in self.movable.items()}
        return replace(self, movable=movable)

    def of_columns(self, names: Collection[str]) -> "RuleBook":
        """What it says of these columns."""

        def kept(by_column: dict[str, T]) -> dict[str, T]:
            return {name: value for name, value in by_column.items() if name in names}

        return RuleBook(
            movable=kept(self.movable),
            codes=tuple(name for name in self.codes if name in names),
            special=kept(self.special),
            derived=kept(self.derived),
            guessed=self.guessed,
            monotone=kept(self.monotone),
        )

    @property
    def following(self) -> dict[str, Formula]:
        """The derived columns that some move can change."""
        changing: dict[str, Formula] = {}
        for name, formula in self.derived.items():
            if any(column in self.movable or column in changing for column in formula.inputs):
                changing[name] = formula
        return changing


def as_category(cells: pd.Series) -> pd.Series:
    """As text, in which the codes 1 and 1.0 are spelt alike."""
    if is_number(cells):
        cells = cells.map("{:.15g}".format, na_action="ignore")
    return cells.astype("string")


def guess(frame: pd.DataFrame) -> RuleBook:
    """Numbers move by their `default_rule`, or follow others, unless there is a reason.

    Categories are frozen.
    """
    free = [name for name, cells in frame.items() if is_number(cells) and not why_frozen(cells)]
    derived = in_order(find_relations(frame, free))
    free = [name for name in free if name not in derived]
    rules = map_columns(default_rule, [frame[name] for name in free])
    return RuleBook(dict(zip(free, rules, strict=True)), derived=derived, guessed=True)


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
    entries = _entries(given)
    book = deepcopy(book)
    with errors_prefixed("the rules: " if isinstance(given, Mapping) else f"{given}: "):
        by_column = _by_column(entries, [*frame, *unused, *unusable])
        for name, entry in by_column.items():
            if name in unusable and not entry.get("frozen"):
                raise ValueError(
                    f"{name!r} was set aside as neither numbers nor a category, so it cannot move"
                )
            if name in frame:
                book = _apply_entry(book, name, entry, frame)
        if book.guessed:
            _drop_contradicted(book, by_column, frame)
        derived = in_order(book.derived)
        for name, formula in derived.items():
            _check_formula(name, formula, frame, book.special)
    movable = {name: book.movable[name] for name in frame if name in book.movable}
    return replace(book, movable=movable, derived=derived, guessed=False)


def _drop_contradicted(book: RuleBook, stated: Collection[str], frame: pd.DataFrame) -> None:
    """A guessed formula gives way to one that reads its column, and to calling an input codes."""
    formulas = (formula for name, formula in book.derived.items() if name in stated)
    read = {column for formula in formulas for column in formula.inputs}
    for name, formula in list(book.derived.items()):
        is_reversed = name in read and any(
            c in stated and c in book.derived for c in formula.inputs
        )
        if name not in stated and (is_reversed or set(formula.inputs) & set(book.codes)):
            del book.derived[name]
            book.movable[name] = default_rule(frame[name])


def _apply_entry(book: RuleBook, name: str, entry: _Entry, frame: pd.DataFrame) -> RuleBook:
    """Replace what `book` says of one column. Its dictionaries are changed in place."""
    earlier = book.movable.pop(name, None)
    book.special.pop(name, None)
    formula = book.derived.pop(name, None)
    if "special" in entry:
        book.special[name] = codes_of(entry["special"])
    if "monotone" in entry:
        book.monotone[name] = TRENDS[entry["monotone"]]
    if "derived" in entry:
        book.derived[name] = _formula(name, entry, frame)
        return book
    cells = frame[name]
    default = default_rule(cells, book.special.get(name, ())) if book.guessed else Column()
    numeric = is_number(cells) and not (entry.get("category") or {"order", "levels"} & set(entry))
    rule = _rule(
        entry, cells, default if numeric else Column(cost_blank=default.cost_blank), numeric
    )
    # Codes change a guessed range and cost.
    if entry and set(entry) <= set(_DESCRIPTIONS) and not (earlier and book.guessed and numeric):
        rule = earlier
        book.derived.update({name: formula} if formula else {})
    if rule is not None:
        book.movable[name] = replace(rule, log=earlier is not None and earlier.log)
    if is_number(cells) and not numeric and name not in book.codes:
        return replace(book, codes=(*book.codes, name))
    return book


def codes_of(special: Sequence[float] | Mapping[str, Sequence[float]]) -> tuple[float, ...]:
    """From a list, or from one for each of a scorecard's named bins."""
    lists = special.values() if isinstance(special, Mapping) else [special]
    return tuple(float(code) for codes in lists for code in codes)


def _rule(entry: _Entry, cells: pd.Series, default: Column, numeric: bool) -> Column | None:
    stated = {key: value for key, value in entry.items() if key in vars(default)}
    if "cost_up" in entry:
        stated.setdefault("cost_down", entry.get("cost", default.cost or 1.0))
        stated["cost"] = entry["cost_up"]
    if "order" in entry:
        stated["order"] = _order(entry["order"], cells)
    rule = replace(default, **stated)
    if rule.lower > rule.upper:  # A stated limit prevails over a guessed one.
        rule = replace(rule, lower=entry.get("lower", -np.inf), upper=entry.get("upper", np.inf))
    values = numbers_of(cells.dropna()) if numeric else None
    if fault := _fault(rule, entry, values):
        raise ValueError(f"{cells.name!r} {fault}")
    return None if entry.get("frozen") else rule


def _fault(rule: Column, entry: _Entry, values: np.ndarray | None) -> str | None:
    """What is wrong with a rule for a column of these numbers, or with None for a category."""
    allowed = _FOR_ANY_CATEGORY | _FOR_ORDERED if rule.order else _FOR_ANY_CATEGORY
    misfits = [key for key in entry if key not in allowed and entry[key] is not False]
    if values is None and misfits:
        return f"is a category, so it takes no {listing(misfits)}; an order allows directions"
    low = np.ceil(rule.lower) if rule.whole else rule.lower
    high = np.floor(rule.upper) if rule.whole else rule.upper
    if low > high or low == np.inf or high == -np.inf:
        return "has no value from lower to upper"
    if rule.increase_only and rule.decrease_only:
        return "cannot be increase_only and decrease_only"
    for key in _SIZES:
        if key in entry and not 0 < entry[key] < np.inf:
            return f"needs a finite {key} above 0"
    if not rule.cost_blank > 0:
        return "needs a cost_blank above 0, or inf"
    special = codes_of(entry.get("special", ()))
    if rule.whole and values is not None and not is_whole(values[~np.isin(values, special)]):
        return "is said to be whole, but has fractions"
    return None


def _order(stated: list[object], cells: pd.Series) -> tuple[str, ...]:
    levels = tuple(map(str, stated))
    labels = set(map(as_label, levels))
    if len(labels) < len(levels):
        raise ValueError(f"the order of {cells.name!r} has a level twice")
    present = map(str, cells.dropna().unique())
    if left_out := [level for level in present if as_label(level) not in labels]:
        raise ValueError(f"the order of {cells.name!r} leaves out {listing(left_out)}")
    return levels


def ruled_columns(rules: Given, columns: list[str]) -> list[str]:
    """Those that these rules do anything with but freeze."""
    names = [name for name, entry in _entries(rules).items() if entry != {"frozen": True}]
    return [column for name in names if (column := column_called(columns, str(name)))]


def stated_values(given: Given, key: str) -> dict[str, Any]:
    """One key's value for each column that has it, under the rules' own spelling."""
    entries = _entries(given).items()
    found = {name: e[key] for name, e in entries if isinstance(e, Mapping) and key in e}
    return {name: value for name, value in found.items() if not _wrong_kind(key, value)}


def formula_inputs(given: Given, columns: list[str]) -> list[str]:
    """The columns that any formula reads, which a model need not."""
    names = [
        name for text in stated_values(given, "derived").values() for name in Formula(text).inputs
    ]
    return [named(columns, name, "derive a column from") for name in names]


def _entries(given: Given) -> Mapping[str, Any]:
    if isinstance(given, Mapping | None):
        return given or {}
    if not isinstance(given, str | PathLike):
        raise TypeError(f"rules must be a TOML file's path or a dictionary; got {given!r}")
    try:
        return tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{given} is not valid TOML, which is UTF-8 text: {error}") from None


def _by_column(entries: Mapping[str, Any], columns: list[str]) -> dict[str, _Entry]:
    by_column = {}
    for spelling, entry in entries.items():
        name = named(list(dict.fromkeys(columns)), str(spelling), "set rules for")
        if name in by_column:
            raise ValueError(f"{name!r} has two sets of rules")
        if not isinstance(entry, Mapping):
            example = f'["{name}"] and then frozen = true'
            raise ValueError(f"{name!r} needs a table of rules, as {example}")
        for key, value in entry.items():
            if key not in _KEYS:
                raise ValueError(f"{name!r} has no rule {key!r}; use {listing(_KEYS, 20)}")
            if wanted := _wrong_kind(key, value):
                raise ValueError(f"{key} of {name!r} must be {wanted}; got {value!r}")
        by_column[name] = entry
    return by_column


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and value == value  # Not NaN.


def _wrong_kind(key: str, value: object) -> str | None:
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
    if key in _SWITCHES:
        return None if isinstance(value, bool | np.bool_) else "true or false"
    return None if _is_amount(value) else "a number"


def _formula(name: str, entry: _Entry, frame: pd.DataFrame) -> Formula:
    if others := [key for key in entry if key not in ("derived", "special")]:
        raise ValueError(f"{name!r} follows its formula, so it takes no {listing(others)}")
    formula = Formula(entry["derived"])
    formula = formula.renamed(lambda column: named(list(frame), column, f"derive {name!r} from"))
    if words := [column for column in (name, *formula.inputs) if not is_number(frame[column])]:
        raise ValueError(f"a formula is for numbers, but {listing(words)} holds text")
    return formula


def in_order(derived: dict[str, Formula]) -> dict[str, Formula]:
    """With each formula after those that it reads."""
    inputs = {name: formula.inputs for name, formula in derived.items()}
    try:
        names = TopologicalSorter(inputs).static_order()
        return {name: derived[name] for name in names if name in derived}
    except CycleError as error:
        raise ValueError(f"{error.args[1][0]!r} is derived from itself") from None


def _check_formula(
    name: str, formula: Formula, frame: pd.DataFrame, special: Mapping[str, tuple[float, ...]]
) -> None:
    """It must give the column as it stands, but for that column's rounding."""
    columns = quantities(frame, (name, *formula.inputs), special)
    stated = columns[name]
    computed = np.broadcast_to(formula(columns), stated.shape)
    known = np.isfinite(stated) & np.isfinite(computed)
    wrong = known & ~np.isclose(computed, stated, rtol=0.01, atol=last_digit(stated[known]))
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"{name!r} is not {formula.text} in {wrong.sum():,} rows; row {row + 1} of the data "
            f"has {stated[row]:.6g}, and the formula gives {computed[row]:.6g}"
        )
