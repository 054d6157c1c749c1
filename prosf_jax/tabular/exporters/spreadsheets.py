"""Decisions and scorecards as CSV files that are safe to open in a spreadsheet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax._text import printable
from prosf_jax.data.reading.cells import strings, whole


def as_csv(kept: Sequence[pd.Series], scores: np.ndarray, after: Sequence[pd.Series] = ()) -> bytes:
    """In UTF-8: the kept columns, each row's `score` and `decision`, and the columns `after`."""
    first, last = ([_cell(cells.name) for cells in own] for own in (kept, after))
    heading = ",".join([*first, "score", "decision", *last])
    before, behind = ([_cells(whole(strings(cells))) for cells in own] for own in (kept, after))
    decided = pa.array(scores).cast(pa.string()), pc.if_else(pa.array(scores >= 0), "1", "0")
    lines = pc.binary_join_element_wise(*before, *decided, *behind, ",")
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return b"\n".join([heading.encode(), joined[0].as_buffer().to_pybytes(), b""])


def points_as_csv(points: Sequence[Mapping[str, Any]]) -> str:
    """A scorecard that `prosf audit` reads."""
    lines = (f"{_cell(p['feature'])},{_cell(p['value'])},{p['points']:.15g}\n" for p in points)
    return "feature,value,points\n" + "".join(lines)


def _cells(text: pa.Array) -> pa.Array:
    """Only those that need any care go through Python."""
    unusual = pc.match_substring_regex(text, r'[^ -~]|[,"]|^[=+@ -]')
    safe = pa.array(map(_cell, text.filter(unusual).to_pylist()), pa.string())
    return pc.replace_with_mask(text, unusual, safe)


def _cell(text: str) -> str:
    """`text` in a form that no spreadsheet runs as a formula, and no terminal as a command."""
    text = printable(text)
    number = text[1:].replace(".", "", 1).isdecimal() and text[0] in "+-"
    text = f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not number else text
    return '"{}"'.format(text.replace('"', '""')) if set(text) & set(',"') else text
