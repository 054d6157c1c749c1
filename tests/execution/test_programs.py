"""What gets compiled: once for all folds, for accelerators too, and with no call to the host."""

import re
from functools import partial

import jax
import numpy as np
import pytest

import prosf_jax as psf
from benchmarks.generated import table
from benchmarks.timing import compilations
from prosf_jax._execution.minibatches import BatchSampler
from prosf_jax.graph import Graph, LinearConv
from prosf_jax.learning.loop import LoopState, take_steps
from prosf_jax.learning.splitting import shuffled
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import prepare
from prosf_jax.response.effort import plan

KEY = jax.random.key(0)
X, Y = table(20_000, 3)
X[:, 2] = X[:, 2].round().clip(-2, 2)
MODEL, COST = psf.Linear([1.0, 0.5, 0.5], -1.0), psf.Mahalanobis([0.1, 25.0, 25.0])
MIXED, RATIONAL = psf.Population.regime("mixed"), psf.Rational(cost_weight=1.0)
WHOLE = psf.Rules(lower=[-9, -9, -2], upper=[9, 9, 2], integer=[False, False, True])


@pytest.mark.slow
@pytest.mark.parametrize("rules", [None, WHOLE], ids=["exact", "searched"])
def test_folds_parameters_and_ragged_batches_compile_nothing(rules):
    def job(rows, gamma):
        random = np.random.default_rng(rows)
        types = [
            (gamma, psf.Rational(cost_weight=random.uniform(0.5, 1, rows))),
            (1 - gamma, psf.Prospect(cost_weight=gamma, noise=0.03, gamma=gamma)),
        ]
        model, cost = psf.Linear(random.normal(size=3), gamma), psf.Mahalanobis([gamma, 2, 3])
        problem = X[:rows], Y[:rows], psf.Population(types), cost
        model = psf.train(model, *problem, rules=rules, key=jax.random.key(rows), steps=8).model
        for agents in None, problem[2]:
            psf.evaluate(model, *problem[:2], agents, cost, rules=rules)

    with compilations() as first:
        job(1280, 0.7)
    with compilations() as later:
        for rows, gamma in (1281, 0.9), (97, 0.6), (8193, 0.7):
            job(rows, gamma)
    with compilations() as scanned:
        job(97, 0.5)  # Newton's method is not sure to work at this gamma.
    assert "jit(take_steps)" in first
    assert later == []
    assert set(scanned) <= {"jit(_plan)"}


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, psf.FiniteChoice(tau=5.0)], ids=["exact", "softmax"])
def test_blocks_give_what_one_traced_pass_gives(solver):
    kappa = np.random.default_rng(0).uniform(1, 3, len(X))
    agent = psf.Prospect(cost_weight=0.3, noise=0.1, kappa=kappa)
    people = psf.Population([(1.0, agent)], move_noise=0.3)
    offered = None if solver is None else X[:, np.newaxis] + np.eye(3, dtype=np.float32)[np.newaxis]

    def judge(x, y):
        return psf.evaluate(MODEL, x, y, people, COST, solver=solver, candidates=offered)

    blocked, whole = judge(X, Y), jax.jit(judge)(X, Y)
    assert blocked.moved > 0.1
    np.testing.assert_allclose(jax.tree.leaves(blocked), jax.tree.leaves(whole), atol=1e-4)


@pytest.mark.slow
def test_a_metric_can_be_differentiated_through_a_closure():
    def burden(price):
        def cost(row, moved):
            return price * COST(row, moved)

        menu = {"solver": psf.FiniteChoice(), "candidates": [[1.0, 0.5, 0.0]]}
        return psf.evaluate(
            MODEL, X[:50], Y[:50], psf.Rational(cost_weight=0.01), cost, **menu
        ).burden

    # Everybody who is rejected moves, so the burden is proportional to the price.
    unit_burden = float(burden(1.0))
    assert float(jax.grad(burden)(2.0)) == pytest.approx(unit_burden, 1e-5)
    assert unit_burden > 0


@pytest.mark.parametrize("count", [1, 1000, 70_000])
def test_the_shuffle_is_that_of_jax(count):
    np.testing.assert_array_equal(shuffled(KEY, count), jax.random.permutation(KEY, count))


def descent(model):
    model, data = prepare(model, X[:500], Y[:500], MIXED, COST, None)
    schedule = TrainingOptions(steps=10).schedule(model, data)
    steps = partial(take_steps, schedule.objective, schedule.optimiser)
    return (
        steps,
        BatchSampler(data, 64, 10, KEY).draw(data, 0),
        LoopState.of(model, data, schedule),
        10,
    )


def response(model, rows, agent, rules=None):
    def paid(model, x):
        return psf.best_response(model, x, agent, COST, rules=rules, key=KEY).cost.sum()

    return jax.value_and_grad(paid), model, jax.ShapeDtypeStruct((rows, 3), np.float32)


def joint():
    graph = Graph(np.arange(50), np.arange(50)[::-1], np.ones(50), 50).averaged()
    model = LinearConv(MODEL.weights, MODEL.bias)
    return lambda x: psf.graph.respond(model, x, graph, MIXED, COST, key=KEY), X[:50]


PROGRAMS = {
    "tabulated": lambda: response(MODEL, plan._LEAST_ROWS, MIXED.agents[1]),
    "bounded": lambda: response(MODEL, 100, MIXED, psf.Rules(upper=[1, 1, 1])),
    "discrete": lambda: response(MODEL, 100, RATIONAL, WHOLE),
    "network": lambda: response(psf.MLP(3, key=KEY), 100, RATIONAL),
    "evaluate": lambda: (lambda x, y: psf.evaluate(MODEL, x, y, MIXED, COST), X, Y),
    "training": lambda: descent(MODEL),
    "training a network": lambda: descent(psf.MLP(3, key=KEY)),
    "graph": joint,
    "society": lambda: (lambda key: psf.society.simulate(key, psf.society.Setting(), runs=8), KEY),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_lowers_for_accelerators_and_never_calls_the_host(name):
    function, *arguments = PROGRAMS[name]()
    leaves, structure = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*structure.unflatten(leaves))))
    exported = jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves)
    text = exported.mlir_module()
    assert exported.platforms == ("cuda", "tpu")
    assert not re.search(r"callback|infeed|outfeed|stablehlo\.(send|recv)\b|lapack", text)
