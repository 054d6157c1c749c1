"""Keeping a long process within the kernel's limit on memory mappings."""

import gc
from pathlib import Path

import jax

_MAPPINGS = Path("/proc/self/maps")
_MOST = 25_000  # Linux allows 65,530 by default, and one searched training can add over 10,000.


def release_programs() -> None:
    """Drop JAX's compiled programs if there are many.

    On a CPU each holds hundreds of mappings, and XLA crashes when it cannot get another.
    """
    if _MAPPINGS.exists() and _MAPPINGS.read_bytes().count(b"\n") > _MOST:
        jax.clear_caches()
        gc.collect()
