"""The joint response to a linear convolution, beside one pass of messages over the same graph."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import prosf_jax as psf
from benchmarks.timing import compare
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


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    sizes = (1000,) if quick else (10_000, 100_000, 1_000_000)
    cases: list[tuple[str, Callable[[], Case]]] = [] if quick else [("Adult", _adult)]
    cases += [("random", partial(_random, nodes)) for nodes in sizes]
    people, key = psf.Population.regime("rational" if quick else "mixed"), jax.random.key(0)
    for name, build in cases:
        model, x, graph, cost = build()
        call = partial(jax.jit(psf.graph.respond), model, x, graph, people, cost, key=key)
        timing, joint = compare(call, partial(_floor, model, x, graph), 3), call()
        yield {
            "case": name,
            "nodes": len(x),
            "edges": len(graph.weights),
            "rounds": int(joint.rounds),
            "stopped": bool(joint.stopped),
            "moved": float(joint.moved.mean()),
            **asdict(timing),
            "seconds_per_round": timing.seconds / int(joint.rounds),
        }
