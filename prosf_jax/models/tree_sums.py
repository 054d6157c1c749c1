"""Scoring rows with trees on the host, compiled by numba."""

import numpy as np

from prosf_jax._execution.kernels import kernel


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
                value = rows[row, input[node]]
                node = children[node, 2 if np.isnan(value) else int(value > threshold[node])]
            sums[row] += values[node]
