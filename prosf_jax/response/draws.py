"""Random draws that stay with their rows, however those are divided into blocks."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

_normal = jax.jit(jax.random.normal, static_argnums=(1, 2))


class RandomDraws(NamedTuple):
    """A key, and what has been settled for each row already.

    Attributes:
        key: Draws whatever has not been.
        places: Each row's place among everybody's; by default, its place here.
        errors: The standard normal error in each feature of its move.
        types: Its index into the population's agents.
    """

    key: Array
    places: Any = None
    errors: Any = None
    types: Any = None

    def move_errors(self, features: Array) -> Array:
        if self.errors is not None:
            return self.errors
        return jax.random.normal(self.key, features.shape, features.dtype)

    def gumbel_noise(self, index: Array, utilities: Array) -> Array:
        """Gumbel noise for one row's options, which turns an argmax into a softmax."""
        place = index if self.places is None else self.places[index]
        key = jax.random.fold_in(jax.random.fold_in(self.key, 1), place)
        return jax.random.gumbel(key, utilities.shape, utilities.dtype)


def normal_rows(key: Array, count: int, like: Array) -> np.ndarray:
    """What `move_errors` would draw for this many rows, compiled once for each doubling.

    It relies on a longer draw beginning with the shorter one, as JAX's default generator ensures.
    """
    width = like.shape[1]
    size = max(1 << (count * width - 1).bit_length(), 1 << 17)
    return np.asarray(_normal(key, (size,), like.dtype))[: count * width].reshape(count, width)
