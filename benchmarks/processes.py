"""Timing a new process, of this checkout or of the last release."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
RELEASE = "0322228"


class Process(NamedTuple):
    seconds: float
    gigabytes: float


def unpack_release(folder: Path) -> Path:
    release = folder / "release"
    release.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "prosf_jax"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
    return release


def run_python(source: Path, arguments: list[str], folder: Path, cache: Path) -> Process:
    settings = {"PYTHONPATH": source, "PROSF_CACHE": cache, "NUMBA_CACHE_DIR": cache}
    if data := os.environ.get("PROSF_DATA"):
        settings["PROSF_DATA"] = Path(data).resolve()
    environment = os.environ | {name: str(path) for name, path in settings.items()}
    for name in "JAX_COMPILATION_CACHE_DIR", "XLA_FLAGS", "PYTHONDONTWRITEBYTECODE":
        environment.pop(name, None)
    with (folder / "log").open("w") as log:
        start = time.perf_counter()
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if process.returncode:
        raise OSError((folder / "log").read_text())
    return Process(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)
