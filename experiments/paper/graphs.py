"""Data sets as graphs: citation networks, and tables joined to their nearest neighbours."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

import prosf_jax as psf
from experiments.own.defence import uneven_cost
from prosf_jax.data import load, load_graph
from prosf_jax.graph import Graph

UNEVEN = "spambase, uneven"  # The tests run this case.
SAMPLED = "adult, sample"
SAMPLE_ROWS = 2500
COMPONENTS = 32
NEIGHBOURS = 8


class Problem(NamedTuple):
    """All nodes of a graph. `train` and `test` pick out some of them."""

    x: np.ndarray
    y: np.ndarray
    graph: Graph
    cost: psf.Mahalanobis
    train: np.ndarray
    test: np.ndarray


def directed_by_degree(graph: Graph) -> Graph:
    """Each citation from its better-connected end to the other, as in Eilat et al., averaged."""
    senders = np.asarray(graph.senders)
    receivers = np.asarray(graph.receivers)
    degree = np.bincount(senders, minlength=graph.num_nodes)
    rank = np.argsort(np.argsort(degree, stable=True))
    edges = np.c_[senders, receivers][rank[senders] > rank[receivers]]
    return Graph.from_edges(edges, graph.num_nodes, directed=True).averaged()


def nearest_by_cost(x: np.ndarray, cost: psf.Mahalanobis) -> Graph:
    return Graph.nearest(x * np.sqrt(cost.metric)[np.newaxis], k=NEIGHBOURS)


def _citations(data: str, seed: int) -> Problem:
    network = load_graph(data)
    x = PCA(COMPONENTS, whiten=True, random_state=0).fit_transform(network.x)
    cost = psf.Mahalanobis(np.ones(COMPONENTS))
    graph = directed_by_degree(network.graph)
    train, test = network.split(seed=seed)
    return Problem(x, network.labels, graph, cost, train, test)


def _nearest_neighbours(data: str, seed: int) -> Problem:
    """`data` is the name of a table, and after a comma perhaps a variant of it."""
    name, _, _ = data.partition(",")
    split = load(name).split(seed=seed)
    x = np.r_[split.x_train, split.x_test]
    y = np.r_[split.y_train, split.y_test]
    if data == SAMPLED:
        kept = np.random.default_rng(seed).choice(len(y), SAMPLE_ROWS, replace=False)
    elif data == "tuandromd":
        # Most rows are repeats, whose nearest neighbours would be nothing but their own copies.
        _, kept = np.unique(np.c_[x, y], axis=0, return_index=True)
    else:
        kept = np.arange(len(y))
    held_out = kept >= len(split.y_train)
    return Problem(
        x=x[kept],
        y=y[kept],
        graph=nearest_by_cost(x[kept], split.cost),
        cost=uneven_cost(split) if data == UNEVEN else split.cost,
        train=np.flatnonzero(~held_out),
        test=np.flatnonzero(held_out),
    )


@cache
def problem(data: str, seed: int) -> Problem:
    if data in ("cora", "citeseer"):
        return _citations(data, seed)
    return _nearest_neighbours(data, seed)
