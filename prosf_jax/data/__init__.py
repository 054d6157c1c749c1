"""Tables: the named data sets, and their encoding as arrays."""

from prosf_jax.data.catalogue import NAMES, load
from prosf_jax.data.citations import Network, load_graph
from prosf_jax.data.dataset import Dataset, Split

__all__ = ["NAMES", "Dataset", "Network", "Split", "load", "load_graph"]
