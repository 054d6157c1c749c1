"""Spending a given amount on the way to a target, and past it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide
from prosf_jax.response.search.space import Space

_OCTAVES = 20  # The stride is within this many doublings of the way to the target.


def stride(space: Space, discrete: np.ndarray, target: Array, spend: Array) -> Array:
    """The point on the ray through `target`, kept in the box, that costs `spend` if any does.

    Discrete features take the target's values if the agent can pay for that, and else stay.
    """
    row = space.row
    switched = jnp.where(discrete, target, row)
    origin = row
    if discrete.any():
        origin = jnp.where(space.price(jax.lax.stop_gradient(switched)) <= spend, switched, row)
    step = jnp.where(discrete, 0.0, target - row)
    idle = (spend <= 0) | jnp.all(step == 0)

    def point(factor: Array) -> Array:
        return space.box.clip(origin + factor * step)

    def excess(factor: Array) -> Array:
        # A cost need not have a gradient at rest.
        return space.price(jnp.where(idle, row + space.units, point(factor))) - spend

    def bisect(_: object, guess: Array) -> Array:
        def halve(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            factor, ratio = state
            ratio = jnp.sqrt(ratio)
            return jnp.where(excess(factor * ratio) <= 0, factor * ratio, factor), ratio

        start = guess * 2.0**-_OCTAVES, guess * 4.0**_OCTAVES
        return jax.lax.fori_loop(0, jnp.finfo(row.dtype).nmant + 6, halve, start)[0]

    factor = jax.lax.custom_root(
        excess,
        jnp.ones_like(spend),
        bisect,
        lambda slope, y: y * divide(1.0, slope(jnp.ones_like(y))),
    )
    return jnp.where(idle, origin, point(factor))
