"""Coordinates for a model in which no feature's units, or offset, slow the optimiser down."""

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.models.linear import Linear


@record
class Coordinates:
    """Converts between a model of the features and the same model of the standardised ones."""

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
    def standard(self, model: Linear) -> Linear:
        return Linear(model.weights * self.spread, model.bias + dot(model.weights, self.centre))

    @jax.jit
    def original(self, standard: Linear) -> Linear:
        weights = standard.weights / self.spread
        return Linear(weights, standard.bias - dot(weights, self.centre))
