"""What the exact solvers for discrete choices share: their boxes, their proofs and their paths."""

from abc import abstractmethod
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._pytree import select
from prosf_jax._rowwise import of_row, vmap_rows
from prosf_jax.actions import Rules
from prosf_jax.actions.box import Box, crossing_box
from prosf_jax.actions.separable import Separable, as_separable
from prosf_jax.agents import Agent
from prosf_jax.models.stepwise import Stepwise
from prosf_jax.response.boundary import way_in
from prosf_jax.response.effort.scan import bisect
from prosf_jax.response.envelope import held_in_place
from prosf_jax.response.host.action_set import Cheapest
from prosf_jax.response.options import utilities
from prosf_jax.response.segment import ends_astray
from prosf_jax.response.solver import (
    OPTIMALITY_GAP,
    Capabilities,
    Instance,
    Move,
    Solver,
    best_move_within,
    boundary_of,
    is_proved,
    is_within_rounding,
)

_MOST_BUDGETS = 200  # Tried for an agent whose belief is the score.


class _Walk(NamedTuple):
    """The next budget to try, the best points and utility so far, and whether all were proved."""

    budget: Array
    points: Array
    utility: Array
    proved: Array
    steps: Array


class CombinatorialSolver(Solver):
    """A solver for a separable cost that proves its moves, or else bounds them."""

    @abstractmethod
    def _cross(self, instance: Instance, boxes: Box, sign: Array, horizon: Array) -> Cheapest:
        """The cheapest point in each box at which `sign * score` is positive, or 0 if accepting.

        Nothing that costs more than `horizon` need be found. A row whose horizon is 0 is skipped.
        """

    @abstractmethod
    def _maximise(self, instance: Instance, boxes: Box, budget: Array) -> tuple[Array, Array]:
        """The point of highest score within each box and budget, and whether that is proved."""

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(proves=True, uses_horizon=True, block_rows=512)

    def cheapest_accepted(self, instance: Instance) -> Move:
        return way_in(instance)

    def best_within(self, instance: Instance, budget: Array) -> Move:
        fixed, limit = jax.lax.stop_gradient((instance, budget))
        points, proved = self._maximise(fixed, boxes_of(fixed, jnp.ones_like(limit, bool)), limit)
        move = best_move_within(instance, _keep_missing(fixed, points), budget, proved)
        return move._replace(certified=move.converged)

    def cheapest_crossing(self, instance: Instance, *, both_sides: bool) -> Move:
        boxes, sign, horizon = _question(instance, both_sides)
        return _answer(instance, self._cross(instance, boxes, sign, horizon), horizon)

    def follow_path(self, instance: Instance, spend: Array) -> Move:
        """Straight on, but an agent who spends enough never ends on the wrong side for it.

        The line through the cheapest accepted point may leave the accepted region again. An agent
        who would end there stops at that point instead, or if it was accepted already, stays.
        """
        move = super().follow_path(instance, spend)
        distance = boundary_of(instance).cost
        strays = ends_astray(instance.score < 0, spend, distance, move.score)
        if isinstance(model := of_row(instance.model), Stepwise):
            held = jax.vmap(model._held)
            strays |= (held(move.features) != held(instance.x)).any(axis=1)
        fallback = select(spend >= distance, way_in(instance).features, instance.x)
        return instance.move_to(select(strays, fallback, move.features), move.converged)

    def maximise_utility(self, instance: Instance, agent: Agent, reference: Array) -> Move:
        """Walk down the best scores of ever smaller budgets, skipping those that cannot win.

        A cheaper move scores no more than the last one. So the next budget is the greatest at
        which even that score would beat the best utility so far.
        """
        fixed, agent, reference = jax.lax.stop_gradient((instance, agent, reference))

        def affordable(score: Array, utility: Array) -> Array:
            def wins(log_cost: Array) -> Array:
                return utilities(agent, reference, score, jnp.exp(log_cost)) > utility

            log_cost, _ = bisect(wins, jnp.full_like(score, -20), jnp.full_like(score, 20), 24)
            return jnp.where(log_cost > -20, jnp.exp(log_cost), 0.0)

        def step(walk: _Walk) -> _Walk:
            move = self.best_within(fixed, walk.budget)
            utility = utilities(agent, reference, move.score, move.cost)
            better = utility > walk.utility
            points, utility = select(better, (move.features, utility), (walk.points, walk.utility))
            budget = jnp.minimum(affordable(move.score, utility), move.cost * (1 - OPTIMALITY_GAP))
            return _Walk(budget, points, utility, walk.proved & move.certified, walk.steps + 1)

        def unfinished(walk: _Walk) -> Array:
            return (walk.budget > 0).any() & (walk.steps < _MOST_BUDGETS)

        staying = utilities(agent, reference, fixed.score, jnp.zeros_like(reference))
        budget = affordable(jnp.full_like(staying, 1e4), staying)
        walk = _Walk(budget, fixed.x, staying, jnp.isfinite(staying), jnp.int32(0))
        walk = jax.lax.while_loop(unfinished, step, walk)
        points, _ = vmap_rows(
            held_in_place, (instance.model, instance.rules), instance.x, walk.points
        )
        move = instance.move_to(points, walk.proved & (walk.budget == 0))
        return move._replace(certified=move.converged)


@jax.jit
def _question(instance: Instance, both_sides: bool) -> tuple[Box, Array, Array]:
    """The arguments of `_cross`."""
    rejected = instance.score < 0
    horizon = jnp.where(rejected | both_sides, instance.horizon, 0.0)
    sign = jnp.where(rejected, 1, -1).astype(instance.x.dtype)
    return boxes_of(instance, rejected), sign, jax.lax.stop_gradient(horizon)


@jax.jit
def _answer(instance: Instance, crossing: Cheapest, horizon: Array) -> Move:
    """As the model itself scores and prices the crossing."""
    move = instance.move_to(_keep_missing(instance, crossing.points))
    cost = jnp.where((move.score >= 0) == (instance.score < 0), move.cost, jnp.inf)
    ended = crossing.converged & move.converged & ~jnp.isinf(instance.x).any(axis=1)
    ended &= jnp.isfinite(cost) | jnp.isinf(crossing.cost)  # The model agrees with the search.
    proved = ended & is_proved(crossing.bound, crossing.cost, horizon)
    proved &= is_within_rounding(cost, crossing.cost)
    bound = jax.lax.stop_gradient(jnp.minimum(crossing.bound, cost))
    return Move(move.features, move.score, cost, ended, proved, bound)


def separable(instance: Instance, index: Array | int) -> Separable:
    """That row's cost."""
    cost = as_separable(of_row(instance.cost, index), instance._masks)
    if cost is None:
        raise TypeError(f"{type(instance._solver).__name__} needs a cost that adds up over columns")
    return cost


def boxes_of(instance: Instance, rejected: Array) -> Box:
    """Each row's `crossing_box`, with the entries that cannot move pinned, at 0 if NaN."""

    def one(rules: Rules, row: Array, rejected: Array) -> Box:
        known = jnp.nan_to_num(row)
        box = crossing_box(known, rules, rejected)
        if not isinstance(model := of_row(instance.model), Stepwise):
            return box
        held = model._held(row)
        low, high = (jnp.where(held, known, end) for end in (box.low, box.high))
        return Box(low, high, box.free, bounded=True)

    return vmap_rows(one, (instance.rules,), instance.x, rejected)


def _keep_missing(instance: Instance, points: Array) -> Array:
    return jnp.where(jnp.isnan(instance.x), jnp.nan, points)
