"""A caller's penalty, in the form that training calls."""

import inspect
from collections.abc import Callable
from dataclasses import field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import STATIC, as_pytree, record
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.models.model import unwrapped


@record
class Penalty:
    """`function(model, x, y)`, which also gets the indices of those `rows` if it asks for them."""

    function: Callable[..., Array]
    takes_rows: bool = field(metadata=STATIC)

    @staticmethod
    def of(function: Callable[..., Array]) -> "Penalty":
        pytree = as_pytree("penalty", function)
        signature = inspect.signature(function)
        takes_rows = "rows" in signature.parameters
        keywords = {"rows": None} if takes_rows else {}
        try:
            signature.bind("model", "x", "y", **keywords)
        except TypeError as error:
            raise TypeError(
                f"penalty is called as penalty(model, x, y), and may also take rows: {error}"
            ) from None
        return Penalty(pytree, takes_rows)

    @jax.jit
    def __call__(self, model: Model, x: Array, favourable: Array, rows: Array) -> Array:
        keywords = {"rows": rows} if self.takes_rows else {}
        return jnp.mean(self.function(unwrapped(model), x, favourable.astype(x.dtype), **keywords))

    def on(self, model: Model, data: TrainingSet) -> float:
        """The penalty on the rows of all processes."""
        value = float(self(model, *map(data.gather, (data.x, data.favourable, data.places))))
        if np.isnan(value):
            raise FloatingPointError("the penalty is NaN")
        return value
