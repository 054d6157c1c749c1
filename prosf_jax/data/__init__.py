"""Tables: the named data sets, and their encoding as arrays."""

from prosf_jax.data.catalogue import NAMES, load
from prosf_jax.data.citations import Network, load_graph
from prosf_jax.data.dataset import Dataset, Split
from prosf_jax.data.encoding import Encoder
from prosf_jax.data.tabular import Assumptions, TabularModel

__all__ = ["NAMES", "Dataset", "Network", "Split", "load", "load_graph"]
