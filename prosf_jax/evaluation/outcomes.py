"""What happens to each row on exact responses, averaged over the population's types."""

from collections.abc import Iterable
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
from prosf_jax.response import Batch, Response
from prosf_jax.response.best import by_type


class Outcomes(NamedTuple):
    """For each row, the expected cost and the chance of each event."""

    accepted: Array
    moved: Array
    cost: Array
    unconverged: Array


def outcomes(model: Model, batch: Batch) -> Outcomes:
    return batch.in_blocks(_block_outcomes, model)


def _block_outcomes(model: Model, batch: Batch) -> Outcomes:
    return jax.jit(average_types)(by_type(model, batch), batch.problem.population.shares)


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
