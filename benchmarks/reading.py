"""Reading a table, and the whole of `prosf predict`, each in a new process beside pandas."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.suites import Row
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.saved import save_model
from prosf_jax.tabular.scorecard import PerLevel, PerUnit, Scorecard, Term

COLUMNS = {
    "rows": ",",
    "seconds": ".2f",
    "floor_seconds": ".2f",
    "ratio": ".1f",
    "target": "",
    "peak_gigabytes": ".2f",
    "floor_gigabytes": ".2f",
}
_LEVELS = "own", "rent", "family", "other"
_TIMED = """import sys, time, pathlib
{0}
start = time.perf_counter()
{1}
print(time.perf_counter() - start)"""
_PANDAS = _TIMED.format("import pandas", "pandas.read_csv(sys.argv[1])")
_OURS = _TIMED.format(
    "from prosf_jax.data.table import Labelling, read_table",
    "read_table(pathlib.Path(sys.argv[1]), Labelling('repaid', ['yes']))",
)
_PREDICT = "from prosf_jax.app.cli import app; app()"
# A process ends by printing its peak memory in kilobytes, which only Linux tells it.
_PRINT_PEAK = """import atexit, re
atexit.register(lambda: print(re.findall(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[0]))
"""
_PRINT_ZERO = "import atexit; atexit.register(print, 0)\n"


class Process(NamedTuple):
    """A finished process. `last_line` is the last that its code printed."""

    seconds: float
    peak_gigabytes: float
    last_line: str


def _write(folder: Path, rows: int) -> Path:
    """Twelve amounts, five counts, two categories and a label, with a model that reads them all."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f"amount {n}": random.lognormal(7, 0.5, rows).round(2) for n in range(12)}
        | {f"count {n}": random.poisson(5, rows) for n in range(5)}
        | {f"level {n}": random.choice(_LEVELS, rows) for n in range(2)}
    )
    levels = PerLevel(dict.fromkeys(_LEVELS, 1.0))
    terms: dict[str, Term] = {
        name: levels if "level" in name else PerUnit(1e-3, 0.0) for name in frame
    }
    save_model(TabularModel(Scorecard(-17.0, terms), RuleBook({}), Assumptions()), folder)
    path = folder / "table.csv"
    frame.assign(repaid=random.choice(["yes", "no"], rows)).to_csv(path, index=False)
    return path


def _python(code: str, *arguments: object) -> Process:
    print_peak = _PRINT_PEAK if Path("/proc/self/status").exists() else _PRINT_ZERO
    command = [sys.executable, "-c", print_peak + code, *map(str, arguments)]
    start = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - start
    *_, last_line, kilobytes = printed[-200:].decode().splitlines()
    return Process(seconds, 1024e-9 * float(kilobytes), last_line)


def _whole_seconds(process: Process) -> float:
    return process.seconds


def _printed_seconds(process: Process) -> float:
    """The time that a `_TIMED` script reports, which leaves out its imports."""
    return float(process.last_line)


def _cases(path: Path, rows: int, repeats: int) -> Iterator[Row]:
    pandas_reads = []
    our_reads = []
    predictions = []
    for _ in range(repeats):
        pandas_reads.append(_python(_PANDAS, path))
        our_reads.append(_python(_OURS, path))
        predictions.append(_python(_PREDICT, "predict", path.parent, path))

    def row(
        case: str, ours: list[Process], seconds_of: Callable[[Process], float], target: int
    ) -> Row:
        seconds = median(map(seconds_of, ours))
        floor_seconds = median(map(seconds_of, pandas_reads))
        return {
            "case": case,
            "rows": rows,
            "seconds": seconds,
            "floor_seconds": floor_seconds,
            "ratio": seconds / floor_seconds,
            "target": target,
            "peak_gigabytes": max(process.peak_gigabytes for process in ours),
            "floor_gigabytes": max(process.peak_gigabytes for process in pandas_reads),
        }

    yield row("read", our_reads, _printed_seconds, target=3)
    yield row("prosf predict", predictions, _whole_seconds, target=5)


def run(*, quick: bool) -> Iterator[Row]:
    sizes = [1000] if quick else [100_000, 1_000_000]
    repeats = 1 if quick else 3
    for rows in sizes:
        with TemporaryDirectory() as folder:
            path = _write(Path(folder), rows)
            yield from _cases(path, rows, repeats)
