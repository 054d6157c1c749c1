"""Minibatches for a run of steps, gathered on the host so that the loop never sees the table.

The loop's program is then the same for any number of rows. All processes draw the same rows, and
each sends only those that it holds to its devices.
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

    The whole minibatch has `size` places. A process keeps its part of them in an array of slots.

    Attributes:
        rows: This process's slots, some of which may be padding.
        places: Each slot's place in the whole minibatch, or `size` if it is padding.
        weights: 0 for padding, and otherwise such that a mean over slots is one over real rows.
        key: For anything else that is random in the step.
    """

    rows: Any
    places: Array
    weights: Array
    key: Array
    size: int = field(metadata=STATIC)

    def at(self, index: Array, step: Array) -> "Minibatch":
        """The minibatch at `index` among several, with the key of this step of training."""
        rows = self.rows.take(index)
        _, key = _step_keys(self.key, step)
        return Minibatch(rows, self.places[index], self.weights[index], key, self.size)

    def whole(self) -> tuple[Any, Array]:
        """The rows of all processes by their places, and which places are filled."""
        slots = jnp.arange(len(self.places), dtype=jnp.int32)
        slot_at = jnp.full(self.size, -1, jnp.int32).at[self.places].set(slots, mode="drop")
        return self.rows.take(jnp.where(slot_at < 0, slot_at[0], slot_at)), slot_at >= 0

    def by_slot(self, values: Array) -> Array:
        """Each slot's entry of an array that has one per place."""
        return values[jnp.minimum(self.places, self.size - 1)]


class BatchSampler:
    """Draws each step's `size` rows with replacement, or takes every row if they fit."""

    def __init__(self, rows: Rows, size: int, most_steps: int, key: Array) -> None:
        self._key = rows.mesh.to_host(key)
        self._size = size
        self._first, self._total = rows.mesh.span(len(rows.x))
        self.steps = int(np.clip(_MOST_ENTRIES // (size * rows.x.shape[1]), 1, most_steps))
        self._num_slots = 0
        self._last_draw: tuple[Rows, Minibatch] | None = None

    def draw(self, rows: Rows, first_step: int) -> Minibatch:
        """The next `steps` minibatches. `rows` are as many as the sampler was made for."""
        if self._size >= self._total and self._last_draw and self._last_draw[0] is rows:
            return self._last_draw[1]
        drawn = _draw_rows(self._key, first_step, self._total, self.steps, self._size)
        places, index = self._fill_slots(np.asarray(drawn) - self._first, rows)
        scale = self._num_slots * rows.mesh.processes / min(self._size, self._total)
        weights = np.where(places < self._size, scale, 0).astype(rows.x.dtype)
        shard = partial(rows.mesh.shard, axis=1)
        taken = rows.map_rows(lambda leaf: shard(np.take(leaf, index, axis=0)))
        minibatches = Minibatch(taken, shard(places), shard(weights), self._key, self._size)
        self._last_draw = rows, minibatches
        return minibatches

    def _fill_slots(self, drawn: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """For each step and slot, its place in the whole minibatch, and its index in `rows`."""
        is_local = (drawn >= 0) & (drawn < len(rows.x))
        width = -(-self._size // rows.mesh.processes)
        if rows.mesh.processes > 1:
            # With room to spare, since a later run of steps that needed more would compile again.
            most = int(rows.mesh.all_gather(is_local.sum(axis=1).max()).max())
            width = self._num_slots if most <= self._num_slots else bucket(most + most // 8, width)
        self._num_slots = width = width + -width % rows.mesh.local_devices
        if is_local.all() and width == self._size:
            return np.broadcast_to(np.arange(width, dtype=np.int32), drawn.shape), drawn
        places = np.argsort(~is_local, axis=1, kind="stable")[:, :width]
        places = np.pad(places, ((0, 0), (0, width - places.shape[1])))
        filled = np.arange(width) < is_local.sum(axis=1, keepdims=True)
        index = np.where(filled, np.take_along_axis(drawn, places, axis=1), 0)
        return np.where(filled, places, self._size).astype(np.int32), index


def _step_keys(key: Array, step: Array) -> Array:
    """One for a step's minibatch, and one for its loss."""
    return jax.random.split(jax.random.fold_in(key, step))


@partial(jax.jit, static_argnames=("steps", "size"))
def _draw_rows(key: Array, first_step: Array, total: Array, steps: int, size: int) -> Array:
    """Each step's indices into the whole table. One of `total` or more is padding."""

    def for_step(step: Array) -> Array:
        drawn = jax.random.randint(_step_keys(key, step)[0], (size,), 0, total)
        return jnp.where(total <= size, jnp.arange(size), drawn)

    return jax.vmap(for_step)(first_step + jnp.arange(steps))
