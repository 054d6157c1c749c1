"""A sum of decision trees, as a JAX function of one row."""

from dataclasses import field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._numerics import round_down
from prosf_jax._pytree import STATIC, AnyArray, record
from prosf_jax.models.model import check_width
from prosf_jax.models.nodes import Nodes
from prosf_jax.models.stepwise import Stepwise


@record
class Ensemble(Stepwise):
    """`bias` plus the value of the leaf that the row reaches in each tree.

    `values` has an entry for each node, of which only the leaves' count.
    """

    values: AnyArray
    bias: AnyArray
    _nodes: Nodes = field(metadata=STATIC, repr=False)

    def __call__(self, row: ArrayLike) -> Array:
        """The score of one row, or of each row of a matrix."""
        row = jnp.asarray(row)
        check_width(row, self._width)
        return _score(self, row.astype(jnp.result_type(row, self.values)))

    def _rounding(self, dtype: np.dtype) -> float:
        """More than the error of any order of summation. A move must clear 0 by this much."""
        sizes = np.abs(np.asarray(self.values, float))
        is_leaf = self._nodes.input[: len(sizes)] < 0
        largest = np.maximum.reduceat(np.where(is_leaf, sizes, 0), self._nodes.roots)
        return float(4 * np.finfo(dtype).eps * (largest.sum() + np.abs(self.bias).max()))

    @property
    def _width(self) -> int:
        return self._nodes.width

    @property
    def _whole(self) -> np.ndarray:
        return np.isin(np.arange(self._width), self._nodes.coded)


@jax.jit
def _score(model: Ensemble, rows: Array) -> Array:
    nodes = model._nodes
    input_of = jnp.asarray(np.maximum(nodes.input, 0))
    children = jnp.asarray(nodes.children)
    limits = round_down(nodes.threshold, rows.dtype)
    # XLA takes numbers below the smallest normal one as 0, which must stay above a negative one.
    tiny = np.finfo(rows.dtype).tiny
    thresholds = jnp.asarray(np.where(limits < 0, np.minimum(limits, -tiny), limits))

    def score_row(row: Array) -> Array:
        def descend(_: Array, node: Array) -> Array:
            value = row[input_of[node]]
            return children[node, jnp.where(jnp.isnan(value), 2, value > thresholds[node])]

        leaves = jax.lax.fori_loop(0, nodes.depth, descend, jnp.asarray(nodes.roots))
        return model.values[leaves].sum() + model.bias

    return jnp.vectorize(score_row, signature="(d)->()")(jax.lax.stop_gradient(rows))
