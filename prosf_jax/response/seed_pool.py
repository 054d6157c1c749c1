"""Other people's rows, which a local search starts from."""

from types import ModuleType
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.blocks import Rows
from prosf_jax._pytree import record


@record
class SeedPool:
    """A sample of everybody's rows, and the mean of them all. A score of NaN marks padding."""

    rows: Array
    score: Array
    centre: Array

    SIZE: ClassVar[int] = 512

    @staticmethod
    def of(x: Array, score: Array) -> "SeedPool":
        known = jnp.where(jnp.isnan(score)[:, np.newaxis], jnp.nan, x)
        centre = jnp.nan_to_num(jnp.nanmean(known, axis=0))
        if len(x) <= SeedPool.SIZE:
            return SeedPool(x, score, centre)
        index = _evenly_spaced(score, jnp)
        return SeedPool(x[index], score[index], centre)

    @staticmethod
    def of_table(table: Rows, score: Array) -> "SeedPool":
        """The same from a table on the host, in one size however few its rows."""
        scores = table.gather(score)
        index = np.arange(SeedPool.SIZE)
        if table.count > SeedPool.SIZE:
            index = _evenly_spaced(scores, np)
        real = index < table.count
        index = np.where(real, index, 0)
        centre = np.nan_to_num(table.total(np.nansum(table.x, axis=0, dtype=float)) / table.count)
        pool = SeedPool(table.fetch(index), np.where(real, scores[index], np.nan), centre)  # type: ignore[arg-type]
        return jax.tree.map(lambda leaf: jax.device_put(leaf.astype(table.x.dtype)), pool)


def _evenly_spaced(score: Array | np.ndarray, xp: ModuleType) -> np.ndarray:
    """The indices of a pool's rows, half from each side of the boundary. `xp` is NumPy or JAX's."""
    half = SeedPool.SIZE // 2
    places = (xp.arange(half, dtype=score.dtype) + 0.5) / half

    def sample(side: Array | np.ndarray) -> Array:
        total = xp.cumsum(side)
        wanted = (places * total[-1].astype(score.dtype)).astype(total.dtype)
        return xp.minimum(xp.searchsorted(total, wanted + 1), len(score) - 1)

    return xp.concatenate([sample(score >= 0), sample(score < 0)])
