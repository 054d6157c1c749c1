"""Recognising the rows that a model was trained on, without keeping them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prosf_jax._text import as_label
from prosf_jax.data.schema.columns import is_number, numbers_of

_KEPT = 1024
_LEAST_MATCHES = 5


def fingerprints(frame: pd.DataFrame) -> tuple[int, ...]:
    """The least hashes, which are a random sample. Rows that repeat may well recur, so are left."""
    hashes, counts = np.unique(_hashes(frame), return_counts=True)
    return tuple(hashes[counts == 1][:_KEPT].tolist())


def share_seen(frame: pd.DataFrame, known: Sequence[int]) -> float:
    """About what share of these rows are in the table that the `known` fingerprints are of."""
    if not known:
        return 0.0
    hashes = _hashes(frame)
    matches = np.isin(hashes[hashes <= max(known)], known)
    return float(matches.mean()) if matches.sum() >= _LEAST_MATCHES else 0.0


def _hashes(frame: pd.DataFrame) -> np.ndarray:
    """Of 48 bits, which any reader of JSON keeps exact. A file's format and case do not matter."""

    def plain(cells: pd.Series) -> np.ndarray:
        if is_number(cells):
            return np.nan_to_num(numbers_of(cells), nan=np.inf).astype(np.float32) + 0
        places, levels = pd.factorize(cells)
        labels = np.array([*(as_label(str(level)) for level in levels), ""], object)
        return pd.util.hash_array(labels)[places]

    table = pd.DataFrame({place: plain(cells) for place, (_, cells) in enumerate(frame.items())})
    return (pd.util.hash_pandas_object(table, index=False).to_numpy() >> 16).astype(np.int64)
