"""How a classifier fares once people have answered it."""

from prosf_jax.evaluation.metrics import Metrics, evaluate

__all__ = ["Metrics", "evaluate"]
