"""Random draws that stay with their rows, however those are divided into blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array


class Luck(NamedTuple):
    """A key, and what has been settled for each row already.

    Attributes:
        key: Draws whatever has not been.
        ids: Each row's place among everybody's; by default, its place here.
        errors: The standard normal error in each feature of its move.
        types: Its index into the population's agents.
    """

    key: Array
    ids: Any = None
    errors: Any = None
    types: Any = None

    def slips(self, features: Array) -> Array:
        if self.errors is not None:
            return self.errors
        return jax.random.normal(self.key, features.shape, features.dtype)

    def whims(self, index: Array, utilities: Array) -> Array:
        """Gumbel noise for one row's options, which turns an argmax into a softmax."""
        place = index if self.ids is None else self.ids[index]
        key = jax.random.fold_in(jax.random.fold_in(self.key, 1), place)
        return jax.random.gumbel(key, utilities.shape, utilities.dtype)


def draws(sampler: Callable[..., Array], key: Array, count: int, dtype: object) -> np.ndarray:
    """`sampler(key, (count,), dtype)` on the host, compiled once for counts within a factor of 2.

    It relies on a longer draw beginning with the shorter one, as JAX's default generator ensures.
    """
    size = max(1 << (count - 1).bit_length(), 1 << 17)
    return np.asarray(_drawn(sampler, key, size, dtype))[:count]


@partial(jax.jit, static_argnums=(0, 2, 3))
def _drawn(sampler: Callable[..., Array], key: Array, size: int, dtype: object) -> Array:
    return sampler(key, (size,), dtype)
