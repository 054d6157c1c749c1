"""Runs: feedback, best responses, imitation, and the second decision.

Arrays have a row for each individual and a column for each run.
Features are kept as their distance from the threshold, because someone who stops exactly on it, or
fakes a millionth, must not be rounded to the other side.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._numerics import divide
from prosf_jax._pytree import select
from prosf_jax.society.choice import best_fake, detection
from prosf_jax.society.setting import Setting
from prosf_jax.society.start import Applicants, FirstDecision, RunDraws, improves_to_success

T = TypeVar("T")


class Run(NamedTuple):
    """The individuals of one run. All but `threshold` have one entry each.

    Attributes:
        threshold: The institution's threshold.
        x: The real and observable feature at first.
        improvement: What was added to both.
        fake: What was added to the observable feature alone.
        accepted: The second decision.
        success: The second label.
    """

    threshold: Array
    x: Array
    improvement: Array
    fake: Array
    accepted: Array
    success: Array


class _Move(NamedTuple):
    """The rise in the observable feature, its faked part, and where it ends from the threshold."""

    rise: Array
    fake: Array
    margin: Array


def play_round(
    draws: RunDraws,
    start: FirstDecision,
    setting: Setting,
    applicants: Applicants | None,
    first_observed: Array,
) -> Callable[[Array], Run]:
    """What becomes of individual i, in every run. Nobody before `first_observed` is imitated."""
    threshold = start.threshold
    ceiling = 1 - threshold
    choose = best_fake(setting, draws.x.dtype)

    def best_move(i: Array) -> _Move:
        margin = draws.x[i] - threshold
        aim = draws.guess[i] * setting.sigma
        gap = aim - margin
        fake, worthwhile = choose(jnp.clip(gap, 0, 1))
        moves = (margin < 0) & worthwhile & (gap > 0) & (aim <= ceiling)
        zeros = jnp.zeros_like(margin)
        return select(moves, _Move(gap, fake, aim), _Move(zeros, zeros, margin))

    def imitates(i: Array) -> Array:
        # Individuals are drawn alike, so the first few can be the imitators.
        return i.astype(threshold.dtype) < setting.imitators

    def shown(i: Array) -> tuple[Array, Array, Array]:
        """1 for a rejected first mover, and its rise and fake; zeros for anyone else."""
        visible = ((draws.x[i] < threshold) & ~imitates(i)).astype(threshold.dtype)
        move = best_move(i)
        return visible, move.rise * visible, move.fake * visible

    # The mean rise and fake that imitators observe: the same for all, or from a pool for each.
    if setting.pool is None:
        count, *sums = sum_over(shown, first_observed, len(draws.x))
        means = [divide(total, count) for total in sums]
    else:
        visible, *moves = jax.vmap(shown)(jnp.arange(len(draws.x)))
        count = jnp.minimum(setting.pool, visible.sum(axis=0))
        sample = jax.vmap(_sampled, in_axes=(1, 1, 1, 0), out_axes=1)
        means = [sample(values, visible, draws.observed, count) for values in moves]
    alpha = jnp.where(count > 0, setting.alpha, 0.0)

    def individual(i: Array) -> Run:
        x = draws.x[i]
        move = best_move(i)
        seen_rise, seen_fake = means if setting.pool is None else [mean[i] for mean in means]
        strength = jnp.where((x < threshold) & imitates(i), alpha, 0.0)
        change = strength * (seen_rise - move.rise)
        excess = jnp.maximum(move.margin + change - ceiling, 0)  # A feature cannot pass 1.
        margin = move.margin + change - excess
        fake = jnp.maximum((1 - strength) * move.fake + strength * seen_fake - excess, 0)
        improvement = jnp.maximum(move.rise + change - excess - fake, 0)
        accepted = margin >= 0
        if setting.reject_detected:
            accepted &= draws.caught[i] >= detection(fake, setting.phi)
        if applicants is None:
            real = jnp.where(improvement > 0, threshold - 0.5 + margin - fake, x - 0.5)
            success = real >= start.success_level[i]
        else:
            turned = improves_to_success(applicants, x, improvement, draws.second_label[i])
            success = start.success[i] | turned
        return Run(threshold, x, improvement, fake, accepted, success)

    return individual


def sum_over(term: Callable[[Array], T], first: Array | int, last: Array | int) -> T:
    """A sum over individuals. As a loop it fuses with its terms, and is thrice as fast."""
    term = jax.jit(term)  # So that its two uses share one trace.
    zeros = jax.tree.map(jnp.zeros_like, term(jnp.int32(0)))
    low, high = jnp.asarray(first, jnp.int32), jnp.asarray(last, jnp.int32)
    return jax.lax.fori_loop(low, high, lambda i, sums: jax.tree.map(jnp.add, sums, term(i)), zeros)


def _sampled(values: Array, visible: Array, observed: Array, size: Array) -> Array:
    """For each individual of a run, the mean of `size` of the visible values.

    Each takes consecutive ones, wrapping round at the end. Their order is random, so that is a
    random sample, at a cost that is linear in the number of individuals.
    """
    places = jnp.cumsum(visible).astype(jnp.int32)
    count = places[-1]
    sums = jnp.cumsum(jnp.zeros(len(values) + 1).at[places].add(values))
    first = jnp.minimum((observed * count).astype(count.dtype), count - 1)
    last = first + size.astype(count.dtype)
    upper = jnp.where(last > count, sums[last - count] + sums[-1], sums[last])
    return divide(jnp.maximum(upper - sums[first], 0), size)
