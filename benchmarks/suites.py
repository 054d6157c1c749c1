"""The suites. Each is a module with `COLUMNS`, their formats, and `run(*, quick)`, its rows."""

from importlib import import_module

SUITES = ("response", "exact", "training", "peers", "scale", "graph", "society", "audit")


def run(name: str, quick: bool) -> tuple[str, list[dict[str, object]]]:
    """What a suite ran on, and its rows."""
    import jax

    rows = list(import_module(f"benchmarks.{name}").run(quick=quick))
    return f"jax {jax.__version__}, {jax.devices()[0].device_kind}", rows
