"""What the optimiser sees of a model, and how its threshold is moved."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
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
    @jax.jit
    def of(x: Array) -> "Coordinates":
        # Taking out the first row makes a constant column exactly zero, whatever its size.
        shifted = x - x[:1]
        spread = shifted.std(axis=0)
        size = jnp.maximum(jnp.abs(x[0]), 1)
        return Coordinates(x[0] + shifted.mean(axis=0), jnp.where(spread > 0, spread, size))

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
