"""The linear classifier."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._pytree import assign, record
from prosf_jax.models.model import Unsquashed, ignoring, shift_threshold


@record
class Affine:
    """A weight for each feature, and a bias."""

    weights: Array
    bias: Array

    def __init__(self, weights: ArrayLike, bias: ArrayLike) -> None:
        weights = _checks.floats("weights", weights)
        bias = _checks.floats("bias", bias).astype(weights.dtype)
        if weights.ndim != 1 or weights.size == 0:
            raise ValueError(f"weights must have shape (d,); got shape {weights.shape}")
        if bias.ndim != 0:
            raise ValueError(f"bias must be a single number; got shape {bias.shape}")
        _checks.require_finite("weights", weights)
        _checks.require_finite("bias", bias)
        assign(self, weights=weights, bias=bias)


@record
class Linear(Affine, Unsquashed):
    """`score = row @ weights + bias`, accepted when it is at least 0.

    Examples:
        >>> float(Linear([1.0, 2.0], -1.0)([3.0, 0.5]))
        3.0
    """

    def __init__(self, weights: ArrayLike, bias: ArrayLike) -> None:
        super().__init__(weights, bias)

    def __call__(self, row: ArrayLike) -> Array:
        """The score of one row, or of each row of a matrix."""
        row = jnp.asarray(row)
        if row.shape[-1:] != self.weights.shape:
            raise ValueError(
                f"the model has {len(self.weights)} weights, but its input has shape {row.shape}"
            )
        return dot(row, self.weights) + self.bias


@shift_threshold.register
def _shift_bias(model: Affine, shift: float) -> Affine:
    return type(model)(model.weights, model.bias - shift)


@ignoring.register
def _zero_weights(model: Affine, features: np.ndarray) -> Affine:
    return type(model)(np.where(features, 0, model.weights), model.bias)
