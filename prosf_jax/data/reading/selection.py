"""The columns of a grid that a model needs, read as the kinds that it takes."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from prosf_jax._text import column_called, listing
from prosf_jax.data.reading.cells import as_levels
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.reading.totals import refuse_totals
from prosf_jax.data.schema.columns import frame_of


def read_column(cells: pd.Series, notation: Notation, *, numeric: bool | None) -> pd.Series:
    """As numbers or as levels; with None, as numbers if it can be."""
    numbers = None if numeric is False else as_numbers(cells, notation, insist=bool(numeric))
    return as_levels(cells) if numbers is None else numbers


def scored_columns(
    path: Path, grid: pd.DataFrame, notation: Notation, numeric: Mapping[str, bool]
) -> pd.DataFrame:
    """The model's columns, found by name and read as the kinds that it takes."""
    spelling = {name: column_called(grid, name) for name in numeric}
    if absent := [name for name in numeric if spelling[name] is None]:
        raise ValueError(
            f"{path} lacks {listing(absent)}, which the model needs; "
            f"it has {listing(list(grid), 40)}"
        )
    columns = {
        name: read_column(grid[spelling[name]], notation, numeric=kind)
        for name, kind in numeric.items()
    }
    frame = frame_of(columns)
    refuse_totals(grid.drop(columns=[spelling[name] for name in numeric if numeric[name]]), frame)
    return frame.reset_index(drop=True)
