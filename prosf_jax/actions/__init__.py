"""What people can do. Nothing here knows about psychology."""

from prosf_jax.actions.box import box_around
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.mahalanobis import Mahalanobis, Squared
from prosf_jax.actions.per_row import PerRow
from prosf_jax.actions.prices import Switching, WeightedL1
from prosf_jax.actions.rules import Rules, feature_masks

__all__ = ["Mahalanobis", "PerRow", "Rules", "Squared", "Switching", "WeightedL1"]
