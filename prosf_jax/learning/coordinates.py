"""What the optimiser sees of a model, and how its threshold is moved."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from prosf_jax._devices import Team
from prosf_jax._numerics import dot
from prosf_jax._pytree import cast, record
from prosf_jax.models.linear import Affine
from prosf_jax.response.geometry import Model


@record
class Coordinates:
    """Converts a linear model to one of the standardised features, so that units do not matter.

    Any other model is left as it is.
    """

    centre: Array
    spread: Array

    @staticmethod
    def of(x: Array, team: Team) -> "Coordinates":
        rows = np.asarray(x)
        # Taking out the first row makes a constant column exactly zero, whatever its size.
        first, moments = team.each(rows[0].astype(float))[0], np.zeros((2, rows.shape[1]))
        for part in slabs(rows):
            shifted = rows[part] - first
            moments += np.einsum("ij->j", shifted), np.einsum("ij,ij->j", shifted, shifted)
        mean, square = team.total(moments) / team.span(len(rows))[1]
        spread = np.sqrt(np.maximum(square - mean**2, 0)).astype(rows.dtype)
        spread = np.where(spread > 0, spread, np.maximum(np.abs(first), 1))
        return cast(Coordinates(first + mean, spread), rows.dtype)

    @jax.jit
    def standard(self, model: Model) -> Model:
        if not isinstance(model, Affine):
            return model
        bias = model.bias + dot(model.weights, self.centre)
        return type(model)(model.weights * self.spread, bias)

    @jax.jit
    def original(self, standard: Model) -> Model:
        if not isinstance(standard, Affine):
            return standard
        weights = standard.weights / self.spread
        return type(standard)(weights, standard.bias - dot(weights, self.centre))


def slabs(rows: np.ndarray) -> Iterator[slice]:
    """Runs of rows that fit in the processor's cache, unless they are very wide."""
    size = max(2**16 // rows.shape[1], 2048)
    return (slice(start, start + size) for start in range(0, len(rows), size))


def squared_weights(model: Model) -> Array:
    """What a ridge penalty weighs: a linear model's weights, and any other's matrices."""
    if isinstance(model, Affine):
        return jnp.sum(model.weights**2)
    return jnp.asarray(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(model) if leaf.ndim > 1))


def raised(model: Model, shift: float) -> Model:
    """`model`, accepting only from a score of `shift` upwards."""
    if isinstance(model, Affine):
        return type(model)(model.weights, model.bias - shift)
    if hasattr(model, "_raised"):
        return model._raised(shift)
    if isinstance(model, Partial) and model.func is _less:
        return Partial(_less, model.args[0], model.args[1] + shift)
    return Partial(_less, model, shift)


def _less(model: Model, shift: Array, row: Array) -> Array:
    return model(row) - shift
