"""Classifiers: functions from one row to a score, which is accepted when it is at least 0."""

from prosf_jax.models.binned import Binned
from prosf_jax.models.linear import Affine, Linear
from prosf_jax.models.model import Model, shift_threshold

__all__ = ["Binned", "Linear"]
