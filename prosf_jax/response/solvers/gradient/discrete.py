"""Integer and one-hot features: try many variations of the best point, and refine the best few."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.chunks import varying_like
from prosf_jax._numerics import dot
from prosf_jax._pytree import select
from prosf_jax.actions import Mahalanobis
from prosf_jax.actions.box import Box
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.goals import Goal, MinCost
from prosf_jax.response.solvers.gradient.seeds import best_on_line
from prosf_jax.response.solvers.gradient.space import SearchSpace

Changes = tuple[tuple[int, int], ...]
"""The changes open to one variable, each a code other than 0 and a size."""

_STRIDE = 8  # The most that one round changes an integer whose range is long or unknown.


def in_rounds(step: Callable[[Array], Optimum], start: Array, most: int, active: Array) -> Optimum:
    """Improve on the best point until a round gains nothing. It fails if that takes too many."""

    def again(state: tuple[Optimum, Array, Array]) -> tuple[Optimum, Array, Array]:
        best, _, count = state
        latest = step(best.point)
        gained = latest.rank + 1e-5 * (1 + jnp.abs(latest.rank)) < best.rank
        return select(latest.rank <= best.rank, latest, best), gained, count + 1

    first = Optimum(start, jnp.full((), jnp.inf, start.dtype), jnp.asarray(True))
    best, gaining, _ = jax.lax.while_loop(
        lambda state: state[1] & (state[2] < most),
        again,
        varying_like((first, active, jnp.int32(0)), start),
    )
    return best._replace(converged=best.converged & ~gaining)


def _integer_changes(cycle: int) -> Changes:
    shifts = [(shift, size) for size in range(1, _STRIDE + 1) for shift in (size, -size)]
    return tuple(shifts[: max(cycle - 1, 1) if cycle else None])


@cache
def _combinations(options: tuple[Changes, ...], most: int) -> np.ndarray:
    """Rows of one code per variable, 0 for no change: the `most` smallest, and all of size 1."""

    def of_size(size: int, first: int) -> Iterator[Changes]:
        if size == 0:
            yield ()
            return
        for variable in range(first, len(options)):
            for code, part in options[variable]:
                if part <= size:
                    for rest in of_size(size - part, variable + 1):
                        yield ((variable, code), *rest)

    changes = [*of_size(0, 0), *of_size(1, 0)]
    largest = sum(max(size for _, size in variable) for variable in options)
    for size in range(2, largest + 1):
        if len(changes) >= most:
            break
        same_size = list(islice(of_size(size, 0), 100_000))
        order = np.random.default_rng(0).permutation(len(same_size))[: most - len(changes)]
        changes += [same_size[index] for index in order]
    rows = np.zeros((len(changes), len(options)), int)
    for row, change in zip(rows, changes, strict=True):
        for variable, code in change:
            row[variable] = code
    return rows


def _wrapped(values: Array, box: Box, cycle: np.ndarray) -> Array:
    """Shifted integers, brought back in at the other end of a short range that they have left."""
    values = jnp.where(values > box.high, values - cycle.astype(values.dtype), values)
    return jnp.where(values < box.low, values + cycle.astype(values.dtype), values)


def vary(space: SearchSpace, centre: Array, most: int, *, integers: bool) -> Array:
    """Variations of the categories of `centre`, and of its `integers`. Some may leave the box."""
    masks = space.masks
    spans = np.array(space.rules._spans or np.inf)
    # The length of each integer's range if it is short, so that shifts can wrap round; else 0.
    cycle = np.where(masks.integer & (spans <= 2 * _STRIDE), spans + 1, 0).astype(int)
    whole = np.flatnonzero(masks.integer & integers)
    options = [_integer_changes(cycle[column]) for column in whole]
    options += [tuple((turn, 1) for turn in range(1, len(group))) for group in masks.groups]
    chosen = _combinations(tuple(options), most)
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
