"""Problems that several modules use, so that their programs are compiled once."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

import prosf_jax as psf

KEY = jax.random.key(0)
BLANK, COST = psf.Linear(np.zeros(3), 0.0), psf.Mahalanobis([0.1, 25.0, 25.0])
MIXED, RATIONAL = psf.Population.regime("mixed"), psf.Rational(cost_weight=1.0)


def table(seed, rows=2000):
    """The first feature is the most telling, and by far the cheapest to fake."""
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.45
    return (random.normal(size=(rows, 3)) + np.outer(y - 0.5, [2, 1.6, 1.6])).astype(np.float32), y


X, Y = table(0)


def network(parameters, row):
    inner, bias, outer, offset = parameters
    return jnp.tanh(row @ inner + bias) @ outer + offset


def random_network(random, x, width=12):
    inner, bias = random.normal(size=(x.shape[1], width)), random.normal(size=width)
    inner /= np.maximum(x.std(axis=0), 1)[:, None]
    outer = random.normal(size=width) * 1.5
    offset = -np.quantile(np.tanh(x @ inner + bias) @ outer, 0.7)
    return Partial(network, jax.tree.map(jnp.asarray, (inner, bias, outer, offset)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Minkowski:
    """The manual's example of a cost."""

    p: float

    def __call__(self, row, moved_row):
        return jnp.sum(jnp.abs(moved_row - row) ** self.p) ** (1 / self.p)

    def cheapest_direction(self, weights):
        return jnp.sign(weights) * jnp.abs(weights) ** (1 / (self.p - 1))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FirstFeature(psf.Solver):
    """In closed form, for a linear model. Only rejected rows are answered."""

    def cheapest_accepted(self, instance):
        rise = (1e-4 - instance.score) / instance.model.weights[0]
        return instance.move_to(instance.x.at[:, 0].add(rise))
