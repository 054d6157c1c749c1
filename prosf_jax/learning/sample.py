"""Labelled rows together with the people behind them, in a form that can be subsampled."""

from dataclasses import replace

import jax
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
from prosf_jax.response.geometry import Model
from prosf_jax.response.solvers import ProjectedGradient
from prosf_jax.response.survey import Game, set_up
from prosf_jax.response.travel import Travel, travel


@record
class Sample:
    """Rows, labels and game, with the travel of each type that acts on distance."""

    x: Array
    favourable: Array
    game: Game
    travels: tuple[Travel | None, ...]

    @jax.jit
    def take(self, index: Array | np.ndarray) -> "Sample":
        x, favourable, population, travels = take(
            (self.x, self.favourable, self.game.population, self.travels), index
        )
        return Sample(x, favourable, replace(self.game, population=population), travels)

    def searched_by(self, solver: ProjectedGradient) -> "Sample":
        return replace(self, game=replace(self.game, solver=solver))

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
    if not leaves or any(jax.numpy.result_type(leaf) != rows.dtype for leaf in leaves):
        raise TypeError(
            "a model to train must be a pytree of floating-point arrays, such as a Linear, an MLP "
            "or jax.tree_util.Partial(function, parameters)"
        )
    favourable = _checks.labels(y, len(rows))
    if len(np.unique(favourable)) < 2:
        raise ValueError(f"y needs both labels to train on; every row is {int(favourable[0])}")
    return model, Sample(rows, favourable, game, tuple(map(travel, game.population.agents)))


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
