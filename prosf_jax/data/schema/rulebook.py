"""What people may change, by column name and in the table's own units."""

from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, errors_prefixed, listing, named
from prosf_jax.data.schema.columns import Column, frame_of, is_number, map_columns, numbers_of
from prosf_jax.data.schema.defaults import default_rule, is_whole, why_frozen
from prosf_jax.data.schema.entries import (
    ANNOTATIONS,
    DESCRIPTIONS,
    SIZES,
    TRENDS,
    Entry,
    Given,
    checked_entries,
    codes_of,
    entries_of,
)
from prosf_jax.data.schema.formulas import Formula, quantities
from prosf_jax.data.schema.relations import find_relations, last_digit

T = TypeVar("T")
_FOR_ANY_CATEGORY = {"frozen", "category", "cost", "order", "improving", "cost_blank", "levels"}
_FOR_ORDERED = {"increase_only", "decrease_only", "cost_up", "cost_down", "max_change"}
_ALTERNATIVES = {"increase_only", "decrease_only"}, {"cost", "cost_up", "cost_down"}


class Annotation(NamedTuple):
    """What the rules say of a column, apart from how it moves.

    Attributes:
        label: Its wording in reasons.
        verify_cost: Of checking it for one applicant, in the units of the prices of errors.
        known_in_advance: It is no leak, however well it predicts.
    """

    label: str | None = None
    verify_cost: float | None = None
    known_in_advance: bool = False

    @property
    def stated(self) -> dict[str, object]:
        usual = self._field_defaults
        return {key: value for key, value in self._asdict().items() if value is not usual[key]}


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
    annotations: dict[str, Annotation] = field(default_factory=dict, compare=False)

    def about(self, name: str) -> Annotation:
        return self.annotations.get(name, Annotation())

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
    def fakeable(self) -> list[str]:
        return [name for name, rule in self.movable.items() if not rule.improving]

    @property
    def blankable(self) -> list[str]:
        return [name for name, rule in self.movable.items() if rule.blankable]

    @property
    def formula_columns(self) -> list[str]:
        """The derived columns and their inputs. A model need not read them all."""
        names = (column for name, f in self.derived.items() for column in (name, *f.inputs))
        return list(dict.fromkeys(names))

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
            annotations=kept(self.annotations),
        )

    def renamed(self, new_name: Callable[[str], str]) -> "RuleBook":
        def renamed(by_column: dict[str, T]) -> dict[str, T]:
            return {new_name(name): value for name, value in by_column.items()}

        return RuleBook(
            movable=renamed(self.movable),
            codes=tuple(map(new_name, self.codes)),
            special=renamed(self.special),
            derived=renamed({name: f.renamed(new_name) for name, f in self.derived.items()}),
            monotone=renamed(self.monotone),
            annotations=renamed(self.annotations),
        )

    def freezing(self, names: Collection[str]) -> "RuleBook":
        movable = {name: rule for name, rule in self.movable.items() if name not in names}
        return replace(self, movable=movable)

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
    entries = entries_of(given)
    book = deepcopy(book)
    with errors_prefixed("the rules: " if isinstance(given, Mapping) else f"{given}: "):
        stated, shared = checked_entries(entries, [*frame, *unused, *unusable])
        by_column = _without_annotations(stated)
        for name, entry in by_column.items():
            if name in unusable and not entry.get("frozen"):
                raise ValueError(
                    f"{name!r} was set aside as neither numbers nor a category, so it cannot move"
                )
        for name, cells in frame.items():
            described = _shared_descriptions(shared, cells, by_column.get(name, {}))
            if name in by_column or described:
                book = _apply_entry(book, name, {**described, **by_column.get(name, {})}, frame)
        if book.guessed:
            _drop_contradicted(book, by_column, frame)
        for name in frame:
            book = _apply_shared(book, name, shared, by_column.get(name, {}), frame)
            _annotate(book, name, shared, stated.get(name, {}))
        derived = in_order(book.derived)
        for name, formula in derived.items():
            check_formula(name, formula, frame, book.special)
    movable = {name: book.movable[name] for name in frame if name in book.movable}
    return replace(book, movable=movable, derived=derived, guessed=False)


def _without_annotations(by_column: Mapping[str, Entry]) -> dict[str, Entry]:
    """An entry that holds nothing else goes too, since an empty one would let its column move."""
    return {
        name: {key: value for key, value in entry.items() if key not in ANNOTATIONS}
        for name, entry in by_column.items()
        if not entry or set(entry) - set(ANNOTATIONS)
    }


def _annotate(book: RuleBook, name: str, shared: Entry, entry: Entry) -> None:
    is_real = name in book.movable and book.movable[name].improving
    if is_real and entry.get("verify_cost", np.inf) < np.inf:
        raise ValueError(
            f"{name!r} is improving, so it takes no verify_cost: a real change passes any check"
        )
    if stated := {key: value for key, value in {**shared, **entry}.items() if key in ANNOTATIONS}:
        book.annotations[name] = book.about(name)._replace(**stated)


def _shared_descriptions(shared: Entry, cells: pd.Series, entry: Entry) -> Entry:
    """Those of every column that suit this one: a direction, and the codes that it holds."""
    if not is_number(cells) or {"category", "order", "levels", "derived"} & set(entry):
        return {}
    described = {"monotone": shared["monotone"]} if "monotone" in shared else {}
    held = [code for code in codes_of(shared.get("special", ())) if cells.eq(code).any()]
    return described | {"special": held} if held else described


def _apply_shared(
    book: RuleBook, name: str, shared: Entry, entry: Entry, frame: pd.DataFrame
) -> RuleBook:
    """The keys for every column, where they suit this one and its `entry` does not settle them."""
    if name in book.derived:
        return book
    if "frozen" in shared and set(entry) <= set(DESCRIPTIONS):
        if shared["frozen"]:
            return book.freezing([name])
        if name not in book.movable:
            special = {"special": book.special[name]} if name in book.special else {}
            book = _apply_entry(book, name, {**special, **entry, "frozen": False}, frame)
    if (rule := book.movable.get(name)) is None:
        return book
    numeric = is_number(frame[name]) and name not in book.codes
    settled = set(entry).union(*(keys for keys in _ALTERNATIVES if keys & set(entry)))
    unsuited = set() if numeric else set(shared) - _keys_of_category(rule)
    skipped = {"frozen", *DESCRIPTIONS, *ANNOTATIONS, *settled, *unsuited}
    if filling := {key: value for key, value in shared.items() if key not in skipped}:
        book.movable[name] = _rule(filling, frame[name], rule, numeric)
    return book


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


def _apply_entry(book: RuleBook, name: str, entry: Entry, frame: pd.DataFrame) -> RuleBook:
    """Replace what `book` says of one column. Its dictionaries are changed in place."""
    earlier = book.movable.pop(name, None)
    is_described = bool(entry) and set(entry) <= set(DESCRIPTIONS)
    if not is_described:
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
    default = default if numeric else Column(cost_blank=default.cost_blank)
    rule: Column | None = _rule(entry, cells, default, numeric)
    # Codes change a guessed range and cost.
    if is_described and not (earlier and book.guessed and numeric):
        rule = earlier
        book.derived.update({name: formula} if formula else {})
    if rule is not None and not entry.get("frozen"):
        book.movable[name] = replace(rule, log=earlier is not None and earlier.log)
    if is_number(cells) and not numeric and name not in book.codes:
        return replace(book, codes=(*book.codes, name))
    return book


def _rule(entry: Entry, cells: pd.Series, default: Column, numeric: bool) -> Column:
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
    return rule


def _keys_of_category(rule: Column) -> set[str]:
    return _FOR_ANY_CATEGORY | _FOR_ORDERED if rule.order else _FOR_ANY_CATEGORY


def _fault(rule: Column, entry: Entry, values: np.ndarray | None) -> str | None:
    """What is wrong with a rule for a column of these numbers, or with None for a category."""
    allowed = _keys_of_category(rule)
    misfits = [key for key in entry if key not in allowed and entry[key] is not False]
    if values is None and misfits:
        return f"is a category, so it takes no {listing(misfits)}; an order allows directions"
    low = np.ceil(rule.lower) if rule.whole else rule.lower
    high = np.floor(rule.upper) if rule.whole else rule.upper
    if low > high or low == np.inf or high == -np.inf:
        return "has no value from lower to upper"
    if rule.increase_only and rule.decrease_only:
        return "cannot be increase_only and decrease_only"
    for key in SIZES:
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


def _formula(name: str, entry: Entry, frame: pd.DataFrame) -> Formula:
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


def check_formula(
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
