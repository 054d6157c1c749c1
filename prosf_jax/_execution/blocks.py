"""Working through a table on the host, in blocks of one size.

A compiled program then serves any number of rows, and only one block need fit on the devices.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from functools import partial
from typing import Any, Self, TypeVar

import jax
import numpy as np
from jax import Array

from prosf_jax._execution.devices import DeviceMesh, is_traced, local_rows
from prosf_jax._pytree import STATIC, AnyArray, ArrayMap, PyTree, record

T = TypeVar("T")

_MOST_ROWS = 8192  # In one device's block.
_LONG_TABLE = 2**18
_MOST_ENTRIES = 2**20
SEARCH_BLOCK = 512
"""The rows in a block where each takes a search."""


def block_size(width: int, chunk: int | None = None, *, rows: int = 0) -> int:
    """How many rows of `width` numbers a block holds: whole chunks, if a search takes chunks.

    Where each takes little work, give the number of `rows`: a long table gets longer blocks.
    """
    if chunk is None:
        most = 8 * _MOST_ROWS if rows >= _LONG_TABLE else _MOST_ROWS
        return int(np.clip(_MOST_ENTRIES // width, 1, most))
    return min(chunk * max(SEARCH_BLOCK // chunk, 1), _MOST_ROWS)


def block_indices(count: int, size: int, until: int = 0) -> Iterator[Any]:
    """Blocks that cover `count` rows, or `until` if that is more, padded with the last row."""
    for start in range(0, max(count, until), size):
        stop = start + size
        yield slice(start, stop) if stop <= count else np.arange(start, stop).clip(max=count - 1)


def join_blocks(results: Iterator[T], order: np.ndarray | slice) -> T:
    """The blocks' results on the host, end to end, and then indexed by `order`."""
    fetched = []
    pending = next(results)
    for result in results:  # One block is computed while the one before it is fetched.
        fetched.append(jax.tree.map(local_rows, pending))
        pending = result
    fetched.append(jax.tree.map(local_rows, pending))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[order], *fetched)


@record
class Rows:
    """This process's part of a table. A subclass adds whatever else goes with the rows."""

    x: Array
    mesh: DeviceMesh = field(metadata=STATIC)

    def map_rows(self, function: ArrayMap) -> Self:
        """With `function` applied to every array that has one entry per row."""
        return replace(self, x=function(self.x))

    def take(self, index: Array | np.ndarray | slice) -> Self:
        return self.map_rows(lambda leaf: leaf[index])

    @property
    def count(self) -> int:
        """The number of rows in the whole table."""
        return self.mesh.span(len(self.x))[1]

    def local_entries(self, values: AnyArray) -> AnyArray:
        """This process's entries of an array over the whole table."""
        first, _ = self.mesh.span(len(self.x))
        return values[first : first + len(self.x)]

    def gather(self, values: AnyArray) -> np.ndarray:
        """The array over the whole table, from each process's entries of it."""
        values = np.asarray(values)
        if self.mesh.processes == 1:
            return values
        counts = self.mesh.all_gather(len(values))
        parts = self.mesh.all_gather(np.resize(values, (counts.max(), *values.shape[1:])))
        return np.concatenate([part[:count] for part, count in zip(parts, counts, strict=True)])

    def total(self, subtotal: AnyArray) -> np.ndarray:
        """A sum over the whole table, from that over this process's rows."""
        return self.mesh.total(subtotal)

    def pick(self, places: np.ndarray) -> Self:
        """This process's part of the rows at these rising places in the whole table."""
        index, is_local = self._locate(places)
        self.mesh.span(int(is_local.sum()))  # Refuses, on every process, to leave one with nothing.
        return self.take(index[is_local])

    def fetch(self, places: np.ndarray) -> np.ndarray:
        """The features at these places in the whole table, whichever process has them."""
        index, is_local = self._locate(places)
        local = self.x[np.where(is_local, index, 0)]
        return self.total(np.where(is_local[:, np.newaxis], local, 0))

    def _locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places in the whole table as indices into this process's rows, and which are valid."""
        index = places - self.mesh.span(len(self.x))[0]
        return index, (index >= 0) & (index < len(self.x))

    def in_blocks(self, function: Callable[[Any, Self], T], model: object) -> T:
        """`function(model, rows)`, whose results have one entry per row, on the host.

        Under a JAX transformation there is no host to go through, and all rows form one block.
        """
        # A function can close over a traced value, which shows only when a result is fetched.
        with suppress(jax.errors.TracerArrayConversionError):
            if not is_traced(model, self):
                order, blocks = self.divide(model)
                return join_blocks((block._run(function, model) for block in blocks), order)
        if self.mesh.devices:
            raise ValueError(
                "devices cannot be used under jit, vmap or grad; shard x and leave devices out"
            )
        return function(model, jax.device_put(self))

    def at_once(self, function: Callable[[Any, Self], T], model: object) -> T:
        """As `in_blocks`, but with JAX arrays for results, and in one piece on one device."""
        if self.mesh.devices and len(self.x):
            return jax.device_put(self.in_blocks(function, model))
        return function(model, self)

    def divide(self, model: PyTree) -> tuple[np.ndarray | slice, Iterator[Self]]:
        """Where each row's results will be among the blocks', and the blocks."""
        return slice(len(self.x)), self.blocks(block_size(self.x.shape[1]))

    def blocks(self, size: int) -> Iterator[Self]:
        """With `size` rows on each device. Every process gets equally many."""
        rows = self.mesh.to_host(self.map_rows(np.asarray))
        longest = int(self.mesh.all_gather(len(self.x)).max())
        for index in block_indices(len(self.x), size * self.mesh.local_devices, longest):
            yield rows.take(index).map_rows(self.mesh.shard)

    def _run(self, function: Callable[[Any, Self], T], model: object) -> T:
        if not self.mesh.devices:
            return function(model, self)
        return self.mesh.call(partial(_sharded, function, self), model)


@partial(jax.jit, static_argnums=0)
def _sharded(function: Callable[[Any, Any], T], block: Rows, model: object) -> T:
    return block.mesh.on_each_device(function, model, block)
