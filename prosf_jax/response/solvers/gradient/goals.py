"""What a search is for. Each goal sees a point only through its score and its cost."""

from typing import ClassVar, Protocol

import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import divide, root
from prosf_jax._pytree import record
from prosf_jax.actions.paths import Path, PathPoint
from prosf_jax.agents import Agent

INFEASIBLE = 1e20
"""Ranks from here up belong to points that miss their goal."""


class Goal(Protocol):
    """Minimise `objective`, keeping `slack` at 0 or above."""

    constrained: ClassVar[bool]

    def objective(self, score: Array, cost: Array) -> Array: ...

    def slack(self, score: Array, cost: Array) -> Array: ...

    def rank(self, score: Array, cost: Array) -> Array:
        """How promising a seed is; lower is better."""

    def horizon(self, known: Array) -> Array:
        """The cost within which seeds are sought, given that of a point known to be accepted."""

    def complete(self, path: Path, score: Array, paid: Array, power: int, aim: Array) -> PathPoint:
        """How far to follow `path`, from `score`, when other features have already cost `paid`.

        Costs add up in this `power`. `aim` is the score of the best point so far.
        """


def infeasible_rank(shortfall: Array) -> Array:
    """The rank of a miss, which still tells a near miss from a far one."""
    return INFEASIBLE * (1 + jnp.clip(shortfall, 0, 1e10))


@record
class MinCost:
    """The cheapest point with a score of at least 0."""

    constrained: ClassVar[bool] = True

    def objective(self, score: Array, cost: Array) -> Array:
        return cost

    def slack(self, score: Array, cost: Array) -> Array:
        return score

    def rank(self, score: Array, cost: Array) -> Array:
        return jnp.where(score >= 0, cost, infeasible_rank(-score))

    def horizon(self, known: Array) -> Array:
        return known

    def complete(self, path: Path, score: Array, paid: Array, power: int, aim: Array) -> PathPoint:
        return path.for_gain(jnp.maximum(-score, 0))


@record
class MaxScore:
    """The highest score within a budget."""

    budget: Array
    constrained: ClassVar[bool] = True

    def objective(self, score: Array, cost: Array) -> Array:
        return -score

    def slack(self, score: Array, cost: Array) -> Array:
        return self.budget - cost

    def rank(self, score: Array, cost: Array) -> Array:
        affordable = cost <= self.budget * (1 + 1e-4)
        return jnp.where(affordable, -score, infeasible_rank(cost - self.budget))

    def horizon(self, known: Array) -> Array:
        return self.budget

    def complete(self, path: Path, score: Array, paid: Array, power: int, aim: Array) -> PathPoint:
        left = self.budget**power - paid**power
        return path.for_cost(root(left) if power == 2 else jnp.where(left > 0, left, 0.0))


@record
class MaxUtility:
    """The leap of greatest utility, for an agent whose belief is the score."""

    agent: Agent
    reference: Array
    start: Array
    constrained: ClassVar[bool] = False

    def objective(self, score: Array, cost: Array) -> Array:
        return -self.agent.utility(self.reference, score, cost)

    def slack(self, score: Array, cost: Array) -> Array:
        return jnp.zeros_like(score)

    def beats_staying(self, objective: Array) -> Array:
        """By more than rounding."""
        staying = self.objective(self.start, jnp.zeros_like(self.start))
        return objective < staying - 4 * jnp.finfo(staying.dtype).eps * jnp.abs(staying)

    def rank(self, score: Array, cost: Array) -> Array:
        # Of the leaps that lose to staying, the shortest loses least but leads nowhere. The most
        # benefit per burden marks the one that is nearest to paying off.
        nothing = jnp.zeros_like(cost)
        staying = self.objective(self.start, nothing)
        free = self.objective(score, nothing)
        real = self.objective(score, cost)
        return jnp.where(real < staying, real - staying, 1 - divide(staying - free, real - free))

    def horizon(self, known: Array) -> Array:
        costs = 1.5 ** jnp.arange(-30, 60, dtype=known.dtype)
        certain = jnp.full_like(costs, 1e4)
        staying = self.objective(self.start, jnp.zeros_like(known))
        utility = self.agent.utility(jnp.full_like(costs, self.reference), certain, costs)
        return 1.5 * jnp.max(jnp.where(-utility < staying, costs, costs[0]))

    def complete(self, path: Path, score: Array, paid: Array, power: int, aim: Array) -> PathPoint:
        return path.for_gain(jnp.maximum(aim - score, 0))
