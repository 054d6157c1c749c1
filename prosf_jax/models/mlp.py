"""A multi-layer perceptron."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax.models.model import shift_threshold


def layer_widths(d: int, hidden: Sequence[int]) -> list[int]:
    if not isinstance(hidden, Sequence):
        raise TypeError(f"hidden must list the layers' widths, as (32,); got {hidden!r}")
    return [_checks.count("d", d), *(_checks.count("hidden", size) for size in hidden)]


class MLP(nnx.Module):
    """A flax NNX network from `d` features to a score, accepted when it is at least 0.

    The default activation is smooth, because a gradient search for a best response can stall on
    the ridges of a ReLU network.

    >>> MLP(3, hidden=(8, 8), key=jax.random.key(0))(jnp.zeros((5, 3))).shape
    (5,)
    """

    def __init__(
        self,
        d: int,
        *,
        hidden: Sequence[int] = (32,),
        key: Array,
        activation: Callable[[Array], Array] = jnp.tanh,
    ) -> None:
        widths = [*layer_widths(d, hidden), 1]
        rngs = nnx.Rngs(_checks.random_key(key, "to draw the weights"))
        exact = jax.lax.Precision.HIGHEST  # Accelerators would round a mover back over the line.
        self.layers = nnx.List(
            nnx.Linear(*ends, precision=exact, rngs=rngs) for ends in pairwise(widths)
        )
        self.activation = activation

    def __call__(self, row: ArrayLike) -> Array:
        """The score of one row, or of each row of a matrix."""
        *inner, last = self.layers
        signal, expected = jnp.asarray(row), self.layers[0].in_features
        if signal.shape[-1:] != (expected,):
            raise ValueError(
                f"the model takes {expected} features, but its input has shape {signal.shape}"
            )
        for layer in inner:
            signal = self.activation(layer(signal))
        return last(signal)[..., 0]


@shift_threshold.register
def _shift_last_bias(model: MLP, shift: float) -> MLP:
    copy = jax.tree.map(jnp.asarray, model)
    copy.layers[-1].bias[...] -= shift
    return copy
