"""Fitting one regression tree to the gradients of a loss, from histograms."""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import kernel
from prosf_jax.learning.binning import MOST_EDGES
from prosf_jax.models.nodes import just_below

_MISSING = MOST_EDGES + 1  # The bin of NaN.
_RIDGE = 5.0  # On a leaf's value, in the units of the curvature, of which a row has at most 1/4.
_LEAST_CURVATURE = 1.0  # On each side of a split.

_Node = tuple[int, float, list[int], float]  # One entry of each field of `Tree`.


class Tree(NamedTuple):
    """One tree as `Nodes.join` takes it, and the value of each node."""

    input: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    values: np.ndarray


class Binning:
    """The `edges` at which each feature may be split."""

    def __init__(self, edges: list[np.ndarray], dtype: np.dtype) -> None:
        self.edges = np.full((len(edges), _MISSING), np.inf, dtype)
        for feature, feature_edges in enumerate(edges):
            self.edges[feature, : len(feature_edges)] = feature_edges
        # Each split is a feature and its last bin on the left.
        self.splits = np.argwhere(np.isfinite(self.edges))

    def bins(self, x: np.ndarray, features: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """Of the values `x` of these features."""
        bins = np.empty(x.shape, np.uint8)
        _find_bins(np.ascontiguousarray(x), self.edges[features], bins)
        return bins


def grow(
    bins: np.ndarray,
    binning: Binning,
    slope: np.ndarray,
    curvature: np.ndarray,
    depth: int,
    hurdles: np.ndarray,
    directions: np.ndarray,
) -> Tree:
    """The tree whose values are a Newton step on the loss of the rows that fall in these `bins`.

    A split on a feature must gain more than its entry in `hurdles`. The tree never falls along a
    feature whose entry in `directions` is 1, and never rises along one whose entry is -1.
    """

    def histograms(rows: np.ndarray, features: int = bins.shape[1]) -> np.ndarray:
        """For each of the first features and each bin, the sums of the slope and the curvature."""
        sums = np.zeros((features, _MISSING + 1, 2))
        _accumulate(bins, rows, slope, curvature, sums)
        return sums

    def subtree(
        root: int, rows: np.ndarray, sums: np.ndarray, depth: int, limits: tuple[float, float]
    ) -> list[_Node]:
        """The nodes for these rows, depth first, numbered from `root`, with values in `limits`."""
        value = float(np.clip(_newton_step(sums[0].sum(axis=0)), *limits))
        split = _best_split(sums, binning.splits, hurdles, directions) if depth else None
        if split is None:
            return [(-1, 0.0, [root, root, root], value)]
        feature, last_bin, missing_left = split
        row_bins = bins[rows, feature]
        goes_left = np.where(row_bins == _MISSING, missing_left, row_bins <= last_bin)
        sums = sums if depth > 1 else sums[:1]  # Any one feature gives a leaf's totals.
        if 2 * goes_left.sum() < len(rows):
            left_sums = histograms(rows[goes_left], len(sums))
        else:
            left_sums = sums - histograms(rows[~goes_left], len(sums))
        lower, upper = (limits[0], value), (value, limits[1])
        sides = {1: (lower, upper), -1: (upper, lower), 0: (limits, limits)}[directions[feature]]
        left = root + 1
        left_nodes = subtree(left, rows[goes_left], left_sums, depth - 1, sides[0])
        right = left + len(left_nodes)
        right_nodes = subtree(right, rows[~goes_left], sums - left_sums, depth - 1, sides[1])
        threshold = just_below(binning.edges[feature, last_bin])
        children = [left, right, left if missing_left else right]
        return [(feature, threshold, children, value), *left_nodes, *right_nodes]

    rows = np.arange(len(bins))
    nodes = subtree(0, rows, histograms(rows), depth, (-np.inf, np.inf))
    return Tree(*map(np.array, zip(*nodes, strict=True)))


def _best_split(
    sums: np.ndarray, splits: np.ndarray, hurdles: np.ndarray, directions: np.ndarray
) -> tuple[int, int, bool] | None:
    """The feature, the last bin on the left, and whether NaN goes left; if any split helps."""
    features, last_bins = splits.T
    total = sums[0].sum(axis=0)
    below = np.cumsum(sums, axis=1)[features, last_bins]
    missing = sums[features, _MISSING]
    left = np.stack([below, below + missing])
    gain = _leaf_gain(left) + _leaf_gain(total - left) - hurdles[features]
    gain[directions[features] * (_newton_step(total - left) - _newton_step(left)) < 0] = -np.inf
    if not gain.max(initial=0) > np.maximum(_leaf_gain(total), 0) + 1e-9:
        return None
    missing_left, best = divmod(int(gain.argmax()), len(splits))
    if missing[best, 1] < 1e-9:  # No row was missing, so NaN goes with the larger side.
        missing_left = 2 * below[best, 1] > total[1]
    return int(features[best]), int(last_bins[best]), bool(missing_left)


def _newton_step(sums: np.ndarray) -> np.ndarray:
    return -sums[..., 0] / (sums[..., 1] + _RIDGE)


def _leaf_gain(sums: np.ndarray) -> np.ndarray:
    """Twice the fall in loss from a Newton step on the rows with these sums."""
    slope, curvature = sums[..., 0], sums[..., 1]
    return np.where(curvature < _LEAST_CURVATURE, -np.inf, slope**2) / (curvature + _RIDGE)


@kernel
def _find_bins(x: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    for i in range(len(x)):
        for j in range(len(edges)):
            place = 0
            while x[i, j] >= edges[j, place]:
                place += 1
            bins[i, j] = _MISSING if np.isnan(x[i, j]) else place


@kernel
def _accumulate(
    bins: np.ndarray, rows: np.ndarray, slope: np.ndarray, curvature: np.ndarray, sums: np.ndarray
) -> None:
    for i in rows:
        for j in range(len(sums)):
            sums[j, bins[i, j], 0] += slope[i]
            sums[j, bins[i, j], 1] += curvature[i]
