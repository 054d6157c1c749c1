"""Interpolation in the starting belief, for many agents who differ in nothing else.

Each reference bin has its own run of cells, so no cell straddles a step in the reference point.
What is tabulated is the leap and its advantage over staying, both smooth where the choice jumps.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax.agents.valuation import bin_edges
from prosf_jax.response.effort.scan import from_arcsinh, to_arcsinh

_DENSITY = 32  # Cells per unit of the arcsinh scale.
_RANGE = (-1e4, 1e2)  # In logits. Beyond it, a table repeats its last value.


def _layout(bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each bin: where it starts on the arcsinh scale, its number of cells, their width."""
    edges = np.asarray(to_arcsinh(np.r_[_RANGE[0], bin_edges(bins), _RANGE[1]], np))
    counts = np.ceil(np.diff(edges) * _DENSITY).astype(int)
    return edges[:-1], counts, np.diff(edges) / counts


def grid(bins: int) -> tuple[Array, Array, np.ndarray]:
    """Each node's belief, one in the middle of its bin, and the (3, cells) nodes of the cells."""
    firsts, counts, widths = _layout(bins)
    level = np.repeat(np.arange(bins), 2 * counts + 1)
    place = np.concatenate([np.arange(2 * count + 1) / 2 for count in counts])
    middle = (level + 0.5) / bins
    centres = np.flatnonzero(place % 1)
    return (
        from_arcsinh(jnp.asarray(firsts[level] + widths[level] * place, jnp.float32)),
        jnp.asarray(np.log(middle / (1 - middle)), jnp.float32),
        np.stack([centres - 1, centres, centres + 1]),
    )


def fit_parabolas(samples: Array) -> Array:
    """The (3, cells) coefficients of the parabola through each cell's three samples."""
    left, middle, right = samples
    bend = 2 * ((left - middle) + (right - middle))
    return jnp.stack([left, right - left - bend, bend])


def at(coefficients: Array | list[Array], fraction: Array | float) -> Array:
    """The parabolas' values at this fraction of the way through their cells."""
    return coefficients[0] + fraction * (coefficients[1] + fraction * coefficients[2])


def find_cells(start: Array, bins: int) -> Array:
    """Each belief's cell, plus the fraction of the way through it."""
    firsts, counts, widths = _layout(bins)
    offsets = np.cumsum(counts) - counts
    scaled = to_arcsinh(start)
    place = jnp.zeros_like(start)
    for level, edge in enumerate([-np.inf, *bin_edges(bins)]):
        within = (scaled - float(firsts[level])) * float(1 / widths[level])
        within = jnp.clip(within, 0.0, float(counts[level]) - 1e-4)
        place = jnp.where(start >= float(edge), float(offsets[level]) + within, place)
    return place


def look_up(coefficients: Array, place: Array) -> Array:
    cell = place.astype(jnp.int32)
    refs = [row.at[cell] for row in coefficients]
    parabola = [ref.get(mode="promise_in_bounds", wrap_negative_indices=False) for ref in refs]
    return at(parabola, place - cell.astype(place.dtype))
