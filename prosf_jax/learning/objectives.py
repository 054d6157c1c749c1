"""Training losses. Each is a mean over rows, averaged exactly over the population's types."""

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import record
from prosf_jax.learning.sample import Sample
from prosf_jax.models.personal import scores
from prosf_jax.response.best import respond
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Model
from prosf_jax.response.smooth import Lottery, smooth_response


def decision_loss(
    model: Model, sample: Sample, smoothing: Parameter, floor: Parameter, key: Array
) -> Array:
    """Minus the log of the chance that the final decision is right, plus `floor`.

    The chance is averaged over types and options inside the log. An agent who acts on distance is
    accepted exactly when the highest score within its travel is at least 0, so it needs no search.
    A floor caps what a hopeless row can cost, which brings the loss closer to the error rate.
    """
    lottery = _mixture(model, sample, smoothing, key, by_travel=True)
    right = jax.nn.logsumexp(lottery.log_weight + _log_right(lottery.score, sample.favourable), 0)
    return -(sample.weight * (jnp.logaddexp(right, jnp.log(floor)) - jnp.log1p(floor))).mean()


def response_loss(model: Model, sample: Sample, smoothing: Parameter, key: Array) -> Array:
    """Eq. 14: the cross-entropy where agents end up, through the smooth response."""
    lottery = _mixture(model, sample, smoothing, key, by_travel=False)
    return _cross_entropy(lottery.score, jnp.exp(lottery.log_weight), sample.favourable)


def static_loss(model: Model, sample: Sample) -> Array:
    """The cross-entropy if nobody moves."""
    return -_log_right(
        scores(sample.facing(model), sample.x)[jnp.newaxis], sample.favourable
    ).mean()


@record
class Frozen:
    """Exact responses to an earlier model: (n, types, d) features, and the types' shares."""

    x: Array
    favourable: Array
    shares: Array

    @staticmethod
    def of(model: Model, sample: Sample, key: Array) -> "Frozen":
        population, geometry = sample.game.population, sample.game.survey(model, sample.x)
        moved = [
            respond(geometry, agent, population.move_noise, key) for agent in population.agents
        ]
        features = jnp.stack([response.features for response in moved], axis=1)
        return Frozen(features, sample.favourable, jnp.asarray(population.shares))

    def take(self, index: Array) -> "Frozen":
        return Frozen(self.x[index], self.favourable[index], self.shares)


def frozen_loss(model: Model, frozen: Frozen) -> Array:
    """Algorithm 1: the cross-entropy on responses that do not follow the model."""
    score = jax.vmap(jax.vmap(model), in_axes=1)(frozen.x)
    return _cross_entropy(score, frozen.shares[:, jnp.newaxis], frozen.favourable)


@jax.jit
def reachable_scores(model: Model, sample: Sample) -> Array:
    """The (types, n) highest scores within the travel of each type that has one."""
    geometry, shape = sample.game.geometry(sample.facing(model), sample.x), sample.favourable.shape
    budgets = [jnp.broadcast_to(t.distance, shape) for t in sample.travels if t is not None]
    return jax.vmap(lambda budget: geometry.furthest(budget).score)(jnp.stack(budgets))


def _mixture(
    model: Model, sample: Sample, smoothing: Parameter, key: Array, *, by_travel: bool
) -> Lottery:
    """The options of all types, each weighted by its type's share."""
    game, population, seen = sample.game, sample.game.population, sample.facing(model)
    geometry = game.geometry(seen, sample.x) if by_travel else game.survey(seen, sample.x)
    assert not isinstance(geometry, Menu)
    travels = sample.travels if by_travel else [None] * len(sample.travels)
    reachable = iter(reachable_scores(model, sample) if any(travels) else ())
    parts = []
    for share, agent, travel in zip(population.shares, population.agents, travels, strict=True):
        if travel is None:
            lottery = smooth_response(geometry, agent, smoothing, population.move_noise, key)
        else:
            score = next(reachable)[jnp.newaxis]
            lottery = Lottery(score, jnp.zeros_like(score))
        parts.append(lottery._replace(log_weight=lottery.log_weight + jnp.log(share)))
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts)


def _log_right(score: Array, favourable: Array) -> Array:
    return jax.nn.log_sigmoid(jnp.where(favourable[jnp.newaxis], score, -score))


def _cross_entropy(score: Array, weights: Array, favourable: Array) -> Array:
    return -(weights * _log_right(score, favourable)).sum(axis=0).mean()
