"""Classifiers that look different from each row, as one on a graph does from each node."""

from abc import abstractmethod
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.models.linear import Linear
from prosf_jax.models.model import BatchedModel, Model


class NodeModel(BatchedModel):
    """A pytree that holds one function of a row for each of n agents."""

    @abstractmethod
    def of(self, index: Array) -> Model:
        """One agent's function."""

    @abstractmethod
    def take(self, index: Array) -> Self:
        """The functions of these agents."""

    def __call__(self, rows: Array) -> Array:
        """The score of each of the n rows, by its own agent's function."""
        return jax.vmap(lambda index, row: self.of(index)(row))(jnp.arange(len(rows)), rows)


@record
class NodeLinear(NodeModel):
    """`self_weight[i] * (row @ weights) + bias[i]`, which keeps the exact solver."""

    weights: Array
    self_weight: Array
    bias: Array

    def of(self, index: Array) -> Linear:
        return Linear(self.self_weight[index] * self.weights, self.bias[index])

    def take(self, index: Array) -> "NodeLinear":
        return NodeLinear(self.weights, self.self_weight[index], self.bias[index])

    def __call__(self, rows: Array) -> Array:
        return self.self_weight * dot(rows, self.weights) + self.bias


def model_of_row(model: Model, index: Array) -> Any:  # noqa: ANN401
    """What the agent in this row is scored by."""
    return model.of(index) if isinstance(model, NodeModel) else model
