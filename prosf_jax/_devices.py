"""Sharing rows among devices, and among processes that each hold their own."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, Self, TypeVar

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")
Devices = Sequence[Any]
"""JAX devices, as `jax.devices()` gives."""

_ROWS = "rows"


class Rowed(Protocol):
    """A pytree that knows which of its leaves have one entry per row."""

    def map_rows(self, function: Callable[[Any], Any]) -> Self: ...


def bucket(count: int, least: int) -> int:
    """A size to pad to, which nearby counts share. It adds at most a quarter beyond `least`."""
    grain = 1 << max(count.bit_length() - 3, 0)
    return max(count + -count % grain, least)


@dataclass(frozen=True)
class Team:
    """The devices that share the rows; with none, JAX's default device has them all.

    The rows of all processes count as one table, in the order of the processes. Every process must
    make the same calls in the same order.
    """

    devices: tuple[Any, ...] = ()

    @classmethod
    def of(cls, devices: Devices | None, x: object = None) -> "Team":
        """These devices, or else those that `x` is sharded over."""
        if devices is None:
            if not isinstance(x, Array) or not is_placed(x) or x.is_fully_replicated:
                return cls()
            devices = list(x.sharding.device_set)
        listed = list(devices) if isinstance(devices, Sequence | np.ndarray) else []
        if not listed or not all(isinstance(device, jax.Device) for device in listed):
            raise TypeError(f"devices must be a list such as jax.devices(); got {devices!r}")
        team = cls(tuple(sorted(set(listed), key=lambda d: (d.process_index, d.id))))
        counts = np.bincount([d.process_index for d in team.devices], minlength=jax.process_count())
        if counts[jax.process_index()] < len(team.devices) and len(set(counts)) > 1:
            raise ValueError(
                "devices must all be this process's, or be equally many of every process's; the "
                f"processes have {counts.tolist()} of them"
            )
        return team

    @property
    def processes(self) -> int:
        return len({device.process_index for device in self.devices}) or 1

    @property
    def local(self) -> int:
        """How many of the devices are this process's."""
        return len(self.devices) // self.processes or 1

    def each(self, own: np.ndarray) -> np.ndarray:
        """Every process's array, stacked. They must agree in shape."""
        own = np.asarray(own)
        if self.processes == 1:
            return own[np.newaxis]
        from jax.experimental.multihost_utils import process_allgather

        # Sent as bytes, since JAX would round double precision; padded, since each size compiles.
        sent = np.zeros(bucket(own.nbytes, 1 << 14), np.uint8)
        sent[: own.nbytes] = np.frombuffer(own.tobytes(), np.uint8)
        received = np.ascontiguousarray(process_allgather(sent)[:, : own.nbytes])
        return received.view(own.dtype).reshape(self.processes, *own.shape)

    def total(self, own: Any) -> np.ndarray:  # noqa: ANN401
        return self.each(own).sum(axis=0)

    def span(self, count: int) -> tuple[int, int]:
        """The place of this process's first row among everybody's, and how many there are."""
        counts = self.each(np.asarray(count))
        if self.processes == 1:
            return 0, count
        if not counts.all():
            raise ValueError(
                f"process {np.argmin(counts)} is left with no rows; give it more of the data"
            )
        return int(counts[: jax.process_index()].sum()), int(counts.sum())

    def joined(self, own: np.ndarray) -> np.ndarray:
        """Every process's entries, one after the other."""
        if self.processes == 1:
            return np.asarray(own)
        counts = self.each(np.asarray(len(own)))
        parts = self.each(np.resize(own, (counts.max(), *own.shape[1:])))
        return np.concatenate([part[:count] for part, count in zip(parts, counts, strict=True)])

    def place(self, own: np.ndarray, axis: int = 0) -> Array:
        """This process's part of an array whose `axis` is divided among the devices."""
        if not self.devices:
            return jax.device_put(own)
        sharding = NamedSharding(_mesh(self), PartitionSpec(*[None] * axis, _ROWS))
        if self.processes == 1:
            return jax.device_put(own, sharding)
        return jax.make_array_from_process_local_data(sharding, own)

    def share(self, tree: T) -> T:
        """`tree` on the host, free of any placement that would clash with the team's."""
        return jax.device_get(tree) if self.devices else tree

    def working(self) -> AbstractContextManager[object]:
        return jax.set_mesh(_mesh(self)) if self.devices else nullcontext()

    def spread(self, function: Callable[[Any, Any], T], shared: object, rows: Rowed) -> T:
        """`function(shared, rows)` on each device's rows. Its results are joined on axis 0."""
        if not self.devices:
            return function(shared, rows)
        everywhere, divided = PartitionSpec(), PartitionSpec(_ROWS)
        marked = rows.map_rows(lambda _: _ROWS)
        layout = jax.tree.map(lambda leaf: divided if leaf is _ROWS else everywhere, marked)
        return jax.shard_map(
            function,
            mesh=_mesh(self),
            in_specs=(everywhere, layout),
            out_specs=divided,
            check_vma=False,
        )(shared, rows)


@cache
def _mesh(team: Team) -> Mesh:
    return Mesh(np.array(team.devices), (_ROWS,), axis_types=(jax.sharding.AxisType.Auto,))


def with_automatic_axes(function: Callable[[Array], T], x: Any) -> T:  # noqa: ANN401
    """`function(x)`, leaving the layout to the compiler even if `x` is on explicit mesh axes."""
    sharding = jax.typeof(x).sharding if isinstance(x, Array) else None
    if sharding is None or not any(sharding.spec):
        return function(x)
    with jax.sharding.use_abstract_mesh(sharding.mesh):
        return jax.sharding.auto_axes(function, out_sharding=PartitionSpec(sharding.spec[0]))(x)


def is_placed(array: object) -> bool:
    """Whether it is on devices, and not on the host or being traced."""
    return type(array) is _placed_type()


@cache
def _placed_type() -> type:
    with jax.ensure_compile_time_eval():
        return type(jax.device_put(0))


def own_rows(array: Any) -> np.ndarray:  # noqa: ANN401
    """On the host, the rows of a sharded array that this process holds: all, if it is alone."""
    if not is_placed(array) or array.is_fully_addressable or array.is_fully_replicated:
        return np.asarray(array)
    shards = [shard for shard in array.addressable_shards if shard.replica_id == 0]
    if not shards or any(shard.data.shape[1:] != array.shape[1:] for shard in shards):
        raise ValueError("an array that spans processes must be sharded by its rows alone")
    shards.sort(key=lambda shard: shard.index[0].start)
    return np.concatenate([shard.data for shard in shards])
