"""Table jobs: how badly a model can be gamed, at whose expense, and what to deploy instead."""

from prosf_jax.report.monitoring import Monitoring
from prosf_jax.report.summaries import Audit, Comparison
from prosf_jax.stress.entry import audit, compare
from prosf_jax.stress.monitoring.entry import monitor
from prosf_jax.stress.scoring import gamed_scorer

__all__ = ["Audit", "Comparison", "Monitoring", "audit", "compare", "gamed_scorer", "monitor"]
