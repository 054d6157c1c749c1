"""Sharing rows among devices, and among processes that each hold their own."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")
Devices = Sequence[Any]
"""JAX devices, as `jax.devices()` gives."""

_ROWS = "rows"


def bucket(count: int, least: int) -> int:
    """A size to pad to, which nearby counts share. It adds at most a quarter beyond `least`."""
    grain = 1 << max(count.bit_length() - 3, 0)
    return max(count + -count % grain, least)


@dataclass(frozen=True)
class DeviceMesh:
    """The devices that share the rows; with none, JAX's default device has them all.

    The rows of all processes count as one table, in the order of the processes. Every process must
    make the same calls in the same order.
    """

    devices: tuple[Any, ...] = ()

    @classmethod
    def of(cls, devices: Devices | None, x: object = None, *others: object) -> "DeviceMesh":
        """These devices, or else those that `x` is sharded over, unless `others` are traced."""
        if devices is None:
            if not isinstance(x, Array) or is_traced(x, others) or x.is_fully_replicated:
                return cls()
            devices = list(x.sharding.device_set)
        listed = list(devices) if isinstance(devices, Sequence | np.ndarray) else []
        if not listed or not all(isinstance(device, jax.Device) for device in listed):
            raise TypeError(f"devices must be a list such as jax.devices(); got {devices!r}")
        mesh = cls(tuple(sorted(set(listed), key=lambda d: (d.process_index, d.id))))
        counts = np.bincount([d.process_index for d in mesh.devices], minlength=jax.process_count())
        if counts[jax.process_index()] < len(mesh.devices) and len(set(counts)) > 1:
            raise ValueError(
                "devices must all be this process's, or be equally many of every process's; the "
                f"processes have {counts.tolist()} of them"
            )
        return mesh

    @property
    def processes(self) -> int:
        return len({device.process_index for device in self.devices}) or 1

    @property
    def local_devices(self) -> int:
        """How many of the devices are this process's."""
        return len(self.devices) // self.processes or 1

    def all_gather(self, own: Any) -> np.ndarray:  # noqa: ANN401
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
        return self.all_gather(own).sum(axis=0)

    def span(self, count: int) -> tuple[int, int]:
        """The place of this process's first row among everybody's, and how many there are."""
        counts = self.all_gather(count)
        if self.processes == 1:
            return 0, count
        if not counts.all():
            raise ValueError(
                f"process {np.argmin(counts)} is left with no rows; give it more of the data"
            )
        return int(counts[: jax.process_index()].sum()), int(counts.sum())

    def shard(self, own: np.ndarray, axis: int = 0) -> Array:
        """This process's part of an array whose `axis` is divided among the devices."""
        if not self.devices:
            return jax.device_put(own)
        sharding = NamedSharding(_mesh(self), PartitionSpec(*[None] * axis, _ROWS))
        if self.processes == 1:
            return jax.device_put(own, sharding)
        return jax.make_array_from_process_local_data(sharding, own)

    def to_host(self, tree: T) -> T:
        """`tree`, free of any placement that would clash with the mesh's."""
        return jax.device_get(tree) if self.devices else tree

    def call(self, program: Callable[..., T], *shared: object) -> T:
        """Run a program over the mesh, on arguments that all its devices share."""
        with jax.set_mesh(_mesh(self)) if self.devices else nullcontext():
            return program(*self.to_host(shared))

    def shard_map(
        self, function: Callable[[Any, Any], T], shared: object, rows: object, map_rows: Callable
    ) -> T:
        """`function(shared, rows)` on each device, dividing the leaves that `map_rows` reaches."""
        if not self.devices:
            return function(shared, rows)
        everywhere, divided = PartitionSpec(), PartitionSpec(_ROWS)
        marked = map_rows(lambda _: _ROWS)
        layout = jax.tree.map(lambda leaf: divided if leaf is _ROWS else everywhere, marked)
        specs: dict[str, Any] = {"in_specs": (everywhere, layout), "out_specs": divided}
        return jax.shard_map(function, mesh=_mesh(self), check_vma=False, **specs)(shared, rows)

    def with_automatic_axes(self, function: Callable[[Array], T], x: Any) -> T:  # noqa: ANN401
        """`function(x)`, leaving the layout to the compiler even if `x` is on explicit axes."""
        sharding = jax.typeof(x).sharding if isinstance(x, Array) else None
        if self.devices or sharding is None or not any(sharding.spec):
            return function(x)
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            return jax.sharding.auto_axes(function, out_sharding=PartitionSpec(sharding.spec[0]))(x)

    def means(self, terms: Callable[..., Iterable[Any]], *arguments: object) -> list[Any]:
        """The mean over all rows of each of `terms(*arguments)`.

        It is in NumPy unless it is being traced, so that no number of rows has its own program.
        """
        if is_traced(arguments):
            return [term.mean() for term in terms(*arguments)]
        sums = []
        for term in terms(*jax.device_get(arguments)):
            sums.append(term.sum(dtype=float))
        *totals, count = self.total([*sums, len(term)])
        return [(total / count).astype(term.dtype) for total in totals]


ONE_DEVICE = DeviceMesh()


@cache
def _mesh(mesh: DeviceMesh) -> Mesh:
    return Mesh(np.array(mesh.devices), (_ROWS,), axis_types=(jax.sharding.AxisType.Auto,))


def runs_on_host() -> bool:
    """Whether a program made now is sure to run on the CPU. A traced one may be sent elsewhere."""
    return jax.default_backend() == "cpu" and not is_traced()


def is_traced(*trees: object) -> bool:
    """Whether a JAX transformation is following any of their leaves, or is staging all work out."""
    arrays = [leaf for leaf in jax.tree.leaves(trees) if isinstance(leaf, Array)]
    plain = (jax.random.key_data(leaf) if is_key(leaf) else leaf for leaf in arrays)
    return not all(map(_is_placed, [jax.device_put(0), *plain]))


def call_on_host(name: str, function: Callable[..., T], *arguments: object) -> T:
    """Call something that cannot be traced, or say why not."""
    refuse_traced(
        f"{name} runs on the host, so not under jit, vmap or grad, or on devices", arguments
    )
    return function(*arguments)


def refuse_traced(message: str, *arguments: object) -> None:
    if is_traced(arguments):
        raise ValueError(message)


def outside_trace() -> AbstractContextManager[None]:
    """A context in which work on known values is done at once, even inside `jit`."""
    return jax.ensure_compile_time_eval() if is_traced() else nullcontext()


def is_key(array: Array) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def _is_placed(array: object) -> bool:
    """Whether it is on devices, and not on the host or being traced."""
    return type(array) is _placed_type()


@cache
def _placed_type() -> type:
    with jax.ensure_compile_time_eval():
        return type(jax.device_put(0))


def own_rows(array: Any) -> np.ndarray:  # noqa: ANN401
    """On the host, the rows of a sharded array that this process holds: all, if it is alone."""
    if not _is_placed(array) or array.is_fully_addressable or array.is_fully_replicated:
        return np.asarray(array)
    shards = [shard for shard in array.addressable_shards if shard.replica_id == 0]
    if not shards or any(shard.data.shape[1:] != array.shape[1:] for shard in shards):
        raise ValueError("an array that spans processes must be sharded by its rows alone")
    shards.sort(key=lambda shard: shard.index[0].start)
    return np.concatenate([shard.data for shard in shards])
