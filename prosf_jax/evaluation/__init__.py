"""How a classifier fares once people have answered it."""

from prosf_jax.evaluation.metrics import Metrics, evaluate, social_burden
from prosf_jax.evaluation.theory import Mismatch, mismatch

__all__ = ["Metrics", "Mismatch", "evaluate", "mismatch", "social_burden"]
