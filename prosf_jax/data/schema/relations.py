"""Noticing the columns that are sums, means, differences or ratios of others."""

from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number, known_values, numbers_of
from prosf_jax.data.schema.defaults import words_of
from prosf_jax.data.schema.formulas import Formula, quote

_RESULTS = {"total", "tot", "sum", "mean", "avg", "average", "net", "diff", "difference", "ratio"}
_RESULTS |= {
    "headroom",
    "remaining",
    "available",
    "unused",
    "surplus",
    "utilisation",
    "utilization",
}
_SAMPLE, _RATIO_SAMPLE = 1000, 8
_LEAST_ROWS = 30
_MOST_COLUMNS = 200
_MOST_TERMS = 48
_NEARLY_DEPENDENT = 0.2  # What other columns leave unexplained, in standard deviations.
_RATIO_FACTORS = 1, 100, 12  # A plain ratio, a percentage, and a month against a year.

_Columns = dict[str, np.ndarray]


def last_digit(values: np.ndarray) -> float:
    """The unit that these finite numbers were rounded to."""
    digits = (k for k in range(7) if np.allclose(values, values.round(k), 0, 1e-12))
    return 10.0 ** -next(digits, 7)


def find_relations(frame: pd.DataFrame, followers: Collection[str]) -> dict[str, Formula]:
    """Formulas for any of the `followers`, which hold in every row but for rounding."""
    rows = frame[:: 1 + len(frame) // _SAMPLE]
    sample = {name: numbers_of(cells) for name, cells in rows.items() if is_number(cells)}
    sample = {name: values for name, values in sample.items() if _is_varied(values)}
    found: dict[str, Formula] = {}
    if not 3 <= len(sample) <= _MOST_COLUMNS:
        return found
    for candidates in chain(_sums(sample), _ratios(sample)):
        for name in sorted(candidates, key=lambda name: _rank(name, sample), reverse=True):
            formula = candidates[name]
            is_free = name in followers and name not in found and not _reads(formula, name, found)
            is_new = not any({name, *formula.inputs} == {n, *f.inputs} for n, f in found.items())
            if (
                is_free
                and is_new
                and _holds(name, formula, sample)
                and _holds(name, formula, frame)
            ):
                found[name] = formula
                break
    return found


def _is_varied(values: np.ndarray) -> bool:
    known = known_values(values)
    return len(known) >= _LEAST_ROWS and len(np.unique(known)) > 2


def _rank(name: str, sample: _Columns) -> tuple[bool, int]:
    """Of the columns in one equation, the result is named as one, or else comes last."""
    return bool(_RESULTS & set(words_of(name))), list(sample).index(name)


def _reads(formula: Formula, name: str, found: dict[str, Formula]) -> bool:
    """Also through other derived columns."""
    further = (found[column] for column in formula.inputs if column in found)
    return name in formula.inputs or any(_reads(other, name, found) for other in further)


def _holds(name: str, formula: Formula, table: _Columns | pd.DataFrame) -> bool:
    columns = {column: numbers_of(pd.Series(table[column])) for column in (name, *formula.inputs)}
    stated, computed = columns[name], formula(columns)
    known = np.isfinite(stated) & np.isfinite(computed)
    if known.sum() < _LEAST_ROWS:
        return False
    stated, computed = stated[known], computed[known]
    unit = last_digit(stated[:_SAMPLE])
    agrees = np.allclose(computed, stated, rtol=1e-6, atol=0.501 * unit)
    # Whole numbers near 0 would otherwise pass for the rounded ratio of almost anything.
    return bool(agrees and np.mean(np.abs(stated - np.median(stated)) > 0.9 * unit) > 0.25)


def _sums(sample: _Columns) -> Iterator[dict[str, Formula]]:
    """For each linear equation among the columns, the ways to read it as a sum or a mean."""
    basis: list[str] = []
    for name in sorted(sample, key=lambda name: _rank(name, sample)):
        weights = _combination(sample, name, basis)
        equation = weights | {name: -1.0}
        readings = {result: _solved_for(result, equation) for result in equation}
        if formulas := {result: formula for result, formula in readings.items() if formula}:
            yield formulas
        else:
            basis.append(name)


def _combination(sample: _Columns, name: str, basis: list[str]) -> dict[str, float]:
    """The weights of the columns that nearly give this one, if any do."""
    basis = _with_enough_rows(sample, name, basis)
    table = np.column_stack([sample[column] for column in (name, *basis)])
    table = table[~np.isnan(table).any(axis=1)]
    spread = table.std(axis=0)
    if len(basis) < 2 or spread[0] == 0:
        return {}
    scaled = table / np.where(spread > 0, spread, 1)
    weights = np.linalg.lstsq(scaled[:, 1:].T @ scaled[:, 1:], scaled[:, 1:].T @ scaled[:, 0])[0]
    error = np.sqrt(np.mean((scaled[:, 1:] @ weights - scaled[:, 0]) ** 2))
    if error > _NEARLY_DEPENDENT:
        return {}
    noise = np.sqrt(np.linalg.pinv(scaled[:, 1:].T @ scaled[:, 1:]).diagonal()) * error
    needed = np.flatnonzero(np.abs(weights) > 5 * noise + 1e-7)
    weights = np.linalg.lstsq(table[:, 1 + needed], table[:, 0])[0]
    return {basis[index]: weight for index, weight in zip(needed, weights, strict=True)}


def _with_enough_rows(sample: _Columns, name: str, basis: list[str]) -> list[str]:
    """Without the emptiest columns, if they would leave too few complete rows."""
    complete = ~np.isnan(sample[name])
    kept: set[str] = set()
    for column in sorted(basis, key=lambda column: np.isnan(sample[column][complete]).sum()):
        left = complete & ~np.isnan(sample[column])
        if left.sum() >= _LEAST_ROWS + len(kept):
            kept.add(column)
            complete = left
    return [column for column in basis if column in kept]


def _solved_for(result: str, equation: dict[str, float]) -> Formula | None:
    names = [name for name in equation if name != result]
    weights = np.array([-equation[name] / equation[result] for name in names])
    if not 2 <= len(names) <= _MOST_TERMS:
        return None
    if np.allclose(weights * len(names), 1, atol=0.3):
        return Formula(f"({' + '.join(map(quote, names))}) / {len(names)}")
    if not np.allclose(np.abs(weights), 1, atol=0.1) or (weights < 0).all():
        return None
    added = (quote(name) for name, weight in zip(names, weights, strict=True) if weight > 0)
    taken = (quote(name) for name, weight in zip(names, weights, strict=True) if weight < 0)
    return Formula(" - ".join([" + ".join(added), *taken]))


def _ratios(sample: _Columns) -> Iterator[dict[str, Formula]]:
    """Those that hold in a column's few greatest values, where its rounding matters least."""
    names = list(sample)
    table = np.column_stack(list(sample.values()))
    for index in sorted(range(len(names)), key=lambda i: _rank(names[i], sample), reverse=True):
        values = table[:, index]
        unit = last_digit(known_values(values))
        rows = table[np.argsort(-np.abs(values))[:_RATIO_SAMPLE]]
        stated = rows[:, index, np.newaxis, np.newaxis]
        with np.errstate(all="ignore"):
            ratios = rows[:, :, np.newaxis] / rows[:, np.newaxis]
        known = np.isfinite(ratios)
        for factor in _RATIO_FACTORS:
            wrong = known & (np.abs(factor * ratios - stated) > unit + 1e-6 * np.abs(stated))
            for above, below in np.argwhere(known.any(axis=0) & ~wrong.any(axis=0)).tolist():
                if len({above, below, index}) == 3:
                    ratio = f"{quote(names[above])} / {quote(names[below])}"
                    yield {names[index]: Formula(ratio if factor == 1 else f"{factor} * {ratio}")}
