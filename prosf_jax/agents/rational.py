"""The agent of classical strategic classification."""

from dataclasses import KW_ONLY

import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import assign, record


@record
class Rational:
    """Eq. 1: acceptance is worth +1 and rejection -1, less `cost_weight * cost`. A tie stays.

    Examples:
        >>> float(Rational(cost_weight=0.5).utility(-1.0, 0.0, 1.0))
        0.5
    """

    _: KW_ONLY
    cost_weight: Parameter

    def __post_init__(self) -> None:
        assign(self, cost_weight=_checks.parameter("cost_weight", self.cost_weight))

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        """The utility of a move; only the sign of `belief_after` matters."""
        return jnp.where(belief_after >= 0, 1.0, -1.0) - self.cost_weight * cost
