"""Probability weighting. Probabilities come in as logits, which keeps both tails exact."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks

LEAST_GAMMA = 0.28
"""Below this the Tversky-Kahneman weight can fall as the probability rises."""


def tversky_kahneman(belief: ArrayLike, *, gamma: ArrayLike = 0.7) -> Array:
    """Eq. 10: `p ** gamma / (p ** gamma + (1 - p) ** gamma) ** (1 / gamma)` at `logit(p)`.

    Examples:
        >>> round(float(tversky_kahneman(jax.scipy.special.logit(0.05), gamma=0.6)), 4)
        0.1341
    """
    allowed = f"in [{LEAST_GAMMA}, 1]"
    _checks.require("gamma", gamma, allowed, lambda v: (v >= LEAST_GAMMA) & (v <= 1))
    return tversky_kahneman_pair(belief, gamma)[0]


def tversky_kahneman_pair(belief: ArrayLike, gamma: ArrayLike) -> tuple[Array, Array]:
    """The weights of p and of 1 - p, which share most of their work."""
    # Dividing through by the larger of p and 1 - p leaves terms in |belief| alone.
    likely = jnp.greater_equal(belief, 0)
    size = jnp.where(likely, belief, jnp.negative(belief))
    odds = jnp.exp(-size * gamma)
    larger = jnp.exp(jnp.log(1 + jnp.exp(-size)) * (1 - gamma) - jnp.log(1 + odds) * (1 / gamma))
    return jnp.where(likely, larger, larger * odds), jnp.where(likely, larger * odds, larger)


def tversky_kahneman_slopes(belief: Array, gamma: ArrayLike) -> tuple[Array, Array, Array]:
    """How fast the logarithms of those two weights rise and fall, and the curvature of both."""
    likely = belief >= 0
    size = jnp.where(likely, belief, -belief)
    # The chance of the less likely outcome, and the same at log-odds that are scaled by gamma.
    rare, scaled = (odds / (1 + odds) for odds in (jnp.exp(-size), jnp.exp(-size * gamma)))
    slope = scaled - (1 - gamma) * rare  # That of the larger weight.
    rise = jnp.where(likely, slope, gamma - slope)
    fall = jnp.where(likely, gamma - slope, slope)
    return rise, fall, (1 - gamma) * rare * (1 - rare) - gamma * scaled * (1 - scaled)


def prelec(belief: ArrayLike, *, gamma: ArrayLike = 0.7, eta: ArrayLike = 1.0) -> Array:
    """Eq. 57: `exp(-eta * (-log p) ** gamma)` at `logit(p)`. The paper calls `gamma` phi.

    Examples:
        >>> round(float(prelec(0.0, gamma=1.0)), 4)
        0.5
    """
    _checks.require("gamma", gamma, "in (0, 1]", lambda v: (v > 0) & (v <= 1))
    _checks.require("eta", eta, "above 0", lambda v: v > 0)
    # Near certainty -log p is exp(-belief), which would underflow before its logarithm is taken.
    sure = jnp.greater(belief, 35)
    surprise = -jax.nn.log_sigmoid(jnp.where(sure, 0.0, belief))
    log_surprise = jnp.where(sure, jnp.negative(belief), jnp.log(surprise))
    return jnp.exp(-jnp.exp(log_surprise * gamma) * eta)
