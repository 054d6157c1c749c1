"""Batches for a stretch of steps, gathered on the host so that the loop never sees the table.

The loop's program is then the same for any number of rows. All processes draw the same places, and
each sends only its own rows to its own devices; padding has a weight of zero.
"""

from dataclasses import field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._devices import bucket
from prosf_jax._pytree import STATIC, record
from prosf_jax.learning.sample import Sample
from prosf_jax.models.personal import scores
from prosf_jax.response.geometry import Model
from prosf_jax.response.luck import Luck
from prosf_jax.response.search.seeds import Bank

_MOST_ENTRIES = 2**23  # In the features of one stretch.
_LEAST_WHOLE = 1024  # A batch of all the rows is padded to at least this many.


@record
class Batch:
    """A step's rows, whose `luck.ids` are their places in a batch of `size`, or more if padding."""

    rows: Sample
    size: int = field(metadata=STATIC)

    def briefed(self, model: Model) -> Sample:
        """With a search's seeds taken from the whole batch, before devices see only their parts."""
        rows = self.rows
        if not (rows.alone and rows.game.is_searched(model, rows.x.shape[1])):
            return rows
        assert rows.luck is not None
        slots = jnp.arange(len(rows.x), dtype=jnp.int32)
        order = jnp.full(self.size, -1, jnp.int32).at[rows.luck.ids].set(slots, mode="drop")
        x = rows.x[jnp.where(order < 0, order[0], order)]
        bank = Bank.of(x, jnp.where(order < 0, jnp.nan, scores(model, x)))
        return replace(rows, game=replace(rows.game, bank=jax.lax.stop_gradient(bank)))


@record
class Batches(Batch):
    """As `Batch`, with a leading axis of steps."""

    def at(self, index: Array, step: Array) -> Batch:
        rows = self.rows.take(index)
        assert rows.luck is not None
        luck = rows.luck._replace(key=_keys(rows.luck.key, step)[1])
        if rows.game.population.move_noise is not None:
            errors = jax.random.normal(luck.key, (self.size, rows.x.shape[-1]), rows.x.dtype)
            luck = luck._replace(errors=errors[jnp.minimum(luck.ids, self.size - 1)])
        return Batch(replace(rows, luck=luck), self.size)


class Feed:
    """Draws each step's batch with replacement, or takes every row if they fit in one."""

    def __init__(self, sample: Sample, batch_size: int | None, most_steps: int, key: Array) -> None:
        self._key, self._team = sample.team.share(key), sample.team
        self._first, self._total = sample.team.span(len(sample.x))
        self._whole = batch_size is None or batch_size >= self._total
        enough = bucket(self._total, _LEAST_WHOLE) if sample.alone else self._total
        self._size = min(batch_size or enough, enough)
        self.stretch = int(
            np.clip(_MOST_ENTRIES // (self._size * sample.x.shape[1]), 1, most_steps)
        )
        self._width = 0
        self._kept: tuple[Sample, Batches] | None = None

    def batches(self, sample: Sample, step: int) -> Batches:
        """Of `stretch` steps from this one. `sample` has the rows that the feed was made for."""
        if self._whole and self._kept is not None and self._kept[0] is sample:
            return self._kept[1]
        places = np.asarray(_places(self._key, step, self._total, self.stretch, self._size))
        ids, index = self._own(places - self._first, len(sample.x))
        rows = sample.map_rows(lambda leaf: np.take(leaf, index, axis=0))
        # Losses are means over all slots, so the real rows make up for the padding.
        scale = index.shape[1] * self._team.processes / min(self._size, self._total)
        weight: Any = np.where(ids < self._size, scale * rows.weight, 0).astype(rows.x.dtype)
        rows = replace(rows, weight=weight, luck=Luck(self._key, ids))
        self._kept = sample, Batches(rows.map_rows(partial(self._team.place, axis=1)), self._size)
        return self._kept[1]

    def _own(self, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each step and slot here, its place in the whole batch, and the row that fills it."""
        team, mine = self._team, (places >= 0) & (places < count)
        width = -(-self._size // team.processes)
        if team.processes > 1:
            # With room to spare, since a later stretch that needed more would compile again.
            most = int(team.each(mine.sum(axis=1).max()).max())
            width = self._width if most <= self._width else bucket(most + most // 8, width)
        self._width = width = width + -width % team.local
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
