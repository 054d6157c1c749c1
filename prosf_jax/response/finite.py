"""Choosing among given candidates."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import record
from prosf_jax.actions.box import obeys
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent, noise_of, take
from prosf_jax.response.geometry import Model, Move
from prosf_jax.response.luck import Luck
from prosf_jax.response.options import Options, belief_from
from prosf_jax.response.solvers import FiniteChoice

_ENTRIES = 2**22  # Agents are taken in batches whose candidates hold about this many numbers.

T = TypeVar("T")


class Offers(NamedTuple):
    """The row itself, and then each of its candidates."""

    score: Array
    cost: Array
    belief: Array
    allowed: Array


@record
class Menu:
    """Rows and their `candidates`, of shape (n, m, d), or (m, d) if everyone has the same."""

    model: Model
    x: Array
    cost: Cost
    rules: Rules
    solver: FiniteChoice
    candidates: Array

    @property
    def score(self) -> Array:
        return jax.vmap(self.model)(self.x)

    def offers(self, agent: Agent) -> Offers:
        """What every row sees, with shape (n, 1 + m)."""
        return self._over_rows(lambda index: self._offers(take(agent, index), self._points(index)))

    def choose(self, agent: Agent, luck: Luck | None) -> Options:
        """Each row's choice as its leap, `possible` only if it was preferred to staying."""

        def one(index: Array) -> Options:
            own, points = take(agent, index), self._points(index)
            scores, costs, beliefs, allowed = self._offers(own, points)
            allowed = (allowed & jnp.any(points != points[:1], axis=1)).at[0].set(True)
            values = jax.vmap(lambda *move: own.utility(beliefs[0], *move))(beliefs, costs)
            appeal = values
            if self.solver.tau is not None and luck is not None:
                appeal = self.solver.tau * values + luck.whims(index, values)
            best = jnp.argmax(jnp.where(allowed, appeal, -jnp.inf))
            move = Move(points[best], scores[best], costs[best], jnp.isfinite(scores).all())
            return Options(move, best > 0, values[best] - values[0], values[0], beliefs[best])

        return self._over_rows(one)

    def _over_rows(self, function: Callable[[Array], T]) -> T:
        batch = max(_ENTRIES // (self.x.shape[1] * (self.candidates.shape[-2] + 1)), 1)
        return jax.lax.map(function, jnp.arange(len(self.x)), batch_size=batch)

    def _points(self, index: Array) -> Array:
        offered = self.candidates[index] if self.candidates.ndim == 3 else self.candidates
        return jnp.concatenate([self.x[index][np.newaxis], offered])

    def _offers(self, agent: Agent, points: Array) -> Offers:
        allowed = jax.vmap(lambda point: obeys(points[0], point, self.rules))(points)
        scores, costs = jax.vmap(self.model)(points), self._costs(points[0], points)
        return Offers(scores, costs, self._beliefs(agent, points, scores, costs, allowed), allowed)

    def _costs(self, row: Array, points: Array) -> Array:
        # A cost need not have a gradient at rest.
        moved = jnp.any(points != row[np.newaxis], axis=1)
        safe = jnp.where(moved[:, np.newaxis], points, points + 1)
        return jnp.where(moved, jax.vmap(lambda point: self.cost(row, point))(safe), 0.0)

    def _beliefs(
        self, agent: Agent, points: Array, scores: Array, costs: Array, allowed: Array
    ) -> Array:
        """The belief at each option, the first being the row itself.

        For an agent who acts on distance, the boundary is the cheapest option on its other side.
        An accepted option is believed in as any move of its cost is; a rejected one only as far as
        it is near the cheapest accepted one.
        """
        noise = noise_of(agent)
        if noise is None:
            return scores
        accepted = scores >= 0
        nearest = jnp.argmin(jnp.where(accepted & allowed, costs, jnp.inf))
        ahead = jnp.where(jnp.any(accepted & allowed), costs[nearest], jnp.inf)
        distance = jnp.where(accepted[0], -jnp.min(jnp.where(accepted, jnp.inf, costs)), ahead)
        remaining = jax.vmap(lambda p: self._costs(p, points[nearest][np.newaxis])[0])(points)
        remaining = jnp.where(jnp.isinf(ahead), jnp.inf, remaining)
        return belief_from(jnp.where(accepted, distance - costs, remaining), noise)
