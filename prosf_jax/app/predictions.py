"""Scores and decisions as a CSV file that is safe to open in a spreadsheet."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prosf_jax.data.reading.cells import strings, whole
from prosf_jax.report.terminal import printable


def as_csv(kept: Sequence[pd.Series], scores: np.ndarray) -> bytes:
    """In UTF-8: the kept columns, then each row's `score` and `decision`."""
    heading = ",".join([*(_cell(cells.name) for cells in kept), "score", "decision"])
    columns = [_cells(whole(strings(cells))) for cells in kept]
    ends = pc.if_else(pa.array(scores >= 0), "1\n", "0\n")
    lines = pc.binary_join_element_wise(*columns, pa.array(scores).cast(pa.string()), ends, ",")
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
    return f"{heading}\n".encode() + joined[0].as_buffer().to_pybytes()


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
