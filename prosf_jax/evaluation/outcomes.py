"""What happens to each row on exact responses, averaged over the population's types."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax.response.best import Response, respond
from prosf_jax.response.crowd import Crowd
from prosf_jax.response.geometry import Model


class Outcomes(NamedTuple):
    """For each row, the expected cost and the chance of each event."""

    accepted: Array
    moved: Array
    cost: Array
    unconverged: Array


def outcomes(model: Model, crowd: Crowd) -> Outcomes:
    return crowd.in_blocks(_averaged, model)


def unmoved(score: Any) -> Outcomes:  # noqa: ANN401
    xp: Any = np if isinstance(score, np.ndarray) else jnp
    nothing = xp.zeros_like(score)
    return Outcomes((score >= 0) + nothing, nothing, nothing, ~xp.isfinite(score) + nothing)


def _averaged(model: Model, crowd: Crowd) -> Outcomes:
    # One compiled function per kind of agent serves all its types, which a single jit would not.
    population, geometry = crowd.game.population, crowd.game.survey(model, crowd.x)
    each = [respond(geometry, own, population.move_noise, crowd.luck) for own in population.agents]
    return _weighted(population.shares, each)


@jax.jit
def _weighted(shares: tuple[Parameter, ...], responses: list[Response]) -> Outcomes:
    events = [(each.accepted, each.moved, each.cost, ~each.converged) for each in responses]
    dtype = responses[0].cost.dtype
    parts = [
        Outcomes(*(event.astype(dtype) * share for event in own))
        for share, own in zip(shares, events, strict=True)
    ]
    return jax.tree.map(lambda *terms: sum(terms), *parts)
