"""What any model is: a function from one row to a score, which is accepted from 0."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import field
from functools import singledispatch
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.tree_util import Partial

from prosf_jax._pytree import STATIC, record

Model = Callable[[Array], Array]


class BatchedModel(ABC):
    """A model that scores all rows in one call, so that it is not mapped over them."""

    @abstractmethod
    def __call__(self, rows: Array) -> Array:
        """The score of each row."""


@record
class BlackBox(BatchedModel):
    """A NumPy `function` from rows to scores, which JAX cannot trace. `seed` seeds its search."""

    function: Callable[[np.ndarray], Any] = field(metadata=STATIC)
    seed: int = field(metadata=STATIC)

    def __call__(self, rows: Array) -> Array:
        return self.function(np.asarray(rows)).astype(rows.dtype)


def score_rows(model: Model, rows: Array) -> Array:
    return model(rows) if isinstance(model, BatchedModel) else jax.vmap(model)(rows)


@singledispatch
def shift_threshold(model: Any, shift: float) -> Any:  # noqa: ANN401
    """`model`, accepting only from a score of `shift` upwards.

    A model with a bias registers a way to move that, so that it keeps its type.
    """
    if isinstance(model, Partial) and model.func is _less:
        return Partial(_less, model.args[0], model.args[1] + shift)
    return Partial(_less, model, shift)


def _less(model: Model, shift: Array, row: Array) -> Array:
    return model(row) - shift
