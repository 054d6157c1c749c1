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
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.mahalanobis import Mahalanobis, Squared
from prosf_jax.actions.paths import Path, Stop
from prosf_jax.actions.prices import WeightedL1
from prosf_jax.actions.rules import Kinds, Rules, kinds
from prosf_jax.models.linear import Linear
from prosf_jax.response.search.descent import Found
from prosf_jax.response.search.discrete import exponent_of, in_rounds, rounded, wrapped
from prosf_jax.response.search.goals import Goal, Nearest, Summit, norm
from prosf_jax.response.search.patterns import combinations, cycles, integer_menu
from prosf_jax.response.search.space import Space
from prosf_jax.response.solvers import ProjectedGradient


def applies(space: Space, rules: Rules, goal: Goal) -> bool:
    return not isinstance(goal, Summit) and suits(space.model, space.cost, rules, len(space.row))


def suits(model: object, cost: Cost, rules: Rules, num_features: int) -> bool:
    diagonal = isinstance(cost, Mahalanobis | Squared) and cost.metric.ndim == 1
    return (
        isinstance(model, Linear)
        and (diagonal or isinstance(cost, WeightedL1))
        and bool(kinds(rules, num_features).discrete.any())
    )


def count(rules: Rules, num_features: int) -> float:
    """How many variations it takes to try every choice of the discrete features."""
    kind, cycle = kinds(rules, num_features), cycles(rules, num_features)
    sizes = [max(size, 2) if size else np.inf for size in cycle[kind.integer]]
    return float(np.prod([*sizes, *(len(group) + 1 for group in kind.groups)], dtype=float))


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


def _changes(kind: Kinds, cycle: np.ndarray, integers: np.ndarray, most: int) -> _Changes:
    menus = [integer_menu(cycle[column]) for column in integers]
    columns = np.repeat(integers, [len(menu) for menu in menus]).astype(int)
    shifts = np.array([shift for menu in menus for shift, _ in menu], int)
    menus += [tuple((level + 1, 1) for level in range(len(group))) for group in kind.groups]
    chosen = combinations(tuple(menus), most)
    made = [chosen[:, i] == option for i, menu in enumerate(menus) for option, _ in menu]
    levels = np.array([column for group in kind.groups for column in group], int)
    return _Changes(columns, shifts, levels, np.reshape(made, (-1, len(chosen))).T)


def solve(
    space: Space, rules: Rules, goal: Goal, solver: ProjectedGradient, active: Array
) -> Found:
    """The best point found. Its gradient is that of the path, with the discrete features held."""
    kind = kinds(rules, len(space.row))
    fixed, aim = jax.lax.stop_gradient((space, goal))
    cycle, point = cycles(rules, len(space.row)), fixed.row
    changes = _changes(kind, cycle, np.flatnonzero(kind.integer), solver.variations)
    complete = count(rules, len(point)) <= len(changes.made)
    if kind.integer.any() and not complete:
        # First the categories alone, with integers treated as continuous, so that the integers
        # start near their best values however far those are from the row's.
        if kind.groups:
            turns = _changes(kind, cycle, np.zeros(0, int), solver.variations)
            point = _improve(fixed, aim, kind, kind.grouped, turns, cycle, point).point
        point, _ = _complete(fixed, aim, kind.grouped, point)
        point = rounded(fixed, kind.integer, point)
    found = in_rounds(
        lambda centre: _improve(fixed, aim, kind, kind.discrete, changes, cycle, centre),
        point,
        solver.rounds,
        active,
        # From outside its bounds a row has more values to choose from than the variations cover.
        complete
        and jnp.all(~kind.integer | (fixed.box.high - fixed.box.low < cycle.astype(point.dtype))),
    )
    point, rank = _complete(space, goal, kind.discrete, found.point)
    return Found(point, jax.lax.stop_gradient(rank), found.converged)


def _weights(space: Space) -> Array:
    assert isinstance(space.model, Linear)
    return space.sign * space.model.weights


def _finish(space: Space, goal: Goal, path: Path, score: Array, total: Array) -> tuple[Stop, Array]:
    """Follow the path from `score`, with discrete changes whose terms sum to `total`."""
    exponent = exponent_of(space.cost)
    margin = jax.lax.stop_gradient(space.margin(space.row, _weights(space)))
    aim = score - 2 * margin if isinstance(goal, Nearest) else score
    stop = goal.complete(path, aim, norm(total, exponent), exponent, score)
    return stop, goal.rank(score + stop.gain, norm(total + stop.cost**exponent, exponent))


def _held(space: Space, held: np.ndarray, point: Array) -> tuple[Path, Array, Array]:
    """The path of the other features, and the score and summed terms of the `held` ones alone."""
    columns = np.flatnonzero(held)
    step, weights = (point - space.row)[columns], _weights(space)
    score = space.score(space.row) + dot(step, weights[columns])
    return (
        space.pinned(held, space.row).path(weights),
        score,
        _terms(space.cost, step, columns).sum(),
    )


def _complete(space: Space, goal: Goal, held: np.ndarray, point: Array) -> tuple[Array, Array]:
    stop, rank = _finish(space, goal, *_held(space, held, point))
    return jnp.where(held, point, stop.point), rank


def _improve(
    space: Space,
    goal: Goal,
    kind: Kinds,
    held: np.ndarray,
    changes: _Changes,
    cycle: np.ndarray,
    centre: Array,
) -> Found:
    """The best variation of `centre`."""
    columns, shifts, levels, made = changes
    row, cost, weights, dtype = space.row, space.cost, _weights(space), centre.dtype
    low, high = space.box.low, space.box.high

    before = centre[columns]
    after = wrapped(before + shifts.astype(dtype), low[columns], high[columns], cycle[columns])
    shift_terms = _terms(cost, after - row[columns], columns) - _terms(
        cost, before - row[columns], columns
    )
    shift_barred = (after < low[columns]) | (after > high[columns])

    group = np.repeat(np.arange(len(kind.groups)), [len(members) for members in kind.groups])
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
    return Found(point, least, tied.any())
