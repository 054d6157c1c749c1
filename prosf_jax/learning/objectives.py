"""Training losses. Each is a mean over rows, averaged exactly over the population's types."""

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import record
from prosf_jax.learning.sample import Sample
from prosf_jax.models.linear import Linear
from prosf_jax.response.best import respond
from prosf_jax.response.smooth import Lottery, smooth_response


def decision_loss(
    model: Linear, sample: Sample, smoothing: Parameter, floor: Parameter, key: Array
) -> Array:
    """Minus the log of the chance that the final decision is right, plus `floor`.

    The chance is averaged over types and options inside the log. An agent who acts on distance is
    accepted exactly when the highest score within its travel is at least 0, so it needs no search.
    A floor caps what a hopeless row can cost, which brings the loss closer to the error rate.
    """
    lottery = _mixture(model, sample, smoothing, key, by_travel=True)
    right = jax.nn.logsumexp(lottery.log_weight + _log_right(lottery.score, sample.favourable), 0)
    return -(jnp.logaddexp(right, jnp.log(floor)) - jnp.log1p(floor)).mean()


def response_loss(model: Linear, sample: Sample, smoothing: Parameter, key: Array) -> Array:
    """Eq. 14: the cross-entropy where agents end up, through the smooth response."""
    lottery = _mixture(model, sample, smoothing, key, by_travel=False)
    return _cross_entropy(lottery.score, jnp.exp(lottery.log_weight), sample.favourable)


@record
class Frozen:
    """Exact responses to an earlier model: (n, types, d) features, and the types' shares."""

    x: Array
    favourable: Array
    shares: Array

    @staticmethod
    def of(model: Linear, sample: Sample, key: Array) -> "Frozen":
        population, geometry = sample.game.population, sample.game.survey(model, sample.x)
        moved = [
            respond(geometry, agent, population.move_noise, key) for agent in population.agents
        ]
        features = jnp.stack([response.features for response in moved], axis=1)
        return Frozen(features, sample.favourable, jnp.asarray(population.shares))

    def take(self, index: Array) -> "Frozen":
        return Frozen(self.x[index], self.favourable[index], self.shares)


def frozen_loss(model: Linear, frozen: Frozen) -> Array:
    """Algorithm 1: the cross-entropy on responses that do not follow the model."""
    scores = jax.vmap(jax.vmap(model), in_axes=1)(frozen.x)
    return _cross_entropy(scores, frozen.shares[:, jnp.newaxis], frozen.favourable)


def _mixture(
    model: Linear, sample: Sample, smoothing: Parameter, key: Array, *, by_travel: bool
) -> Lottery:
    """The options of all types, each weighted by its type's share."""
    population, geometry = sample.game.population, sample.game.survey(model, sample.x)
    parts = []
    for share, agent, travel in zip(
        population.shares, population.agents, sample.travels, strict=True
    ):
        if by_travel and travel is not None:
            best = geometry.furthest(jnp.broadcast_to(travel.distance, sample.favourable.shape))
            lottery = Lottery(best.score[jnp.newaxis], jnp.zeros_like(best.score)[jnp.newaxis])
        else:
            lottery = smooth_response(geometry, agent, smoothing, population.move_noise, key)
        parts.append(lottery._replace(log_weight=lottery.log_weight + jnp.log(share)))
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts)


def _log_right(scores: Array, favourable: Array) -> Array:
    return jax.nn.log_sigmoid(jnp.where(favourable[jnp.newaxis], scores, -scores))


def _cross_entropy(scores: Array, weights: Array, favourable: Array) -> Array:
    return -(weights * _log_right(scores, favourable)).sum(axis=0).mean()
