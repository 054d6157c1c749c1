"""Labelled rows together with the people behind them, in a form that can be subsampled."""

from dataclasses import replace
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import record
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent, take
from prosf_jax.agents.population import Population
from prosf_jax.evaluation.outcomes import Outcomes, outcomes
from prosf_jax.models.linear import Linear
from prosf_jax.response.geometry import Model
from prosf_jax.response.solvers import ProjectedGradient
from prosf_jax.response.survey import Game, set_up
from prosf_jax.response.travel import Travel, travel


@record
class Sample:
    """Rows, labels and game, with the travel of each type that acts on distance.

    `weight` is what an error on each row costs, 1 on average.
    `affine` is the kind of linear model that scores them, and `alone` whether a row's score depends
    on no other row.
    """

    x: Array
    favourable: Array
    game: Game
    travels: tuple[Travel | None, ...]
    weight: Array

    affine: ClassVar[type] = Linear
    alone: ClassVar[bool] = True

    @staticmethod
    def of(x: Array, favourable: Array, game: Game, rows: Array | None = None) -> "Sample":
        """A sample of all of `x`, or of those `rows` of it that the labels belong to."""
        if len(np.unique(favourable)) < 2:
            raise ValueError(f"y needs both labels to train on; every row is {int(favourable[0])}")
        if rows is not None:
            x, game = x[rows], replace(game, population=take(game.population, rows))
        travels = tuple(map(travel, game.population.agents))
        return Sample(x, favourable, game, travels, jnp.ones(len(x), x.dtype))

    @jax.jit
    def take(self, index: Array | np.ndarray) -> Self:
        x, favourable, population, travels, weight = take(
            (self.x, self.favourable, self.game.population, self.travels, self.weight), index
        )
        game = replace(self.game, population=population)
        return replace(self, x=x, favourable=favourable, game=game, travels=travels, weight=weight)

    def searched_by(self, solver: ProjectedGradient) -> Self:
        return replace(self, game=replace(self.game, solver=solver))

    def inputs(self) -> Array:
        """What a linear model's weights multiply."""
        return self.x

    def against(self, model: Model) -> Self:
        """The sample once everybody else has answered `model`."""
        return self

    def facing(self, model: Model) -> Model:
        """`model` as these rows see it."""
        return model

    def outcomes(self, model: Model, key: Array) -> Outcomes:
        return outcomes(self.game.survey(model, self.x), self.game.population, key)


def prepare(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    rules: Rules | None,
) -> tuple[Model, Sample]:
    """Check a training problem."""
    model, rows, game = set_up(model, x, population, cost, rules)
    _checks.require_finite("x", rows)
    leaves = jax.tree.leaves(model)
    if not leaves or any(jnp.result_type(leaf) != rows.dtype for leaf in leaves):
        raise TypeError(
            "a model to train must be a pytree of floating-point arrays, such as a Linear, an MLP "
            "or jax.tree_util.Partial(function, parameters)"
        )
    return model, Sample.of(rows, _checks.labels(y, len(rows)), game)


def hold_out(favourable: Array, share: float, key: Array) -> tuple[np.ndarray, np.ndarray]:
    """Indices to fit on and to validate on, with each label in the same proportion."""
    order = np.asarray(jax.random.permutation(key, len(favourable)))
    held = np.zeros(len(order), bool)
    for label in False, True:
        members = order[np.asarray(favourable)[order] == label]
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    if not held.any():
        raise ValueError(
            f"validation={share} holds out none of the {len(order)} rows; raise it, or pass 0 to "
            "choose among models on the training rows"
        )
    return np.flatnonzero(~held), np.flatnonzero(held)
