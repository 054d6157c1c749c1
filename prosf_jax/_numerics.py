"""Operations that stay finite, with their gradients, at zero: the cost of a row that stays.

Each masks its input: masking only the output would still send 0 * inf through the gradient.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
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
