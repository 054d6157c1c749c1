"""Spot checks: with them an agent may stay, move honestly, or fake at a risk."""

from collections.abc import Sequence
from dataclasses import field

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import STATIC, assign, record


@record
class SpotChecks:
    """Whoever changes a feature that is not `honest` is caught with probability `rate`.

    Those who are caught are rejected, and pay a `penalty`. Everyone knows both numbers.

    Attributes:
        rate: In [0, 1].
        penalty: As a multiple of what acceptance is worth.
        honest: True for each feature whose change is real, and so passes a check. By default none.
    """

    rate: Parameter
    penalty: Parameter = 0.0
    honest: np.ndarray | Sequence[bool] | None = field(default=None, metadata=STATIC)

    def __post_init__(self) -> None:
        assign(self, rate=_checks.number("rate", self.rate, high=1.0))
        assign(self, penalty=_checks.number("penalty", self.penalty))
        if self.honest is not None:
            assign(self, honest=_checks.mask("honest", self.honest))

    def _fakeable(self, width: int) -> np.ndarray:
        if self.honest is not None and len(self.honest) != width:
            raise ValueError(f"honest has {len(self.honest)} entries, but x has {width} features")
        return np.ones(width, bool) if self.honest is None else ~np.asarray(self.honest)


def chance_caught(checks: SpotChecks, x: Array, moved: Array) -> Array:
    """For each row, after that move."""
    faked = (moved != x) & ~jnp.isnan(x) & checks._fakeable(x.shape[1])[np.newaxis]
    return jnp.where(faked.any(axis=1), checks.rate, 0.0).astype(x.dtype)
