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
from prosf_jax._execution.devices import DeviceMesh, Devices, bucket
from prosf_jax._execution.minibatches import Minibatch
from prosf_jax._pytree import map_vectors, record
from prosf_jax.actions import Cost, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.evaluation.outcomes import Outcomes, outcomes
from prosf_jax.learning.coordinates import Coordinates
from prosf_jax.learning.splitting import validation_split
from prosf_jax.models import Linear, Model
from prosf_jax.models.model import score_rows
from prosf_jax.response import Batch, Instance, RandomDraws, Solver, check_model, validate
from prosf_jax.response.batch import standing_scores
from prosf_jax.response.problem import check_finite
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.travel import Travel, travel


@record
class TrainingSet(Batch):
    """All that training knows of its rows. Rows that affect each other override its methods.

    Attributes:
        favourable: The labels.
        travels: That of each type, or None if it does not act on distance.
        weight: What an error on each row costs, 1 on average.
        linear_type: The kind of linear model that scores these rows.
        refreshes: How often in a round `against` is called, to catch up with the model.
    """

    favourable: Array
    travels: tuple[Travel | None, ...]
    weight: Array

    linear_type: ClassVar[type] = Linear
    refreshes: ClassVar[int] = 1

    @staticmethod
    def of(batch: Batch, favourable: Array) -> "TrainingSet":
        batch = batch.map_rows(np.asarray)
        if not batch.total([np.sum(favourable), np.sum(~favourable)]).all():
            raise ValueError(f"y needs both labels to train on; every row is {int(favourable[0])}")
        travels = tuple(map(travel, batch.problem.population.agents))
        weight: Any = np.ones(len(batch.x), batch.x.dtype)
        return TrainingSet(**vars(batch), favourable=favourable, travels=travels, weight=weight)

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        favourable, travels, weight = map_vectors(
            function, (self.favourable, self.travels, self.weight)
        )
        batch = Batch.map_rows(self, function)
        return replace(batch, favourable=favourable, travels=travels, weight=weight)

    def split(self, share: float, key: Array) -> tuple[Self, Self]:
        """Rows to fit on and rows to validate on."""
        kept, held = validation_split(self.gather(self.favourable), share, key)
        return self.pick(kept), self.pick(held)

    def at_most(self, count: int) -> Self:
        if (total := self.count) <= count:
            return self
        return self.pick(np.sort(np.random.default_rng(0).choice(total, count, replace=False)))

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean over the whole table."""
        return float(self.total(np.sum(np.asarray(self.weight) * values, dtype=float)) / self.count)

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates.of(self.inputs(), self.total)

    def instance(self, model: Model) -> Instance:
        return self.problem.instance(self.as_seen(model), self.x)

    def with_solver(self, solver: Solver) -> Self:
        return replace(self, problem=replace(self.problem, solver=solver))

    def seeded(self, model: Model, minibatch: Minibatch) -> Self:
        """With a search's seeds from all of the minibatch that these rows are part of."""
        x, real = minibatch.whole()
        seeds = SeedPool.of(x, jnp.where(real, score_rows(model, x), jnp.nan))
        return self.with_seeds(jax.lax.stop_gradient(seeds))

    @property
    def full_batch(self) -> int:
        """The size of a minibatch of every row, padded so that nearby sizes share a program."""
        return bucket(self.count, 1024)

    @property
    def travel_decides(self) -> bool:
        """Whether agents end up accepted exactly when acceptance is within their travel."""
        gapless = all(travel is not None and travel.gapless for travel in self.travels)
        return gapless and self.problem.population.move_noise is None

    def inputs(self) -> Array:
        """What a linear model's weights multiply."""
        return self.x

    def against(self, model: Model) -> Self:
        """These rows once everybody else has answered `model`."""
        return self

    def as_seen(self, model: Model) -> Model:
        """`model` as a function of these rows alone."""
        return model

    def scores(self, model: Model) -> np.ndarray:
        """Of the rows as they stand."""
        return np.asarray(standing_scores(model, self))

    def outcomes(self, model: Model, key: Array) -> Outcomes:
        return outcomes(model, Batch(self.x, self.mesh, self.problem, RandomDraws(key)))


def prepare(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    rules: Rules | None,
    devices: Devices | None = None,
) -> tuple[Model, TrainingSet]:
    """Check a training problem."""
    mesh = DeviceMesh.of(devices, x)
    model, rows = check_model(model, x, on_host=True)
    model, problem = mesh.to_host((model, validate(model, rows, population, cost, rules)))
    check_finite(model, rows)
    leaves = jax.tree.leaves(model)
    if not leaves or any(jnp.result_type(leaf) != rows.dtype for leaf in leaves):
        raise TypeError(
            "a model to train must be a pytree of floating-point arrays, such as a Linear, an MLP "
            "or jax.tree_util.Partial(function, parameters)"
        )
    data = TrainingSet.of(Batch(rows, mesh, problem, None), _checks.labels(y, len(rows)))
    return jax.device_put(model), data
