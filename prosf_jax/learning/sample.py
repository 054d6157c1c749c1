"""Labelled rows together with the people behind them, in a form that can be subsampled."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._devices import Devices, Team
from prosf_jax._pytree import map_vectors, record
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.evaluation.outcomes import Outcomes, outcomes
from prosf_jax.learning.coordinates import Coordinates
from prosf_jax.learning.splitting import hold_out
from prosf_jax.models.linear import Linear
from prosf_jax.response.crowd import Crowd, standing_scores
from prosf_jax.response.geometry import Model
from prosf_jax.response.luck import Luck
from prosf_jax.response.solvers import ProjectedGradient
from prosf_jax.response.survey import set_up
from prosf_jax.response.travel import Travel, travel


@record
class Sample(Crowd):
    """A labelled crowd, with the travel of each type that acts on distance.

    `weight` is what an error on each row costs, 1 on average.
    `affine` is the kind of linear model that scores them, and `alone` whether a row's score depends
    on no other row. Outside `jit`, whatever has one entry per row stays on the host.
    """

    favourable: Array
    travels: tuple[Travel | None, ...]
    weight: Array

    affine: ClassVar[type] = Linear
    alone: ClassVar[bool] = True

    @staticmethod
    def of(crowd: Crowd, favourable: Array) -> "Sample":
        crowd = crowd.map_rows(np.asarray)
        if not crowd.team.total([np.sum(favourable), np.sum(~favourable)]).all():
            raise ValueError(f"y needs both labels to train on; every row is {int(favourable[0])}")
        travels = tuple(map(travel, crowd.game.population.agents))
        weight: Any = np.ones(len(crowd.x), crowd.x.dtype)
        return Sample(crowd.x, crowd.game, None, crowd.team, favourable, travels, weight)

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        favourable, travels, weight = map_vectors(
            function, (self.favourable, self.travels, self.weight)
        )
        crowd = Crowd.map_rows(self, function)
        return replace(crowd, favourable=favourable, travels=travels, weight=weight)

    def pick(self, chosen: np.ndarray) -> Self:
        """This process's part of the rows at these rising places among everybody's."""
        first, _ = self.team.span(len(self.x))
        own = chosen[slice(*np.searchsorted(chosen, [first, first + len(self.x)]))] - first
        self.team.span(len(own))  # Refuses, on every process, to leave one with nothing.
        return self.take(own)

    def split(self, share: float, key: Array) -> tuple[Self, Self]:
        """Rows to fit on and rows to validate on."""
        kept, held = hold_out(self.team.joined(np.asarray(self.favourable)), share, key)
        return self.pick(kept), self.pick(held)

    def at_most(self, count: int) -> Self:
        _, total = self.team.span(len(self.x))
        if total <= count:
            return self
        return self.pick(np.sort(np.random.default_rng(0).choice(total, count, replace=False)))

    def searched_by(self, solver: ProjectedGradient) -> Self:
        return replace(self, game=replace(self.game, solver=solver))

    def inputs(self) -> Array:
        """What a linear model's weights multiply."""
        return self.x

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates.of(self.inputs(), self.team)

    def against(self, model: Model) -> Self:
        """The sample once everybody else has answered `model`."""
        return self

    def facing(self, model: Model) -> Model:
        """`model` as these rows see it."""
        return model

    def scores(self, model: Model) -> np.ndarray:
        """Of the rows as they stand."""
        return np.asarray(standing_scores(model, self.x, self.team))

    def outcomes(self, model: Model, key: Array) -> Outcomes:
        return outcomes(model, Crowd(self.x, self.game, Luck(key), self.team))

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean over all processes' rows."""
        weighted = np.sum(np.asarray(self.weight) * values, dtype=float)
        total, count = self.team.total([weighted, len(values)])
        return float(total / count)


def prepare(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    rules: Rules | None,
    devices: Devices | None = None,
) -> tuple[Model, Sample]:
    """Check a training problem."""
    team = Team.of(devices, x)
    model, rows, game = set_up(model, x, population, cost, rules, on_host=True)
    _checks.require_finite("x", rows)
    leaves = jax.tree.leaves(model)
    if not leaves or any(jnp.result_type(leaf) != rows.dtype for leaf in leaves):
        raise TypeError(
            "a model to train must be a pytree of floating-point arrays, such as a Linear, an MLP "
            "or jax.tree_util.Partial(function, parameters)"
        )
    crowd = Crowd(rows, team.share(game), None, team)
    return jax.device_put(team.share(model)), Sample.of(crowd, _checks.labels(y, len(rows)))
