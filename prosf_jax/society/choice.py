"""Whether to close the gap to a guessed threshold, and how much of it to fake (Eq. 8)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide, power
from prosf_jax._pytree import select
from prosf_jax.agents import Prospect
from prosf_jax.response.effort.scan import bisect, leap
from prosf_jax.society.setting import Setting, faking_costs

_GAPS = 128  # A prospect agent's best interior choice is searched for at this many gaps.
_LEAST = 1e-30  # The least fake. Any at all leaves the real feature below the observable one.

Choice = Callable[[Array], tuple[Array, Array]]
"""For each gap, the best amount to fake in closing it, and whether closing it beats staying."""


def detection(fake: Array, phi: Parameter) -> Array:
    """Eq. 6: the chance of being caught."""
    return jnp.where(phi > 0, power(fake, divide(1.0, jnp.asarray(phi), 1.0)), 0.0)


def best_fake(setting: Setting, dtype: jnp.dtype) -> Choice:
    if setting.agent is not None:
        return _by_prospect(setting, setting.agent, dtype)
    faking_cost, penalty = faking_costs(setting)
    saving = setting.improving_cost - faking_cost
    stake = jnp.asarray(setting.benefit + penalty)
    phi = jnp.asarray(setting.phi)
    concave = phi < 1
    # What faking adds to the utility is `saving * fake - stake * detection`. For phi below 1 that
    # has one peak; otherwise it is best at an end.
    ratio = jnp.minimum(divide(phi * saving, stake, 1.0), 1)
    peak = jnp.maximum(power(ratio, phi / jnp.where(concave, 1 - phi, 1.0)), _LEAST)
    most = jnp.where(saving <= 0, 0.0, jnp.where(concave & (phi > 0), peak, 1.0))

    def faking_gain(fake: Array) -> Array:
        return fake * saving - stake * detection(fake, phi)

    def closing_pays(gap: Array) -> Array:
        gain = jnp.maximum(faking_gain(jnp.minimum(gap, most)), 0)
        return setting.benefit - setting.improving_cost * gap + gain > 0

    # Each comparison changes its answer at one gap, so no power need be taken for any individual.
    tie = 4 * jnp.finfo(dtype).eps * stake  # At a tie people are honest, whatever the rounding.
    honest = _greatest_gap(lambda gap: faking_gain(gap) <= tie * gap, dtype)
    honest = jnp.where(concave, 0.0, honest)
    reach = _greatest_gap(closing_pays, dtype)
    return lambda gap: (jnp.where(gap > honest, jnp.minimum(gap, most), 0.0), gap <= reach)


def _greatest_gap(holds: Callable[[Array], Array], dtype: jnp.dtype) -> Array:
    """By bisection in [0, 1], for a condition that holds up to some gap and not beyond it."""
    ends = jnp.zeros((), dtype), jnp.ones((), dtype)
    gap, _ = bisect(holds, *ends, steps=jnp.finfo(dtype).nmant + 3)
    return jnp.where(holds(ends[1]), 1.0, gap)


def _by_prospect(setting: Setting, agent: Prospect, dtype: jnp.dtype) -> Choice:
    """The best of faking nothing, everything, and the peaks that were found for nearby gaps."""
    faking_cost, penalty = faking_costs(setting)
    phi = jnp.maximum(setting.phi, _LEAST)

    @jax.jit  # To be traced once, and not for each candidate.
    def utility(gap: Array, fake: Array) -> Array:
        log_caught = jnp.log(jnp.clip(fake, _LEAST, 1 - 1e-7)) / phi
        log_caught = jnp.where(fake > 0, jnp.maximum(log_caught, -1e4), -1e4)
        odds_of_escape = jnp.log(-jnp.expm1(log_caught)) - log_caught  # As a logit.
        effort = setting.improving_cost * (gap - fake) + faking_cost * fake
        return agent._gamble(odds_of_escape, setting.benefit, penalty, effort)

    def peak(gap: Array) -> Array:
        # The search runs over log(gap / fake), which `leap` returns in the place of a belief.
        low, high = jnp.zeros_like(gap), jnp.full_like(gap, 50)
        best = leap(lambda log_ratio: utility(gap, gap * jnp.exp(-log_ratio)), low, high)
        return jnp.exp(-best.belief) * gap

    grid = (jnp.arange(1, _GAPS + 1, dtype=dtype) / _GAPS) ** 3
    peaks = jax.vmap(peak)(grid)

    def choose(gap: Array) -> tuple[Array, Array]:
        below = jnp.clip((jnp.cbrt(gap) * _GAPS).astype(jnp.int32) - 1, 0, _GAPS - 2)
        low, high = peaks[below], peaks[below + 1]
        share = (gap - grid[below]) / (grid[below + 1] - grid[below])
        best = jnp.clip(low + share * (high - low), 0, gap)
        best_value = utility(gap, best)
        for fake in jnp.minimum(low, gap), jnp.minimum(high, gap), gap, jnp.zeros_like(gap):
            value = utility(gap, fake)
            is_better = value > best_value + 4 * jnp.finfo(gap.dtype).eps
            best, best_value = select(is_better, (fake, value), (best, best_value))
        return best, best_value > 0

    return choose
