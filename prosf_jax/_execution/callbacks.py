"""Calling the host from a compiled program."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from prosf_jax._execution.devices import is_traced

R = TypeVar("R")


def call_back(
    function: Callable[..., R], shapes: object, *arguments: object, vmap_method: str
) -> R:
    """`jax.pure_callback`, for a function that uses its arguments only as NumPy arrays.

    On a CPU that would copy them in the threads that run programs, and so wait for ever once every
    one of those is in a callback.
    """
    if not is_traced(arguments):
        return function(*jax.device_get(arguments))
    if jax.default_backend() != "cpu":
        return jax.pure_callback(function, shapes, *arguments, vmap_method=vmap_method)

    def fill(_: object, buffers: object, *inputs: object) -> None:
        results = function(*jax.tree.map(np.asarray, inputs))
        jax.tree.map(lambda buffer, result: np.copyto(np.asarray(buffer), result), buffers, results)

    callback: Any = buffer_callback(fill, shapes, vmap_method=vmap_method)
    return callback(*arguments)
