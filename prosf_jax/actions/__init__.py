"""What people can do. Nothing here knows about psychology."""

from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.rules import Rules

__all__ = ["Mahalanobis", "Rules"]
