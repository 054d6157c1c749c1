"""Work on the host: calling it from a compiled program, and sharing it among the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import cpu_count
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

T = TypeVar("T")
R = TypeVar("R")


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """In order, on every core. An error or an interrupt cancels what has not yet begun."""
    pool = ThreadPoolExecutor(cpu_count())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def map_blocks(
    function: Callable[[slice], tuple[np.ndarray, ...]], count: int, size: int
) -> tuple[np.ndarray, ...]:
    """The arrays that `function` gives for `count` rows, from blocks of `size` on every core."""
    if count <= size:
        return function(slice(None))
    blocks = map_threads(function, [slice(first, first + size) for first in range(0, count, size)])
    return tuple(np.concatenate(parts) for parts in zip(*blocks, strict=True))


def call_back(
    function: Callable[..., R], shapes: object, *arguments: object, vmap_method: str
) -> R:
    """`jax.pure_callback`, for a function that uses its arguments only as NumPy arrays.

    On a CPU that would copy them in the threads that run programs, and so wait for ever once every
    one of those is in a callback.
    """
    if jax.default_backend() != "cpu":
        return jax.pure_callback(function, shapes, *arguments, vmap_method=vmap_method)

    def fill(_: object, buffers: object, *inputs: object) -> None:
        results = function(*jax.tree.map(np.asarray, inputs))
        jax.tree.map(lambda buffer, result: np.copyto(np.asarray(buffer), result), buffers, results)

    callback: Any = buffer_callback(fill, shapes, vmap_method=vmap_method)
    return callback(*arguments)
