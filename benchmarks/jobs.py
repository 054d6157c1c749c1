"""Whole commands in new processes, beside the imports that they need and the last release.

A warm run follows the same command on another table, and is the median of three.
A cold one starts with empty caches.
"""

from collections.abc import Iterator
from pathlib import Path
from shutil import copytree, rmtree
from statistics import median_low
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.processes import ROOT, Process, run_python, unpack_release
from benchmarks.suites import Row

COLUMNS = {
    "seconds": ".1f",
    "over_imports": ".1f",
    "speed_up": ".1f",
    "cold_seconds": ".1f",
    "cold_speed_up": ".1f",
    "peak_gigabytes": ".2f",
    "release_gigabytes": ".2f",
    "ten_times_the_rows": ".1f",
}

_LABELS = "--target repaid --favourable yes"
_CASES = {
    "audit a scorecard": f"audit {{0}}-card.csv {{0}}.csv {_LABELS} --cutoff 600",
    "train": f"train {{0}}.csv {_LABELS} --out {{0}}-model",
    "predict --reasons": "predict {0}-model {0}.csv --reasons",
    "train on Adult": "train {1}",
    "train a scorecard on Adult": "train {1} --model scorecard",
    "train a boosted model on Adult": "train {1} --model boosted",
}
_REPEATS = 3
_TABLES = {"other": (3000, 8), "table": (5000, 10), "large": (50_000, 10)}


def _write_table(path: Path, rows: int, columns: int) -> None:
    """Six of the columns are amounts, two are counts and the rest categories; and a scorecard."""
    random = np.random.default_rng(columns)
    merit = random.normal(size=(columns, rows))
    table = {}
    card = [("intercept", "", 590)]
    for index, values in enumerate(merit):
        name = f"x{index}"
        if index >= 8:
            table[name] = np.array(list("abcd"))[np.digitize(values, [-0.7, 0, 0.7])]
            card += [(name, level, 4 * place - 6) for place, level in enumerate("abcd")]
            continue
        table[name] = np.round(50 + 10 * values, 0 if index >= 6 else 2)
        bins = "< 40", "[40, 47)", "[47, 53)", "[53, 60)", ">= 60"
        card += [(name, label, (3 + index) * (place - 2)) for place, label in enumerate(bins)]
    repaid = random.random(rows) < expit(np.linspace(0.3, 1, columns) @ merit)
    table["repaid"] = np.where(repaid, "yes", "no")
    pd.DataFrame(table).to_csv(path.with_suffix(".csv"), index=False)
    pd.DataFrame(card, columns=["feature", "value", "points"]).to_csv(
        f"{path}-card.csv", index=False
    )


def _measure(source: Path, command: str, folder: Path, *, large: bool) -> dict[str, Process]:
    def run_on(table: str, cache: str) -> Process:
        data = "--dataset adult" if table == "table" else f"{table}.csv {_LABELS}"
        arguments = ["-m", "prosf_jax", *command.format(table, data).split()]
        return run_python(source, arguments, folder, Path(cache))

    with TemporaryDirectory() as empty, TemporaryDirectory() as warm, TemporaryDirectory() as kept:
        run_on("other", warm)
        copytree(warm, kept, dirs_exist_ok=True)
        warm_runs = []
        for _ in range(_REPEATS):
            warm_runs.append(run_on("table", warm))
            # No run may find the programs of the last. JAX's keys hold the folder, so it stays.
            rmtree(warm)
            copytree(kept, warm)
        runs = {"warm": median_low(warm_runs), "cold": run_on("table", empty)}
        return runs | {"large": run_on("large", warm)} if large else runs


def run(*, quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        release = unpack_release(folder)
        for table, (rows, columns) in _TABLES.items():
            _write_table(folder / table, rows // 10 if quick else rows, columns)
        imports = ["-c", "import jax, numba, pandas, scipy.special"]
        floor = min(run_python(ROOT, imports, folder, folder).seconds for _ in range(3))
        for case, command in list(_CASES.items())[: 1 if quick else None]:
            theirs = _measure(release, command, folder, large=False)
            ours = _measure(ROOT, command, folder, large="Adult" not in case)
            warm = ours["warm"]
            growth = ours["large"].seconds / warm.seconds if "large" in ours else None
            yield {
                "case": case,
                "seconds": warm.seconds,
                "over_imports": warm.seconds / floor,
                "speed_up": theirs["warm"].seconds / warm.seconds,
                "cold_seconds": ours["cold"].seconds,
                "cold_speed_up": theirs["cold"].seconds / ours["cold"].seconds,
                "peak_gigabytes": warm.gigabytes,
                "release_gigabytes": theirs["warm"].gigabytes,
                "ten_times_the_rows": growth,
            }
