"""JAX's persistent compilation cache, which only a program's entry point may turn on."""

import jax

from prosf_jax.data.files import cache_folder


def remember_compilations() -> None:
    """Keep compiled programs between runs, unless JAX has been given a cache of its own."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # A read-only home only makes the next run slower.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
