"""How badly an existing model can be gamed, through which columns, and at whose expense."""

from prosf_jax.report.summaries import Audit
from prosf_jax.stress.entry import audit
from prosf_jax.stress.scoring import gamed_scorer

__all__ = ["Audit", "audit", "gamed_scorer"]
