"""The value function of prospect theory, and the reference point that outcomes are judged from."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import power


def value(
    outcome: ArrayLike, *, alpha: ArrayLike = 0.8, beta: ArrayLike = 0.7, kappa: ArrayLike = 2.25
) -> Array:
    """Eq. 9: a gain g is worth `g ** alpha` and a loss l is worth `-kappa * l ** beta`.

    Examples:
        >>> float(value(-8.0, beta=1.0, kappa=1.25).round(3))
        -10.0
    """
    for name, curvature in ("alpha", alpha), ("beta", beta):
        _checks.require(name, curvature, "in (0, 1]", lambda v: (v > 0) & (v <= 1))
    _checks.require("kappa", kappa, "above 0", lambda v: v > 0)
    return power(outcome, alpha) + felt_loss(jnp.negative(outcome), beta, kappa)


def felt_loss(size: ArrayLike, beta: ArrayLike, kappa: ArrayLike) -> Array:
    return -power(size, beta) * kappa


def bin_edges(bins: int) -> np.ndarray:
    """The `bins - 1` beliefs, as logits, at which the reference point steps up."""
    steps = np.arange(1, bins)
    return np.log(steps / (bins - steps))


def reference_point(belief: ArrayLike, *, bins: int = 5) -> Array:
    """Eq. 11: `floor(bins * p) / bins` for the belief `logit(p)`, at most `1 - 1 / bins`.

    Examples:
        >>> float(reference_point(0.1, bins=4))
        0.5
    """
    # Comparing logits, not probabilities, means that a saturated sigmoid cannot reach `bins`.
    edges = bin_edges(_checks.count("bins", bins))
    passed = (jnp.greater_equal(belief, float(edge)).astype(jnp.int32) for edge in edges)
    index = sum(passed, jnp.zeros(jnp.shape(belief), jnp.int32))
    return index.astype(jnp.result_type(belief, float)) / bins
