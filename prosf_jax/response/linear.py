"""Where agents can go against a linear score: along the cost's cheapest path, and nowhere else."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.paths import Path, Stop, StraightPath
from prosf_jax.actions.rules import Rules, box_around
from prosf_jax.agents.agent import Agent, each
from prosf_jax.models.linear import Linear
from prosf_jax.response.geometry import Move
from prosf_jax.response.line import leap


@record
class LinearGeometry:
    """The exact `Geometry` of a linear model."""

    model: Linear
    x: Array
    cost: Mahalanobis
    rules: Rules

    @property
    def score(self) -> Array:
        return self.model(self.x)

    @property
    def rate(self) -> Array | None:
        path = self._path(jnp.zeros_like(self.model.weights))
        return path.rate if isinstance(path, StraightPath) else None

    def distance(self) -> tuple[Array, Array]:
        def one(row: Array, score: Array) -> Array:
            up = self._path(row)
            down = self.cost.cheapest_path(row, -self.model.weights, box_around(row, Rules()))
            rejected = score < 0
            ahead = _price(up, jnp.where(rejected, -score, 0.0))
            behind = _price(down, jnp.where(rejected, 0.0, score))
            return jnp.where(rejected, ahead, jnp.where(down.limit > 0, -behind, -jnp.inf))

        return jax.vmap(one)(self.x, self.score), jnp.isfinite(self.score)

    def walk(self, spend: Array) -> Move:
        return self._along(lambda path, spend: path.for_cost(spend), spend)

    def furthest(self, budget: Array) -> Move:
        return self.walk(budget)

    def arrive(self) -> Move:
        weights, needed = self.model.weights, jnp.maximum(-self.score, 0)
        boundary = self._along(lambda path, gain: path.for_gain(gain), needed)
        # Aim past the boundary by more than the rounding of any order of summation.
        size = dot(jnp.abs(self.x) + jnp.abs(boundary.features), jnp.abs(weights))
        slack = (2 + len(weights) ** 0.5) * jnp.finfo(weights.dtype).eps
        margin = jax.lax.stop_gradient(slack * (size + jnp.abs(self.model.bias)))
        move = self._along(lambda path, gain: path.for_gain(gain), needed + margin)
        if self.rate is not None:
            return move
        # A path that ends inside the margin is accepted only if the model says so.
        return move._replace(score=self.model(move.features))

    def climb(self, agent: Agent, reference: Array) -> Move:
        def one(agent: Agent, row: Array, score: Array, reference: Array) -> Move:
            path = self._path(row)

            def curve(belief: Array) -> Array:
                return agent.utility(reference, belief, path.for_gain(belief - score).cost)

            end = score + path.limit
            belief, converged = leap(curve, score, end)
            stop = path.for_gain(jnp.where(belief >= end, path.limit, belief - score))
            return Move(stop.point, score + stop.gain, stop.cost, converged)

        return each(one, agent, self.x, self.score, reference)

    def _path(self, row: Array) -> Path:
        return self.cost.cheapest_path(row, self.model.weights, box_around(row, self.rules))

    def _along(self, go: Callable[[Path, Array], Stop], amount: Array) -> Move:
        stop = jax.vmap(lambda row, amount: go(self._path(row), amount))(self.x, amount)
        return Move(stop.point, self.score + stop.gain, stop.cost, jnp.isfinite(self.score))


def _price(path: Path, gain: Array) -> Array:
    return jnp.where(gain <= path.limit, path.for_gain(gain).cost, jnp.inf)
