"""Graphs, the two models on them, and the citation data."""

import gzip
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from prosf_jax.data import load_graph
from prosf_jax.graph import GNN, Graph, LinearConv
from tests.support.graphs import dense, forward, messy


def test_every_constructor_gives_the_same_graph():
    matrix = np.array([[0, 2, 0, 0], [2, 0, 1, 0], [0, 1, 3, 0], [0, 0, 0, 0]])
    listed = Graph.from_edges([(0, 1), (1, 0), (2, 1), (2, 2)], 4, weights=[1, 1, 1, 3])
    np.testing.assert_array_equal(dense(listed), matrix)
    for form in sparse.csr_array, sparse.coo_matrix, sparse.lil_array:
        np.testing.assert_array_equal(
            dense(Graph.from_sparse(form(np.triu(matrix)))), np.triu(matrix)
        )
    assert dense(Graph.from_edges([(0, 1)], 2, directed=True)).tolist() == [[0, 1], [0, 0]]
    assert dense(Graph.from_edges([], 2).averaged()).tolist() == [[1, 0], [0, 1]]
    averaged = dense(listed.averaged(self_weight=0.4))
    np.testing.assert_allclose(averaged[:, 1], [0.4, 0.4, 0.2, 0], rtol=1e-6)
    assert averaged[3, 3] == 1


def test_nearest_neighbours_are_the_nearest():
    x = np.random.default_rng(0).normal(size=(60, 3))
    expected = np.zeros((60, 60))
    np.put_along_axis(expected, np.argsort(cdist(x, x), axis=0)[:9], 1 / 9, axis=0)
    np.testing.assert_allclose(dense(Graph.nearest(x)), expected, rtol=1e-6)
    copies = dense(Graph.nearest(np.zeros((20, 2)), k=3))
    assert ((copies > 0).sum(axis=0) == 4).all()


def test_a_hub_takes_linear_memory():
    n = 50_000
    star = Graph.from_edges(np.c_[np.zeros(n - 1, int), np.arange(1, n)], n).averaged()
    assert sum(leaf.size for leaf in jax.tree.leaves(star)) < 8 * (n + len(star.weights))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph([0, 3], [1, 1], [1, 1], 3), r"from 0 to 2; got 3 at senders\[1\]"),
        (lambda: Graph([0, 1], [-1, 1], [1, 1], 3), r"got -1 at receivers\[0\]"),
        (lambda: Graph([0.5], [1], [1], 3), "node numbers from 0 to 2; got 0.5"),
        (lambda: Graph(["a"], [1], [1], 3), "senders must be a flat list of node numbers"),
        (lambda: Graph([0], [1, 2], [1], 3), "one entry per edge"),
        (lambda: Graph([0], [1], [np.nan], 3), "weights must be finite"),
        (lambda: Graph([], [], [], 0), "num_nodes must be a whole number"),
        (lambda: Graph.from_edges([[0, 1, 2], [1, 2, 0]], 3), r"shape \(m, 2\)"),
        (lambda: Graph.from_edges([(0, 1)], 3, weights=[1, 2]), "one per edge"),
        (lambda: Graph.from_sparse(sparse.eye(2, 3)), "must be square"),
        (lambda: Graph.from_sparse(np.eye(2)), "SciPy sparse"),
        (lambda: Graph.nearest(np.zeros((8, 2))), "k must be below the number of rows, 8"),
        (lambda: Graph([0], [1], [-1], 2).averaged(), "at least 0 to be averaged"),
        (lambda: messy(0).averaged(self_weight=2), r"self_weight must be in \[0, 1\]"),
        (lambda: LinearConv([1], 0)(np.zeros((3, 1)), messy(0)), "12 nodes, but x has 3 rows"),
        (lambda: LinearConv([1], 0)(np.zeros((12, 2)), messy(0)), "takes 1 features, but x has 2"),
        (lambda: GNN(2, hidden=(), key=jax.random.key(0)), "use LinearConv"),
    ],
)
def test_bad_graphs_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize("hidden", [None, (5,), (5, 4, 3)])
def test_a_nodes_own_view_is_the_whole_graphs_score(hidden):
    random, graph = np.random.default_rng(1), messy(1)
    x, moved = random.normal(size=(2, 12, 3)).astype(np.float32)
    model = GNN(3, hidden=hidden, key=jax.random.key(0)) if hidden else LinearConv(moved[0], 0.3)
    np.testing.assert_allclose(model(x, graph), forward(model, x, dense(graph)), atol=1e-5)
    alone = np.where(np.eye(12, dtype=bool)[..., np.newaxis], moved, x)
    seen = jax.jit(lambda: model._node_model(jnp.asarray(x), graph)(jnp.asarray(moved)))()
    np.testing.assert_allclose(seen, np.diag(forward(model, alone, dense(graph))), atol=1e-4)


def test_only_the_gnn_imports_flax():
    code = "import sys, prosf_jax; prosf_jax.graph.respond; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"flax", "pandas", "sklearn"} & set(loaded)


def summary(network):
    degrees = np.bincount(network.graph.receivers, minlength=len(network.x))
    return sorted(zip(network.labels, degrees, network.x.sum(axis=1), strict=True))


@pytest.mark.parametrize(
    ("name", "counts"),
    [("cora", (2708, 1433, 5278, 1121, 0)), ("citeseer", (3327, 3703, 4552, 1694, 15))],
)
def test_the_citation_graphs_have_their_published_counts(real_data, name, counts):
    network = load_graph(name)
    labels, edges = network.labels, len(network.graph.weights) // 2
    assert (*network.x.shape, edges, (labels == 1).sum(), (labels < 0).sum()) == counts
    train, test = network.split(seed=3)
    assert sorted([*train, *test]) == np.flatnonzero(labels >= 0).tolist()
    assert len(test) / len(labels) == pytest.approx(0.2, abs=0.01)


def test_both_forms_of_cora_are_one_graph(real_data, tmp_path, monkeypatch):
    published = load_graph("cora")
    (tmp_path / "cora").mkdir()
    for path in (real_data / "cora").glob("planetoid*"):
        (tmp_path / "cora" / path.name).symlink_to(path)
    monkeypatch.setenv("PROSF_DATA", str(tmp_path))
    assert summary(load_graph("cora")) == summary(published)


def test_unlisted_papers_are_kept_and_damage_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PROSF_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"unpack citeseer\.tgz"):
        load_graph("citeseer")
    (folder := tmp_path / "citeseer").mkdir()
    words = "\t".join("1" + "0" * 3702)
    papers = "".join(f"p{i}\t{words}\t{'ML' if i else 'DB'}\n" for i in range(100))
    (folder / "citeseer.content.gz").write_bytes(gzip.compress(papers.encode()))
    (folder / "citeseer.cites").write_text("p0\tp1\np1\tp0\np2\tp2\nghost\tp0\n")
    network = load_graph("CiteSeer")
    assert network.labels[[0, 1, 100]].tolist() == [0, 1, -1]
    assert np.argwhere(dense(network.graph)).tolist() == [[0, 1], [0, 100], [1, 0], [100, 0]]
    (folder / "citeseer.content").write_text(papers[:-50])
    with pytest.raises(ValueError, match=r"is damaged.*cut short"):
        load_graph("citeseer")
