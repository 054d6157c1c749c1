"""A Parquet file, whose columns have names and types of their own."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from prosf_jax.data.reading.sources import check_size


def read_parquet(path: Path, raw: bytes) -> tuple[list[str], pd.DataFrame]:
    """The names, and the numbered columns. Rows count from line 2, as they would in a CSV file."""
    try:
        file = parquet.ParquetFile(pa.BufferReader(raw))
        width, rows = file.metadata.num_columns, file.metadata.num_rows
        check_size(path, width, width * rows)
        table = file.read()
        columns = dict(enumerate(pd.arrays.ArrowExtensionArray(_typed(c)) for c in table.columns))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is a damaged Parquet file: {error}") from None
    # An unnamed index gets the empty name that it has in a CSV file.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return [name.strip() for name in names], pd.DataFrame(columns, pd.RangeIndex(2, rows + 2))


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers and whatever is neither a number nor text stay as they are."""
    if types.is_dictionary(column.type):
        return _typed(column.cast(column.type.value_type))
    if types.is_decimal(column.type) or types.is_floating(column.type):
        return column.cast(pa.float64())
    if types.is_boolean(column.type):
        return pc.fill_null(pc.if_else(column, "True", "False"), "")
    textual = types.is_string, types.is_large_string, types.is_string_view, types.is_null
    if any(
        test(column.type) for test in (*textual, types.is_timestamp, types.is_date, types.is_time)
    ):
        return pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.string()), ""))
    return column
