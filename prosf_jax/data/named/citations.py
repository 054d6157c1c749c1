"""The citation graphs Cora and CiteSeer, as LINQS publishes them or in Planetoid's numbering."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.dataset import hold_out
from prosf_jax.data.named.files import File, locate
from prosf_jax.graph.structure import Graph
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark

_TOPICS = {  # In the order of Planetoid's class numbers.
    "cora": "Theory Reinforcement_Learning Genetic_Algorithms Neural_Networks "
    "Probabilistic_Methods Case_Based Rule_Learning",
    "citeseer": "AI ML IR DB Agents HCI",
}
_WORDS = {"cora": 1433, "citeseer": 3703}
_UNFAVOURABLE = (0, 2, 3)  # As in Eilat et al. (2022).
_CREDITS = {
    "cora": "Cora: McCallum, Nigam, Rennie and Seymore (2000); Sen et al. (2008).",
    "citeseer": "CiteSeer: Giles, Bollacker and Lawrence (1998); Sen et al. (2008).",
}


@dataclass(frozen=True, eq=False)
class Network:
    """Papers that cite each other.

    Attributes:
        name: What to call it.
        x: The (n, d) flags of the words in each paper.
        labels: 1 for a favourable topic, 0 for another, and -1 where it is unknown.
        graph: An edge of weight 1 each way for every citation, and no self-loops.
        favourable: The favourable topics, in words.
        notes: Its credit.
    """

    name: str
    x: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    graph: Graph = field(repr=False)
    favourable: str
    notes: tuple[Note, ...]

    def split(self, *, seed: int = 0, test_share: float = 0.2) -> tuple[np.ndarray, np.ndarray]:
        """Labelled nodes to train on and to test on. Identical rows stay on one side."""
        known = np.flatnonzero(self.labels >= 0)
        _, groups = np.unique(np.packbits(self.x[known] > 0, axis=1), axis=0, return_inverse=True)
        held = hold_out(self.name, groups.ravel(), self.labels[known], seed, test_share)
        return known[~held], known[held]


def load_graph(name: str) -> Network:
    """The graph "cora" or "citeseer", from the folder `PROSF_DATA` or else from the cache."""
    name = name.lower() if isinstance(name, str) else name
    _checks.choice("the graph", name, _TOPICS)
    advice = f"unpack {name}.tgz from https://linqs.org/datasets/ there"
    nodes = locate(File(name, (f"{name}.content", "planetoid_nodes.tsv"), advice=advice))
    published = nodes.name.startswith(name)
    links = f"{name}.cites" if published else "planetoid_edges.tsv"
    edges = locate(File(name, (links,), advice=advice))
    try:
        x, topics, pairs = (_linqs if published else _planetoid)(name, nodes, edges)
        distinct = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
        graph = Graph.from_edges(distinct, len(x))
    except (ValueError, LookupError, OSError, EOFError, zlib.error) as error:
        raise ValueError(
            f"{nodes} or {edges.name} is damaged, or is not the {name} graph: {error}"
        ) from error
    labels = np.where(topics < 0, -1, ~np.isin(topics, _UNFAVOURABLE)).astype(np.int32)
    good = [topic for i, topic in enumerate(_TOPICS[name].split()) if i not in _UNFAVOURABLE]
    credit = TableRemark.CREDIT(text=_CREDITS[name])
    return Network(name, x, labels, graph, ", ".join(good).replace("_", " "), (credit,))


def _linqs(name: str, nodes: Path, edges: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    papers = pd.read_csv(nodes, sep=r"\s+", header=None, dtype={0: str}, low_memory=False)
    cites = pd.read_csv(edges, sep=r"\s+", header=None, dtype=str)
    if papers.shape[1] != _WORDS[name] + 2 or cites.shape[1] != 2:
        raise ValueError(
            f"they have {papers.shape[1]} and {cites.shape[1]} columns, "
            f"not {_WORDS[name] + 2} and 2"
        )
    topics = pd.Index(_TOPICS[name].split()).get_indexer(papers.iloc[:, -1])
    if (topics < 0).any() or cites.isna().any(axis=None):
        raise ValueError("a line is cut short, or has an unknown topic")
    if papers[0].duplicated().any():
        raise ValueError(f"paper {papers[0][papers[0].duplicated()].iloc[0]} is listed twice")
    numbers, ids = pd.factorize(np.r_[papers[0].to_numpy(), cites.to_numpy().ravel()])
    # CiteSeer cites 15 papers that it does not list. They are nodes with no words and no label.
    unlisted = len(ids) - len(papers)
    if unlisted > len(papers) / 100:
        raise ValueError(f"{unlisted} of the cited papers are not listed")
    x = np.pad(papers.iloc[:, 1:-1].to_numpy(np.float32), ((0, unlisted), (0, 0)))
    _checks.require("a word's flag", x, "0 or 1", lambda flag: (flag == 0) | (flag == 1))
    return x, np.r_[topics, [-1] * unlisted], numbers[len(papers) :].reshape(-1, 2)


def _planetoid(name: str, nodes: Path, edges: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    papers = pd.read_csv(nodes, sep="\t", dtype={"words": str}).dropna(how="all")
    if not np.array_equal(papers["node"], np.arange(len(papers))):
        raise ValueError("its nodes are not numbered in order from 0")
    if not papers["label"].isin(range(-1, len(_TOPICS[name].split()))).all():
        raise ValueError("a node has an unknown label")
    x = np.zeros((len(papers), _WORDS[name]), np.float32)
    for row, words in zip(x, papers["words"].fillna(""), strict=True):
        row[np.array(words.split(), int)] = 1
    pairs = pd.read_csv(edges, sep="\t").dropna(how="all")[["u", "v"]].to_numpy(float)
    return x, papers["label"].to_numpy(), pairs
