"""A multi-layer perceptron."""

from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import PyTree
from prosf_jax.models.model import Unsquashed, check_width, ignoring, shift_threshold


def layer_widths(d: int, hidden: Sequence[int]) -> list[int]:
    if not isinstance(hidden, Sequence):
        raise TypeError(f"hidden must list the layers' widths, as (32,); got {hidden!r}")
    return [_checks.count("d", d), *(_checks.count("hidden", size) for size in hidden)]


class PicklableModule(nnx.Module):
    """Pickles as its arguments and its weights. flax's initialisers and `jnp.tanh` cannot."""

    activation: Callable[[Array], Array]
    _widths: tuple[int, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        weights = [np.asarray(leaf) for leaf in jax.tree.leaves(self)]
        names = [
            (module.__name__, name)
            for module in (jnp, jax.nn)
            for name, member in vars(module).items()
            if member is self.activation
        ]
        activation = names[0] if names else self.activation
        return _unpickle, (type(self), self._widths, activation, weights)


def _unpickle(kind: type, widths: tuple[int, ...], activation: object, weights: PyTree) -> PyTree:
    if isinstance(activation, tuple):
        activation = getattr(import_module(activation[0]), activation[1])
    blank = kind(widths[0], hidden=widths[1:], key=jax.random.key(0), activation=activation)
    return jax.tree.unflatten(jax.tree.structure(blank), jax.device_put(weights))


class MLP(PicklableModule, Unsquashed):
    """A flax NNX network from `d` features to a score, accepted when it is at least 0.

    The default activation is smooth, because a gradient search for a best response cannot confirm
    an optimum on a ridge of a ReLU network.

    Examples:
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
        self._widths = tuple(layer_widths(d, hidden))
        widths = [*self._widths, 1]
        rngs = nnx.Rngs(_checks.random_key(key, "to draw the weights"))
        exact = jax.lax.Precision.HIGHEST  # Accelerators would round a mover back over the line.
        layers = [nnx.Linear(*ends, precision=exact, rngs=rngs) for ends in pairwise(widths)]
        self.layers = nnx.List(layers)
        self.activation = activation

    def __call__(self, row: ArrayLike) -> Array:
        """The score of one row, or of each row of a matrix."""
        *inner, last = self.layers
        signal = jnp.asarray(row)
        check_width(signal, self.layers[0].in_features)
        for layer in inner:
            signal = self.activation(layer(signal))
        return last(signal)[..., 0]


@shift_threshold.register
def _shift_last_bias(model: MLP, shift: float) -> MLP:
    copy = jax.tree.map(jnp.asarray, model)
    copy.layers[-1].bias[...] -= shift
    return copy


@ignoring.register
def _zero_first_weights(model: MLP, features: np.ndarray) -> MLP:
    copy = jax.tree.map(jnp.asarray, model)
    copy.layers[0].kernel[...] *= ~features[:, np.newaxis]
    return copy
