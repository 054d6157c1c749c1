"""Classifiers that look different from each row, as one on a graph does from each node."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.models.linear import Linear


class Personal(ABC):
    """A pytree that holds one function of a row for each of n agents."""

    @abstractmethod
    def of(self, index: Array) -> Callable[[Array], Array]:
        """One agent's function."""

    @abstractmethod
    def take(self, index: Array) -> Self:
        """The functions of these agents."""

    def __call__(self, rows: Array) -> Array:
        """The score of each of the n rows, by its own agent's function."""
        return jax.vmap(lambda index, row: self.of(index)(row))(jnp.arange(len(rows)), rows)


@record
class Levered(Personal):
    """`lever[i] * (row @ weights) + bias[i]`, which keeps the exact solver."""

    weights: Array
    lever: Array
    bias: Array

    def of(self, index: Array) -> Linear:
        return Linear(self.lever[index] * self.weights, self.bias[index])

    def take(self, index: Array) -> "Levered":
        return Levered(self.weights, self.lever[index], self.bias[index])

    def __call__(self, rows: Array) -> Array:
        return self.lever * dot(rows, self.weights) + self.bias


def own(model: Callable[[Array], Array], index: Array) -> Callable[[Array], Array]:
    """What the agent in this row is scored by."""
    return model.of(index) if isinstance(model, Personal) else model


def scores(model: Callable[[Array], Array], rows: Array) -> Array:
    return model(rows) if isinstance(model, Personal) else jax.vmap(model)(rows)
