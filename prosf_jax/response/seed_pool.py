"""Other people's rows, which a local search starts from."""

from typing import Any, ClassVar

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
        every, count = table.gather(score), table.count
        index = _evenly_spaced(every, np) if count > SeedPool.SIZE else np.arange(SeedPool.SIZE)
        padding, index = index >= count, np.where(index < count, index, 0)
        centre = np.nan_to_num(table.total(np.nansum(table.x, axis=0, dtype=float)) / count)
        parts = table.fetch(index), np.where(padding, np.nan, every[index]), centre
        return SeedPool(*(jax.device_put(part.astype(table.x.dtype)) for part in parts))


def _evenly_spaced(score: Any, xp: Any) -> Any:  # noqa: ANN401
    """The indices of a pool's rows, half from each side of the boundary. `xp` is NumPy or JAX's."""
    half = SeedPool.SIZE // 2
    places = (xp.arange(half, dtype=score.dtype) + 0.5) / half

    def sample(side: Array) -> Array:
        total = xp.cumsum(side)
        wanted = (places * total[-1].astype(score.dtype)).astype(total.dtype)
        return xp.minimum(xp.searchsorted(total, wanted + 1), len(score) - 1)

    return xp.concatenate([sample(score >= 0), sample(score < 0)])
