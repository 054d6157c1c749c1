"""A user's own graph network, against brute force."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import prosf_jax as psf
from prosf_jax.graph import Graph, LinearConv, evaluate, respond, train
from tests.support.graphs import dense, messy
from tests.support.problems import COST, KEY, RATIONAL, X, Y


class GCN(nnx.Module):
    """Kipf and Welling's, with a score of shape (n, 1)."""

    def __init__(self, d):
        rngs = nnx.Rngs(1)
        self.first, self.last = nnx.Linear(d, 4, rngs=rngs), nnx.Linear(4, 1, rngs=rngs)

    def __call__(self, x, graph):
        def spread(values):
            sent = values[graph.senders] * graph.weights[:, None]
            return jax.ops.segment_sum(sent, graph.receivers, graph.num_nodes)

        return self.last(spread(jnp.tanh(self.first(spread(x)))))


def gcn(model, x, matrix):
    first, bias, last, offset = (
        np.asarray(part[...])
        for layer in (model.first, model.last)
        for part in (layer.kernel, layer.bias)
    )
    return (matrix.T @ np.tanh(matrix.T @ x @ first + bias) @ last + offset)[..., 0]


@pytest.mark.slow
def test_a_users_gcn_is_answered_as_brute_force_answers_it():
    model, graph = GCN(2), messy(0)
    x, matrix = np.random.default_rng(1).normal(size=(12, 2)), dense(graph)
    joint = respond(model, x, graph, RATIONAL, psf.Mahalanobis([1.0, 1.0]), rounds=1)
    radii, angles = np.meshgrid(np.linspace(0, 2, 401), np.linspace(-np.pi, np.pi, 120))
    steps = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1)
    for node in range(12):
        tables = np.tile(x, (*radii.shape, 1, 1))
        tables[..., node, :] += steps
        least = radii[gcn(model, tables, matrix)[..., node] >= 0].min(initial=np.inf)
        assert joint.cost[node] == pytest.approx(least if least < 2 else 0, abs=0.008)
    assert joint.moved.sum() >= 3
    np.testing.assert_allclose(
        joint.score, gcn(model, np.asarray(joint.features), matrix), atol=1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize("dynamics", ["irreversible", "revocable"])
def test_a_function_that_is_a_linear_convolution_ends_where_that_does(dynamics):
    line, graph = LinearConv([1.5, -1.0], -0.8), messy(1)
    x = np.random.default_rng(0).normal(size=(12, 2))
    cost = psf.Mahalanobis([1.0, 2.0])
    ours, theirs = (
        respond(model, x, graph, RATIONAL, cost, dynamics=dynamics)
        for model in (line, lambda x, graph: line(x, graph))
    )
    assert ours.moved.sum() >= 2
    np.testing.assert_allclose(theirs.features, ours.features, atol=5e-3)


@pytest.mark.slow
def test_a_users_gcn_trains_and_comes_back_as_itself():
    x, y = X[:40], Y[:40]
    problem = x, y, Graph.nearest(x, k=3, self_weight=0.7), RATIONAL, COST
    trained = train(GCN(3), *problem, key=KEY, steps=60, safeguard=False).model
    assert isinstance(trained, GCN)
    assert evaluate(trained, *problem).accuracy > 0.8 > evaluate(GCN(3), *problem).accuracy


def test_a_model_that_scores_no_nodes_is_refused():
    with pytest.raises(ValueError, match="one floating-point score for each node"):
        respond(lambda x, graph: x.sum(), X[:12], messy(0), RATIONAL, COST)
