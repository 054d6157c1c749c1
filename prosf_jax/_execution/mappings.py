"""Keeping a long process within the kernel's limit on memory mappings.

On a CPU each compiled program holds hundreds, and XLA crashes when it cannot get another.
"""

import gc
import time
from contextlib import suppress

import jax

from prosf_jax._execution.devices import is_traced

MOST_MAPPINGS = 20_000
"""Linux allows 65,530 by default, and one training against a search can add over 10,000."""

_INTERVAL = 1.0  # Seconds between counts, each of which takes some milliseconds.
_next_count = 0.0  # When it is due, by `time.monotonic`.
_left_after_release = 0


def count_mappings() -> int:
    with suppress(OSError), open("/proc/self/maps", "rb") as file:  # noqa: PTH123
        return file.read().count(b"\n")
    return 0


def release_programs(most: int | None = None) -> None:
    """Drop JAX's compiled programs if there are many. Those still in use are compiled again."""
    global _next_count, _left_after_release
    if time.monotonic() < _next_count or is_traced():
        return
    most = most or MOST_MAPPINGS
    # Mappings that are not JAX's stay, and must not set off a release at every call.
    if count_mappings() > max(most, _left_after_release + most // 2):
        jax.clear_caches()
        gc.collect()
        _left_after_release = count_mappings()
    _next_count = time.monotonic() + _INTERVAL
