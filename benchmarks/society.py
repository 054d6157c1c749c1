"""A heat map over feedback noise and detection, beside vectorised NumPy doing the same work."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import jax
import numpy as np
from scipy.optimize import brentq

from benchmarks.suites import Row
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
_INDIVIDUALS = 100
_IMPROVING_COST = 3.0
_FAKING_COST = 1.5
_PENALTY = 4.5
_ALPHA = 0.5


def _thresholds(x: np.ndarray, success: np.ndarray) -> np.ndarray:
    """Each run's logistic regression, with C = 1, by Newton's method."""
    design = np.stack([x, np.ones_like(x)], axis=-1)
    line = np.zeros((len(x), 2, 1), np.float32)  # Each run's weight and bias.
    ridge = np.diag([1, 0]).astype(np.float32)
    for _ in range(12):
        chance = 1 / (1 + np.exp(-design @ line))
        gradient = design.mT @ (chance - success[..., np.newaxis]) + ridge @ line
        hessian = design.mT @ (design * chance * (1 - chance)) + ridge
        line -= np.linalg.solve(hessian, gradient)
    return -line[:, 1] / line[:, 0]


def _choice(phi: float) -> tuple[float, float]:
    """The most that anyone fakes, and the widest gap that is worth closing."""
    saving = _IMPROVING_COST - _FAKING_COST
    loss_if_caught = 1 + _PENALTY
    most_faked = max((phi * saving / loss_if_caught) ** (phi / (1 - phi)), 1e-30)

    def utility(gap: float) -> float:
        faked = min(gap, most_faked)
        return 1 - _IMPROVING_COST * gap + saving * faked - loss_if_caught * faked ** (1 / phi)

    return most_faked, brentq(utility, 0, 1)


def with_numpy(sigmas: np.ndarray, phis: np.ndarray, imitators: int, runs: int) -> np.ndarray:
    """The rise in false and in true positives, and who faked and improved, for phi in (0, 1).

    The result's axes are those four counts, sigma, phi and the run. One cell's runs fit in the
    cache, which is faster than one array for the whole grid, and whatever depends on sigma or on
    phi alone is worked out once.
    """
    random = np.random.default_rng(0)
    x = random.random((runs, _INDIVIDUALS), np.float32)
    noise = random.standard_normal(x.shape, np.float32)
    success = x >= 0.5
    threshold = _thresholds(x, success)
    margin = x - threshold
    rejected = x < threshold
    false_positives = (~rejected & ~success).sum(axis=1)
    true_positives = (~rejected & success).sum(axis=1)
    # The first individuals imitate. They observe the rejected among the others.
    observed = rejected[:, imitators:].sum(axis=1, keepdims=True).astype(np.float32)
    strength = np.float32(_ALPHA) * (rejected[:, :imitators] & (observed > 0))

    def imitate(amounts: np.ndarray) -> None:
        mean = amounts[:, imitators:].sum(axis=1, keepdims=True) / np.maximum(observed, 1)
        amounts[:, :imitators] += strength * (mean - amounts[:, :imitators])

    choices = [_choice(phi) for phi in phis.tolist()]
    counts = np.zeros((4, len(sigmas), len(phis), runs), np.int32)
    for i, sigma in enumerate(sigmas.tolist()):
        error = sigma * noise  # In each individual's estimate of the threshold.
        can_move = rejected & (error > margin) & (error <= 1 - threshold)
        gap = (error - margin) * can_move
        for j, (most_faked, widest_gap) in enumerate(choices):
            rise = gap * (gap <= widest_gap)
            fake = np.minimum(rise, most_faked)
            if imitators:
                imitate(rise)
                imitate(fake)
            improvement = rise - fake
            accepted = rise >= -margin
            succeeds = x + improvement >= 0.5
            faked = fake > improvement
            masks = accepted & ~succeeds, accepted & succeeds, faked, ~faked & (improvement > 0)
            for count, mask in zip(counts, masks, strict=True):
                count[i, j] = mask.view(np.uint8).sum(axis=1, dtype=np.uint8)
    counts[0] -= false_positives
    counts[1] -= true_positives
    return counts


def run(*, quick: bool) -> Iterator[Row]:
    side = 4 if quick else 50
    runs = 400
    sigmas = np.linspace(0.01, 0.5, side)
    phis = np.linspace(0.05, 0.95, side)
    imitator_counts = [60] if quick else [60, 0]
    for imitators in imitator_counts:
        setting = Setting(sigma=sigmas[:, np.newaxis], phi=phis, imitators=imitators, alpha=_ALPHA)
        ours = partial(simulate, jax.random.key(0), setting, runs=runs)
        theirs = partial(with_numpy, sigmas, phis, imitators, runs)
        timing = compare(ours, theirs, 5)
        outcome = ours()
        counts = [outcome.delta_fp, outcome.delta_tp, outcome.faked, outcome.improved]
        # The two draw different people, so their means differ by chance alone.
        differences = np.mean(counts, axis=-1) - theirs().mean(axis=-1)
        yield {
            "case": f"{side} x {side}, {imitators} imitators",
            "runs": runs,
            **asdict(timing),
            "speed_up": 1 / timing.ratio,
            "difference": float(np.sqrt(np.mean(differences**2))),
        }
