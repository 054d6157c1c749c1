"""Integer and one-hot features when the score is linear and the cost adds up over features.

A variation's score and cost are then sums over its single changes, so no row need be built for it,
and following the cheapest path completes it exactly, so nothing need be refined.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax.actions import Cost, Mahalanobis, Rules, Squared, WeightedL1, feature_masks
from prosf_jax.actions.paths import Path, PathPoint
from prosf_jax.actions.rules import FeatureMasks
from prosf_jax.models import Linear
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.discrete import (
    exponent_of,
    in_rounds,
    round_integers,
    wrapped,
)
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import Goal, MinCost, norm
from prosf_jax.response.solvers.gradient.patterns import combinations, cycles, integer_changes
from prosf_jax.response.solvers.gradient.space import SearchSpace


def is_additive(model: object, cost: Cost, masks: FeatureMasks) -> bool:
    """Whether there are discrete features, and both the score and the cost add up over them."""
    diagonal = isinstance(cost, Mahalanobis | Squared) and cost.metric.ndim == 1
    separable = diagonal or isinstance(cost, WeightedL1)
    return isinstance(model, Linear) and separable and bool(masks.discrete.any())


def count_choices(rules: Rules, num_features: int) -> float:
    """How many variations it takes to try every choice of the discrete features."""
    masks, cycle = feature_masks(rules, num_features), cycles(rules, num_features)
    sizes = [max(size, 2) if size else np.inf for size in cycle[masks.integer]]
    return float(np.prod([*sizes, *(len(group) + 1 for group in masks.groups)], dtype=float))


def _terms(cost: Cost, step: Array, columns: np.ndarray) -> Array:
    """What a step in each of these columns adds to the cost, or to its square if it is a norm."""
    if isinstance(cost, WeightedL1):
        return jnp.maximum(step * cost.prices[columns], -step * cost._down[columns])
    assert isinstance(cost, Mahalanobis | Squared)
    return cost.metric[columns] * step**2


class _Changes(NamedTuple):
    """Single changes, to integers first and then to levels, and which of them each variation makes.

    Attributes:
        columns: The integer that each of the first kind shifts.
        shifts: By how much.
        levels: The indicator that each of the second kind sets.
        made: (variations, changes), 1 where the variation makes the change.
    """

    columns: np.ndarray
    shifts: np.ndarray
    levels: np.ndarray
    made: np.ndarray


def _changes(masks: FeatureMasks, cycle: np.ndarray, integers: np.ndarray, most: int) -> _Changes:
    options = [integer_changes(cycle[column]) for column in integers]
    columns = np.repeat(integers, [len(own) for own in options]).astype(int)
    shifts = np.array([shift for own in options for shift, _ in own], int)
    options += [tuple((level + 1, 1) for level in range(len(group))) for group in masks.groups]
    chosen = combinations(tuple(options), most)
    made = [chosen[:, i] == option for i, own in enumerate(options) for option, _ in own]
    levels = np.array([column for group in masks.groups for column in group], int)
    return _Changes(columns, shifts, levels, np.reshape(made, (-1, len(chosen))).T)


def search_lattice(space: SearchSpace, goal: Goal, effort: Effort, active: Array) -> Optimum:
    """The best point found. Its gradient is that of the path, with the discrete features held."""
    rules, masks = space.rules, space.masks
    fixed, aim = jax.lax.stop_gradient((space, goal))
    cycle, point = cycles(rules, len(space.row)), fixed.row
    changes = _changes(masks, cycle, np.flatnonzero(masks.integer), effort.variations)
    complete = count_choices(rules, len(point)) <= len(changes.made)
    if masks.integer.any() and not complete:
        # First the categories alone, with integers treated as continuous, so that the integers
        # start near their best values however far those are from the row's.
        if masks.groups:
            turns = _changes(masks, cycle, np.zeros(0, int), effort.variations)
            point = _improve(fixed, aim, masks.grouped, turns, point).point
        point, _ = _complete(fixed, aim, masks.grouped, point)
        point = round_integers(fixed, masks.integer, point)
    found = in_rounds(
        lambda centre: _improve(fixed, aim, masks.discrete, changes, centre),
        point,
        effort.rounds,
        active,
        # From outside its bounds a row has more values to choose from than the variations cover.
        complete
        and jnp.all(~masks.integer | (fixed.box.high - fixed.box.low < cycle.astype(point.dtype))),
    )
    point, rank = _complete(space, goal, masks.discrete, found.point)
    return Optimum(point, jax.lax.stop_gradient(rank), found.converged)


def _weights(space: SearchSpace) -> Array:
    assert isinstance(space.model, Linear)
    return space.sign * space.model.weights


def _finish(
    space: SearchSpace, goal: Goal, path: Path, score: Array, total: Array
) -> tuple[PathPoint, Array]:
    """Follow the path from `score`, with discrete changes whose terms sum to `total`."""
    exponent = exponent_of(space.cost)
    margin = jax.lax.stop_gradient(space.margin(space.row, _weights(space)))
    aim = score - 2 * margin if isinstance(goal, MinCost) else score
    stop = goal.complete(path, aim, norm(total, exponent), exponent, score)
    return stop, goal.rank(score + stop.gain, norm(total + stop.cost**exponent, exponent))


def _held(space: SearchSpace, held: np.ndarray, point: Array) -> tuple[Path, Array, Array]:
    """The path of the other features, and the score and summed terms of the `held` ones alone."""
    columns = np.flatnonzero(held)
    step, weights = (point - space.row)[columns], _weights(space)
    score = space.score(space.row) + dot(step, weights[columns])
    return (
        space.pinned(held, space.row).path(weights),
        score,
        _terms(space.cost, step, columns).sum(),
    )


def _complete(
    space: SearchSpace, goal: Goal, held: np.ndarray, point: Array
) -> tuple[Array, Array]:
    stop, rank = _finish(space, goal, *_held(space, held, point))
    return jnp.where(held, point, stop.point), rank


def _improve(
    space: SearchSpace, goal: Goal, held: np.ndarray, changes: _Changes, centre: Array
) -> Optimum:
    """The best variation of `centre`."""
    masks, cycle = space.masks, cycles(space.rules, len(centre))
    columns, shifts, levels, made = changes
    row, cost, weights, dtype = space.row, space.cost, _weights(space), centre.dtype
    low, high = space.box.low, space.box.high

    before = centre[columns]
    after = wrapped(before + shifts.astype(dtype), low[columns], high[columns], cycle[columns])
    shift_terms = _terms(cost, after - row[columns], columns) - _terms(
        cost, before - row[columns], columns
    )
    shift_barred = (after < low[columns]) | (after > high[columns])

    group = np.repeat(np.arange(len(masks.groups)), [len(members) for members in masks.groups])
    together = (group[:, np.newaxis] == group[np.newaxis]).astype(dtype)
    cleared, was = _terms(cost, -row[levels], levels), _terms(cost, (centre - row)[levels], levels)
    level_terms = dot(together, cleared - was) - cleared + _terms(cost, 1 - row[levels], levels)
    level_gains = weights[levels] - dot(together, (weights * centre)[levels])
    stuck = (low[levels] > 0).astype(dtype)
    level_barred = (high[levels] < 1) | (dot(together, stuck) > stuck)

    singles = [
        (weights[columns] * (after - before), level_gains),
        (shift_terms, level_terms),
        (shift_barred.astype(dtype), level_barred.astype(dtype)),
    ]
    gains, terms, barred = (dot(jnp.concatenate(pair), made.T.astype(dtype)) for pair in singles)
    path, score, total = _held(space, held, centre)
    ranks = jax.vmap(lambda gain, term: _finish(space, goal, path, score + gain, total + term)[1])(
        gains, terms
    )
    ranks = jnp.where(barred > 0, jnp.inf, ranks)
    # An argmin would take the ranks into a loop that cannot be vectorised, at thrice the time.
    least = ranks.min()
    tied = ranks <= least + 4 * jnp.finfo(dtype).eps * jnp.abs(least)
    chosen = jnp.asarray(made, dtype)[jnp.where(tied, np.arange(len(made)), len(made) - 1).min()]
    shifted, switched = jnp.split(chosen, [len(columns)])
    moves = shifted * (after - before), switched - dot(together, switched) * centre[levels]
    places = np.r_[columns, levels][:, np.newaxis] == np.arange(len(row))[np.newaxis]
    point = centre + dot(jnp.concatenate(moves), places.astype(dtype))
    return Optimum(point, least, tied.any())
