"""Numbers as people write them: with signs, units, grouping and either decimal mark."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.text import fold

_CODES = "usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|brl|zar|kr\\.?|z\u0142"
_UNIT = rf"(?:(?:us|[acr])?\$|[\u00a3\u00a5\u20a0-\u20bf%]|{_CODES})"
_NUMERAL = re.compile(
    rf"'?(?P<lead>[-+( ]*(?P<before>{_UNIT})?[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>e[+-]?\d+)?"
    rf"(?P<tail> ?-? ?(?P<after>{_UNIT})?\)?)"
)
_FORMS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")


class Notation(NamedTuple):
    """A file's decimal mark, if it is known, and whether `1.234` may be taken at face value."""

    decimal: str | None = None
    stated: bool = False
    plain: bool = True


def _parse(text: str) -> re.Match[str] | None:
    found = _NUMERAL.fullmatch(text.translate(_SIGNS))
    return found if found and _marks(found) and text.count("(") == text.count(")") else None


def _marks(numeral: re.Match[str]) -> frozenset[str]:
    """The decimal marks with which it is a number."""
    return frozenset(mark for mark, form in _FORMS.items() if form.fullmatch(numeral["digits"]))


def is_numeral(text: str) -> bool:
    return _parse(text) is not None


def notation_of(
    grid: pd.DataFrame, delimiter: str, stated: str | None, notes: list[str]
) -> Notation:
    """The decimal mark that the columns of numbers show, if they agree."""
    if stated is not None:
        return Notation(stated, stated=True)
    shown: set[str] = set()
    for _, cells in grid.head(2000).items():
        parsed = [_parse(fold(text)) for text in cells.unique()]
        if sum(map(bool, parsed)) >= 0.8 * len(parsed):
            marks = [_marks(numeral) for numeral in parsed if numeral]
            shown.update(*(own for own in marks if len(own) == 1))
    if shown == {","}:
        notes.append("Numbers have decimal commas.")
    return Notation(shown.pop() if len(shown) == 1 else None, plain=delimiter != ";")


def as_numbers(cells: pd.Series, notation: Notation, *, insist: bool = False) -> pd.Series | None:
    """Folded cells as numbers, or None if they are words, unless we `insist`.

    Numbers that cannot be read beyond doubt are refused, since as categories they would give a
    result that looks right and is not. A percentage becomes a fraction.
    """
    known = cells.dropna().drop_duplicates()
    parsed = known.astype(object).map(_parse)
    words = parsed.isna()
    if words.any():
        # A few levels, such as 1, 2, 3 and "4+", are a category even if most are numbers.
        if not insist and (words.mean() > 0.2 or len(known) <= 10):
            return None
        raise _refusal(cells, known[words], "is not a number", "correct or empty that cell")
    units = parsed.map(lambda numeral: numeral["before"] or numeral["after"] or "")
    marks = parsed.map(_marks)
    mark = _decimal_mark(cells, known, marks, parsed, notation)
    values = parsed.map(lambda numeral: _value(numeral, mark)).astype(float)
    kinds = units[(units != "") | ((values != 0) & (units == "%").any())].drop_duplicates()
    if len(kinds) > 1:
        reason = f"is not in the unit of {known[kinds.index[0]]!r}"
        raise _refusal(cells, known[kinds.index[1:]], reason, "write the column in one unit")
    if (huge := np.abs(values) > 1e30).any():
        raise _refusal(cells, known[huge], "is too large", "correct that cell")
    return cells.astype(object).map(dict(zip(known, values, strict=True))).astype(float)


def _decimal_mark(
    cells: pd.Series, known: pd.Series, marks: pd.Series, parsed: pd.Series, notation: Notation
) -> str:
    decided = marks[marks.map(len) == 1].map(min)
    mark = notation.decimal if notation.stated or decided.empty else decided.mode()[0]
    if mark is not None:
        if (decided != mark).any():
            reason = f"does not have the decimal mark {mark!r}"
            raise _refusal(
                cells, known[decided.index[decided != mark]], reason, "correct that cell"
            )
        return mark
    doubtful = "," if notation.plain else ".,"
    marked = parsed.map(lambda numeral: any(sign in numeral["digits"] for sign in doubtful))
    if marked.any():
        reason = "could hold a thousands separator or a decimal mark"
        raise _refusal(cells, known[marked], reason, "pass --decimal point or --decimal comma")
    return "."


def _value(numeral: re.Match[str], mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}]", "", numeral["digits"]).replace(mark, ".")
    power = int((numeral["power"] or "e0")[1:]) - 2 * ("%" in numeral[0])
    negative = set("-(") & set(numeral["lead"] + numeral["tail"])
    return float(f"{'-' if negative else ''}{digits}e{power}")


def _refusal(cells: pd.Series, examples: pd.Series, reason: str, advice: str) -> ValueError:
    return ValueError(
        f"line {examples.index[0]}, column {cells.name!r}: {examples.iloc[0]!r} {reason}; "
        f"{advice}, or leave the column out"
    )
