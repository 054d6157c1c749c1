"""Work on the host: calling it from a compiled program, and sharing it among the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import cpu_count
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

_PARTS_PER_CORE = 4  # More than one, since some rows take far longer than others.


def share_out(work: Callable[[np.ndarray], None], rows: np.ndarray) -> None:
    """Call `work` on parts of these row numbers, on every core."""
    cores = cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(work, np.array_split(rows, _PARTS_PER_CORE * cores)))


def call_back(
    function: Callable[..., Any], results: object, *arguments: object, vmap_method: str
) -> Any:  # noqa: ANN401
    """`jax.pure_callback`, for a function that uses its arguments only as NumPy arrays.

    On a CPU that would copy them in the threads that run programs, and so wait for ever once every
    one of those is in a callback.
    """
    if jax.default_backend() != "cpu":
        return jax.pure_callback(function, results, *arguments, vmap_method=vmap_method)

    def fill(_: object, buffers: object, *given: object) -> None:
        found = function(*jax.tree.map(np.asarray, given))
        jax.tree.map(lambda buffer, own: np.copyto(np.asarray(buffer), own), buffers, found)

    return buffer_callback(fill, results, vmap_method=vmap_method)(*arguments)
