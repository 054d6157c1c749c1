"""Training through the joint response."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import prosf_jax as psf
from experiments.paper import graphs
from prosf_jax.graph import GNN, Graph, LinearConv, baselines, evaluate, train
from prosf_jax.graph.training import prepare_nodes
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.undefended import without_training
from prosf_jax.models.model import shift_threshold
from tests.support import oracle
from tests.support.graphs import messy

KEY = jax.random.key(0)
MIXED = psf.Population.regime("mixed")


@pytest.mark.slow
@pytest.mark.parametrize("case", ["linear, decision", "linear, response", "gnn, decision"])
def test_gradients_match_finite_differences_with_the_others_held(x64, case):
    random = np.random.default_rng(2)
    x, y, cost = random.normal(size=(12, 2)), np.arange(12) % 2, psf.Mahalanobis([1.0, 2.0])
    model = GNN(2, hidden=(2,), key=KEY) if "gnn" in case else LinearConv([1.0, -0.6], -0.5)
    paper = psf.Prospect(cost_weight=0.1, noise=None)
    agent = paper if "response" in case else psf.Rational(cost_weight=2.0)
    model, sample = prepare_nodes(
        model, x, y, messy(2), agent, cost, None, "irreversible", KEY, None
    )
    sample = sample.against(model)
    assert np.any(sample.others != x)
    point, rebuild = ravel_pytree(model)

    @jax.jit
    @jax.value_and_grad
    def loss(flat):
        objective = OBJECTIVES[case.split(", ")[1]]
        return objective.per_row(rebuild(flat), sample, objective.softening(0.0))[0].mean()

    expected = oracle.central_differences(lambda flat: loss(flat)[0], point, 1e-5)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(loss(point)[1], expected, rtol=1e-3, atol=1e-6)


@pytest.fixture(scope="module")
def cheap_and_dear():
    """Two features tell the label equally well, and only the first is easy to change."""
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 900)
    x = random.normal(size=(900, 2)) + 1.6 * y[:, np.newaxis]
    return x, y, Graph.nearest(x, self_weight=0.5), MIXED, psf.Mahalanobis([0.1, 100.0])


@pytest.mark.slow
def test_no_held_out_label_reaches_training_and_it_beats_the_best_threshold(cheap_and_dear):
    x, y, *game = cheap_and_dear
    known, blank = np.arange(900) < 600, LinearConv([0.0, 0.0], 0.0)
    ours, blind = (
        train(blank, x, labels, *game, key=KEY, nodes=known).model
        for labels in (y, np.where(known, y, np.nan))
    )
    np.testing.assert_array_equal(ravel_pytree(ours)[0], ravel_pytree(blind)[0])

    def accuracy(model, nodes):
        return float(evaluate(model, x, y, *game, nodes=nodes).accuracy)

    simple = baselines(blank, x, y, *game, key=KEY, nodes=known)
    assert list(simple) == ["majority", "undefended", "shifted", "rational"]
    assert accuracy(ours, ~known) > max(accuracy(m, ~known) for m in simple.values()) + 0.02

    # The short search for a threshold is as good as a fine grid.
    _, sample = prepare_nodes(blank, x, y, *game, known, "irreversible", KEY, None)
    shifts = [shift_threshold(simple["undefended"], shift) for shift in np.linspace(-2, 20, 200)]
    searched, *grid = (
        np.mean(sample.outcomes(model, KEY).accepted == y[known])
        for model in (simple["shifted"], *shifts)
    )
    assert searched >= max(grid) - 0.01


def test_what_cannot_be_trained_is_named(cheap_and_dear):
    x, y, *game = cheap_and_dear
    blank = LinearConv([0.0, 0.0], 0.0)
    with pytest.raises(ValueError, match="needs both labels"):
        train(blank, x, y, *game, key=KEY, nodes=y == 1)
    with pytest.raises(ValueError, match="objective must be one of 'decision', 'response'"):
        train(blank, x, y, *game, key=KEY, objective="frozen")


@pytest.mark.research
@pytest.mark.parametrize("seed", range(3))
def test_a_trained_gnn_beats_majority_and_its_shifted_threshold_on_spambase(real_data, seed):
    x, y, graph, cost, known, held = graphs.problem(graphs.UNEVEN, seed)
    key = jax.random.key(seed)
    problem = GNN(57, key=key), x, y, graph, MIXED, cost
    models = without_training(*prepare_nodes(*problem, known, "irreversible", key, None), key)
    ours, shifted = (
        evaluate(model, *problem[1:], nodes=held, key=key)
        for model in (train(*problem, key=key, nodes=known).model, models["shifted"])
    )
    print(f"{seed}: {ours.accuracy:.4f}, shifted {shifted.accuracy:.4f}, {y[held].mean():.4f}")
    assert ours.accuracy > max(shifted.accuracy, y[held].mean()) + 0.01
    assert ours.moved > 0
    assert ours.unconverged < 0.05
