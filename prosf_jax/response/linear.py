"""Where agents can go against a linear score: along the cost's cheapest path, and nowhere else."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import sums
from prosf_jax._pytree import record
from prosf_jax.actions.box import box_around
from prosf_jax.actions.cost import Cost, path_of
from prosf_jax.actions.greedy import GreedyPath
from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.paths import Path, Stop, StraightPath
from prosf_jax.actions.rules import Rules, kinds
from prosf_jax.agents.agent import Agent, each
from prosf_jax.models.linear import Linear
from prosf_jax.models.personal import Levered
from prosf_jax.response.geometry import Model, Move
from prosf_jax.response.line import leap


def is_exact(model: Model, cost: Cost, rules: Rules, num_features: int) -> bool:
    """Whether the response reduces to a choice of how far to follow one known path."""
    if not isinstance(model, Linear | Levered) or kinds(rules, num_features).discrete.any():
        return False
    if isinstance(cost, Mahalanobis) and cost.metric.ndim == 1:
        return True  # The usual case, which need not pay for tracing.
    return jax.eval_shape(_some_path, cost, model.weights, rules) is not None


def _some_path(cost: Cost, weights: Array, rules: Rules) -> Path | None:
    # An accepted row's distance is measured rules aside, so that path is needed too.
    lawless = path_of(cost, weights, weights, box_around(weights, Rules()))
    return lawless and path_of(cost, weights, weights, box_around(weights, rules))


@record
class LinearGeometry:
    """The exact `Geometry` of a linear model."""

    model: Linear | Levered
    x: Array
    cost: Cost
    rules: Rules

    @property
    def score(self) -> Array:
        return self.model(self.x)

    @property
    def rate(self) -> Array | None:
        def one(lever: Array | None) -> Array | None:
            path = self._path(jnp.zeros_like(self.model.weights), lever)
            return path.rate if isinstance(path, StraightPath) else None

        return one(None) if self._levers is None else jax.vmap(one)(self._levers)

    def distance(self) -> tuple[Array, Array]:
        def ahead(row: Array, lever: Array | None, needed: Array) -> Array:
            path = self._path(row, lever)
            return jnp.where(needed <= path.limit, path.for_gain(needed).cost, jnp.inf)

        rejected = self.score < 0
        costs = jax.vmap(ahead)(self.x, self._levers, jnp.where(rejected, -self.score, 0.0))
        return jnp.where(rejected, costs, -self.retreat().cost), jnp.isfinite(self.score)

    def retreat(self) -> Stop:
        """Each accepted row's nearest point of the boundary, rules aside; at cost `inf` if none."""

        def one(row: Array, lever: Array | None, score: Array) -> Stop:
            path = path_of(self.cost, row, -self._weights(lever), box_around(row, Rules()))
            assert path is not None
            stop = path.for_gain(jnp.where(score < 0, 0.0, score))
            return stop._replace(cost=jnp.where(path.limit > 0, stop.cost, jnp.inf))

        return jax.vmap(one)(self.x, self._levers, self.score)

    def walk(self, spend: Array) -> Move:
        return self._along(lambda path, spend: path.for_cost(spend), spend)

    def furthest(self, budget: Array) -> Move:
        return self.walk(budget)

    def arrive(self) -> Move:
        weights, needed = self.model.weights, jnp.maximum(-self.score, 0)
        boundary = self._along(lambda path, gain: path.for_gain(gain), needed)
        # Aim past the boundary by more than the rounding of any order of summation.
        ends = jax.lax.stop_gradient((self.x, boundary.features))
        size = sum(jax.vmap(lambda *rows: sums(*(jnp.abs(row * weights) for row in rows)))(*ends))
        size = size if self._levers is None else size * jnp.abs(self._levers)
        slack = (2 + len(weights) ** 0.5) * jnp.finfo(weights.dtype).eps
        margin = jax.lax.stop_gradient(slack * (size + jnp.abs(self.model.bias)))
        move = self._along(lambda path, gain: path.for_gain(gain), needed + margin)
        if self.rate is not None:
            return move
        # A path that ends inside the margin is accepted only if the model says so.
        return move._replace(score=self.model(move.features))

    def climb(self, agent: Agent, reference: Array) -> Move:
        def one(
            agent: Agent, row: Array, lever: Array | None, score: Array, reference: Array
        ) -> Move:
            path = self._path(row, lever)

            def curve(belief: Array) -> Array:
                return agent.utility(reference, belief, path.for_gain(belief - score).cost)

            end = score + path.limit
            belief, converged = leap(curve, score, end)
            gain = belief - score
            if isinstance(path, GreedyPath):
                # A peak at a corner of the path moves with that corner.
                corner = path.corners[jnp.argmin(jnp.abs(path.corners - gain))]
                rounding = 32 * jnp.finfo(gain.dtype).eps * (1 + jnp.abs(belief) + jnp.abs(score))
                gain = jnp.where(jnp.abs(corner - gain) <= rounding, corner, gain)
            stop = path.for_gain(jnp.where(belief >= end, path.limit, gain))
            return Move(stop.point, score + stop.gain, stop.cost, converged)

        return each(one, agent, self.x, self._levers, self.score, reference)

    @property
    def _levers(self) -> Array | None:
        return self.model.lever if isinstance(self.model, Levered) else None

    def _weights(self, lever: Array | None) -> Array:
        return self.model.weights if lever is None else lever * self.model.weights

    def _path(self, row: Array, lever: Array | None) -> Path:
        path = path_of(self.cost, row, self._weights(lever), box_around(row, self.rules))
        assert path is not None
        return path

    def _along(self, go: Callable[[Path, Array], Stop], amount: Array) -> Move:
        def one(row: Array, lever: Array | None, amount: Array) -> Stop:
            return go(self._path(row, lever), amount)

        stop = jax.vmap(one)(self.x, self._levers, amount)
        return Move(stop.point, self.score + stop.gain, stop.cost, jnp.isfinite(self.score))
