"""The suites, each a module with `run(*, quick)` and `COLUMNS`.

`run` yields rows of results, and `COLUMNS` gives the format of each column that the table shows.
"""

import os
from importlib import import_module

Row = dict[str, object]
"""One case's results, by column."""

SUITES = (
    "response",
    "exact",
    "trees",
    "tree_audits",
    "search",
    "training",
    "peers",
    "scale",
    "graph",
    "society",
    "audit",
    "derived",
    "monitoring",
    "reading",
    "deployable",
    "jobs",
)


def run(name: str, quick: bool) -> tuple[str, list[Row]]:
    """The JAX version and device that a suite ran on, and its rows."""
    import jax

    os.dup2(2, 1)  # HiGHS prints, and standard output is for the results.
    rows = list(import_module(f"benchmarks.{name}").run(quick=quick))
    return f"jax {jax.__version__}, {jax.devices()[0].device_kind}", rows
