"""Timing a call against a floor or a peer, with its compile time and its peak memory.

A floor is the least work that could do a similar job, such as one pass over the same rows.
"""

import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import jax

_MOST_SECONDS = 10  # After this long, a slow case stops repeating.
_FEWEST_REPEATS = 3
_PROCESS = Path("/proc/self")


@dataclass(frozen=True)
class Timing:
    """Median seconds per call, and the median of the paired ratios.

    `compile_seconds` is what a first call takes beyond that, and `peak_gigabytes` the most that the
    whole process held up to the end of that call, its inputs included.
    """

    seconds: float
    floor_seconds: float
    ratio: float
    compile_seconds: float
    peak_gigabytes: float


def once(call: Callable[[], object]) -> float:
    """The seconds that one call takes, until its result is ready."""
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    seconds = time.perf_counter() - start
    del result  # Freeing the result is part of neither side's time.
    return seconds


def _peak_gigabytes() -> float:
    with suppress(OSError):
        (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())
        return int(kilobytes) * 1024 / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measured(call: Callable[[], object]) -> tuple[float, float]:
    """A call's seconds and peak gigabytes. Outside Linux, the peak includes earlier cases."""
    with suppress(OSError):
        (_PROCESS / "clear_refs").write_text("5")  # This resets the peak.
    return once(call), _peak_gigabytes()


def compare(call: Callable[[], object], floor: Callable[[], object], repeats: int) -> Timing:
    """Alternate the two calls, so that a machine whose speed drifts slows both alike."""
    first, peak = measured(call)
    once(floor)
    times = []
    floor_times = []
    for count in range(1, repeats + 1):
        times.append(once(call))
        floor_times.append(once(floor))
        if count >= _FEWEST_REPEATS and sum(times) + sum(floor_times) >= _MOST_SECONDS:
            break
    seconds = statistics.median(times)
    ratios = [ours / theirs for ours, theirs in zip(times, floor_times, strict=True)]
    return Timing(
        seconds=seconds,
        floor_seconds=statistics.median(floor_times),
        ratio=statistics.median(ratios),
        compile_seconds=max(first - seconds, 0),
        peak_gigabytes=peak,
    )


@contextmanager
def compilations() -> Iterator[list[str]]:
    """The names of the programs that are compiled meanwhile, or fetched from a cache on disk."""
    names: list[str] = []

    def listen(event: str, duration_secs: float, **details: str | int) -> None:
        if event.endswith("backend_compile_duration"):
            names.append(str(details["fun_name"]))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
