"""Reading a table, and the whole of `prosf predict`, each in a new process beside pandas."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.model import Assumptions, TabularModel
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
_PEAK = """import atexit, re
atexit.register(lambda: print(re.findall(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[0]))
"""


def _write(folder: Path, rows: int) -> Path:
    """Twelve amounts, five counts, two categories and a label, with a model that reads them all."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f"amount {n}": random.lognormal(7, 0.5, rows).round(2) for n in range(12)}
        | {f"count {n}": random.poisson(5, rows) for n in range(5)}
        | {f"level {n}": random.choice(_LEVELS, rows) for n in range(2)}
    )
    levels = PerLevel(dict.fromkeys(_LEVELS, 1.0))
    terms: dict[str, Term] = {n: levels if "level" in n else PerUnit(1e-3, 0.0) for n in frame}
    save_model(TabularModel(Scorecard(-17.0, terms), RuleBook({}), Assumptions()), folder)
    frame.assign(repaid=random.choice(["yes", "no"], rows)).to_csv(
        folder / "table.csv", index=False
    )
    return folder / "table.csv"


def _process(code: str, *arguments: object) -> tuple[float, list[str]]:
    """Its seconds, and its last two lines. On Linux the last is its peak in kilobytes."""
    peak = (
        _PEAK
        if Path("/proc/self/status").exists()
        else "import atexit; atexit.register(print, 0)\n"
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", peak + code, *map(str, arguments)]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, printed[-200:].decode().split(os.linesep)[-3:-1]


def _cases(path: Path, rows: int, repeats: int) -> Iterator[dict[str, object]]:
    predict = "from prosf_jax.app.cli import app; app()", "predict", path.parent, path
    runs = [
        [_process(*own) for own in ((_PANDAS, path), (_OURS, path), predict)]
        for _ in range(repeats)
    ]
    whole = np.median([[seconds for seconds, _ in run] for run in runs], axis=0)
    inner = np.median([[float(lines[0]) for _, lines in run[:2]] for run in runs], axis=0)
    peaks = np.max([[1024e-9 * float(lines[1]) for _, lines in run] for run in runs], axis=0)
    for case, ours, floor, peak, target in (
        ("read", inner[1], inner[0], peaks[1], 3),
        ("prosf predict", whole[2], whole[0], peaks[2], 5),
    ):
        times = {"seconds": ours, "floor_seconds": floor, "ratio": ours / floor, "target": target}
        yield {
            "case": case,
            "rows": rows,
            **times,
            "peak_gigabytes": peak,
            "floor_gigabytes": peaks[0],
        }


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    for rows in (1000,) if quick else (100_000, 1_000_000):
        with TemporaryDirectory() as folder:
            yield from _cases(_write(Path(folder), rows), rows, 1 if quick else 3)
