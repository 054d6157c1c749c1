"""Gradients of a refined point, from the conditions that it satisfies and not from its steps."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot
from prosf_jax.actions.paths import embed
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.goals import Goal, MinCost
from prosf_jax.response.solvers.gradient.space import SearchSpace, length_of


def with_gradient(space: SearchSpace, goal: Goal, optimum: Optimum) -> Optimum:
    """`optimum`, with the gradient that keeps it a fixed point of the projected step.

    A feature at a bound, or at a kink of the cost, moves with it. The others keep the gradient of
    the Lagrangian at zero, and the constraint too if it binds.
    """
    best = jax.lax.stop_gradient(optimum.point)
    space = space.pinned(space.masks.discrete, best)
    free = space.free
    if len(free) == 0:
        return optimum._replace(point=space.box.low)
    fixed = jax.lax.stop_gradient(space)
    at_low = best <= space.box.low
    at_high = best >= space.box.high
    resting = (best == space.row) & (space.kinked | jnp.all(best == space.row))
    held = (at_low | at_high | resting)[free]
    anchor = jnp.where(at_low, space.box.low, jnp.where(at_high, space.box.high, space.row))
    # A discrete change can overshoot the boundary, which then holds nothing in place.
    score, slope = jax.value_and_grad(fixed.score)(best)
    at_boundary = (score >= 0) & (score <= 8 * fixed.margin(best, slope))
    binding = isinstance(goal, MinCost) & at_boundary & ~held.all()
    # Measuring steps against the whole move keeps curvature and constraint on one scale.
    length = length_of(fixed.coordinates(best))
    length = jnp.where(length > 0, length, 1.0)

    def point(offset: Array) -> Array:
        return embed(best[free] + length * fixed.step(offset), space.box.free, space.box.low)

    def terms(space: SearchSpace, goal: Goal, offset: Array) -> Array:
        moved = point(offset)
        score = space.score(moved)
        # A cost need not have a gradient at rest, where a held point does not use one.
        cost = space.cost_to(jnp.where(held.all(), best + fixed.units, moved))
        return jnp.stack([goal.objective(score, cost), goal.slack(score, cost)])

    # A constant zero would not be batched under vmap, as its tangent has to be.
    here = 0 * best[free]
    slopes = jax.jacrev(lambda offset: terms(fixed, jax.lax.stop_gradient(goal), offset))(here)
    slopes = jnp.where(held[np.newaxis], 0.0, jax.lax.stop_gradient(slopes))
    objective_slope, slack_slope = slopes
    multiplier = divide(dot(objective_slope, slack_slope), dot(slack_slope, slack_slope))
    multiplier = jnp.where(binding, multiplier, 0.0)

    def residual(unknown: Array) -> Array:
        offset, change = unknown[:-1], unknown[-1]
        values, pull_back = jax.vjp(lambda offset: terms(space, goal, offset), offset)
        (slope,) = pull_back(jnp.stack([jnp.ones_like(multiplier), -multiplier * (1 + change)]))
        stuck = (point(offset) - anchor)[free]
        return jnp.append(jnp.where(held, stuck, slope), jnp.where(binding, values[1], change))

    solution = jax.lax.custom_root(residual, jnp.append(here, 0), lambda _, x: x, _least_squares)
    return optimum._replace(point=point(solution[:-1]))


def _least_squares(linear: Callable[[Array], Array], right: Array) -> Array:
    """Solve `linear(x) = right`, leaving alone any direction in which it is singular or flat."""
    matrix = jax.jacfwd(linear)(jnp.zeros_like(right))
    matrix = jnp.where(jnp.isfinite(matrix), matrix, 0.0)
    sizes = jnp.abs(matrix).max(axis=1)
    scale = divide(1.0, jnp.where(sizes > 1e-20, sizes, 0.0))
    matrix *= scale[:, np.newaxis]
    # A QR factorisation of the damped system avoids squaring the condition number.
    damping = float(jnp.finfo(right.dtype).eps) ** 0.6 * jnp.eye(len(right), dtype=right.dtype)
    q, r = jnp.linalg.qr(jnp.concatenate([matrix, damping]))
    return jax.scipy.linalg.solve_triangular(r, dot(scale * right, q[: len(right)]))
