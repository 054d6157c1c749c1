"""Training losses. Each is a weighted mean over rows, averaged exactly over the types."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax.learning.sample import Sample
from prosf_jax.models.personal import scores
from prosf_jax.response.best import respond
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Geometry, Model
from prosf_jax.response.luck import Luck
from prosf_jax.response.smooth import smooth_response


def decision_loss(model: Model, sample: Sample, smoothing: Parameter, floor: Parameter) -> Array:
    """Minus the log of the chance that the final decision is right, plus `floor`.

    The chance is averaged over types and options inside the log. An agent who acts on distance is
    accepted exactly when the highest score within its travel is at least 0, so it needs no search.
    A floor caps what a hopeless row can cost, which brings the loss closer to the error rate.
    """
    options = _options(model, sample, smoothing, by_travel=True)
    sign = _sign(sample)
    right = sum(chance * jax.nn.sigmoid(sign * score) for score, chance in options)
    return -(sample.weight * jnp.log1p((right - 1) / (1 + floor))).mean()


def response_loss(model: Model, sample: Sample, smoothing: Parameter) -> Array:
    """Eq. 14: the cross-entropy where agents end up, through the smooth response."""
    return _cross_entropy(_options(model, sample, smoothing, by_travel=False), sample)


def static_loss(model: Model, sample: Sample) -> Array:
    """The cross-entropy if nobody moves."""
    return _cross_entropy([(scores(sample.facing(model), sample.x), 1.0)], sample)


def frozen(model: Model, sample: Sample, key: Array) -> Sample:
    """The sample with exact responses to `model` for its rows, in shape (n, types, d)."""
    return replace(sample, x=replace(sample, luck=Luck(key)).in_blocks(_responses, model))


def _responses(model: Model, sample: Sample) -> Array:
    people, geometry = sample.game.population, sample.game.survey(model, sample.x)
    moved = [respond(geometry, agent, people.move_noise, sample.luck) for agent in people.agents]
    return jnp.stack([response.features for response in moved], axis=1)


def frozen_loss(model: Model, responses: Sample) -> Array:
    """Algorithm 1: the cross-entropy on responses that do not follow the model."""
    score = jax.vmap(jax.vmap(model), in_axes=1)(responses.x)
    return _cross_entropy(
        list(zip(score, responses.game.population.shares, strict=True)), responses
    )


def reachable_scores(model: Model, sample: Sample) -> Array:
    """The (n, types) highest scores within the travel of each type, all of which have one."""
    return sample.in_blocks(_reachable, model)


def _reachable(model: Model, sample: Sample) -> Array:
    return jnp.stack(_within_travel(_geometry(model, sample), sample), axis=1)


def _within_travel(geometry: Geometry, sample: Sample) -> list[Array]:
    """The highest scores in reach of each type that has a travel."""
    budgets = [jnp.broadcast_to(own.distance, sample.weight.shape) for own in sample.travels if own]
    if budgets and _checks.is_traced(geometry):
        return list(jax.vmap(_furthest, (None, 0))(geometry, jnp.stack(budgets)))
    # Outside a larger program, one compiled for a single type serves every population.
    return [_furthest(geometry, budget) for budget in budgets]


@jax.jit
def _furthest(geometry: Geometry, budget: Array) -> Array:
    return geometry.furthest(budget).score


def _geometry(model: Model, sample: Sample) -> Geometry:
    return sample.game.geometry(sample.facing(model), sample.x)


def _options(
    model: Model, sample: Sample, smoothing: Parameter, *, by_travel: bool
) -> list[tuple[Array, Parameter]]:
    """For each option of each type, the rows' scores, and its chance times the type's share."""
    game, population = sample.game, sample.game.population
    geometry = (
        _geometry(model, sample) if by_travel else game.survey(sample.facing(model), sample.x)
    )
    assert not isinstance(geometry, Menu)
    travels = sample.travels if by_travel else [None] * len(sample.travels)
    reachable = iter(_within_travel(geometry, sample) if by_travel else ())
    options: list[tuple[Array, Parameter]] = []
    for share, agent, travel in zip(population.shares, population.agents, travels, strict=True):
        if travel is None:
            own = smooth_response(geometry, agent, smoothing, population.move_noise, sample.luck)
            options += zip(own.score, share * jnp.exp(own.log_weight), strict=True)
        else:
            options.append((next(reachable), share))
    return options


def _sign(sample: Sample) -> Array:
    return jnp.where(sample.favourable, 1, -1).astype(sample.weight.dtype)


def _cross_entropy(options: list[tuple[Array, Parameter]], sample: Sample) -> Array:
    sign = _sign(sample)
    right = sum(chance * jax.nn.log_sigmoid(sign * score) for score, chance in options)
    return -(sample.weight * right).mean()
