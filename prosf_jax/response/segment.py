"""Spending a given amount on a straight line towards a target, and past it."""

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._pytree import AnyArray
from prosf_jax.actions import Cost, Rules, box_around, feature_masks
from prosf_jax.actions.cost import cost_of_move
from prosf_jax.response.effort.scan import solve_scalar

_OCTAVES = 20  # The move is within this many doublings of the way to the target.


def spend_towards(cost: Cost, rules: Rules, row: Array, target: Array, spend: Array) -> Array:
    """The point on the ray through `target`, kept in bounds, that costs `spend` if any does.

    Discrete features take the target's values if the agent can pay for that, and else stay.
    """
    missing = jnp.isnan(row)
    row, target = jnp.nan_to_num(row), jnp.nan_to_num(target)
    box = box_around(row, rules)
    discrete = feature_masks(rules, len(row)).discrete
    origin = row
    if discrete.any():
        switched = jnp.where(discrete, target, row)
        origin = jnp.where(cost(row, jax.lax.stop_gradient(switched)) <= spend, switched, row)
    step = jnp.where(discrete, 0.0, target - row)
    idle = (spend <= 0) | jnp.all(step == 0)

    def point(factor: Array) -> Array:
        return box.clip(origin + factor * step)

    def search(_: object, guess: Array) -> Array:
        def halve(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            factor, ratio = state
            ratio = jnp.sqrt(ratio)
            affordable = cost(row, point(factor * ratio)) <= spend
            return jnp.where(affordable, factor * ratio, factor), ratio

        start = guess * 2.0**-_OCTAVES, guess * 4.0**_OCTAVES
        return jax.lax.fori_loop(0, jnp.finfo(row.dtype).nmant + 6, halve, start)[0]

    def excess(factor: Array) -> Array:
        return cost_of_move(cost, row, point(factor)) - spend

    factor = jax.lax.custom_root(excess, jnp.ones_like(spend), search, solve_scalar)
    return jnp.where(missing, jnp.nan, jnp.where(idle, origin, point(factor)))


def ends_astray(
    is_rejected: AnyArray, spend: AnyArray, distance: AnyArray, margin: AnyArray
) -> AnyArray:
    """Whether a row is accepted already or has paid to be, and yet its `margin` ends below 0."""
    return (~is_rejected | (spend >= distance)) & (margin < 0)
