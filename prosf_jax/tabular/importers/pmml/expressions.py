"""PMML's expressions and predicates, on whole columns. A truth is 1, 0, or NaN if unknown."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

Field = Callable[[str], np.ndarray]
"""From a field's name to its values: floats, or objects for text. Either has NaN if missing."""

_ORDERS = {
    "lessThan": np.less,
    "lessOrEqual": np.less_equal,
    "greaterThan": np.greater,
    "greaterOrEqual": np.greater_equal,
}
_OF_ONE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ln": np.log,
    "ln1p": np.log1p,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": lambda values: np.floor(values + 0.5),
    "not": lambda truths: 1 - truths,
}
_OF_SEVERAL = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "pow": np.power,
    "min": np.fmin,
    "max": np.fmax,
}
_OF_TEXT: dict[str, Callable[[str], str]] = {
    "lowercase": str.lower,
    "uppercase": str.upper,
    "trimBlanks": str.strip,
}
_TRUTHS = {"true": 1.0, "false": 0.0}


def parts(element: Element) -> list[Element]:
    return [child for child in element if child.tag != "Extension"]


def unread(what: str) -> ValueError:
    return ValueError(f"its {what} is not read")


def as_value(text: str, like: np.ndarray) -> float | str:
    if like.dtype == object:
        return text
    return _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)


def filled(values: np.ndarray, rows: np.ndarray, text: str | None) -> np.ndarray:
    """With this value, if there is one, in these rows."""
    if text is None:
        return values
    values = values.copy()
    values[rows] = as_value(text, values)
    return values


def is_among(values: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    found = pd.Series(values).isin([as_value(text, values) for text in texts])
    return np.where(pd.isna(values), np.nan, found)


def array_items(array: Element) -> list[str]:
    items = re.findall(r'"((?:\\"|[^"])*)"|(\S+)', array.text or "")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in items]


def is_inside(interval: Element, values: np.ndarray) -> np.ndarray:
    low = float(interval.get("leftMargin", "-inf"))
    high = float(interval.get("rightMargin", "inf"))
    closure = interval.attrib["closure"]
    above = values >= low if closure.startswith("closed") else values > low
    below = values <= high if closure.endswith("Closed") else values < high
    return above & below


def _compared(operator: str, left: np.ndarray, right: np.ndarray | float | str) -> np.ndarray:
    unknown = pd.isna(left) | pd.isna(right)
    if operator in ("equal", "notEqual"):
        return np.where(unknown, np.nan, (left == right) == (operator == "equal"))
    if operator not in _ORDERS or left.dtype == object:
        raise unread(f"comparison {operator} of text" if operator in _ORDERS else operator)
    return np.where(unknown, np.nan, _ORDERS[operator](left, right))


def _joined(operator: str, truths: list[np.ndarray]) -> np.ndarray:
    table = np.array(np.broadcast_arrays(*truths))
    if operator == "and":
        return np.where((table == 0).any(axis=0), 0.0, table.min(axis=0))
    if operator == "or":
        return np.where((table == 1).any(axis=0), 1.0, table.max(axis=0))
    if operator == "surrogate":
        return reduce(lambda first, other: np.where(np.isnan(first), other, first), table)
    return table.sum(axis=0) % 2


def predicate(element: Element, field: Field) -> np.ndarray:
    if element.tag in ("True", "False"):
        return np.array(_TRUTHS[element.tag.lower()])
    if element.tag == "CompoundPredicate":
        truths = [predicate(part, field) for part in parts(element)]
        return _joined(element.attrib["booleanOperator"], truths)
    values = field(element.attrib["field"])
    if element.tag == "SimpleSetPredicate":
        found = is_among(values, array_items(parts(element)[0]))
        return found if element.attrib["booleanOperator"] == "isIn" else 1 - found
    operator = element.attrib["operator"]
    if operator in ("isMissing", "isNotMissing"):
        return 1.0 * (pd.isna(values) == (operator == "isMissing"))
    return _compared(operator, values, as_value(element.attrib["value"], values))


def expression(element: Element, field: Field) -> np.ndarray:
    if element.tag not in _EXPRESSIONS:
        raise unread(element.tag)
    return _EXPRESSIONS[element.tag](element, field)


def _typed(texts: Sequence[str | None], data_type: str | None) -> np.ndarray:
    """As numbers, unless they are said to be text, or are."""
    listed = pd.Series(texts, dtype=object)
    numbers = pd.to_numeric(listed.map(lambda text: _TRUTHS.get(text, text)), errors="coerce")
    if data_type == "string" or (numbers.isna() & listed.notna()).any():
        return listed.where(listed.notna(), np.nan).to_numpy(object)
    return np.array([np.nan if t is None else _TRUTHS.get(t, t) for t in texts], float)


def _constant(element: Element, field: Field) -> np.ndarray:
    text = None if element.get("missing") == "true" else element.text
    return _typed([text], element.get("dataType"))


def _field_ref(element: Element, field: Field) -> np.ndarray:
    values = field(element.attrib["field"])
    return filled(values, pd.isna(values), element.get("mapMissingTo"))


def _norm_discrete(element: Element, field: Field) -> np.ndarray:
    found = is_among(field(element.attrib["field"]), [element.attrib["value"]])
    return filled(found, np.isnan(found), element.get("mapMissingTo"))


def _norm_continuous(element: Element, field: Field) -> np.ndarray:
    values = field(element.attrib["field"])
    pairs = [(knot.attrib["orig"], knot.attrib["norm"]) for knot in element.findall("LinearNorm")]
    knots, norms = np.array(pairs, float).T
    piece = (np.searchsorted(knots, values) - 1).clip(0, len(knots) - 2)
    extended = norms[piece] + (values - knots[piece]) * (np.diff(norms) / np.diff(knots))[piece]
    outside = {"asIs": extended, "asMissingValues": np.nan}.get(
        element.get("outliers", "asIs"), np.interp(values, knots, norms)
    )
    normed = np.where((values < knots[0]) | (values > knots[-1]), outside, extended)
    return filled(normed, np.isnan(normed), element.get("mapMissingTo"))


def _looked_up(
    element: Element, outputs: list[str | None], matches: list[np.ndarray], missing: np.ndarray
) -> np.ndarray:
    """The output of the first match, or else the default."""
    outputs = [*outputs, element.get("defaultValue"), element.get("mapMissingTo")]
    first = np.argmax([*matches, np.ones_like(missing)], axis=0)
    return _typed(outputs, element.get("dataType"))[np.where(missing, -1, first)]


def _discretize(element: Element, field: Field) -> np.ndarray:
    values = field(element.attrib["field"])
    bins = element.findall("DiscretizeBin")
    matches = [is_inside(parts(each)[0], values) for each in bins]
    return _looked_up(element, [each.get("binValue") for each in bins], matches, np.isnan(values))


def map_columns_of(element: Element) -> dict[str, list[str]]:
    """For each field of a `MapValues`, its value in each row of the table."""
    rows = element.findall("InlineTable/row")
    pairs = element.findall("FieldColumnPair")
    return {p.attrib["field"]: [_cell(row, p.attrib["column"]) for row in rows] for p in pairs}


def _cell(row: Element, column: str) -> str:
    return {cell.tag: cell.text or "" for cell in row}[column.rpartition(":")[2]]


def _map_values(element: Element, field: Field) -> np.ndarray:
    rows = element.findall("InlineTable/row")
    if not rows:
        raise unread("MapValues with no inline table")
    columns = map_columns_of(element)
    matches = [
        np.all(
            [is_among(field(name), [texts[row]]) == 1 for name, texts in columns.items()], axis=0
        )
        for row in range(len(rows))
    ]
    outputs: list[str | None] = [_cell(row, element.attrib["outputColumn"]) for row in rows]
    missing = np.any([pd.isna(field(name)) for name in columns], axis=0)
    return _looked_up(element, outputs, matches, missing)


def _apply(element: Element, field: Field) -> np.ndarray:
    name = element.attrib["function"].removeprefix("x-")
    arguments = [
        np.array(a) for a in np.broadcast_arrays(*(expression(p, field) for p in parts(element)))
    ]
    result = _called(name, arguments, [part.text or "" for part in parts(element)[1:]])
    is_given_missing = np.any([pd.isna(argument) for argument in arguments], axis=0)
    result = filled(result, is_given_missing, element.get("mapMissingTo"))
    return filled(result, pd.isna(result), element.get("defaultValue"))


def _called(name: str, arguments: list[np.ndarray], constants: list[str]) -> np.ndarray:
    first = arguments[0]
    if name in _OF_ONE:
        return _OF_ONE[name](first)
    if name in _OF_TEXT and first.dtype == object:
        places, texts = pd.factorize(first)
        return np.array([*map(_OF_TEXT[name], map(str, texts)), np.nan], object)[places]
    if name in _OF_SEVERAL:
        return reduce(_OF_SEVERAL[name], arguments)
    if name in ("and", "or"):
        return _joined(name, arguments)
    if name in ("isMissing", "isNotMissing"):
        return 1.0 * (pd.isna(first) == (name == "isMissing"))
    if name in ("isIn", "isNotIn") and all(constants):
        found = is_among(first, constants)
        return found if name == "isIn" else 1 - found
    if name == "if":
        otherwise = arguments[2] if len(arguments) > 2 else np.nan
        return np.where(first == 1, arguments[1], np.where(first == 0, otherwise, np.nan))
    if name in ("equal", "notEqual", *_ORDERS):
        is_mixed = first.dtype != arguments[1].dtype
        return _compared(name, first, as_value(constants[0], first) if is_mixed else arguments[1])
    raise unread(f"function {name}")


_EXPRESSIONS = {
    "Constant": _constant,
    "FieldRef": _field_ref,
    "NormDiscrete": _norm_discrete,
    "NormContinuous": _norm_continuous,
    "Discretize": _discretize,
    "MapValues": _map_values,
    "Apply": _apply,
}
