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
from prosf_jax.models import Model
from prosf_jax.response import Batch, Instance, Response
from prosf_jax.response.best import respond_by_type


class Outcomes(NamedTuple):
    """For each row, the expected cost and the chance of each event."""

    accepted: Array
    moved: Array
    cost: Array
    unconverged: Array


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
    return _averaged(instances, batch), needs_of(instances, batch.problem.population.shares)


def _averaged(instances: Sequence[Instance], batch: Batch) -> Outcomes:
    people = batch.problem.population
    return jax.jit(average_types)(respond_by_type(instances, people, batch.draws), people.shares)


def needs(model: Model, batch: Batch) -> Needs:
    return needs_of(batch.problem.instances(model, batch.x), batch.problem.population.shares)


def needs_of(instances: Sequence[Instance], shares: Sequence[Parameter]) -> Needs:
    costs = {own: own._solver._needed(own) for own in dict.fromkeys(instances)}
    return _average_needs([costs[own] for own in instances], shares)


@jax.jit
def _average_needs(costs: list[Array], shares: Sequence[Parameter]) -> Needs:
    stacked = jnp.stack(costs)
    possible = jnp.isfinite(stacked) * jnp.array(shares, stacked.dtype)[:, np.newaxis]
    return Needs(
        possible.sum(axis=0), jnp.sum(possible * jnp.nan_to_num(stacked, posinf=0), axis=0)
    )


def average_types(response: Response, shares: Iterable[Parameter]) -> Outcomes:
    """From a response with the types on axis 1, in NumPy if that is."""
    weights, dtype = list(shares), response.cost.dtype
    chex.assert_shape(response.cost, (None, len(weights)))

    def average(event: Array) -> Any:  # noqa: ANN401
        terms = (event[:, index].astype(dtype) * share for index, share in enumerate(weights))
        return reduce(add, terms).astype(dtype)

    events = response.accepted, response.moved, response.cost, ~response.converged
    return Outcomes(*map(average, events))


def unmoved(score: Any) -> Outcomes:  # noqa: ANN401
    xp: Any = np if isinstance(score, np.ndarray) else jnp
    nothing = xp.zeros_like(score)
    return Outcomes((score >= 0) + nothing, nothing, nothing, ~xp.isfinite(score) + nothing)
