import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from prosf_jax._execution import mappings
from prosf_jax.app.compilation import fast_compile_flags

jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Each worker has one core, so a program gains nothing by being compiled in pieces.
SHORTCUTS = "--xla_llvm_disable_expensive_passes", "--xla_cpu_parallel_codegen_split_count=1"
NO_HINTS = [  # Only the optimiser reads them.
    f"--xla_llvm_enable_{kind}_metadata=false"
    for kind in ("alias_scope", "noalias", "invariant_load")
]


def pytest_addoption(parser):
    parser.addoption("--fast-compile", action="store_true", help="turn XLA's optimiser off")
    parser.addoption("--light-compile", action="store_true", help="optimise as the commands do")


def pytest_configure(config):
    """Most of the time goes to tracing and compiling. Settings go to subprocesses too."""
    if config.getoption("--fast-compile"):
        os.environ["XLA_FLAGS"] = " ".join([fast_compile_flags(0), *SHORTCUTS, *NO_HINTS])
    elif config.getoption("--light-compile"):
        os.environ["XLA_FLAGS"] = " ".join([fast_compile_flags(1), *SHORTCUTS])
    shared = {
        "jax_compilation_cache_dir": str(config.cache.mkdir("compiled")),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
        "jax_traceback_in_locations_limit": 0,
    }
    for name, value in shared.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    gc.set_threshold(200_000, 50, 100)  # Tracing makes many objects, and frees few.


def pytest_sessionfinish():
    gc.collect()
    gc.freeze()  # Otherwise pytest and Python look through every traced program several times more.


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep out of the user's cache of data sets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROSF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def room_for_programs(monkeypatch):
    """Programs are released between tests and late, since tracing them again is slow."""
    mappings.release_programs(35_000)
    monkeypatch.setattr(mappings, "MOST_MAPPINGS", 52_000)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Each worker has a core. More threads than that only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def real_data():
    """The folder of real data sets. Where it is required, its absence is a failure."""
    folder = os.environ.get("PROSF_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    stop = pytest.fail if os.environ.get("PROSF_REQUIRE_DATA") else pytest.skip
    return stop("needs the real data sets in a folder named by PROSF_DATA")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
