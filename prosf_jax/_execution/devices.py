"""Sharing rows among devices, and among processes that each hold a part of the table."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from prosf_jax._pytree import AnyArray, PyTree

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

    def all_gather(self, local: AnyArray) -> np.ndarray:
        """Every process's array, stacked. They must agree in shape."""
        local = np.asarray(local)
        if self.processes == 1:
            return local[np.newaxis]
        from jax.experimental.multihost_utils import process_allgather

        # Sent as bytes, since JAX would round double precision; padded, since each size compiles.
        sent = np.zeros(bucket(local.nbytes, 1 << 14), np.uint8)
        sent[: local.nbytes] = np.frombuffer(local.tobytes(), np.uint8)
        received = np.ascontiguousarray(process_allgather(sent)[:, : local.nbytes])
        return received.view(local.dtype).reshape(self.processes, *local.shape)

    def total(self, subtotal: AnyArray) -> np.ndarray:
        return self.all_gather(subtotal).sum(axis=0)

    def span(self, count: int) -> tuple[int, int]:
        """Where this process's `count` rows start in the whole table, and that table's length."""
        if self.processes == 1:
            return 0, count
        counts = self.all_gather(count)
        if not counts.all():
            raise ValueError(
                f"process {np.argmin(counts)} is left with no rows; give it more of the data"
            )
        return int(counts[: jax.process_index()].sum()), int(counts.sum())

    def shard(self, local: np.ndarray, axis: int = 0) -> Array:
        """The array, divided among the devices along `axis`, of which this process has `local`."""
        if not self.devices:
            return jax.device_put(local)
        sharding = NamedSharding(_mesh(self), PartitionSpec(*[None] * axis, _ROWS))
        if self.processes == 1:
            return jax.device_put(local, sharding)
        return jax.make_array_from_process_local_data(sharding, local)

    def to_host(self, tree: T) -> T:
        """`tree`, free of any placement that would clash with the mesh's."""
        return jax.device_get(tree) if self.devices else tree

    def call(self, program: Callable[..., T], *shared: object) -> T:
        """Run a program over the mesh, on arguments that all its devices share."""
        with jax.set_mesh(_mesh(self)) if self.devices else nullcontext():
            return program(*self.to_host(shared))

    def on_each_device(self, function: Callable[[Any, Any], T], shared: PyTree, rows: PyTree) -> T:
        """Inside a program, `function(shared, rows)` on each device's rows, joined on axis 0."""
        if not self.devices:
            return function(shared, rows)
        replicated = PartitionSpec()
        divided = PartitionSpec(_ROWS)
        marked = rows.map_rows(lambda _: _ROWS)  # Only what has an entry per row is divided.
        layout = jax.tree.map(lambda leaf: divided if leaf is _ROWS else replicated, marked)
        on_mesh = partial(jax.shard_map, mesh=_mesh(self), check_vma=False)
        return on_mesh(function, in_specs=(replicated, layout), out_specs=divided)(shared, rows)

    def with_automatic_axes(self, function: Callable[[Array], T], x: AnyArray) -> T:
        """`function(x)`, leaving the layout to the compiler even if `x` is on explicit axes."""
        sharding = jax.typeof(x).sharding if isinstance(x, Array) else None
        if self.devices or sharding is None or not any(sharding.spec):
            return function(x)
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            return jax.sharding.auto_axes(function, out_sharding=PartitionSpec(sharding.spec[0]))(x)

    def means(self, terms: Callable[..., Iterable[Any]], *arguments: object) -> dict[str, Any]:
        """The mean over all rows of each array that `terms(*arguments)` yields with its name.

        It is in NumPy unless it is being traced, so that no number of rows has its own program.
        """
        if is_traced(arguments):
            return {name: term.mean() for name, term in terms(*arguments)}
        sums = {}
        for name, term in terms(*jax.device_get(arguments)):  # One at a time, to bound memory.
            sums[name] = term.sum(dtype=float)
        *totals, count = self.total([*sums.values(), len(term)])
        means = [(total / count).astype(term.dtype) for total in totals]
        return dict(zip(sums, means, strict=True))


ONE_DEVICE = DeviceMesh()


@cache
def _mesh(mesh: DeviceMesh) -> Mesh:
    return Mesh(np.array(mesh.devices), (_ROWS,), axis_types=(jax.sharding.AxisType.Auto,))


def runs_on_host() -> bool:
    """Whether a program made now is sure to run on the CPU. A traced one may be sent elsewhere."""
    return jax.default_backend() == "cpu" and not is_traced()


def is_traced(*trees: object) -> bool:
    """Whether any of their leaves is a tracer, or the call is inside `jit`, where all would be."""
    arrays = [leaf for leaf in jax.tree.leaves(trees) if isinstance(leaf, Array)]
    unwrapped = (jax.random.key_data(leaf) if is_key(leaf) else leaf for leaf in arrays)
    return not all(map(_is_placed, [jax.device_put(0), *unwrapped]))


def call_on_host(name: str, function: Callable[..., T], *arguments: object) -> T:
    """Call something that cannot be traced, or say why not."""
    message = f"{name} runs on the host, so not under jit, vmap or grad, or on devices"
    refuse_traced(message, arguments)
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


def local_rows(array: AnyArray) -> np.ndarray:
    """On the host, the rows of a sharded array that this process holds: all, if it is alone."""
    if not _is_placed(array) or array.is_fully_addressable or array.is_fully_replicated:
        return np.asarray(array)
    shards = [shard for shard in array.addressable_shards if shard.replica_id == 0]
    if not shards or any(shard.data.shape[1:] != array.shape[1:] for shard in shards):
        raise ValueError("an array that spans processes must be sharded by its rows alone")
    shards.sort(key=lambda shard: shard.index[0].start)
    return np.concatenate([shard.data for shard in shards])
