"""Where agents can go when that takes a search: any model, any cost, any rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import record, select
from prosf_jax.actions.box import box_around, obeys
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.prices import Switching
from prosf_jax.actions.rules import Rules, is_bounded, kinds
from prosf_jax.agents.agent import Agent, each, take
from prosf_jax.models.linear import Linear
from prosf_jax.models.personal import Levered, own, scores
from prosf_jax.response.geometry import Model, Move
from prosf_jax.response.linear import LinearGeometry, is_exact
from prosf_jax.response.search.descent import Found
from prosf_jax.response.search.goals import HOPELESS, Furthest, Goal, Nearest, Summit
from prosf_jax.response.search.seeds import Bank
from prosf_jax.response.search.solve import solve
from prosf_jax.response.search.space import Space, metric_of, units_of
from prosf_jax.response.search.stride import stride
from prosf_jax.response.solvers import ProjectedGradient

T = TypeVar("T")


class _Boundary(NamedTuple):
    """Each row's cheapest point on the other side of the boundary, and its signed distance."""

    point: Array
    distance: Array
    converged: Array


@record
class SearchedGeometry:
    """The `Geometry` that projected gradient finds.

    `boundary` is the costly part, and the same for every type of agent, so `surveyed` stores it.
    `bank` holds the rows that seed the search, if `x` is only a few of them.
    """

    model: Model
    x: Array
    cost: Cost
    rules: Rules
    solver: ProjectedGradient
    candidates: Array
    boundary: _Boundary | None = None
    bank: Bank | None = None

    @property
    def score(self) -> Array:
        return scores(self.model, self.x)

    @property
    def rate(self) -> None:
        return None

    @property
    def retreats_exactly(self) -> bool:
        """Whether the rules bind, and without them the way to the boundary needs no search."""
        return not self._lawless and is_exact(self.model, self.cost, Rules(), self.x.shape[1])

    @property
    def _lawless(self) -> bool:
        kind = kinds(self.rules, self.x.shape[1])
        return not (is_bounded(self.rules, self.x.shape[1]) or (kind.frozen | kind.discrete).any())

    def surveyed(self, *, both_sides: bool) -> "SearchedGeometry":
        """With the distances of rejected rows stored, and of accepted ones if `both_sides`."""
        return replace(self, boundary=_survey(self, both_sides))

    def distance(self) -> tuple[Array, Array]:
        boundary = self._boundary()
        return boundary.distance, boundary.converged

    def arrive(self) -> Move:
        point, distance, converged = self._boundary()
        # An accepted row has no use for its distance, so that search cannot fail it.
        rejected = self.score < 0
        point = select(rejected & jnp.isfinite(distance), point, self.x)
        return self._move(point, converged | ~rejected)

    def walk(self, spend: Array) -> Move:
        boundary, units = self._boundary(), self._units()

        def one(index: Array, score: Array, boundary: _Boundary, spend: Array) -> Array:
            space = self._space(index, units, 1.0)
            row = space.row
            discrete = kinds(self.rules, len(row)).discrete
            spend = jnp.where(jnp.isfinite(boundary.distance), spend, 0.0)
            # An accepted agent retreats from the boundary, by the cheapest path that it is allowed.
            normal = jax.grad(space.model)(boundary.point)
            smooth = space.pinned(discrete, row)
            retreat = smooth.path(normal).for_cost(spend).point
            target = jnp.where(score < 0, boundary.point, retreat)
            return stride(space, discrete, target, spend)

        points = jax.vmap(one)(jnp.arange(len(self.x)), self.score, boundary, spend)
        return self._move(points, boundary.converged)

    def furthest(self, budget: Array) -> Move:
        # The budget does not depend on the model, so the best score changes as if the best point
        # stood still (Danskin's theorem).
        fixed, budget = jax.lax.stop_gradient((self, budget))
        found = fixed._solve(lambda _, budget: Furthest(budget), None, budget)
        return self._move(select(found.rank < HOPELESS, found.point, self.x), found.converged)

    def climb(self, agent: Agent, reference: Array) -> Move:
        found = self._solve(Summit, agent, reference, self.score)
        return self._move(select(found.rank < HOPELESS, found.point, self.x), found.converged)

    def _boundary(self, both_sides: bool = True) -> _Boundary:
        if self.boundary is not None:
            return self.boundary
        rejected, lawless = self.score < 0, self._lawless
        sign = jnp.where(rejected, 1, -1).astype(self.x.dtype)
        active = rejected | (both_sides and lawless)
        found = self._solve(lambda _: Nearest(), None, sign=sign, active=active)
        if both_sides and not lawless:
            found = select(rejected, found, self._back(~rejected))
        move = self._move(found.point, found.converged)
        distance = sign * jnp.where(found.rank < HOPELESS, move.cost, jnp.inf)
        return _Boundary(found.point, distance, move.converged)

    def _back(self, accepted: Array) -> Found:
        """The nearest rejected points, rules aside."""
        if not (self.retreats_exactly and isinstance(self.model, Linear | Levered)):
            down = jnp.full_like(self.score, -1)
            lawless = replace(self, rules=Rules())
            return lawless._solve(lambda _: Nearest(), None, sign=down, active=accepted)
        stop = LinearGeometry(self.model, self.x, self.cost, Rules()).retreat()
        return Found(stop.point, jnp.minimum(stop.cost, HOPELESS), jnp.isfinite(self.score))

    def _units(self) -> Array:
        return units_of(*jax.lax.stop_gradient((self.cost, self._bank().centre)))

    def _bank(self) -> Bank:
        return self.bank or Bank.of(self.x, self.score)

    def _space(self, index: Array, units: Array, sign: Array | float) -> Space:
        row, model = self.x[index], own(self.model, index)
        switching = isinstance(self.cost, Switching) and not self.rules.one_hot
        kinked = switching or metric_of(self.cost) is None
        sign = jnp.asarray(sign, row.dtype)
        return Space(model, sign, self.cost, row, box_around(row, self.rules), units, kinked)

    def _move(self, point: Array, converged: Array) -> Move:
        score = scores(self.model, point)
        # A cost need not have a gradient at rest.
        moved = jnp.any(point != self.x, axis=1)
        cost = jax.vmap(self.cost)(self.x, select(moved, point, self.x + self._units()[np.newaxis]))
        return Move(point, score, jnp.where(moved, cost, 0.0), converged & jnp.isfinite(self.score))

    def _solve(
        self,
        goal: Callable[..., Goal],
        agent: Agent | None,
        *arrays: Array,
        sign: Array | None = None,
        active: Array | None = None,
    ) -> Found:
        """Search for each row's `goal(its agent, *its entries of arrays)`, a chunk at a time."""
        units, bank = self._units(), self._bank()
        signs = jnp.ones_like(self.score) if sign is None else sign
        wanted = jnp.isfinite(self.score) & (True if active is None else active)

        def one(agent: Agent | None, index: Array) -> Found:
            row = self.x[index]
            offered = self.candidates[index] if self.candidates.ndim == 3 else self.candidates
            allowed = jax.vmap(lambda point: obeys(row, point, self.rules))(offered)
            fixed = kinds(self.rules, len(row)).discrete[np.newaxis] & ~allowed[:, np.newaxis]
            offered = jnp.where(fixed, row[np.newaxis], offered)
            space = self._space(index, units, signs[index])
            aim = goal(agent, *(array[index] for array in arrays))
            return solve(space, self.rules, aim, bank, offered, self.solver, wanted[index])

        def chunk(index: Array) -> Found:
            return each(one, take(agent, index), index)

        def idle(index: Array) -> Found:
            return Found(self.x[index], jnp.full_like(self.score[index], jnp.inf), ~wanted[index])

        if active is None:
            return _chunked(chunk, jnp.arange(len(self.x)), self.solver.chunk)
        # Agents with nothing to do go last and together, so that their chunks can be skipped.
        return _chunked(
            lambda index: jax.lax.cond(wanted[index[0]], chunk, idle, index),
            _first(wanted),
            self.solver.chunk,
        )


@partial(jax.jit, static_argnums=1)
def _survey(geometry: SearchedGeometry, both_sides: bool) -> _Boundary:
    return geometry._boundary(both_sides)


def _first(wanted: Array) -> Array:
    """All indices, the wanted ones first: a stable argsort that needs no sorting."""
    index, before = jnp.arange(len(wanted)), jnp.cumsum(wanted)
    place = jnp.where(wanted, before - 1, before[-1] + index - before)
    return jnp.zeros_like(index).at[place].set(index, unique_indices=True)


def _chunked(function: Callable[[Array], T], order: Array, size: int) -> T:
    """`function` of all indices, called on equal chunks of `order`, so that it compiles once."""
    count = len(order)
    size = min(size, count)
    chunks = jnp.pad(order, (0, -count % size), mode="edge").reshape(-1, size)
    results = jax.lax.map(function, chunks)
    place = jnp.zeros_like(order).at[order].set(jnp.arange(count, dtype=order.dtype))
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[place], results)
