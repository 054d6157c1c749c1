"""One agent's search problem, in coordinates where a unit step costs about one unit."""

import math
from dataclasses import field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot, root
from prosf_jax._pytree import STATIC, record
from prosf_jax.actions import Cost, Mahalanobis, Rules, Squared, Switching, feature_masks
from prosf_jax.actions.box import Box
from prosf_jax.actions.cost import path_of
from prosf_jax.actions.paths import Path, embed
from prosf_jax.actions.rules import FeatureMasks
from prosf_jax.models import Model

_BELOW_ZERO = 1e-30


def length_of(vector: Array) -> Array:
    return root(jnp.sum(vector**2))


def direction_of(vector: Array) -> Array:
    return vector * divide(1.0, length_of(vector))


def units_of(cost: Cost, row: Array) -> Array:
    """For each feature, the step that costs 1. This is why no step size needs tuning."""

    def cheaper_way(step: Array) -> Array:
        return jnp.fmin(cost(row, row + step), cost(row, row - step))

    def log_cost(log_steps: Array) -> Array:
        costs = jax.vmap(cheaper_way)(jnp.diag(jnp.exp(log_steps)))
        return jnp.log(jnp.clip(costs, 1e-30, 1e30))

    def improve(_: Array, log_steps: Array) -> Array:
        here, doubled = jax.vmap(log_cost)(jnp.stack([log_steps, log_steps + math.log(2)]))
        degree = jnp.clip((doubled - here) / math.log(2), 0.5, 4)
        return jnp.nan_to_num(log_steps - jnp.clip(here / degree, -10, 10))

    start = jnp.log(1 + jnp.abs(row) / 100)
    return jnp.exp(jnp.clip(jax.lax.fori_loop(0, 5, improve, start), -30, 30))


def metric_of(cost: Cost) -> Array | None:
    """The metric of a cost that is a smooth function of one in its continuous features."""
    if isinstance(cost, Switching):
        return metric_of(cost.base)
    return cost.metric if isinstance(cost, Mahalanobis | Squared) else None


class Plane(NamedTuple):
    """The boundary's tangent plane at a point. Its `normal` points across."""

    normal: Array
    point: Array
    is_used: Array

    @staticmethod
    def unused(x: Array) -> "Plane":
        """For one row, or for each."""
        return Plane(jnp.zeros_like(x), jnp.zeros_like(x), jnp.zeros(x.shape[:-1], bool))


@record
class SearchSpace:
    """Where one row can go by continuous moves.

    Attributes:
        model: The classifier.
        sign: -1 to seek rejection, which is how an accepted row's distance is measured.
        cost: The cost of a move.
        rules: What may change.
        row: Where the agent starts.
        box: Its limits. Features that are not free keep the value that the box pins them to.
        units: The step in each feature that costs 1.
        kinked: Whether the cost may have a kink where a feature has not moved.
        plane: If it is used, it stands in for the model.
    """

    model: Model
    sign: Array
    cost: Cost
    rules: Rules
    row: Array
    box: Box
    units: Array
    kinked: bool = field(metadata=STATIC)
    plane: Plane | None = None

    @property
    def masks(self) -> FeatureMasks:
        return feature_masks(self.rules, len(self.row))

    @property
    def free(self) -> np.ndarray:
        """The indices of the features that the coordinates stand for."""
        return np.flatnonzero(self.box.free)

    def oriented(self, score: Array) -> Array:
        """At least 0 where the decision is the one that is sought. A score of 0 is no rejection."""
        return self.sign * score + jnp.minimum(self.sign, 0) * _BELOW_ZERO

    def score(self, point: Array) -> Array:
        score = self.oriented(self.model(point))
        if (plane := self.plane) is None:
            return score
        return jnp.where(plane.is_used, dot(plane.normal, point - plane.point), score)

    def score_at(self, coordinates: Array) -> Array:
        return self.score(self.raw_point(coordinates))

    def cost_to(self, point: Array) -> Array:
        return self.cost(self.row, point)

    def pinned(self, mask: np.ndarray, point: Array) -> "SearchSpace":
        return replace(self, box=self.box.pinned(mask, point))

    def path(self, weights: Array) -> Path:
        """The cheapest path for a linear score, or a guess at it from the units."""
        exact = path_of(self.cost, self.row, weights, self.box)
        guess = exact or Mahalanobis(self.units**-2)._path(self.row, weights, self.box)
        assert guess is not None  # A diagonal metric always has a path.
        return guess

    @property
    def _factor(self) -> Array | None:
        """A Cholesky factor of the metric, if one can whiten the space without skewing a box."""
        metric = metric_of(self.cost)
        if metric is None or metric.ndim == 1 or self.box.bounded or self.kinked:
            return None
        return jnp.linalg.cholesky(metric[np.ix_(self.free, self.free)])

    def coordinates(self, point: Array) -> Array:
        step = (point - self.row)[self.free]
        factor = self._factor
        return step / self.units[self.free] if factor is None else dot(step, factor)

    def step(self, coordinates: Array) -> Array:
        """The change in the free features that these coordinates stand for."""
        if (factor := self._factor) is None:
            return coordinates * self.units[self.free]
        identity = jnp.eye(len(factor), dtype=factor.dtype)
        return dot(coordinates, jax.scipy.linalg.solve_triangular(factor, identity, lower=True))

    def limits(self) -> tuple[Array, Array]:
        """The box, in coordinates."""
        if not self.box.bounded:
            infinite = jnp.full(len(self.free), jnp.inf, self.row.dtype)
            return -infinite, infinite
        return self.coordinates(self.box.low), self.coordinates(self.box.high)

    def raw_point(self, coordinates: Array) -> Array:
        """The features at these coordinates, up to rounding at a bound."""
        return embed(self.row[self.free] + self.step(coordinates), self.box.free, self.box.low)

    def point(self, coordinates: Array) -> Array:
        """The features at these coordinates, exactly on any bound that they have reached."""
        low, high = self.limits()
        nowhere = jnp.zeros(len(self.row), bool)
        point = self.box.clip(self.raw_point(coordinates))
        point = jnp.where(embed(coordinates <= low, self.box.free, nowhere), self.box.low, point)
        return jnp.where(embed(coordinates >= high, self.box.free, nowhere), self.box.high, point)

    def margin(self, point: Array, gradient: Array) -> Array:
        """A score safely beyond the rounding that another evaluation at `point` could make."""
        size = jnp.sum(jnp.abs(gradient) * (jnp.abs(point) + self.units))
        return 16 * jnp.finfo(point.dtype).eps * size
