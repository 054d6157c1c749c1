"""How badly an existing model can be gamed, through which columns, and at whose expense."""

from prosf_jax.stress.entry import audit, gamed_scorer
from prosf_jax.stress.findings import Audit

__all__ = ["Audit", "audit", "gamed_scorer"]
