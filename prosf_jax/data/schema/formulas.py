"""A column that is arithmetic on others. Its formula is parsed, and never executed."""

import ast
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of

T = TypeVar("T")
Values = Mapping[str, np.ndarray]
Ends = tuple[np.ndarray, np.ndarray]


def _comparison(holds: Callable) -> Callable:
    """1 or 0, and NaN if either side is."""
    return lambda left, right: np.where(
        np.isnan(left) | np.isnan(right), np.nan, holds(left, right)
    )


_OPERATIONS: dict[str, Callable] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": lambda left, right: np.where(right == 0, np.nan, np.divide(left, right)),
    "Pow": np.power,
    "Lt": _comparison(np.less),
    "LtE": _comparison(np.less_equal),
    "Gt": _comparison(np.greater),
    "GtE": _comparison(np.greater_equal),
    "Eq": _comparison(np.equal),
    "NotEq": _comparison(np.not_equal),
    "min": np.minimum,
    "max": np.maximum,
}
_SIGNS = {ast.USub: "Sub", ast.UAdd: "Add"}
_LONGEST = 2000
_MOST_OPERATORS = 100  # More would nest too deeply for Python to walk through.


class _Operation(NamedTuple):
    name: str
    left: "_Expression"
    right: "_Expression"


_Expression = _Operation | str | float
"""Text is a column's name."""


@dataclass(frozen=True)
class Formula:
    """`text` has numbers, names, brackets, `+ - * / **`, comparisons, `min` and `max`.

    Backticks may quote a name.
    """

    text: str

    @cached_property
    def _syntax(self) -> tuple[ast.expr, dict[str, str]]:
        """As Python reads it, and the columns that stand-ins for quoted names stand for."""
        quoted: dict[str, str] = {}

        def stand_in(match: re.Match[str]) -> str:
            quoted[f"__{len(quoted)}"] = match[1].replace("``", "`")
            return f" __{len(quoted) - 1} "

        text = re.sub(r"`((?:[^`]|``)+)`", stand_in, self.text)
        if len(re.findall(r"\*\*|[<>=!]=|[-+*/<>,]", text)) > _MOST_OPERATORS:
            raise ValueError(f"the formula {self.text!r} has more than {_MOST_OPERATORS} operators")
        try:
            if len(text) > _LONGEST:
                raise SyntaxError(f"it is longer than {_LONGEST} characters")
            return ast.parse(text.strip(), mode="eval").body, quoted
        except (SyntaxError, ValueError) as error:
            raise ValueError(
                f"cannot read the formula {self.text!r} ({error.args[0]}); put `backticks` around "
                "a name that has spaces"
            ) from None

    @cached_property
    def _expression(self) -> _Expression:
        tree, quoted = self._syntax

        def read(node: ast.expr) -> _Expression:
            match node:
                case ast.Name(name):
                    return quoted.get(name, name)
                case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                    if number > sys.float_info.max:
                        raise ValueError(
                            f"the formula {self.text!r} has a number that is too large"
                        )
                    return float(number)
                case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
                    return _Operation(_SIGNS[type(sign)], 0.0, read(operand))
                case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
                    type(operator).__name__ in _OPERATIONS
                ):
                    return _Operation(type(operator).__name__, read(left), read(right))
                case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as arguments, []):
                    return reduce(lambda *pair: _Operation(name, *pair), map(read, arguments))
            raise ValueError(
                f"the formula {self.text!r} may have only numbers, columns, brackets, + - * / **, "
                "comparisons of two things, and min or max of two or more"
            )

        return read(tree)

    def _reduced(
        self,
        column: Callable[[str], T],
        number: Callable[[float], T],
        operation: Callable[[str, T, T], T],
    ) -> T:
        def walk(node: _Expression) -> T:
            if isinstance(node, _Operation):
                return operation(node.name, walk(node.left), walk(node.right))
            return column(node) if isinstance(node, str) else number(node)

        with np.errstate(all="ignore"):
            return walk(self._expression)

    @cached_property
    def inputs(self) -> list[str]:
        names = self._reduced(lambda name: [name], lambda _: [], lambda _, a, b: a + b)
        return list(dict.fromkeys(names))

    @property
    def is_arithmetic(self) -> bool:
        """Whether it has no comparison, `min` or `max`."""
        tree, _ = self._syntax
        return not any(isinstance(node, ast.Compare | ast.Call) for node in ast.walk(tree))

    def is_linear_in(self, changing: Collection[str]) -> bool:
        """With the other columns taken as constants."""

        def degree(name: str, left: int, right: int) -> int:
            degrees = {"Add": max(left, right), "Sub": max(left, right), "Mult": left + right}
            return (degrees | {"Div": left + 2 * right}).get(name, 2 * (left + right))

        return self._reduced(lambda name: int(name in changing), lambda _: 0, degree) <= 1

    def renamed(self, column: Callable[[str], str]) -> "Formula":
        """With each name replaced by `column(name)`."""
        tree, quoted = self._syntax

        def replacement(match: re.Match[str]) -> str:
            name = quoted.get(match[0], match[0])
            return quote(column(name)) if name in self.inputs else match[0]

        return Formula(re.sub(r"(?<![\w.])[^\W\d]\w*\b(?!\()", replacement, ast.unparse(tree)))

    def __call__(self, columns: Values) -> np.ndarray:
        """Dividing by 0 gives NaN."""
        return self._reduced(
            columns.__getitem__, np.array, lambda name, *pair: _OPERATIONS[name](*pair)
        )

    def range(self, columns: Mapping[str, Ends]) -> Ends:
        """Limits on it, when each column is within these."""
        return self._reduced(columns.__getitem__, lambda c: (np.array(c), np.array(c)), _range_of)


def quote(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))


def _range_of(operation: str, left: Ends, right: Ends) -> Ends:
    """Most operations are monotone in each operand, so they are extreme at the corners."""
    if operation in ("Eq", "NotEq"):
        return np.array(0.0), np.array(1.0)
    corners = np.broadcast_arrays(*(_OPERATIONS[operation](*pair) for pair in product(left, right)))
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    unbounded = np.isnan(low)
    if operation == "Div":
        unbounded = unbounded | ((right[0] <= 0) & (right[1] >= 0))
    if operation == "Pow":
        unbounded = unbounded | (left[0] < 0)
    return np.where(unbounded, -np.inf, low), np.where(unbounded, np.inf, high)


def quantities(
    columns: Values | pd.DataFrame, names: Sequence[str], special: Mapping[str, Sequence[float]]
) -> dict[str, np.ndarray]:
    """These columns, with NaN for their special codes."""
    found = {name: _numbers(columns[name]) for name in names}
    for name in filter(special.__contains__, names):
        found[name] = np.where(np.isin(found[name], special[name]), np.nan, found[name])
    return found


def _numbers(cells: np.ndarray | pd.Series) -> np.ndarray:
    return cells if isinstance(cells, np.ndarray) else numbers_of(cells)


def derived_values(
    moved: Values | pd.DataFrame,
    before: Values | pd.DataFrame,
    formulas: Mapping[str, Formula],
    special: Mapping[str, Sequence[float]],
    emptiable: Collection[str] = (),
) -> dict[str, np.ndarray]:
    """Each derived cell, changed by as much as its formula if that is known at both ends.

    An `emptiable` one is emptied with any of its inputs.
    """
    derived: dict[str, np.ndarray] = {}
    for name, formula in formulas.items():
        after = {column: derived.get(column, moved[column]) for column in formula.inputs}
        old_inputs = quantities(before, formula.inputs, special)
        new_inputs = quantities(after, formula.inputs, special)
        old, new = formula(old_inputs), formula(new_inputs)
        stated = quantities(before, [name], special)[name]
        with np.errstate(invalid="ignore"):
            value = new + (stated - old)  # In this order, a cell that was exact stays exact.
        changes = np.isfinite(value) & (new != old)
        if name in emptiable:
            emptied = [np.isnan(new_inputs[n]) & ~np.isnan(old_inputs[n]) for n in formula.inputs]
            changes |= np.any(emptied, axis=0) & ~np.isnan(stated)
        derived[name] = np.where(changes, value, _numbers(before[name]))
    return derived
