"""A heat map over feedback noise and detection, beside vectorised NumPy doing the same work."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import jax
import numpy as np
from scipy.optimize import brentq

from benchmarks.timing import compare
from prosf_jax.society import Setting, simulate

COLUMNS = {
    "runs": "",
    "seconds": ".2f",
    "floor_seconds": ".2f",
    "speed_up": ".1f",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
    "difference": ".2f",
}
_SIZE, _IMPROVING, _FAKING, _PENALTY, _ALPHA = 100, 3.0, 1.5, 4.5, 0.5


def _thresholds(x: np.ndarray, success: np.ndarray) -> np.ndarray:
    """Each run's logistic regression, with C = 1, by Newton's method."""
    design = np.stack([x, np.ones_like(x)], axis=-1)
    line, ridge = np.zeros((len(x), 2, 1), np.float32), np.diag([1, 0]).astype(np.float32)
    for _ in range(12):
        chance = 1 / (1 + np.exp(-design @ line))
        slope = design.mT @ (chance - success[..., np.newaxis]) + ridge @ line
        line -= np.linalg.solve(design.mT @ (design * chance * (1 - chance)) + ridge, slope)
    return -line[:, 1] / line[:, 0]


def _choice(phi: float) -> tuple[float, float]:
    """The most that anyone fakes, and the widest gap that is worth closing."""
    saving, stake = _IMPROVING - _FAKING, 1 + _PENALTY
    peak = max((phi * saving / stake) ** (phi / (1 - phi)), 1e-30)

    def utility(gap: float) -> float:
        return 1 - _IMPROVING * gap + saving * min(gap, peak) - stake * min(gap, peak) ** (1 / phi)

    return peak, brentq(utility, 0, 1)


def with_numpy(sigmas: np.ndarray, phis: np.ndarray, imitators: int, runs: int) -> np.ndarray:
    """The rise in false and in true positives, and who faked and improved, for phi in (0, 1).

    One cell's runs fit in the cache, which is faster than one array for the whole grid, and
    whatever depends on sigma or on phi alone is worked out once.
    """
    random = np.random.default_rng(0)
    x = random.random((runs, _SIZE), np.float32)
    guess, success = random.standard_normal(x.shape, np.float32), x >= 0.5
    theta = _thresholds(x, success)
    home, rejected = x - theta, x < theta
    before = (~rejected & ~success).sum(axis=1), (~rejected & success).sum(axis=1)
    visible = rejected[:, imitators:].sum(axis=1, keepdims=True).astype(np.float32)
    strength = np.float32(_ALPHA) * (rejected[:, :imitators] & (visible > 0))
    choices = [_choice(phi) for phi in phis.tolist()]
    counts = np.zeros((4, len(sigmas), len(phis), runs), np.int32)
    for i, sigma in enumerate(sigmas.tolist()):
        aim = sigma * guess
        able = rejected & (aim > home) & (aim <= 1 - theta)
        gap = (aim - home) * able
        for j, (peak, reach) in enumerate(choices):
            rise = gap * (gap <= reach)
            fake = np.minimum(rise, peak)
            for part in (rise, fake) if imitators else ():
                seen = part[:, imitators:].sum(axis=1, keepdims=True) / np.maximum(visible, 1)
                part[:, :imitators] += strength * (seen - part[:, :imitators])
            improvement = rise - fake
            accepted, after = rise >= -home, x + improvement >= 0.5
            faked = fake > improvement
            flags = accepted & ~after, accepted & after, faked, ~faked & (improvement > 0)
            for count, flag in zip(counts, flags, strict=True):
                count[i, j] = flag.view(np.uint8).sum(axis=1, dtype=np.uint8)
    counts[:2] -= np.array(before)[:, np.newaxis, np.newaxis]
    return counts


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    side, runs = (4 if quick else 50), 400
    sigmas, phis = np.linspace(0.01, 0.5, side), np.linspace(0.05, 0.95, side)
    for imitators in (60,) if quick else (60, 0):
        setting = Setting(sigma=sigmas[:, np.newaxis], phi=phis, imitators=imitators, alpha=_ALPHA)
        ours = partial(simulate, jax.random.key(0), setting, runs=runs)
        theirs = partial(with_numpy, sigmas, phis, imitators, runs)
        timing, found = compare(ours, theirs, 5), ours()
        means = np.mean([found.delta_fp, found.delta_tp, found.faked, found.improved], axis=-1)
        yield {
            "case": f"{side} x {side}, {imitators} imitators",
            "runs": runs,
            **asdict(timing),
            "speed_up": 1 / timing.ratio,
            # The two draw different people, so their means differ by chance alone.
            "difference": float(np.sqrt(np.mean((means - theirs().mean(axis=-1)) ** 2))),
        }
