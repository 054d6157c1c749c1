"""Integer and one-hot features: try many variations of the best point, and refine the best few."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import select
from prosf_jax.actions import Mahalanobis
from prosf_jax.actions.box import Box
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.goals import Goal, MinCost
from prosf_jax.response.solvers.gradient.patterns import combinations, cycles, integer_changes
from prosf_jax.response.solvers.gradient.seeds import best_on_line
from prosf_jax.response.solvers.gradient.space import SearchSpace


def in_rounds(step: Callable[[Array], Optimum], start: Array, most: int, active: Array) -> Optimum:
    """Improve on the best point until a round gains nothing. It fails if that takes too many."""

    def again(state: tuple[Optimum, Array, Array]) -> tuple[Optimum, Array, Array]:
        best, _, count = state
        latest = step(best.point)
        gained = latest.rank + 1e-5 * (1 + jnp.abs(latest.rank)) < best.rank
        return select(latest.rank <= best.rank, latest, best), gained, count + 1

    first = Optimum(start, jnp.full((), jnp.inf, start.dtype), jnp.asarray(True))
    best, gaining, _ = jax.lax.while_loop(
        lambda state: state[1] & (state[2] < most), again, (first, active, jnp.int32(0))
    )
    return best._replace(converged=best.converged & ~gaining)


def _wrapped(values: Array, box: Box, cycle: np.ndarray) -> Array:
    """Shifted integers, brought back in at the other end of a short range that they have left."""
    values = jnp.where(values > box.high, values - cycle.astype(values.dtype), values)
    return jnp.where(values < box.low, values + cycle.astype(values.dtype), values)


def vary(space: SearchSpace, centre: Array, most: int, *, integers: bool) -> Array:
    """Variations of the categories of `centre`, and of its `integers`. Some may leave the box."""
    masks = space.masks
    cycle = cycles(space.rules, len(centre))
    whole = np.flatnonzero(masks.integer & integers)
    options = [integer_changes(cycle[column]) for column in whole]
    options += [tuple((turn, 1) for turn in range(1, len(group))) for group in masks.groups]
    chosen = combinations(tuple(options), most)
    shifts = np.zeros((len(chosen), len(centre)), centre.dtype)
    shifts[:, whole] = chosen[:, : len(whole)]
    points = jax.vmap(lambda shift: _wrapped(centre + shift, space.box, cycle))(shifts)
    for turns, group in zip(chosen.T[len(whole) :], map(np.array, masks.groups), strict=True):
        level = (jnp.argmax(centre[group]) + turns) % len(group)
        turned = jax.nn.one_hot(level, len(group), dtype=centre.dtype)
        kept = (turns == 0)[:, np.newaxis]
        points = points.at[:, group].set(jnp.where(kept, centre[group][np.newaxis], turned))
    return points


def screen(space: SearchSpace, goal: Goal, points: Array, centre: Array) -> tuple[Array, Array]:
    """Complete each variation of `centre` by a move of the space's free features, and rank it.

    The model is taken as linear in those features, with its slope at the centre. For a linear
    model, and a cost that adds up over features, the completion is the best one.
    """
    free = space.box.free
    aim, slope = jax.value_and_grad(space.score)(centre)
    path = space.path(slope)
    spent = dot(slope, jnp.where(free, centre - space.row, 0.0))
    margin = space.margin(centre, slope) if isinstance(goal, MinCost) else 0.0
    # Costs of changes to different features add up in this power, at least roughly.
    power = 2 if isinstance(space.cost, Mahalanobis) else 1

    def complete(point: Array) -> tuple[Array, Array]:
        score = space.score(point) - spent
        paid = space.cost_to(jnp.where(free, space.row, point))
        stop = goal.complete(path, score - 2 * margin, paid, power, aim)
        point = jnp.where(free, stop.point, point)
        return point, goal.rank(score + stop.gain, space.cost_to(point))

    return jax.vmap(complete)(points)


def rescreen(space: SearchSpace, goal: Goal, points: Array, centre: Array) -> tuple[Array, Array]:
    """Complete the variations by probing the real model, up and down each one's own slope."""
    known = 1.1 * space.cost_to(centre)
    horizon = goal.horizon(jnp.where(space.score(centre) >= 0, known, jnp.maximum(4 * known, 4)))

    def probe(point: Array) -> tuple[Array, Array]:
        pinned = space.pinned(~space.box.free, point)

        def along(slope: Array) -> tuple[Array, Array]:
            end = pinned.box.clip(space.path(slope).for_cost(horizon).point)
            return best_on_line(pinned, goal, pinned.box.clip(space.row), end)

        slope = jax.grad(space.score)(point)
        completed, ranks = jax.vmap(along)(jnp.stack([slope, -slope]))
        return completed[jnp.argmin(ranks)], ranks.min()

    return jax.vmap(probe)(points)
