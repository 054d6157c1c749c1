"""The joint response to a linear convolution, beside one pass of messages over the same graph.

The last row is a GNN on a ring with one hub that is joined to every node, beside the ring alone.
"""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import prosf_jax as psf
from benchmarks.suites import Row
from benchmarks.timing import Timing, compare
from prosf_jax.data import load
from prosf_jax.graph import Graph, LinearConv
from prosf_jax.learning.logistic import logistic_regression

FEATURES = 16
SENDERS = 8
COLUMNS = {
    "nodes": ",",
    "edges": ",",
    "rounds": "",
    "stopped": "",
    "moved": ".0%",
    "seconds": ".2f",
    "seconds_per_round": ".3f",
    "floor_seconds": ".4f",
    "ratio": ".1f",
    "target": "",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
}


class Case(NamedTuple):
    name: str
    model: LinearConv
    x: Array
    graph: Graph
    cost: psf.Mahalanobis


@jax.jit
def _floor(model: LinearConv, x: Array, graph: Graph) -> Array:
    """The least that a round does: score every node, and write out a new row for it."""
    return x + jnp.outer(model(x, graph), model.weights)


def _random(nodes: int) -> Case:
    """Senders are drawn from all nodes, which is the worst case for the memory's caches."""
    random = np.random.default_rng(0)
    x = jnp.asarray(random.standard_normal((nodes, FEATURES), np.float32))
    receivers = np.repeat(np.arange(nodes, dtype=np.int32), SENDERS)
    senders = (receivers + random.integers(1, nodes, len(receivers), np.int32)) % nodes
    graph = Graph(senders, receivers, np.ones(len(senders), np.float32), nodes).averaged()
    model = LinearConv(np.full(FEATURES, 0.25), -0.2)
    return Case("random", model, x, graph, psf.Mahalanobis(np.ones(FEATURES)))


def _adult() -> Case:
    split = load("adult").split()
    x = jnp.concatenate([split.x_train, split.x_test])
    fitted = logistic_regression(x, jnp.concatenate([split.y_train, split.y_test]))
    graph = Graph.nearest(x * np.sqrt(split.cost.metric)[np.newaxis])
    return Case("Adult", LinearConv(fitted.weights, fitted.bias), x, graph, split.cost)


def _hub(nodes: int) -> Row:
    indices = np.arange(nodes)
    ring = np.c_[indices, np.roll(indices, 1)]
    # Node 0 is the hub. The ring already joins it to the second node and to the last.
    others = indices[2:-1]
    spokes = np.c_[others, np.zeros_like(others)]
    with_hub = Graph.from_edges(np.r_[ring, spokes], nodes).averaged()
    without_hub = Graph.from_edges(ring, nodes).averaged()
    x = jnp.asarray(np.random.default_rng(0).standard_normal((nodes, FEATURES), np.float32))
    model = psf.graph.GNN(FEATURES, key=jax.random.key(0))
    cost = psf.Mahalanobis(np.ones(FEATURES))
    people = psf.Rational(cost_weight=2 / 3)
    respond = jax.jit(psf.graph.respond)
    call = partial(respond, model, x, with_hub, people, cost)
    floor = partial(respond, model, x, without_hub, people, cost)
    timing = compare(call, floor, 5)
    return _row("GNN, one hub", with_hub, call(), timing) | {"target": 3}


def _row(name: str, graph: Graph, joint: psf.graph.Joint, timing: Timing) -> Row:
    return {
        "case": name,
        "nodes": graph.num_nodes,
        "edges": len(graph.weights),
        "rounds": int(joint.rounds),
        "stopped": bool(joint.stopped),
        "moved": float(joint.moved.mean()),
        **asdict(timing),
        "seconds_per_round": timing.seconds / int(joint.rounds),
    }


def _against_floor(case: Case, people: psf.Population) -> Row:
    respond = jax.jit(psf.graph.respond)
    call = partial(
        respond, case.model, case.x, case.graph, people, case.cost, key=jax.random.key(0)
    )
    timing = compare(call, partial(_floor, case.model, case.x, case.graph), 3)
    return _row(case.name, case.graph, call(), timing)


def run(*, quick: bool) -> Iterator[Row]:
    if quick:
        yield _against_floor(_random(1000), psf.Population.regime("rational"))
        return
    people = psf.Population.regime("mixed")
    yield _against_floor(_adult(), people)
    for nodes in 10_000, 100_000, 1_000_000:
        yield _against_floor(_random(nodes), people)
    yield _hub(1000)
