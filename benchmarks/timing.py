"""Timing two jitted calls against each other."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import jax

_PATIENCE = 10  # Seconds, after which a slow case stops repeating.


@dataclass(frozen=True)
class Timing:
    """Median seconds per call, the median of the paired ratios, and the extra for a first call."""

    seconds: float
    floor_seconds: float
    ratio: float
    compile_seconds: float


def _once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    seconds = time.perf_counter() - start
    del result  # Freeing the result is part of neither side's time.
    return seconds


def peak_gigabytes() -> float:
    """The most memory that this process has held so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def compare(call: Callable[[], object], floor: Callable[[], object], repeats: int) -> Timing:
    """Alternate the two calls, so that a machine whose speed drifts slows both alike."""
    first = _once(call)
    _once(floor)
    pairs: list[tuple[float, float]] = []
    while len(pairs) < repeats and (len(pairs) < 3 or sum(map(sum, pairs)) < _PATIENCE):
        pairs.append((_once(call), _once(floor)))
    seconds, floor_seconds = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    return Timing(seconds, floor_seconds, ratio, max(first - seconds, 0))
