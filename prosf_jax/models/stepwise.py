"""What scorecards and trees have in common."""

from abc import ABC, abstractmethod

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import AnyArray, with_fields
from prosf_jax.models.model import shift_threshold

LEAST_STEP = 1e-12
"""How far a move goes past an edge at 0. The cost of a shorter step could round to nothing."""


class Stepwise(ABC):
    """A model whose score is constant in pieces. Its rows may have missing values, as NaN."""

    bias: AnyArray

    @property
    @abstractmethod
    def _width(self) -> int:
        """Its number of features."""

    @property
    def _whole(self) -> np.ndarray:
        """The features that hold the codes of categories, and so must stay whole."""
        return np.zeros(self._width, bool)

    def _held(self, row: Array) -> Array:
        """The entries of a row that are not quantities, and so cannot move."""
        return jnp.isnan(row)


@shift_threshold.register
def _shift_bias(model: Stepwise, shift: float) -> Stepwise:
    return with_fields(model, bias=model.bias - shift)
