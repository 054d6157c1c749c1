"""Holding rows out, on the host."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_BLOCK = 2**16


def validation_split(
    favourable: ArrayLike, share: float, key: Array
) -> tuple[np.ndarray, np.ndarray]:
    """Indices to fit on and to validate on, with each label in the same proportion."""
    labels = np.asarray(favourable)
    order = shuffled(key, len(labels))
    held, ordered = np.zeros(len(order), bool), labels[order]
    for label in False, True:
        members = order[ordered == label]
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    if not held.any():
        raise ValueError(
            f"validation={share} holds out none of the {len(order)} rows; raise it, or pass 0 to "
            "choose among models on the training rows"
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def shuffled(key: Array, count: int) -> np.ndarray:
    """`jax.random.permutation(key, count)`, which would compile for each count and sort slowly.

    It sorts by 32 random bits, as often as makes ties unlikely to survive.
    """
    order, places = np.arange(count), np.arange(count, dtype=np.uint64)
    for _ in range(int(np.ceil(3 * np.log(count) / np.log(2**32 - 1)))):
        key, own = jax.random.split(key)
        blocks = [_bits(own, np.uint32(first)) for first in range(0, count, _BLOCK)]
        bits = np.concatenate(blocks, dtype=np.uint64)[:count]
        order = order[np.sort(bits << 32 | places).astype(np.uint32)]
    return order


@jax.jit
def _bits(key: Array, first: Array) -> Array:
    """A block of `jax.random.bits(key, ...)`, which has no way to start part of the way along."""
    places = first + jnp.arange(_BLOCK, dtype=first.dtype)
    words = jax.random.key_data(jax.vmap(jax.random.fold_in, (None, 0))(key, places))
    return words[:, 0] ^ words[:, 1]
