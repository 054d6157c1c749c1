"""The lines of a scorecard's file, under whichever headings it has."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax._text import errors_prefixed, fold, listing
from prosf_jax.data.reading.cells import as_text
from prosf_jax.data.reading.grid import Reading, read_grid
from prosf_jax.data.reading.numbers import Notation
from prosf_jax.data.reading.selection import read_column
from prosf_jax.tabular.importers.cards.ranges import range_of

_FEATURES = (
    *("feature", "column", "variable", "characteristic", "name", "term", "var", "predictor"),
    *("field", "feature name", "variable name", "var name", "characteristic name", "feature:bin"),
)
_VALUES = (
    *("value", "level", "category", "attribute", "bin", "range", "values", "bins", "interval"),
    *("label", "bin label", "bin range", "bin name", "band", "bucket", "group", "attributes"),
)
_POINTS = "points", "score", "point", "partial score", "score points", "scorecard points", "scores"
_COEFFICIENTS = "weight", "coefficient", "coef", "estimate", "coefficients", "beta"
_ENDS = (
    *(("lower", "upper"), ("min", "max"), ("from", "to"), ("low", "high"), ("lo", "hi")),
    *(("left", "right"), ("start", "end"), ("minimum", "maximum"), ("lb", "ub")),
)
_BESIDE_END = {"bin", "range", "value", "bound", "limit", "edge", "inclusive", "exclusive"}


class Line(NamedTuple):
    number: int
    feature: str
    value: str
    points: float


def read_lines(path: Path, decimal: str | None) -> list[Line]:
    spaced = [*_POINTS, *_COEFFICIENTS, *_FEATURES]
    wanted = [*spaced, *(heading.replace(" ", "_") for heading in spaced)]
    grid, notation = read_grid(path, wanted, [], Reading(decimal=decimal, subheadings=False))
    columns = {" ".join(re.split(r"[\s_.]+", fold(name))): cells for name, cells in grid.items()}
    features = _under(columns, _FEATURES)
    points = _under(columns, (*_POINTS, *_COEFFICIENTS))
    if not features or not points:
        raise ValueError(
            f"{path} needs the columns 'feature' and 'points'; it has {listing(list(grid))}"
        )
    with errors_prefixed(f"{path}, "):
        worths = read_column(points[0], notation, numeric=True)
        names = _texts(features[0])
        values = _values(columns, names, notation)
    # A spreadsheet with merged cells names a feature only on its first line.
    names = names.mask((names == "") & (values != "")).ffill().fillna("")
    if not _under(columns, _POINTS):
        _refuse_shared_coefficients(path, names, worths)
    return list(map(Line, grid.index, names, values, worths))


def _under(columns: dict[str, pd.Series], headings: Sequence[str]) -> list[pd.Series]:
    return [columns[heading] for heading in headings if heading in columns]


def _texts(cells: pd.Series) -> pd.Series:
    """A spreadsheet needs an apostrophe before text that looks like a formula."""
    return as_text(cells).astype(object).map(lambda text: re.sub(r"^'(?=\s*[=+@-])", "", text))


def _values(columns: dict[str, pd.Series], names: pd.Series, notation: Notation) -> pd.Series:
    """Each line's level or range. A column that only numbers the bins is the last resort."""
    headed = list(map(_texts, _under(columns, _VALUES)))
    labels = [cells for cells in headed if not are_bin_numbers(cells, names)]
    if (ranges := _from_ends(columns, notation)) is not None:
        if labels and any(map(range_of, labels[0])):
            return labels[0]
        return ranges.where(ranges != "", labels[0]) if labels else ranges
    if headed and not labels:
        labels = [cells for cells in map(_texts, columns.values()) if any(map(range_of, cells))]
    return next(iter(labels + headed), pd.Series("", names.index))


def are_bin_numbers(values: pd.Series, names: pd.Series) -> bool:
    """Whether they count each feature's lines, or all the lines."""
    numbers = pd.to_numeric(values[values != ""], errors="coerce")
    steps = numbers.groupby(names.mask(names == "").ffill()).diff().dropna()
    return bool(len(steps) and numbers.notna().all() and (steps == 1).all() and numbers.min() <= 1)


def _from_ends(columns: dict[str, pd.Series], notation: Notation) -> pd.Series | None:
    """Ranges from two columns. They have brackets only if the headings say which end is in."""
    by_end = {}
    for heading in columns:
        words = [word for word in re.findall(r"[a-z]+", heading) if word not in _BESIDE_END]
        by_end[" ".join(words)] = heading
    pair = next(([by_end[end] for end in ends] for ends in _ENDS if set(ends) <= set(by_end)), None)
    if pair is None:
        return None
    low, high = (_ends(columns[heading], notation) for heading in pair)
    opening = "[" if "inclusive" in pair[0] else "(" if "exclusive" in pair[0] else ""
    closing = "]" if "inclusive" in pair[1] else ")" if "exclusive" in pair[1] else ""
    # Where ranges share their ends, one heading settles the other.
    if np.isin(high.dropna(), low).sum() > np.sum(high == low):
        opening = opening or {"]": "(", ")": "["}.get(closing, "")
        closing = closing or {"[": ")", "(": "]"}.get(opening, "")

    def label(start: float, end: float) -> str:
        if start == end or (np.isnan(start) and np.isnan(end)):
            return "" if np.isnan(start) else repr(start)
        start, end = -np.inf if np.isnan(start) else start, np.inf if np.isnan(end) else end
        return (
            f"{opening}{start!r}, {end!r}{closing}"
            if opening and closing
            else f"{start!r} to {end!r}"
        )

    return pd.Series(list(map(label, low.tolist(), high.tolist())), low.index)


def _ends(cells: pd.Series, notation: Notation) -> pd.Series:
    is_endless = as_text(cells).str.lower().str.contains("inf|\u221e").to_numpy(bool)
    numbers = read_column(cells[~is_endless], notation, numeric=True).reindex(cells.index)
    signs = np.where(as_text(cells).str.startswith("-").to_numpy(bool), -np.inf, np.inf)
    return numbers.mask(is_endless, signs)


def _refuse_shared_coefficients(path: Path, names: pd.Series, worths: pd.Series) -> None:
    by_feature = worths.groupby(names).agg(["size", "nunique"]).query("size > 1")
    if len(by_feature) and (by_feature["nunique"] == 1).all():
        raise ValueError(
            f"{path} has no column of points, and its {worths.name!r} is the same in every bin of "
            "a feature; add each bin's points, such as that times its weight of evidence"
        )
