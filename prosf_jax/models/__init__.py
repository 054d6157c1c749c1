"""Classifiers: functions from one row to a score, which is accepted when it is at least 0."""

from prosf_jax.models.linear import Linear

__all__ = ["Linear"]
