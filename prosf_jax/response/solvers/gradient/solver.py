"""The solver for any differentiable model, any cost and any rules."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.chunks import map_chunks, map_where
from prosf_jax._numerics import has_slope, refusing_gradients
from prosf_jax._pytree import record, select
from prosf_jax._rowwise import RowWise, of_row, vmap_rows
from prosf_jax.actions import Cost, Rules, Switching
from prosf_jax.actions.box import crossing_box, obeys
from prosf_jax.agents import Agent, take
from prosf_jax.models.model import Unsquashed, score_rows
from prosf_jax.models.stepwise import Stepwise
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solver import (
    Capabilities,
    Instance,
    Move,
    Solver,
    best_move_within,
    boundary_of,
    move_towards,
)
from prosf_jax.response.solvers.gradient.decisions import falling_back_on_decisions
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.goals import Goal, MaxScore, MaxUtility, MinCost
from prosf_jax.response.solvers.gradient.implicit import with_gradient
from prosf_jax.response.solvers.gradient.search import find_optimum, first_try
from prosf_jax.response.solvers.gradient.space import Plane, SearchSpace, metric_of, units_of


@record
class ProjectedGradient(Effort, Solver):
    """Seed many candidates for each agent, refine the most promising, and take the best.

    Raising any count makes the search stronger and slower. None of them has units.

    Attributes:
        rays: Directions probed for a crossing of the boundary, besides the gradient's.
        neighbours: How many of the nearest accepted rows are probed towards.
        starts: How many candidates are refined. At the default, a row that the gradient alone
            plainly settles is spared them.
        steps: The most steps that a refinement takes; most stop far sooner.
        variations: How many changes of integer and one-hot features a round tries, at least
            every change of one feature. If there are no more than this in all, it tries them all.
        rounds: The most such rounds; they end as soon as one gains nothing. Both also limit the
            search for which features to change under an L1 cost. Where the score is flat, it also
            limits the search by decisions alone, which 1 turns off.
        chunk: How many agents are solved at once, which bounds the memory.
    """

    def cheapest_accepted(self, instance: Instance) -> Move:
        return _move(instance, self._cross(instance, instance.score < 0))

    def cheapest_rejected(self, instance: Instance) -> Move:
        return _move(instance, self._cross(instance, instance.score >= 0))

    def follow_path(self, instance: Instance, spend: Array) -> Move:
        """An accepted agent retreats from the boundary by the cheapest path that it is allowed."""
        boundary = boundary_of(instance).features
        units = _units(instance)

        def retreat(index: Array, nearest: Array, spend: Array) -> Array:
            space = _space(instance, index, units, 1.0)
            normal = jax.grad(space.model)(nearest)
            # Where the score is flat, the way to the boundary shows which way it faces.
            normal = jnp.where(normal.any(), normal, (space.row - nearest) / space.units**2)
            return space.pinned(space.masks.discrete, space.row).path(normal).for_cost(spend).point

        away = jax.vmap(retreat)(jnp.arange(len(instance.x)), boundary, spend)
        return move_towards(instance, select(instance.score < 0, boundary, away), spend)

    def best_within(self, instance: Instance, budget: Array) -> Move:
        fixed, goal = jax.lax.stop_gradient((instance, MaxScore(budget)))
        best = self._search(fixed, goal)
        points = select(best.feasible, best.point, fixed.x)
        if _gives_only_decisions(instance):
            _refuse_gradients_in_model(instance)
            entry = _move(fixed, self._cross(fixed, fixed.score < 0))
            enters = (entry.score >= 0) & (entry.cost <= goal.budget)
            points = select(enters & (score_rows(fixed.model, points) < 0), entry.features, points)
        return best_move_within(instance, points, budget, best.converged)

    def maximise_utility(self, instance: Instance, agent: Agent, reference: Array) -> Move:
        move = _move(instance, self._search(instance, MaxUtility(agent, reference, instance.score)))
        # Only the search for the boundary can do without a gradient.
        return move._replace(converged=move.converged & (not _gives_only_decisions(instance)))

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(uses_seeds=True, block_rows=self.chunk, approximates=True)

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> Solver:
        chunk = 256 if self.chunk == ProjectedGradient.chunk else self.chunk
        return ProjectedGradient(
            rays=2, neighbours=2, starts=2, steps=6, variations=1, rounds=1, chunk=chunk
        )

    def cheapest_crossing(self, instance: Instance, *, both_sides: bool) -> Move:
        optimum = self._cross(instance, (instance.score < 0) | both_sides)
        move = instance.move_to(optimum.point, optimum.converged)
        return move._replace(cost=jnp.where(optimum.feasible, move.cost, jnp.inf))

    def _search(self, instance: Instance, goal: Goal) -> Optimum:
        """Each row's optimum for its entries of `goal`, a chunk at a time."""
        fixed, fixed_goal = jax.lax.stop_gradient((instance, goal))
        units = _units(instance)
        pool = _seed_pool(fixed)
        wanted = jnp.isfinite(fixed.score)

        @jax.vmap
        def search(index: Array) -> Optimum:
            space = _space(fixed, index, units, 1.0)
            offered = _offered(fixed, index, space)
            return find_optimum(space, take(fixed_goal, index), pool, offered, self, wanted[index])

        @jax.vmap
        def finish(index: Array) -> Optimum:
            space = _space(instance, index, units, 1.0)
            return with_gradient(space, take(goal, index), take(best, index))

        best = jax.lax.stop_gradient(map_chunks(search, len(wanted), self.chunk))
        return best if isinstance(goal, MaxScore) else map_chunks(finish, len(wanted), self.chunk)

    def _cross(self, instance: Instance, wanted: Array) -> Optimum:
        """The cheapest point with the other decision, for each of the `wanted` rows."""
        fixed = jax.lax.stop_gradient(instance)
        units = _units(instance)
        pool = _seed_pool(fixed)
        wanted &= jnp.isfinite(fixed.score)
        sign = jnp.where(fixed.score < 0, 1, -1).astype(fixed.x.dtype)
        may_be_flat = self.rounds > 1 and not isinstance(of_row(instance.model), Unsquashed)
        if _gives_only_decisions(instance):
            _refuse_gradients_in_model(instance)

        def space_of(index: Array) -> SearchSpace:
            return _space(fixed, index, units, sign[index])

        @jax.vmap
        def quick(index: Array) -> Optimum:
            return first_try(space_of(index), pool, self)

        def search(index: Array, plane: Plane | None, active: Array) -> Optimum:
            space = replace(space_of(index), plane=plane)
            return find_optimum(space, MinCost(), pool, _offered(fixed, index, space), self, active)

        def thorough(rows: Array) -> tuple[Optimum, Plane]:
            if not may_be_flat:
                return jax.vmap(search)(rows, None, wanted[rows]), Plane.unused(fixed.x[rows])
            return falling_back_on_decisions(
                search, space_of, rows, pool, self.rounds, wanted[rows]
            )

        @jax.vmap
        def finish(index: Array) -> Optimum:
            plane = take(planes, index) if may_be_flat else None
            space = replace(_space(instance, index, units, sign[index]), plane=plane)
            return with_gradient(space, MinCost(), take(best, index))

        best = Optimum(fixed.x, jnp.full_like(sign, jnp.inf), ~wanted)
        if self._tries_gradient_first(instance):
            best = map_where(quick, wanted, best, 2 * self.chunk, gradient="none")
        known = best, Plane.unused(fixed.x)
        best, planes = map_where(thorough, ~best.converged, known, self.chunk, gradient="none")
        return map_where(finish, wanted, best._replace(point=instance.x), self.chunk)

    def _tries_gradient_first(self, instance: Instance) -> bool:
        """Whoever sets `starts` gets them all, and a single chunk has nothing to save."""
        masks = instance._masks
        worth = self.starts == ProjectedGradient.starts and len(instance.x) > self.chunk
        smooth = not _is_kinked(of_row(instance.cost), of_row(instance.rules))
        continuous = not masks.discrete.any() and not masks.frozen.all()
        return worth and smooth and continuous and instance.candidates is None


def _gives_only_decisions(instance: Instance) -> bool:
    """Whether the model is a function that has no gradient anywhere, as a sign has not."""
    if isinstance(of_row(instance.model), Unsquashed | Stepwise):
        return False
    return not has_slope(lambda model, row: of_row(model)(row), instance.model, instance.x[0])


def _refuse_gradients_in_model(instance: Instance) -> None:
    """Its parameters move the boundary, which the derivatives of its score do not show."""
    reason = (
        "the model's score is flat, so a response has no gradient in its parameters; "
        "give the score that its decisions are made from"
    )
    score = jax.make_jaxpr(lambda row: of_row(instance.model)(row))
    for parameter in score(instance.x[0]).consts:
        refusing_gradients(parameter, reason)


def _is_kinked(cost: Cost, rules: Rules) -> bool:
    return (isinstance(cost, Switching) and not rules.one_hot) or metric_of(cost) is None


def _move(instance: Instance, optimum: Optimum) -> Move:
    points = select(optimum.feasible, optimum.point, instance.x)
    return instance.move_to(points, optimum.converged)


def _offered(instance: Instance, index: Array, space: SearchSpace) -> Array:
    """That row's candidates. One that breaks the rules takes the row's discrete values."""
    candidates = instance.x[:0] if instance.candidates is None else instance.candidates
    offered = candidates[index] if candidates.ndim == 3 else candidates
    allowed = jax.vmap(lambda point: obeys(space.row, point, space.rules))(offered)
    barred = space.masks.discrete[np.newaxis] & ~allowed[:, np.newaxis]
    return jnp.where(barred, space.row[np.newaxis], offered)


def _seed_pool(instance: Instance) -> SeedPool:
    return instance._seeds or SeedPool.of(instance.x, instance.score)


def _units(instance: Instance) -> Array:
    """Of shape (d,), or (n, d) if each row has its own cost."""
    cost, centre = jax.lax.stop_gradient((instance.cost, _seed_pool(instance).centre))
    if isinstance(cost, RowWise):
        return vmap_rows(lambda row_cost, _: units_of(row_cost, centre), (cost,), instance.x)
    return units_of(cost, centre)


def _space(instance: Instance, index: Array, units: Array, sign: Array | float) -> SearchSpace:
    model = of_row(instance.model, index)
    cost = of_row(instance.cost, index)
    rules = of_row(instance.rules, index)
    row = instance.x[index]
    units = units if units.ndim == 1 else units[index]
    box = crossing_box(row, rules, sign > 0)
    sign = jnp.asarray(sign, row.dtype)
    return SearchSpace(model, sign, cost, rules, row, box, units, _is_kinked(cost, rules))
