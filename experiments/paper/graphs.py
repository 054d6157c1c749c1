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
SAMPLE_ROWS, COMPONENTS, NEIGHBOURS = 2500, 32, 8


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    graph: Graph
    cost: psf.Mahalanobis
    train: np.ndarray
    test: np.ndarray


def directed_by_degree(graph: Graph) -> Graph:
    """Each citation from its better-connected end to the other, as in Eilat et al., averaged."""
    senders, receivers = np.asarray(graph.senders), np.asarray(graph.receivers)
    rank = np.argsort(np.argsort(np.bincount(senders, minlength=graph.num_nodes), stable=True))
    edges = np.c_[senders, receivers][rank[senders] > rank[receivers]]
    return Graph.from_edges(edges, graph.num_nodes, directed=True).averaged()


def nearest_by_cost(x: np.ndarray, cost: psf.Mahalanobis) -> Graph:
    return Graph.nearest(x * np.sqrt(cost.metric)[np.newaxis], k=NEIGHBOURS)


@cache
def problem(data: str, seed: int) -> Problem:
    if data in ("cora", "citeseer"):
        network = load_graph(data)
        x = PCA(COMPONENTS, whiten=True, random_state=0).fit_transform(network.x)
        cost = psf.Mahalanobis(np.ones(COMPONENTS))
        graph = directed_by_degree(network.graph)
        return Problem(x, network.labels, graph, cost, *network.split(seed=seed))
    split = load(data.partition(",")[0]).split(seed=seed)
    x, y = np.r_[split.x_train, split.x_test], np.r_[split.y_train, split.y_test]
    kept = np.arange(len(y))
    held = kept >= len(split.y_train)
    if data == SAMPLED:
        kept = np.random.default_rng(seed).choice(len(y), SAMPLE_ROWS, replace=False)
    elif data == "tuandromd":
        # Most rows are repeats, whose nearest neighbours would be nothing but their own copies.
        kept = np.unique(np.c_[x, y], axis=0, return_index=True)[1]
    x, y, held = x[kept], y[kept], held[kept]
    cost = uneven_cost(split) if data == UNEVEN else split.cost
    graph = nearest_by_cost(x, split.cost)
    return Problem(x, y, graph, cost, np.flatnonzero(~held), np.flatnonzero(held))
