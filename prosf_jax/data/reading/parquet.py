"""A Parquet file, whose columns have names and types of their own."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from prosf_jax.data.reading.sources import check_size


class Parquet:
    """A `Source` that has `names`, and so needs no sample of lines to find them in."""

    delimiter = ""

    def __init__(self, path: Path, raw: bytes) -> None:
        try:
            file = parquet.ParquetFile(pa.BufferReader(raw))
            width = file.metadata.num_columns
            check_size(path, columns=width, cells=width * file.metadata.num_rows)
            self._table = file.read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is a damaged Parquet file: {error}") from None
        # An unnamed index gets the empty name that it has in a CSV file.
        stored = self._table.column_names
        self.names = ["" if name.startswith("__index_level_") else name.strip() for name in stored]

    def body(self, names: list[str], first: int, verbatim: Collection[int]) -> pd.DataFrame:
        columns = {
            place: pd.arrays.ArrowExtensionArray(_typed(column, place in verbatim))
            for place, column in enumerate(self._table.columns)
        }
        return pd.DataFrame(columns, pd.RangeIndex(first, first + self._table.num_rows))


def _typed(column: pa.ChunkedArray, verbatim: bool) -> pa.ChunkedArray:
    """Dates and booleans become text. Fractions become doubles, unless their digits are wanted."""
    if types.is_dictionary(column.type):
        return _typed(column.cast(column.type.value_type), verbatim)
    if types.is_decimal(column.type) or types.is_floating(column.type):
        return column if verbatim else column.cast(pa.float64())
    if types.is_boolean(column.type):
        return pc.fill_null(pc.if_else(column, "True", "False"), "")
    textual = types.is_string, types.is_large_string, types.is_string_view, types.is_null
    temporal = types.is_timestamp, types.is_date, types.is_time
    if any(is_kind(column.type) for is_kind in (*textual, *temporal)):
        return pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.string()), ""))
    return column
