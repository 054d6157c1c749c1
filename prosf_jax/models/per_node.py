"""Classifiers that look different from each row, as one on a graph does from each node."""

from typing import NamedTuple

from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import ArrayMap, record
from prosf_jax._rowwise import RowWise, vmap_rows
from prosf_jax.models.linear import Linear


class NodeModel(RowWise):
    """A pytree that holds one function of a row for each of n agents."""

    def __call__(self, rows: Array) -> Array:
        """The score of each of the n rows, by its own agent's function."""
        return vmap_rows(lambda model, row: model(row), (self,), rows)

    def _parts(self) -> list["NodePart"]:
        """Groups of agents who are best solved apart. The first holds most of them."""
        return [NodePart(members=True, model=self, size=None)]


class NodePart(NamedTuple):
    """A mask of agents, a model that suits them, and their number if it is known."""

    members: Array | bool
    model: NodeModel
    size: int | None


@record
class NodeLinear(NodeModel):
    """`self_weight[i] * (row @ weights) + bias[i]`, which keeps the exact solver."""

    weights: Array
    self_weight: Array
    bias: Array

    def _of(self, index: Array | int) -> Linear:
        return Linear(self.self_weight[index] * self.weights, self.bias[index])

    def _map_rows(self, function: ArrayMap) -> "NodeLinear":
        return NodeLinear(self.weights, function(self.self_weight), function(self.bias))

    def __call__(self, rows: Array) -> Array:
        return self.self_weight * dot(rows, self.weights) + self.bias
