"""Holding rows out, sampling them and averaging over them, on the host."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._labels import stratified
from prosf_jax.learning.coordinates import Total

_BLOCK = 2**16


def validation_split(
    favourable: ArrayLike, share: float, key: Array
) -> tuple[np.ndarray, np.ndarray]:
    """Indices to fit on and to validate on, with each label in the same proportion."""
    labels = np.asarray(favourable)
    order = shuffled(key, len(labels))

    def quota(count: int) -> int:
        return min(round(share * count), count - 1)  # One is left to fit on.

    held = stratified(order, labels, np.ones(len(order), np.int8), quota)
    if not held.any():
        raise ValueError(
            f"validation={share} holds out none of the {len(order)} rows; raise it, or pass 0 to "
            "choose among models on the training rows"
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def weighted_mean(values: np.ndarray, weight: ArrayLike, total: Total = np.asarray) -> float:
    """Over the rows of all processes. Only rows that are held out can be left with no weight."""
    weights = np.asarray(weight, float)
    weighted_sum, total_weight = total([weights @ values, weights.sum()])
    if total_weight == 0:
        raise ValueError("sample_weight is 0 for every validation row; pass validation=0")
    return float(weighted_sum / total_weight)


def mean_accuracy(right: np.ndarray, weight: ArrayLike, total: Total = np.asarray) -> float:
    """In single precision, so that rounding in the sum over the table cannot break a tie."""
    return float(np.float32(weighted_mean(right, weight, total)))


def sample_rows(total: int, most: int) -> np.ndarray:
    """At most so many rows of a table, in order, and the same on every run."""
    return np.sort(np.random.default_rng(0).choice(total, min(total, most), replace=False))


def shuffled(key: Array, count: int) -> np.ndarray:
    """`jax.random.permutation(key, count)`, which would compile for each count and sort slowly.

    Like JAX, it sorts by 32 random bits, and repeats that until ties are unlikely to remain.
    """
    order = np.arange(count)
    for _ in range(int(np.ceil(3 * np.log(count) / np.log(2**32 - 1)))):
        key, subkey = jax.random.split(key)
        blocks = [_bits(subkey, np.uint32(first)) for first in range(0, count, _BLOCK)]
        bits = np.concatenate(blocks, dtype=np.uint64)[:count]
        # With each index in the low half of a word, a plain sort is a quick and stable argsort.
        order = order[np.sort(bits << 32 | np.arange(count, dtype=np.uint64)).astype(np.uint32)]
    return order


@jax.jit
def _bits(key: Array, first: Array) -> Array:
    """A block of `jax.random.bits(key, ...)`, which has no way to start part of the way along."""
    places = first + jnp.arange(_BLOCK, dtype=first.dtype)
    words = jax.random.key_data(jax.vmap(jax.random.fold_in, (None, 0))(key, places))
    return words[:, 0] ^ words[:, 1]
