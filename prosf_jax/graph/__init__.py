"""Agents on a graph, whose scores depend on their neighbours' features (Appendix K)."""

from importlib import import_module
from typing import TYPE_CHECKING

from prosf_jax.graph.joint import Joint, evaluate, respond
from prosf_jax.graph.model import LinearConv
from prosf_jax.graph.structure import Graph
from prosf_jax.graph.training import baselines, train

if TYPE_CHECKING:
    from prosf_jax.graph.gnn import GNN

__all__ = ["GNN", "Graph", "Joint", "LinearConv", "baselines", "evaluate", "respond", "train"]


def __getattr__(name: str) -> object:
    if name == "GNN":  # On first use, because it imports flax.
        return import_module(f"{__name__}.gnn").GNN
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
