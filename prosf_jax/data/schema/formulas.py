"""A column that is arithmetic on others. Its formula is parsed, and never executed."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_LONGEST = 500


@dataclass(frozen=True)
class Formula:
    """`text` has numbers, names, brackets and `+ - * / **`. Backticks may quote a name."""

    text: str

    @cached_property
    def _parsed(self) -> tuple[ast.expr, dict[str, str]]:
        """The expression, and the column that each of its names stands for."""
        quoted: dict[str, str] = {}

        def stand_in(found: re.Match[str]) -> str:
            quoted[f"__{len(quoted)}"] = found[1].replace("``", "`")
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
        allowed = *_OPERATORS, ast.Div, ast.Pow, ast.USub, ast.UAdd, ast.BinOp, ast.UnaryOp
        for node in ast.walk(tree):
            number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
            if not number and not isinstance(node, (*allowed, ast.Name, ast.Load)):
                raise ValueError(
                    f"the formula {self.text!r} may have only numbers, columns, brackets and "
                    "+ - * / **"
                )
        names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        return tree, {name: quoted.get(name, name) for name in names}

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(self._parsed[1].values()))

    def renamed(self, column: Callable[[str], str]) -> "Formula":
        """With each name replaced by `column(name)`."""
        tree, names = self._parsed

        def quote(found: re.Match[str]) -> str:
            known = found[0] in names
            return "`{}`".format(column(names[found[0]]).replace("`", "``")) if known else found[0]

        return Formula(re.sub(r"(?<![\w.])[^\W\d]\w*", quote, ast.unparse(tree)))

    def __call__(self, columns: Mapping[str, Any], xp: Any = np) -> Any:  # noqa: ANN401
        """In NumPy, or JAX's as `xp`. Dividing by 0 gives NaN, but no NaN in a gradient."""
        tree, names = self._parsed

        def value(node: Any) -> Any:  # noqa: ANN401
            if isinstance(node, ast.Constant | ast.Name):
                return columns[names[node.id]] if isinstance(node, ast.Name) else float(node.value)  # type: ignore[arg-type]
            if isinstance(node, ast.UnaryOp):
                return (
                    -value(node.operand) if isinstance(node.op, ast.USub) else value(node.operand)
                )
            left, right = value(node.left), value(node.right)
            if isinstance(node.op, ast.Div):
                return xp.where(right == 0, np.nan, left / xp.where(right == 0, 1.0, right))
            return _OPERATORS.get(type(node.op), xp.power)(left, right)

        with np.errstate(all="ignore"):
            return value(tree)


def quantities(
    frame: pd.DataFrame, names: Sequence[str], special: Mapping[str, Sequence[float]]
) -> dict[str, np.ndarray]:
    """These columns, with NaN for their special codes."""
    columns = {name: numbers_of(frame[name]) for name in names}
    return {
        n: np.where(np.isin(own, special.get(n, ())), np.nan, own) for n, own in columns.items()
    }


def with_derived(
    moved: pd.DataFrame,
    before: pd.DataFrame,
    formulas: Mapping[str, Formula],
    special: Mapping[str, Sequence[float]],
) -> pd.DataFrame:
    """With each derived cell changed by as much as its formula, if that is known at both ends."""
    for name, formula in formulas.items():
        old, new = (formula(quantities(own, formula.inputs, special)) for own in (before, moved))
        with np.errstate(invalid="ignore"):
            change = np.nan_to_num(new - old, posinf=0, neginf=0)
        known = ~np.isnan(quantities(before, [name], special)[name])
        moved = moved.assign(**{name: numbers_of(before[name]) + change * known})
    return moved
