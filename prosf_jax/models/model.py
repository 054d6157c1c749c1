"""What any model is: a function from one row to a score, which is accepted from 0."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import singledispatch
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from prosf_jax._pytree import PyTree
from prosf_jax._rowwise import RowWise

Model = Callable[[Array], Array]


class Unsquashed:
    """A model whose last step is linear, so that a search can rely on its score's gradient."""


class Wrapper(ABC):
    """Holds a caller's model in a form that the core can use."""

    @abstractmethod
    def _unwrapped(self) -> PyTree:
        """The model, of the kind that the caller gave."""


def unwrapped(model: PyTree) -> PyTree:
    """`model`, with every `Wrapper` in it replaced by what it holds."""

    def is_wrapper(node: object) -> bool:
        return isinstance(node, Wrapper)

    def unwrap(node: PyTree) -> PyTree:
        return unwrapped(node._unwrapped()) if is_wrapper(node) else node

    if not any(map(is_wrapper, jax.tree.leaves(model, is_leaf=is_wrapper))):
        return model
    return jax.tree.map(unwrap, model, is_leaf=is_wrapper)


def check_width(row: Array, width: int) -> None:
    if row.shape[-1:] != (width,):
        raise ValueError(f"the model takes {width} features, but its input has shape {row.shape}")


@jax.jit
def score_rows(model: Model, rows: Array) -> Array:
    """A model that differs from row to row scores them all in one call."""
    return model(rows) if isinstance(model, RowWise) else jax.vmap(model)(rows)


@singledispatch
def shift_threshold(model: PyTree, shift: float) -> PyTree:
    """`model`, accepting only from a score of `shift` upwards.

    A model with a bias registers a way to move that, so that it keeps its type.
    """
    if isinstance(model, Partial) and model.func is _shifted:
        inner, earlier_shift = model.args
        return Partial(_shifted, inner, earlier_shift + shift)
    return Partial(_shifted, model, shift)


def _shifted(model: Model, shift: Array, *inputs: Array) -> Array:
    return model(*inputs) - shift


@singledispatch
def ignoring(model: PyTree, features: np.ndarray) -> PyTree:
    """`model`, reading the features in this mask as 0. A model may register to keep its type."""
    return Partial(_masked, model, features)


def _masked(model: Model, features: Array, x: Array, *others: Array) -> Array:
    return model(jnp.where(jnp.broadcast_to(features, jnp.shape(x)), 0, x), *others)


def is_registered(operation: Any, model: object) -> bool:  # noqa: ANN401
    """Whether this kind of model has its own `shift_threshold` or `ignoring`."""
    return operation.dispatch(type(model)) is not operation.dispatch(object)
