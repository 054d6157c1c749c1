"""Operations that stay finite, with their gradients, at zero: the cost of a row that stays.

Each masks its input: masking only the output would still send 0 * inf through the gradient.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def power(base: ArrayLike, exponent: ArrayLike) -> Array:
    """`base ** exponent` for a base of at least zero, with slope zero at zero."""
    zero = jnp.less_equal(base, 0)
    return jnp.where(zero, 0.0, jnp.exp(exponent * jnp.log(jnp.where(zero, 1.0, base))))


def root(square: Array) -> Array:
    """The square root, with slope zero at zero."""
    zero = square <= 0
    return jnp.where(zero, 0.0, jnp.sqrt(jnp.where(zero, 1.0, square)))


def divide(top: ArrayLike, bottom: Array, otherwise: ArrayLike = 0.0) -> Array:
    """`top / bottom`, or `otherwise` where `bottom` is zero."""
    zero = bottom == 0
    return jnp.where(zero, otherwise, top / jnp.where(zero, 1.0, bottom))


def dot(a: ArrayLike, b: ArrayLike) -> Array:
    """A product at full precision, which accelerators do not give by default."""
    return jnp.dot(a, b, precision=jax.lax.Precision.HIGHEST)


@jax.custom_jvp
def sums(*vectors: Array) -> tuple[Array, ...]:
    """The sum of each vector, in one pass. Under `vmap`, separate sums would store their terms."""
    zeros = tuple(jnp.zeros((), vector.dtype) for vector in vectors)
    return jax.lax.reduce(vectors, zeros, lambda a, b: tuple(map(jax.lax.add, a, b)), (0,))


@sums.defjvp
def _sums_jvp(vectors: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[tuple, tuple]:
    return sums(*vectors), tuple(tangent.sum() for tangent in tangents)


def with_slope(function: Callable[[Array], Array], at: Array) -> tuple[Array, Array]:
    """The value and the derivative of a function that acts on each entry by itself."""
    return jax.jvp(function, (at,), (jnp.ones_like(at),))


def tangent_of(value: Array) -> Array:
    """Zero, with the derivative of `value`."""
    value = jnp.where(jnp.isfinite(value), value, 0.0)
    return value - jax.lax.stop_gradient(value)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def refusing_gradients(value: Array, reason: str) -> Array:
    """`value`, unless it is being differentiated."""
    return value


@refusing_gradients.defjvp
def _refuse(reason: str, primals: object, tangents: object) -> tuple[Array, Array]:
    raise ValueError(reason)


def has_slope(function: Callable[..., Array], fixed: object, *varied: object) -> bool:
    """Whether any derivative flows from `varied` to `function(fixed, *varied)`. Shapes will do.

    None does through a comparison or a sign. Nothing is computed.
    """
    reached = []

    @jax.custom_jvp
    def watched(value: Array) -> Array:
        return value

    @watched.defjvp
    def note(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        reached.append(True)
        return primals[0], tangents[0]

    def differentiate(fixed: object, varied: tuple[Array, ...]) -> object:
        return jax.jvp(lambda *inputs: watched(function(fixed, *inputs)), varied, varied)

    jax.eval_shape(differentiate, fixed, varied)
    return bool(reached)


def round_down(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The greatest numbers of this precision that do not exceed `values`."""
    with np.errstate(over="ignore"):
        rounded = np.asarray(values).astype(dtype)
        below = np.nextafter(rounded, rounded.dtype.type(-np.inf))
        return np.where(rounded > values, below, rounded)
