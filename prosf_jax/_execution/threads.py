"""Sharing work on the host among the cores."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise, starmap
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from prosf_jax._execution.progress import report_step

T = TypeVar("T")
R = TypeVar("R")

_ABANDONED: ContextVar[np.ndarray | None] = ContextVar("abandoned", default=None)


def usable_cores() -> int:
    """Fewer than the machine has, if this process is confined to some of them."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def one_blas_thread() -> AbstractContextManager[object]:
    """For small matrices, or when our own threads fill the cores, which idle ones would hog."""
    return _blas_libraries().limit(limits=1)


@cache
def _blas_libraries() -> ThreadpoolController:
    """NumPy's is among them. Looking is slow, and can deadlock while another thread imports."""
    return ThreadpoolController()


def interruption_flag() -> np.ndarray:
    """For a kernel to watch. Those of a task `in_background` share one."""
    shared = _ABANDONED.get()
    return np.zeros(1, bool) if shared is None else shared


@contextmanager
def in_background(function: Callable[[], R]) -> Iterator[Future[R]]:
    """It runs beside the block, which waits for it. An error or Ctrl-C cuts its searches short."""
    abandoned = np.zeros(1, bool)

    def run() -> R:
        _ABANDONED.set(abandoned)
        return function()

    with one_blas_thread(), ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(run)
            yield future
            wait([future])
        except BaseException:
            abandoned.fill(True)
            raise


def map_threads(
    function: Callable[[T], R],
    items: Collection[T],
    interrupted: np.ndarray | None = None,
    most: int = 256,
) -> list[R]:
    """In order, on every core. An error or Ctrl-C cancels what has not begun, and sets the flag."""
    pool = ThreadPoolExecutor(min(usable_cores(), most))
    results = []
    try:
        for result in pool.map(function, items):
            if interruption_flag()[0]:
                raise CancelledError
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
    sizes: tuple[int, int],
    interrupted: np.ndarray | None = None,
) -> tuple[np.ndarray, ...]:
    """The arrays that `function` gives for `count` rows, from blocks on every core.

    The blocks shrink towards the lesser of two `sizes`, so that the cores finish together.
    """
    ends = [0]
    while ends[-1] < count:
        ends.append(ends[-1] + int(np.clip((count - ends[-1]) / (2 * usable_cores()), *sizes)))
    results = [function(slice(0))]  # A kernel is compiled in this thread, which Ctrl-C reaches.
    results += map_threads(function, list(starmap(slice, pairwise(ends))), interrupted)
    return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))
