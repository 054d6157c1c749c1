"""A column that is arithmetic on others. Its formula is parsed, and never executed."""

import ast
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of

_SIGNS: dict[type, Callable] = {ast.USub: np.negative, ast.UAdd: np.positive}
_OPERATORS: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: lambda left, right: np.where(right == 0, np.nan, np.divide(left, right)),
    ast.Pow: np.power,
}
_SYNTAX = ast.BinOp, ast.UnaryOp, ast.Name, ast.Load, *_SIGNS, *_OPERATORS
_LONGEST = 500
_MOST_OPERATORS = 100  # More would nest too deeply for Python to walk through.


@dataclass(frozen=True)
class Formula:
    """`text` has numbers, names, brackets and `+ - * / **`. Backticks may quote a name."""

    text: str

    @cached_property
    def _parsed(self) -> tuple[ast.expr, dict[str, str]]:
        """The expression, and the column that each of its names stands for."""
        quoted: dict[str, str] = {}

        def stand_in(match: re.Match[str]) -> str:
            quoted[f"__{len(quoted)}"] = match[1].replace("``", "`")
            return f" __{len(quoted) - 1} "

        try:
            if len(self.text) > _LONGEST:
                raise SyntaxError(f"it is longer than {_LONGEST} characters")
            text = re.sub(r"`((?:[^`]|``)+)`", stand_in, self.text)
            tree = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise ValueError(
                f"cannot read the formula {self.text!r} ({error.args[0]}); put `backticks` around "
                "a name that has spaces"
            ) from None
        self._check(list(ast.walk(tree)))
        names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        return tree, {name: quoted.get(name, name) for name in names}

    def _check(self, nodes: list[ast.AST]) -> None:
        shown = f"the formula {self.text!r}"
        for node in nodes:
            if isinstance(node, ast.Constant) and type(node.value) in (int, float):
                if node.value > sys.float_info.max:  # type: ignore[operator]
                    raise ValueError(f"{shown} has a number that is too large")
            elif not isinstance(node, _SYNTAX):
                raise ValueError(f"{shown} may have only numbers, columns, brackets and + - * / **")
        if sum(isinstance(node, ast.BinOp | ast.UnaryOp) for node in nodes) > _MOST_OPERATORS:
            raise ValueError(f"{shown} has more than {_MOST_OPERATORS} operators")

    @property
    def inputs(self) -> list[str]:
        _, columns = self._parsed
        return list(dict.fromkeys(columns.values()))

    def renamed(self, column: Callable[[str], str]) -> "Formula":
        """With each name replaced by `column(name)`."""
        tree, names = self._parsed

        def quote(match: re.Match[str]) -> str:
            if match[0] not in names:
                return match[0]
            return "`{}`".format(column(names[match[0]]).replace("`", "``"))

        return Formula(re.sub(r"(?<![\w.])[^\W\d]\w*", quote, ast.unparse(tree)))

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """Dividing by 0 gives NaN."""
        tree, names = self._parsed

        def value(node: ast.expr) -> np.ndarray:
            if isinstance(node, ast.BinOp):
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            if isinstance(node, ast.UnaryOp):
                return _SIGNS[type(node.op)](value(node.operand))
            if isinstance(node, ast.Name):
                return columns[names[node.id]]
            return np.array(ast.literal_eval(node), float)

        with np.errstate(all="ignore"):
            return value(tree)


def quantities(
    frame: pd.DataFrame, names: Sequence[str], special: Mapping[str, Sequence[float]]
) -> dict[str, np.ndarray]:
    """These columns, with NaN for their special codes."""
    columns = {name: numbers_of(frame[name]).copy() for name in names}
    for name, values in columns.items():
        values[np.isin(values, special.get(name, ()))] = np.nan
    return columns


def with_derived(
    moved: pd.DataFrame,
    before: pd.DataFrame,
    formulas: Mapping[str, Formula],
    special: Mapping[str, Sequence[float]],
) -> pd.DataFrame:
    """With each derived cell changed by as much as its formula, if that is known at both ends."""
    for name, formula in formulas.items():
        old, new = (formula(quantities(rows, formula.inputs, special)) for rows in (before, moved))
        with np.errstate(invalid="ignore"):
            change = np.nan_to_num(new - old, posinf=0, neginf=0)
        known = ~np.isnan(quantities(before, [name], special)[name])
        moved = moved.assign(**{name: numbers_of(before[name]) + np.where(known, change, 0)})
    return moved
