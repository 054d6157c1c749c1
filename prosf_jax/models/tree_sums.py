"""Scoring rows with trees on the host, compiled by numba."""

import numpy as np

from prosf_jax._execution.kernels import inline, kernel


@inline
def branch_taken(value: float, threshold: float) -> int:
    """The place among a node's children: left, right, or that for an empty cell."""
    return 2 if np.isnan(value) else int(value > threshold)


@kernel
def add_leaves(
    input: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(rows)):
        for root in roots:
            node = root
            while input[node] >= 0:
                node = children[node, branch_taken(rows[row, input[node]], threshold[node])]
            sums[row] += values[node]
