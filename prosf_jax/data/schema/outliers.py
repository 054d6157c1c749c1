"""Taming outliers before a fit, so that no one row decides it."""

from collections.abc import Mapping, Sequence

import pandas as pd

from prosf_jax.data.schema.columns import is_number
from prosf_jax.data.schema.defaults import Profile


def without_outliers(frame: pd.DataFrame, special: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """With each outlier replaced by the nearest other value."""
    columns = dict(frame.items())
    for name, cells in columns.items():
        if not is_number(cells):
            continue
        profile = Profile.of(cells, special.get(name, ()))
        if profile.outliers.any():
            values = cells.astype(float)
            columns[name] = values.mask(profile.outliers, values.clip(profile.low, profile.high))
    return pd.DataFrame(columns, copy=False)
