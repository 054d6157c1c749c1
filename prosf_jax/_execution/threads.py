"""Work on the host: calling it from a compiled program, and sharing it among the cores."""

import os
import sys
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from prosf_jax._execution.progress import report_step

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """Fewer than the machine has, if this process is confined to some of them."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def map_threads(
    function: Callable[[T], R], items: Collection[T], interrupted: np.ndarray | None = None
) -> list[R]:
    """In order, on every core. An error or Ctrl-C cancels what has not begun, and sets the flag."""
    pool = ThreadPoolExecutor(usable_cores())
    results = []
    try:
        for result in pool.map(function, items):
            results.append(result)
            report_step(len(results) / len(items))
    except BaseException:
        if interrupted is not None:
            interrupted.fill(True)
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def map_blocks(
    function: Callable[[slice], tuple[np.ndarray, ...]],
    count: int,
    size: int,
    interrupted: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The arrays that `function` gives for `count` rows, from blocks of `size` on every core."""
    results = [function(slice(0))]  # A kernel is compiled in this thread, which Ctrl-C reaches.
    blocks = [slice(first, first + size) for first in range(0, count, size)]
    results += map_threads(function, blocks, interrupted)
    return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))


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
