"""The joint response to a linear convolution, beside one pass of messages over the same graph.

The last row is a GNN on a ring with one hub that is joined to every node, beside the ring alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import prosf_jax as psf
from benchmarks.timing import Timing, compare
from prosf_jax.data import load
from prosf_jax.graph import Graph, LinearConv
from prosf_jax.learning.logistic import logistic_regression

FEATURES, SENDERS = 16, 8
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

Case = tuple[LinearConv, Array, Graph, psf.Mahalanobis]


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
    return LinearConv(np.full(FEATURES, 0.25), -0.2), x, graph, psf.Mahalanobis(np.ones(FEATURES))


def _adult() -> Case:
    split = load("adult").split()
    x = jnp.concatenate([split.x_train, split.x_test])
    fitted = logistic_regression(x, jnp.concatenate([split.y_train, split.y_test]))
    graph = Graph.nearest(x * np.sqrt(split.cost.metric)[np.newaxis])
    return LinearConv(fitted.weights, fitted.bias), x, graph, split.cost


def _hub(nodes: int) -> dict[str, object]:
    every = np.arange(nodes)
    ring, spokes = np.c_[every, np.roll(every, 1)], np.c_[every[2:-1], 0 * every[2:-1]]
    graphs = [Graph.from_edges(edges, nodes).averaged() for edges in (np.r_[ring, spokes], ring)]
    x = jnp.asarray(np.random.default_rng(0).standard_normal((nodes, FEATURES), np.float32))
    model, cost = psf.graph.GNN(FEATURES, key=jax.random.key(0)), psf.Mahalanobis(np.ones(FEATURES))
    respond, people = jax.jit(psf.graph.respond), psf.Rational(cost_weight=2 / 3)
    hub, alone = (partial(respond, model, x, graph, people, cost) for graph in graphs)
    timing = compare(hub, alone, 5)
    return _row("GNN, one hub", graphs[0], hub(), timing) | {"target": 3}


def _row(name: str, graph: Graph, joint: psf.graph.Joint, timing: Timing) -> dict[str, object]:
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


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    sizes = (1000,) if quick else (10_000, 100_000, 1_000_000)
    cases: list[tuple[str, Callable[[], Case]]] = [] if quick else [("Adult", _adult)]
    cases += [("random", partial(_random, nodes)) for nodes in sizes]
    people, key = psf.Population.regime("rational" if quick else "mixed"), jax.random.key(0)
    for name, build in cases:
        model, x, graph, cost = build()
        call = partial(jax.jit(psf.graph.respond), model, x, graph, people, cost, key=key)
        timing = compare(call, partial(_floor, model, x, graph), 3)
        yield _row(name, graph, call(), timing)
    if not quick:
        yield _hub(1000)
