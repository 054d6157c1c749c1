"""Ordinary flax and equinox modules, as their owners write them."""

import functools
import pickle

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen, nnx

import prosf_jax as psf
from prosf_jax.graph import GNN, Graph
from prosf_jax.learning.training_set import prepare
from prosf_jax.models.model import shift_threshold, unwrapped
from prosf_jax.response import check_model
from tests.support.problems import COST, KEY, RATIONAL, X, Y


class Normalised(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.first = nnx.Linear(3, 4, rngs=rngs)
        self.last = nnx.Linear(4, 1, rngs=rngs)
        self.norm = nnx.BatchNorm(4, rngs=rngs)
        self.drop = nnx.Dropout(0.5, rngs=rngs)
        self.norm.mean[...] += 0.25

    def __call__(self, row):
        return self.last(self.drop(jnp.tanh(self.norm(self.first(row)))))


class Linen(linen.Module):
    @linen.compact
    def __call__(self, row, train=False):
        signal = linen.BatchNorm(use_running_average=not train)(linen.Dense(4)(row))
        return linen.Dense(1)(jnp.tanh(signal))


def equinox():
    return eqx.nn.Sequential([eqx.nn.Dropout(0.5), eqx.nn.MLP(3, 1, 4, 1, jnp.tanh, key=KEY)])


def at_inference(model):
    if isinstance(model, nnx.Module):
        model = nnx.clone(model)
        model.eval()
    return eqx.nn.inference_mode(model) if isinstance(model, eqx.Module) else model


MODULES = {
    "nnx": Normalised,
    "bound": lambda: Linen().bind(Linen().init(KEY, X[0])),
    "applied": lambda: functools.partial(Linen().apply, Linen().init(KEY, X[0]), train=False),
    "equinox": equinox,
}


def scores(model):
    return jax.vmap(at_inference(model))(X[:8])[:, 0]


@pytest.mark.parametrize("name", MODULES)
def test_a_module_is_scored_at_inference_and_keeps_its_kind_when_shifted(name):
    module = MODULES[name]()
    model, _ = prepare(module, X, Y, RATIONAL, COST, None)
    np.testing.assert_allclose(jax.vmap(model)(X[:8]), scores(module), atol=1e-6)
    shapes = [np.shape(parameter) for parameter in model.parameters]
    assert shapes.count((4,)) == (1 if name == "equinox" else 3)
    shifted = unwrapped(shift_threshold(model, 2.0))
    assert isinstance(shifted, type(module))
    np.testing.assert_allclose(scores(shifted), scores(module) - 2, atol=1e-5)
    again, _ = check_model(shifted, X)
    assert again.recipe == model.recipe  # Or every call would compile again.


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES)
def test_training_changes_a_modules_parameters_and_nothing_else(name):
    module = MODULES[name]()
    before = scores(module)
    options = {"optimiser": optax.adamw(0.05), "steps": 100, "rounds": 1, "validation": 0}
    trained = psf.train(module, X[:256], Y[:256], RATIONAL, COST, key=KEY, **options).model
    assert isinstance(trained, type(module))
    assert psf.evaluate(trained, X[-256:], Y[-256:], RATIONAL, COST).accuracy > 0.8
    np.testing.assert_array_equal(scores(module), before)
    old, new = (check_model(model, X)[0] for model in (module, trained))
    assert old.recipe == new.recipe
    assert all((a == b).all() for a, b in zip(old.state, new.state, strict=True))


def test_a_module_with_no_output_bias_is_wrapped_to_shift_it():
    squashed = eqx.nn.MLP(3, 1, 4, 1, final_activation=jnp.tanh, key=KEY)
    model, _ = prepare(squashed, X, Y, RATIONAL, COST, None)
    shifted = unwrapped(shift_threshold(model, 0.5))
    np.testing.assert_allclose(scores(shifted), scores(squashed) - 0.5, atol=1e-6)


def test_an_unbound_linen_module_is_refused():
    with pytest.raises(TypeError, match=r"module\.bind\(variables\)"):
        psf.best_response(Linen(), X, RATIONAL, COST)


@pytest.mark.parametrize("activation", [jnp.tanh, jax.nn.relu, jax.nn.gelu])
def test_the_packages_networks_pickle(activation):
    graph = Graph.nearest(X[:20], k=2)
    for kind, inputs in (psf.MLP, [X[:20]]), (GNN, [X[:20], graph]):
        model = kind(3, hidden=(4, 4), key=jax.random.key(5), activation=activation)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(*inputs), model(*inputs))
