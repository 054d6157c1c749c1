"""Decisions and scorecards as CSV files that are safe to open in a spreadsheet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax._text import fold, printable
from prosf_jax.data.reading.cells import map_matching, strings
from prosf_jax.tabular.scorecard import PerLevel, Scorecard


def as_csv(
    kept: Sequence[pd.Series],
    scores: np.ndarray,
    accepted: np.ndarray,
    after: Sequence[pd.Series] = (),
) -> bytes:
    """In UTF-8: the kept columns, each row's `score` and `decision`, and the columns `after`."""
    names = [*(cells.name for cells in kept), "score", "decision", *(cells.name for cells in after)]
    heading = ",".join(map(_cell, names))
    score = pa.array(scores).cast(pa.string())
    decision = pc.if_else(pa.array(accepted), "1", "0")
    columns = [*map(_cells, kept), score, decision, *map(_cells, after)]
    lines = pc.binary_join_element_wise(*columns, ",")
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return b"\n".join([heading.encode(), joined[0].as_buffer().to_pybytes(), b""])


def points_as_csv(points: Sequence[Mapping[str, Any]]) -> str:
    """A scorecard that `prosf audit` reads."""
    lines = (f"{_cell(p['feature'])},{_cell(p['value'])},{p['points']:.15g}\n" for p in points)
    return "feature,value,points\n" + "".join(lines)


def card_as_csv(card: Scorecard) -> str:
    """With a line for unseen levels, where a reader would otherwise refuse them."""
    terms = dict(card.terms)
    for name, term in card.terms.items():
        if not isinstance(term, PerLevel):
            continue
        if clashing := [level for level in term.points if fold(level) in ("missing", "*")]:
            raise ValueError(
                f"{name!r} has the level {clashing[0]!r}, which means something else in a "
                "scorecard's CSV; use another format"
            )
        if card.binned and term.other is None:
            terms[name] = replace(term, other=0.0)
    return points_as_csv(replace(card, terms=terms).table().to_dict("records"))


def _cells(column: pd.Series) -> pa.Array:
    return map_matching(_cell, strings(column), r'[^ -~]|[,"]|^[=+@ -]')


def _cell(text: str) -> str:
    """`text` in a form that no spreadsheet runs as a formula, and no terminal as a command."""
    text = printable(text)
    number = text[1:].replace(".", "", 1).isdecimal() and text[0] in "+-"
    text = f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not number else text
    return '"{}"'.format(text.replace('"', '""')) if set(text) & set(',"') else text
