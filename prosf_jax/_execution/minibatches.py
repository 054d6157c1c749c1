"""Minibatches for a run of steps, gathered on the host so that the loop never sees the table.

The loop's program is then the same for any number of rows. All processes draw the same places, and
each sends only its own rows to its own devices.
"""

from dataclasses import field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.blocks import Rows
from prosf_jax._execution.devices import bucket
from prosf_jax._pytree import STATIC, record

_MOST_ENTRIES = 2**23  # In the features of one run of steps.


@record
class Minibatch:
    """The rows of one step, or with a leading axis those of several.

    Attributes:
        rows: This process's slots, some of which may be padding.
        places: Each slot's place in the whole minibatch, or `size` if it is padding.
        weights: 0 for padding, and otherwise such that a mean over slots is one over real rows.
        key: For anything else that is random in the step.
        size: The number of places.
    """

    rows: Any
    places: Array
    weights: Array
    key: Array
    size: int = field(metadata=STATIC)

    def at(self, index: Array, step: Array) -> "Minibatch":
        """One of several, which is that of this step of training."""
        own = self.rows.take(index), self.places[index], self.weights[index]
        return Minibatch(*own, _keys(self.key, step)[1], self.size)

    def whole(self) -> tuple[Any, Array]:
        """The rows of all processes by their places, and which places are filled."""
        slots = jnp.arange(len(self.places), dtype=jnp.int32)
        order = jnp.full(self.size, -1, jnp.int32).at[self.places].set(slots, mode="drop")
        return self.rows.take(jnp.where(order < 0, order[0], order)), order >= 0

    def own(self, values: Array) -> Array:
        """Each slot's entry of an array over the places."""
        return values[jnp.minimum(self.places, self.size - 1)]


class BatchSampler:
    """Draws each step's `size` rows with replacement, or takes every row if they fit."""

    def __init__(self, rows: Rows, size: int, most_steps: int, key: Array) -> None:
        self._key, self._mesh, self._size = rows.mesh.to_host(key), rows.mesh, size
        self._first, self._total = rows.mesh.span(len(rows.x))
        self.steps = int(np.clip(_MOST_ENTRIES // (size * rows.x.shape[1]), 1, most_steps))
        self._width = 0
        self._kept: tuple[Rows, Minibatch] | None = None

    def draw(self, rows: Rows, first_step: int) -> Minibatch:
        """The next `steps` minibatches. `rows` are as many as the sampler was made for."""
        if self._size >= self._total and self._kept is not None and self._kept[0] is rows:
            return self._kept[1]
        drawn = np.asarray(_places(self._key, first_step, self._total, self.steps, self._size))
        places, index = self._own(drawn - self._first, len(rows.x))
        scale = index.shape[1] * self._mesh.processes / min(self._size, self._total)
        weights = np.where(places < self._size, scale, 0).astype(rows.x.dtype)
        shard = partial(self._mesh.shard, axis=1)
        taken = rows.map_rows(lambda leaf: shard(np.take(leaf, index, axis=0)))
        self._kept = rows, Minibatch(taken, shard(places), shard(weights), self._key, self._size)
        return self._kept[1]

    def _own(self, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each step and slot here, its place in the whole batch, and the row that fills it."""
        mesh, mine = self._mesh, (places >= 0) & (places < count)
        width = -(-self._size // mesh.processes)
        if mesh.processes > 1:
            # With room to spare, since a later run of steps that needed more would compile again.
            most = int(mesh.all_gather(mine.sum(axis=1).max()).max())
            width = self._width if most <= self._width else bucket(most + most // 8, width)
        self._width = width = width + -width % mesh.local_devices
        if mine.all() and width == places.shape[1]:
            return np.broadcast_to(np.arange(width, dtype=np.int32), places.shape), places
        slots = np.argsort(~mine, axis=1, kind="stable")[:, :width]
        slots = np.pad(slots, ((0, 0), (0, width - slots.shape[1])))
        real = np.arange(width) < mine.sum(axis=1, keepdims=True)
        index = np.where(real, np.take_along_axis(places, slots, axis=1), 0)
        return np.where(real, slots, self._size).astype(np.int32), index


def _keys(key: Array, step: Array) -> Array:
    """One for a step's batch, and one for its loss."""
    return jax.random.split(jax.random.fold_in(key, step))


@partial(jax.jit, static_argnums=(3, 4))
def _places(key: Array, first: Array, total: Array, steps: int, size: int) -> Array:
    """Each step's rows among everybody's. A place of `total` or more is padding."""

    def one(step: Array) -> Array:
        drawn = jax.random.randint(_keys(key, step)[0], (size,), 0, total)
        return jnp.where(total <= size, jnp.arange(size), drawn)

    return jax.vmap(one)(first + jnp.arange(steps))
