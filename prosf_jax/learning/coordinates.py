"""What the optimiser sees of a model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.models import Affine, Binned, Model
from prosf_jax.models.modules import WrappedModule

Total = Callable[[Any], np.ndarray]
"""A sum over the whole table, from that over the rows at hand."""


@record
class Coordinates:
    """Converts a linear model to one of the standardised features, so that units do not matter.

    Any other model is left as it is.
    """

    centre: Array
    spread: Array

    @staticmethod
    def of(x: Array, total: Total = np.asarray) -> "Coordinates":
        rows, moments = np.asarray(x), np.zeros((2, x.shape[1]))
        # Taking out the first row keeps the variance of a column of large numbers exact.
        first = rows[0].astype(float)
        for part in cache_blocks(rows):
            shifted = rows[part] - first
            moments += np.einsum("ij->j", shifted), np.einsum("ij,ij->j", shifted, shifted)
        mean, square = moments / len(rows)
        share = len(rows) / total(len(rows))
        centre = total(share * (first + mean))
        variance = total(share * (np.maximum(square - mean**2, 0) + (first + mean - centre) ** 2))
        constant = np.sqrt(variance) <= 1e-14 * np.abs(centre)
        spread = np.where(constant, np.maximum(np.abs(centre), 1), np.sqrt(variance))
        return Coordinates(*jax.device_put([part.astype(rows.dtype) for part in (centre, spread)]))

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


def cache_blocks(rows: np.ndarray) -> Iterator[slice]:
    """Runs of rows that fit in the processor's cache, unless they are very wide."""
    size = max(2**16 // rows.shape[1], 2048)
    return (slice(start, start + size) for start in range(0, len(rows), size))


def parameters_of(model: Any) -> Any:  # noqa: ANN401
    """`model` with None for every array that training must leave alone."""

    def strip(node: Any) -> Any:  # noqa: ANN401
        if isinstance(node, WrappedModule):
            return replace(node, state=None)  # type: ignore[arg-type]
        return node._with(_edges=None) if isinstance(node, Binned) else node

    return jax.tree.map(strip, model, is_leaf=lambda node: isinstance(node, WrappedModule | Binned))


def with_parameters(model: Any, parameters: Any) -> Any:  # noqa: ANN401
    return jax.tree.map(
        lambda new, old: old if new is None else new, parameters, model, is_leaf=lambda n: n is None
    )


def squared_weights(model: Model) -> Array:
    """What a ridge penalty weighs: a linear model's weights, a card's points, or any matrices."""
    if isinstance(model, Binned):
        return jnp.sum(model._points**2)
    if isinstance(model, Affine):
        return jnp.sum(model.weights**2)
    return jnp.asarray(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(model) if leaf.ndim > 1))
