"""What happens to each row on exact responses, averaged over the population's types."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import AnyArray
from prosf_jax.models import Model
from prosf_jax.response import Batch, Instance, Response
from prosf_jax.response.best import respond_by_type
from prosf_jax.response.boundary import way_in_cost
from prosf_jax.response.levers.outcome import Relabelling


class Relabelled(NamedTuple):
    """For each row, the chance of label 1 after its move; of that and acceptance; and its cost."""

    favourable: Array
    accepted: Array
    cost: Array


class Outcomes(NamedTuple):
    """For each row, the expected cost and the chance of each event."""

    accepted: Array
    moved: Array
    cost: Array
    unconverged: Array
    relabelled: Relabelled | None = None

    def deserving(self, favourable: Array | np.ndarray) -> Relabelled:
        """From the labels before the move, unless moves change them."""
        if self.relabelled is not None:
            return self.relabelled
        good: Any = favourable.astype(self.accepted.dtype)
        return Relabelled(good, good * self.accepted.clip(0, 1), good * self.cost)

    def share_rejected(self, rows: np.ndarray) -> float:
        return float(1 - self.accepted[rows].clip(0, 1).mean())

    def errors(self, favourable: Array | np.ndarray) -> tuple[Array, Array]:
        """Each row's chance of being wrongly accepted, and of being wrongly rejected."""
        # Shares that sum to 1 only up to rounding must not give an error below 0.
        good, rightly, _ = self.deserving(favourable)
        return (self.accepted.clip(0, 1) - rightly).clip(0), (good - rightly).clip(0)


class Needs(NamedTuple):
    """For each row, the chance that it has a way in, and that times the cost of the cheapest."""

    possible: Array
    cost: Array


def outcomes(model: Model, batch: Batch) -> Outcomes:
    return batch.in_blocks(_block_outcomes, model)


def _block_outcomes(model: Model, batch: Batch) -> Outcomes:
    return _averaged(batch.problem.prepare(model, batch.x), batch)


def outcomes_and_needs(model: Model, batch: Batch) -> tuple[Outcomes, Needs]:
    """Of a block, from one search."""
    instances = batch.problem.prepare(model, batch.x)
    return _averaged(instances, batch), _needs_of(instances, batch.problem.population.shares)


def _averaged(instances: Sequence[Instance], batch: Batch) -> Outcomes:
    problem = batch.problem
    response = respond_by_type(instances, problem.population, batch.draws, problem.checks)
    return _average(response, problem.population.shares, problem.outcome, batch.x)


@jax.jit
def _average(
    response: Response, shares: Sequence[Parameter], outcome: Relabelling | None, x: Array
) -> Outcomes:
    if outcome is None:
        return average_types(response, shares)
    labels = jax.vmap(outcome.after, (None, 1), 1)(x, response.features)
    return average_types(response, shares, labels)


def needs(model: Model, batch: Batch) -> Needs:
    return _needs_of(batch.problem.instances(model, batch.x), batch.problem.population.shares)


def _needs_of(instances: Sequence[Instance], shares: Sequence[Parameter]) -> Needs:
    costs = {instance: way_in_cost(instance) for instance in dict.fromkeys(instances)}
    return _average_needs([costs[instance] for instance in instances], shares)


@jax.jit
def _average_needs(costs: list[Array], shares: Sequence[Parameter]) -> Needs:
    stacked = jnp.stack(costs)
    possible = jnp.isfinite(stacked) * jnp.array(shares, stacked.dtype)[:, np.newaxis]
    cost = possible * jnp.nan_to_num(stacked, posinf=0)
    return Needs(possible.sum(axis=0), cost.sum(axis=0))


def average_types(response: Response, shares: Iterable[Parameter], labels: Any = None) -> Outcomes:  # noqa: ANN401
    """From a response with the types on axis 1, in NumPy if that is, and any new `labels`."""
    weights = list(shares)
    dtype = response.cost.dtype
    chex.assert_shape(response.cost, (None, len(weights)))

    def average(event: Array) -> Array:
        terms = (event[:, index].astype(dtype) * share for index, share in enumerate(weights))
        return reduce(add, terms).astype(dtype)

    accepted = response.accepted
    if response.caught is not None:
        accepted = accepted * (1 - response.caught)
    events = accepted, response.moved, response.cost, ~response.converged
    means = Outcomes._make([*map(average, events), None])
    if labels is None:
        return means
    after = Relabelled(average(labels), average(labels * accepted), average(labels * response.cost))
    return means._replace(relabelled=after)


def without_moves(accepted: AnyArray) -> Outcomes:
    """From each row's chance of acceptance."""
    chance = accepted * 1.0
    never = chance * 0
    return Outcomes(accepted=chance, moved=never, cost=never, unconverged=never)


def unmoved(score: AnyArray) -> Outcomes:
    """From the scores of the rows as they stand. One that is not finite counts as a failure."""
    xp: Any = np if isinstance(score, np.ndarray) else jnp
    failed = (~xp.isfinite(score)).astype(score.dtype)
    return without_moves((score >= 0).astype(score.dtype))._replace(unconverged=failed)
