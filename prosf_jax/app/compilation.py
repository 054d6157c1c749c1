"""Global settings that shorten compilation, which only a program's entry point may change."""

import atexit
import gc
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

_UNREADABLE = "Error reading persistent compilation cache entry"


def fast_compile_flags(level: int) -> str:
    """For `XLA_FLAGS`. Level 1 halves the time to compile, and 0 quarters it but runs slowly."""
    flags = f"--xla_backend_optimization_level={level}"
    if version("jaxlib").startswith("0.10."):  # A later one would abort at this flag.
        flags += " --xla_cpu_use_fusion_emitters=false"
    return flags


def use_fast_compile() -> None:
    """Trade speed of running for speed of compiling, unless JAX is loaded or has flags already."""
    if "jax" in sys.modules or "XLA_FLAGS" in os.environ:
        return
    os.environ["XLA_FLAGS"] = fast_compile_flags(1)
    gc.set_threshold(1_000_000)  # Importing and tracing make many objects, and free few.
    atexit.register(gc.freeze)  # Looking through them all once more would delay the exit.


def use_compilation_cache() -> None:
    """Keep compiled programs between runs, unless JAX has been given a cache of its own."""
    import jax

    from prosf_jax.data.named.files import cache_folder
    from prosf_jax.report.html import keep_compiled_templates

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # A read-only home only makes the next run slower.
    keep_compiled_templates(folder)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    warnings.filterwarnings("always", _UNREADABLE)
    warnings.showwarning = partial(_discard_or_show, folder, warnings.showwarning)


def _discard_or_show(
    folder: Path, show: Callable[..., None], message: object, *details: object
) -> None:
    """JAX compiles a program whose entry is damaged, but stores it only if that entry is gone."""
    found = re.match(_UNREADABLE + r" for '([^'/*?\[]+)'", str(message))
    if found is None:
        show(message, *details)
        return
    for entry in folder.glob(f"{found[1]}-*"):
        with suppress(OSError):
            entry.unlink()
