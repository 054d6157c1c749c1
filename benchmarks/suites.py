"""The suites. Each is a module with `COLUMNS`, their formats, and `run(*, quick)`, its rows."""

import os
from importlib import import_module

SUITES = (
    "response",
    "exact",
    "search",
    "training",
    "peers",
    "scale",
    "graph",
    "society",
    "audit",
    "reading",
    "deployable",
    "jobs",
)


def run(name: str, quick: bool) -> tuple[str, list[dict[str, object]]]:
    """What a suite ran on, and its rows."""
    import jax

    os.dup2(2, 1)  # HiGHS prints, and standard output is for the results.
    rows = list(import_module(f"benchmarks.{name}").run(quick=quick))
    return f"jax {jax.__version__}, {jax.devices()[0].device_kind}", rows
