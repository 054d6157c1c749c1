"""Integer and one-hot features: try many variations of the best point, and refine the best few."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import select
from prosf_jax.actions import Cost, Mahalanobis
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.goals import Goal, MinCost
from prosf_jax.response.solvers.gradient.patterns import combinations, cycles, integer_changes
from prosf_jax.response.solvers.gradient.seeds import best_on_line
from prosf_jax.response.solvers.gradient.space import SearchSpace


def exponent_of(cost: Cost) -> int:
    """The power in which the costs of changes to different features add up, at least roughly."""
    return 2 if isinstance(cost, Mahalanobis) else 1


def in_rounds(
    improve: Callable[[Array], Optimum],
    start: Array,
    most: int,
    active: Array,
    exhaustive: Array | bool = False,
) -> Optimum:
    """Improve on the best point until a round gains nothing, or is `exhaustive`; else it fails."""

    def again(state: tuple[Optimum, Array, Array]) -> tuple[Optimum, Array, Array]:
        best, _, count = state
        found = improve(best.point)
        gained = found.rank + 1e-5 * (1 + jnp.abs(found.rank)) < best.rank
        return (
            select(found.rank <= best.rank, found, best),
            gained & ~jnp.asarray(exhaustive),
            count + 1,
        )

    first = Optimum(start, jnp.full((), jnp.inf, start.dtype), jnp.asarray(True))
    best, gaining, _ = jax.lax.while_loop(
        lambda state: state[1] & (state[2] < most), again, (first, active, jnp.int32(0))
    )
    return best._replace(converged=best.converged & ~gaining)


def round_integers(space: SearchSpace, integer: np.ndarray, point: Array) -> Array:
    return space.box.clip(jnp.where(integer, jnp.round(point), point))


def wrapped(values: Array, low: Array, high: Array, cycle: np.ndarray) -> Array:
    """Shifted integers, brought back in at the other end of a short range that they have left."""
    values = jnp.where(values > high, values - cycle.astype(values.dtype), values)
    return jnp.where(values < low, values + cycle.astype(values.dtype), values)


def vary(space: SearchSpace, centre: Array, most: int, *, integers: bool) -> Array:
    """Variations of the categories of `centre`, and of its `integers`. Some may leave the box."""
    masks, cycle, box = space.masks, cycles(space.rules, len(centre)), space.box
    whole = np.flatnonzero(masks.integer & integers)
    options = [integer_changes(cycle[column]) for column in whole]
    options += [tuple((turn, 1) for turn in range(1, len(group))) for group in masks.groups]
    chosen = combinations(tuple(options), most)
    shifts = np.zeros((len(chosen), len(centre)), centre.dtype)
    shifts[:, whole] = chosen[:, : len(whole)]
    points = jax.vmap(lambda shift: wrapped(centre + shift, box.low, box.high, cycle))(shifts)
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
    row, free = space.row, space.box.free
    aim, slope = jax.value_and_grad(space.score)(centre)
    path = space.path(slope)
    spent = dot(slope, jnp.where(free, centre - row, 0.0))
    margin = space.margin(centre, slope) if isinstance(goal, MinCost) else 0.0

    def complete(point: Array) -> tuple[Array, Array]:
        score, paid = space.score(point) - spent, space.cost_to(jnp.where(free, row, point))
        stop = goal.complete(path, score - 2 * margin, paid, exponent_of(space.cost), aim)
        point = jnp.where(free, stop.point, point)
        return point, goal.rank(score + stop.gain, space.cost_to(point))

    return jax.vmap(complete)(points)


def rescreen(space: SearchSpace, goal: Goal, points: Array, centre: Array) -> tuple[Array, Array]:
    """Complete the variations by probing the real model, up and down each one's own slope."""
    known = 1.1 * space.cost_to(centre)
    horizon = goal.horizon(jnp.where(space.score(centre) >= 0, known, jnp.maximum(4 * known, 4)))

    def probe(point: Array) -> tuple[Array, Array]:
        own = space.pinned(~space.box.free, point)
        origin, slope = own.box.clip(space.row), jax.grad(space.score)(point)

        def along(slope: Array) -> tuple[Array, Array]:
            return best_on_line(
                own, goal, origin, own.box.clip(space.path(slope).for_cost(horizon).point)
            )

        found, ranks = jax.vmap(along)(jnp.stack([slope, -slope]))
        return found[jnp.argmin(ranks)], ranks.min()

    return jax.vmap(probe)(points)
