"""The parameters of a model that the optimiser changes, and their coordinates."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from prosf_jax._numerics import dot
from prosf_jax._pytree import AnyArray, record, with_fields
from prosf_jax.models import Affine, Binned, Model
from prosf_jax.models.modules import WrappedModule

Total = Callable[[Any], np.ndarray]
"""Adds up over all processes, each of which passes the sum over its rows."""


@record
class Coordinates:
    """Standardises a linear model's features, so that units do not matter. Leaves other models."""

    centre: AnyArray
    spread: AnyArray

    @staticmethod
    def of(x: AnyArray, total: Total = np.asarray) -> "Coordinates":
        rows = np.asarray(x)
        # Taking out the first row keeps the variance of a column of large numbers exact.
        first = rows[0].astype(float)
        moments = np.zeros((2, len(first)))
        for block in cache_blocks(rows):
            shifted = rows[block] - first
            moments += np.einsum("ij->j", shifted), np.einsum("ij,ij->j", shifted, shifted)
        mean, mean_square = moments / len(rows)
        share = len(rows) / total(len(rows))  # Of all rows, in this process.
        centre = total(share * (first + mean))
        local_variance = np.maximum(mean_square - mean**2, 0)
        deviation = np.sqrt(total(share * (local_variance + (first + mean - centre) ** 2)))
        constant = deviation <= 1e-14 * np.abs(centre)
        spread = np.where(constant, np.maximum(np.abs(centre), 1), deviation)
        return Coordinates(*jax.device_put((centre.astype(rows.dtype), spread.astype(rows.dtype))))

    def on_host(self) -> "Coordinates":
        """In NumPy, and in double precision."""
        return Coordinates(np.asarray(self.centre, float), np.asarray(self.spread, float))

    def standard_line(self, weights: AnyArray, bias: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The weights and the bias that give the same scores from standardised features."""
        return weights * self.spread, bias + self._at_centre(weights)

    def original_line(self, standard: AnyArray, bias: AnyArray) -> tuple[AnyArray, AnyArray]:
        weights = standard / self.spread
        return weights, bias - self._at_centre(weights)

    def _at_centre(self, weights: AnyArray) -> AnyArray:
        is_on_host = isinstance(self.centre, np.ndarray)
        return weights @ self.centre if is_on_host else dot(weights, self.centre)

    @jax.jit
    def standard(self, model: Model) -> Model:
        if not isinstance(model, Affine):
            return model
        return type(model)(*self.standard_line(model.weights, model.bias))

    @jax.jit
    def original(self, standard: Model) -> Model:
        if not isinstance(standard, Affine):
            return standard
        return type(standard)(*self.original_line(standard.weights, standard.bias))


def with_level_units(spread: AnyArray, is_level: np.ndarray) -> np.ndarray:
    """A rare level that anyone may switch to affects all rows, so it must not be scaled up."""
    return np.where(is_level, 0.5, spread)


def cache_blocks(rows: np.ndarray) -> Iterator[slice]:
    """Runs of rows that fit in the processor's cache, unless they are very wide."""
    size = max(2**16 // rows.shape[1], 2048)
    return (slice(start, start + size) for start in range(0, len(rows), size))


def parameters_of(model: object) -> Model:
    """`model` with None for every array that training must leave alone."""

    def strip(node: object) -> object:
        if isinstance(node, WrappedModule):
            return replace(node, state=None)  # type: ignore[arg-type]
        return with_fields(node, _edges=None) if isinstance(node, Binned) else node

    return jax.tree.map(strip, model, is_leaf=lambda node: isinstance(node, WrappedModule | Binned))


def with_parameters(model: Model, parameters: Model) -> Model:
    """The inverse of `parameters_of`: each None is filled in from `model`."""
    return jax.tree.map(
        lambda new, old: old if new is None else new, parameters, model, is_leaf=lambda n: n is None
    )
