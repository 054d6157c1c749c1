"""Fitting one regression tree to the gradients of a loss, from histograms."""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import kernel
from prosf_jax.learning.binning import MOST_EDGES
from prosf_jax.models.nodes import just_below

_MISSING = MOST_EDGES + 1  # The bin of NaN.
_RIDGE = 5.0  # On a leaf's value, in the units of the curvature, of which a row has at most 1/4.
_LEAST_CURVATURE = 1.0  # On each side of a split.


class Tree(NamedTuple):
    """One tree as `Nodes.join` takes it, and the value of each node."""

    input: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    values: np.ndarray


def grow(
    x: np.ndarray,
    edges: list[np.ndarray],
    slope: np.ndarray,
    curvature: np.ndarray,
    depth: int,
    hurdles: np.ndarray | float = 0.0,
) -> Tree:
    """The tree, split only at `edges`, whose values are a Newton step on the loss of these rows.

    A split on a feature must gain more than its entry in `hurdles`.
    """
    table = np.full((len(edges), _MISSING), np.inf, x.dtype)
    for own, row in zip(edges, table, strict=True):
        row[: len(own)] = own
    charges = np.where(np.isfinite(table), np.reshape(hurdles, (-1, 1)), np.inf)
    bins = np.empty(x.shape, np.uint8)
    _find_bins(np.ascontiguousarray(x), table, bins)
    inputs, thresholds, children, values = list[int](), list[float](), list[list[int]](), []

    def add(rows: np.ndarray, sums: np.ndarray, depth: int) -> int:
        node, total = len(inputs), sums[0].sum(axis=0)
        inputs.append(-1)
        thresholds.append(0.0)
        children.append([node] * 3)
        values.append(-total[0] / (total[1] + _RIDGE))
        if not depth or not (split := _best_split(sums, charges)):
            return node
        missing_left, feature, last = split
        own = bins[rows, feature]
        goes_left = np.where(own == _MISSING, missing_left, own <= last)
        below = _histograms(rows[goes_left])
        left = add(rows[goes_left], below, depth - 1)
        right = add(rows[~goes_left], sums - below, depth - 1)
        inputs[node], thresholds[node] = feature, just_below(table[feature, last])
        children[node] = [left, right, left if missing_left else right]
        return node

    def _histograms(rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(edges), _MISSING + 1, 2))
        _accumulate(bins, rows, slope, curvature, sums)
        return sums

    everyone = np.arange(len(x))
    add(everyone, _histograms(everyone), depth)
    return Tree(*map(np.array, (inputs, thresholds, children, values)))


def _best_split(sums: np.ndarray, charges: np.ndarray) -> tuple[bool, int, int] | None:
    """Whether NaN goes left, the feature, and the last bin on the left; if any split helps."""
    below, total = np.cumsum(sums[:, :_MISSING], axis=1), sums[0].sum(axis=0)
    left = np.stack([below, below + sums[:, _MISSING:]])

    def worth(own: np.ndarray) -> np.ndarray:
        return np.where(own[..., 1] < _LEAST_CURVATURE, -np.inf, own[..., 0] ** 2) / (
            own[..., 1] + _RIDGE
        )

    gain = worth(left) + worth(total - left) - charges
    side, feature, last = map(int, np.unravel_index(gain.argmax(), gain.shape))
    if not gain[side, feature, last] > np.maximum(worth(total), 0) + 1e-9:
        return None
    # Where no row was missing, any that is later goes with the larger side.
    unseen = sums[feature, _MISSING, 1] < 1e-9
    return bool(2 * below[feature, last, 1] > total[1] if unseen else side), feature, last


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
