"""The solver for any differentiable model, any cost and any rules."""

from collections.abc import Callable, Sequence
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.chunks import map_chunks, map_where
from prosf_jax._pytree import record, select
from prosf_jax._rowwise import RowWise, of_row, vmap_rows
from prosf_jax.actions import Cost, Rules, Switching
from prosf_jax.actions.box import crossing_box, obeys
from prosf_jax.agents import Agent, take
from prosf_jax.agents.agent import map_agents
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.solver import (
    Capabilities,
    Instance,
    Move,
    Solver,
    boundary_of,
    move_towards,
)
from prosf_jax.response.solvers.gradient.descent import Optimum
from prosf_jax.response.solvers.gradient.effort import Effort
from prosf_jax.response.solvers.gradient.first_try import first_try
from prosf_jax.response.solvers.gradient.goals import Goal, MaxScore, MaxUtility, MinCost
from prosf_jax.response.solvers.gradient.search import find_optimum, with_gradient
from prosf_jax.response.solvers.gradient.space import SearchSpace, metric_of, units_of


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
            search for which features to change under an L1 cost.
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
            return space.pinned(space.masks.discrete, space.row).path(normal).for_cost(spend).point

        away = jax.vmap(retreat)(jnp.arange(len(instance.x)), boundary, spend)
        return move_towards(instance, select(instance.score < 0, boundary, away), spend)

    def best_within(self, instance: Instance, budget: Array) -> Move:
        # The budget does not depend on the model, so the best score changes as if the best point
        # stood still (Danskin's theorem).
        fixed, budget = jax.lax.stop_gradient((instance, budget))
        return _move(instance, self._search(fixed, lambda _, cap: MaxScore(cap), None, budget))

    def maximise_utility(self, instance: Instance, agent: Agent, reference: Array) -> Move:
        return _move(instance, self._search(instance, MaxUtility, agent, reference, instance.score))

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(uses_seeds=True, block_rows=self.chunk)

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> Solver:
        chunk = 256 if self.chunk == ProjectedGradient.chunk else self.chunk
        return ProjectedGradient(
            rays=2, neighbours=2, starts=2, steps=6, variations=1, rounds=1, chunk=chunk
        )

    def cheapest_crossing(self, instance: Instance, *, both_sides: bool) -> Move:
        optimum = self._cross(instance, (instance.score < 0) | both_sides)
        move = instance.move_to(optimum.point, optimum.converged)
        return move._replace(cost=jnp.where(optimum.feasible, move.cost, jnp.inf))

    def _cross(self, instance: Instance, active: Array) -> Optimum:
        """The cheapest point on the other side of the boundary, for the `active` rows."""
        sign = jnp.where(instance.score < 0, 1, -1).astype(instance.x.dtype)
        return self._search(instance, lambda _: MinCost(), None, sign=sign, active=active)

    def _search(
        self,
        instance: Instance,
        goal: Callable[..., Goal],
        agent: Agent | None,
        *arrays: Array,
        sign: Array | None = None,
        active: Array | None = None,
    ) -> Optimum:
        """Search for each row's `goal(its agent, *its entries of arrays)`, a chunk at a time."""
        x = instance.x
        fixed = jax.lax.stop_gradient(instance)
        units = _units(instance)
        pool = _seed_pool(fixed)
        candidates = fixed.x[:0] if fixed.candidates is None else fixed.candidates
        signs = jnp.ones_like(instance.score) if sign is None else sign
        wanted = jnp.isfinite(instance.score) & (True if active is None else active)

        def by_row(function: Callable[..., Optimum], *, held: bool) -> Callable[[Array], Optimum]:
            """`function(space, goal, index)` for some rows. If `held`, no gradient enters it."""
            problem = fixed if held else instance
            people, inputs = jax.lax.stop_gradient((agent, arrays)) if held else (agent, arrays)

            def one(person: Agent | None, index: Array) -> Optimum:
                aim = goal(person, *(array[index] for array in inputs))
                return function(_space(problem, index, units, signs[index]), aim, index)

            return lambda index: map_agents(one, take(people, index), index)

        def search(space: SearchSpace, aim: Goal, index: Array) -> Optimum:
            offered = candidates[index] if candidates.ndim == 3 else candidates
            allowed = jax.vmap(lambda point: obeys(space.row, point, space.rules))(offered)
            barred = space.masks.discrete[np.newaxis] & ~allowed[:, np.newaxis]
            offered = jnp.where(barred, space.row[np.newaxis], offered)
            return find_optimum(space, aim, pool, offered, self, wanted[index])

        def finish(space: SearchSpace, aim: Goal, index: Array) -> Optimum:
            optimum = jax.tree.map(itemgetter(index), best)
            return optimum if isinstance(aim, MaxScore) else with_gradient(space, aim, optimum)

        if active is None:
            best = jax.lax.stop_gradient(map_chunks(by_row(search, held=True), len(x), self.chunk))
            return map_chunks(by_row(finish, held=False), len(x), self.chunk)
        best = Optimum(fixed.x, jnp.full_like(signs, jnp.inf), ~wanted)
        if self._tries_gradient_first(instance):
            quick = by_row(lambda space, *_: first_try(space, pool, self), held=True)
            best = map_where(quick, wanted, best, 2 * self.chunk, gradient="none")
        thorough = by_row(search, held=True)
        best = map_where(thorough, ~best.converged, best, self.chunk, gradient="none")
        return map_where(by_row(finish, held=False), wanted, best._replace(point=x), self.chunk)

    def _tries_gradient_first(self, instance: Instance) -> bool:
        """Whoever sets `starts` gets them all, and a single chunk has nothing to save."""
        masks = instance._masks
        worth = self.starts == ProjectedGradient.starts and len(instance.x) > self.chunk
        smooth = not _is_kinked(of_row(instance.cost), of_row(instance.rules))
        continuous = not masks.discrete.any() and not masks.frozen.all()
        return worth and smooth and continuous and instance.candidates is None


def _is_kinked(cost: Cost, rules: Rules) -> bool:
    return (isinstance(cost, Switching) and not rules.one_hot) or metric_of(cost) is None


def _move(instance: Instance, optimum: Optimum) -> Move:
    points = select(optimum.feasible, optimum.point, instance.x)
    return instance.move_to(points, optimum.converged)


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
