"""Whole jobs in new processes with nothing cached, beside the first release in a git clone."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "da00e28"
COLUMNS = {"seconds": ".1f", "release_seconds": ".1f", "speed_up": ".1f", "target": ""}

_FIRST_RESPONSE = """
import time, jax, numpy as np, prosf_jax as psf
x = jax.device_put(np.random.default_rng(0).standard_normal(({rows}, 32), np.float32))
agent, respond = psf.Prospect(cost_weight=0.46, noise=0.05), psf.best_response
given = psf.Linear(np.full(32, 0.5), 0.0), x, agent, psf.Mahalanobis(np.ones(32))
start = time.perf_counter()
jax.block_until_ready(respond(*given))
print("seconds", time.perf_counter() - start)
"""
_COMMAND = ["-m", "prosf_jax"]
_CASES: dict[str, tuple[list[str], dict[str, str], int | None]] = {
    "first prospect response, 1,000 rows": (["-c", _FIRST_RESPONSE.format(rows=1000)], {}, 3),
    "first prospect response, 1,000,000 rows": (["-c", _FIRST_RESPONSE.format(rows=10**6)], {}, 3),
    "prosf train --dataset adult": ([*_COMMAND, "train", "--dataset", "adult"], {}, 5),
    "prosf demo, ordinary compiler settings": ([*_COMMAND, "demo"], {"XLA_FLAGS": ""}, 2),
    "prosf demo": ([*_COMMAND, "demo"], {}, None),
}


def _seconds(source: Path, arguments: list[str], settings: dict[str, str]) -> float:
    """What the process says that its work took, or else all that it took."""
    with TemporaryDirectory() as folder:
        own = dict.fromkeys(("PROSF_CACHE", "NUMBA_CACHE_DIR"), folder)
        if data := os.environ.get("PROSF_DATA"):
            own["PROSF_DATA"] = str(Path(data).resolve())
        environment = os.environ | own | settings | {"PYTHONPATH": str(source)}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        whole = time.perf_counter() - start
    if done.returncode:
        raise OSError(done.stderr.strip())
    return float(done.stdout.split()[1]) if done.stdout.startswith("seconds") else whole


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    root = Path(__file__).parents[1]
    with TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE, "prosf_jax"], cwd=root)
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        for name, (arguments, settings, target) in list(_CASES.items())[: 1 if quick else None]:
            ours, theirs = (_seconds(own, arguments, settings) for own in (root, Path(release)))
            times = {"seconds": ours, "release_seconds": theirs, "speed_up": theirs / ours}
            yield {"case": name, **times, "target": target}
