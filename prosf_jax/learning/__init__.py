"""Training classifiers that hold up, and the baselines to compare them with."""

from prosf_jax.learning.comparison import baselines
from prosf_jax.learning.history import History, Trained
from prosf_jax.learning.training import train

__all__ = ["History", "Trained", "baselines", "train"]
