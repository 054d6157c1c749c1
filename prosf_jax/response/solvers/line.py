"""The exact solver for a linear score: agents move along the cost's cheapest path."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import sums
from prosf_jax._pytree import record, select
from prosf_jax._rowwise import RowWise, of_row, vmap_rows
from prosf_jax.actions import Cost, Mahalanobis, Rules, box_around, feature_masks
from prosf_jax.actions.cost import path_of
from prosf_jax.actions.paths import GreedyPath, Path, PathPoint, StraightPath
from prosf_jax.actions.rules import without_bounds
from prosf_jax.agents import Agent, LinearUtility
from prosf_jax.agents.agent import map_agents
from prosf_jax.models import Affine, Linear
from prosf_jax.models.per_node import NodeLinear
from prosf_jax.response.effort.scan import leap
from prosf_jax.response.solver import (
    Capabilities,
    Instance,
    Move,
    Solver,
    exact_move,
    is_within_rounding,
)

T = TypeVar("T")


def has_line(model: object, cost: Cost, rules: Rules, x: Array) -> bool:
    """Whether the response reduces to a choice of how far to follow one known path."""
    if (
        not isinstance(model, Affine | NodeLinear)
        or feature_masks(rules, x.shape[1]).discrete.any()
    ):
        return False
    if isinstance(cost, Mahalanobis) and cost.metric.ndim == 1:
        return True  # The usual case, which need not pay for tracing.
    return jax.eval_shape(_some_path, cost, model.weights, rules) is not None


def _some_path(cost: Cost, weights: Array, rules: Rules) -> Path | None:
    return path_of(cost, weights, weights, box_around(weights, rules))


@record
class LineSolver(Solver):
    """For the models, costs and rules of `has_line`."""

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(proves=True, closed_form=True)

    def cheapest_accepted(self, instance: Instance) -> Move:
        def margin(model: Linear, row: Array, end: Array) -> Array:
            """More than the rounding of any order of summation."""
            size = sum(sums(jnp.abs(row * model.weights), jnp.abs(end * model.weights)))
            return (2 + len(row) ** 0.5) * jnp.finfo(row.dtype).eps * (size + jnp.abs(model.bias))

        needed = jnp.maximum(-instance.score, 0)
        boundary = _along(instance, lambda path, gain: path.for_gain(gain), needed)
        model, x, ends = jax.lax.stop_gradient((instance.model, instance.x, boundary.features))
        needed += vmap_rows(margin, (model,), x, ends)
        move = _along(instance, lambda path, gain: path.for_gain(gain), needed)
        certified = move.certified & is_within_rounding(move.cost, boundary.cost)
        move = move._replace(certified=certified, lower_bound=boundary.lower_bound)
        if self.score_rate(instance) is not None:
            return move
        # A path that ends inside the margin is accepted only if the model says so.
        return move._replace(score=instance.model(move.features))

    def cheapest_rejected(self, instance: Instance) -> Move:
        """The nearest point of the boundary itself; at cost `inf` if there is none."""

        def one(model: Linear, cost: Cost, rules: Rules, row: Array, score: Array) -> PathPoint:
            path = _path(-model.weights, cost, without_bounds(rules), row)
            end = path.for_gain(jnp.where(score < 0, 0.0, score))
            return end._replace(cost=jnp.where(path.limit > 0, end.cost, jnp.inf))

        score = instance.score
        end = vmap_rows(one, _path_inputs(instance), instance.x, score)
        return exact_move(end.point, score - end.gain, end.cost, jnp.isfinite(score))

    def cheapest_crossing(self, instance: Instance, *, both_sides: bool) -> Move:
        """To the boundary itself, with no margin for rounding."""

        def ahead(path: Path, gain: Array) -> PathPoint:
            end = path.for_gain(gain)
            return end._replace(cost=jnp.where(gain <= path.limit, end.cost, jnp.inf))

        rejected = instance.score < 0
        move = _along(instance, ahead, jnp.where(rejected, -instance.score, 0.0))
        return select(rejected, move, self.cheapest_rejected(instance))

    def follow_path(self, instance: Instance, spend: Array) -> Move:
        return _along(instance, lambda path, spend: path.for_cost(spend), spend)

    def best_within(self, instance: Instance, budget: Array) -> Move:
        return self.follow_path(instance, budget)

    def maximise_utility(self, instance: Instance, agent: Agent, reference: Array) -> Move:
        def one(agent: Agent, index: Array, row: Array, score: Array, reference: Array) -> Move:
            model, cost, rules = (of_row(part, index) for part in _path_inputs(instance))
            path = _path(model.weights, cost, rules, row)

            # A utility that is linear in the score is the same from 0, where rounding is finest.
            start = 0 * score if type(agent) is LinearUtility else score

            def curve(belief: Array) -> Array:
                return agent.utility(reference, belief, path.for_gain(belief - start).cost)

            end = start + path.limit
            belief, converged = leap(curve, start, end)
            gain = belief - start
            if isinstance(path, GreedyPath):
                # A peak at a corner of the path moves with that corner.
                corner = path.corners[jnp.argmin(jnp.abs(path.corners - gain))]
                rounding = 32 * jnp.finfo(gain.dtype).eps * (1 + jnp.abs(belief) + jnp.abs(score))
                gain = jnp.where(jnp.abs(corner - gain) <= rounding, corner, gain)
            peak = path.for_gain(jnp.where(belief >= end, path.limit, gain))
            return exact_move(peak.point, score + peak.gain, peak.cost, converged)

        places = jnp.arange(len(instance.x))
        return map_agents(one, agent, places, instance.x, instance.score, reference)

    def score_rate(self, instance: Instance) -> Array | None:
        def rate(path: Path) -> Array | None:
            return path.rate if isinstance(path, StraightPath) else None

        if any(isinstance(part, RowWise) for part in _path_inputs(instance)):
            return _map_paths(rate, instance)
        model, cost, rules = map(of_row, _path_inputs(instance))
        return rate(_path(model.weights, cost, rules, jnp.zeros_like(model.weights)))


def _path_inputs(instance: Instance) -> tuple[object, object, object]:
    """What a row's path depends on, any of which may differ by row."""
    return instance.model, instance.cost, instance.rules


def _path(weights: Array, cost: Cost, rules: Rules, row: Array) -> Path:
    path = path_of(cost, row, weights, box_around(row, rules))
    assert path is not None
    return path


def _map_paths(function: Callable[..., T], instance: Instance, *arrays: Array) -> T:
    """`function(its cheapest path, *its entries of arrays)` for every row."""

    def one(model: Linear, cost: Cost, rules: Rules, row: Array, *entries: Array) -> T:
        return function(_path(model.weights, cost, rules, row), *entries)

    return vmap_rows(one, _path_inputs(instance), instance.x, *arrays)


def _along(instance: Instance, go: Callable[[Path, Array], PathPoint], amount: Array) -> Move:
    end = _map_paths(go, instance, amount)
    return exact_move(end.point, instance.score + end.gain, end.cost, jnp.isfinite(instance.score))
