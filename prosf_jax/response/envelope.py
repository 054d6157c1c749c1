"""Gradients for points that a search has found, from what holds each of their features in place.

The best score within a budget B, found at x', changes by `d score(x') + m (dB - d cost(x, x'))`,
where m is the multiplier of the cost (the envelope theorem). Any way of spending the change in the
budget gives that same m at an optimum. So here the point moves along its own step, and the score
needs no term of its own. Only first derivatives are right.
"""

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import divide, tangent_of
from prosf_jax.actions import Cost, Rules, box_around, feature_masks
from prosf_jax.actions.cost import cost_of_move
from prosf_jax.models import Binned, Model
from prosf_jax.models.stepwise import Stepwise


def held_in_place(model: Model, rules: Rules, row: Array, point: Array) -> tuple[Array, Array]:
    """`point`, following whatever holds each feature; and a mask of those that nothing holds.

    A feature may rest where it began, or stop at a limit or at the edge of a bin.
    """
    point = jax.lax.stop_gradient(point)
    box = box_around(row, rules)
    resting = (point == row) | jnp.isnan(row)
    is_free = ~resting & (point > box.low) & (point < box.high)
    is_free &= ~feature_masks(rules, len(row)).discrete
    if isinstance(model, Binned):
        point += jnp.where(is_free, tangent_of(model._nearest_edges(point)), 0.0)
    if isinstance(model, Stepwise):
        point = jnp.where(is_free, point, box.clip(point))
        return jnp.where(resting, row, point), jnp.zeros_like(is_free)
    return jnp.where(resting, row, box.clip(point)), is_free


def within_budget(
    model: Model, cost: Cost, rules: Rules, row: Array, point: Array, budget: Array
) -> Array:
    """`point`, which is the best within `budget`, moving so that it stays the best."""
    point, is_free = held_in_place(model, rules, row, point)
    step = jax.lax.stop_gradient(jnp.where(is_free, point - row, 0.0))
    paid, rate = jax.jvp(lambda end: cost_of_move(cost, row, end), (point,), (step,))
    is_spent = paid >= 0.99 * budget
    change = jnp.where(is_spent, tangent_of(budget - paid), 0.0)
    return point + step * divide(change, jax.lax.stop_gradient(rate))
