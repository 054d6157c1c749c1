"""Statistics of ranks, from counts at each distinct value in rising order. Ties share a rank."""

import numpy as np
import scipy


def _mid_ranks(counts: np.ndarray) -> np.ndarray:
    """The share that lies below each value, with half of that at it."""
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def normal_quantiles(counts: np.ndarray) -> np.ndarray:
    return scipy.special.ndtri(_mid_ranks(counts))


def auc(good: np.ndarray, bad: np.ndarray) -> float:
    """The chance that a good row has a higher value than a bad one."""
    return float(good @ _mid_ranks(bad) / good.sum())
