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
    theta, choose = start.threshold, best_fake(setting, draws.x.dtype)
    size, ceiling = len(draws.x), 1 - theta

    def alone(i: Array) -> _Move:
        home, aim = draws.x[i] - theta, draws.guess[i] * setting.sigma
        gap = aim - home
        fake, worthwhile = choose(jnp.clip(gap, 0, 1))
        moves = (home < 0) & worthwhile & (gap > 0) & (aim <= ceiling)
        nothing = jnp.zeros_like(home)
        return select(moves, _Move(gap, fake, aim), _Move(nothing, nothing, home))

    def first_mover(i: Array) -> Array:
        # Individuals are drawn alike, so the first few can be the imitators.
        return i.astype(theta.dtype) >= setting.imitators

    def shown(i: Array) -> tuple[Array, Array, Array]:
        visible = ((draws.x[i] < theta) & first_mover(i)).astype(theta.dtype)
        return visible, alone(i).rise * visible, alone(i).fake * visible

    if setting.pool is None:
        count, *sums = sum_over(shown, first_observed, size)
        means = [divide(part, count) for part in sums]
    else:
        visible, *parts = jax.vmap(shown)(jnp.arange(size))
        count = jnp.minimum(setting.pool, visible.sum(axis=0))
        means = [
            jax.vmap(_sampled, (1, 1, 1, 0), 1)(p, visible, draws.observed, count) for p in parts
        ]
    pull = jnp.where(count > 0, setting.alpha, 0.0)

    def individual(i: Array) -> Run:
        x, own = draws.x[i], alone(i)
        seen = means if setting.pool is None else [mean[i] for mean in means]
        strength = jnp.where((x < theta) & ~first_mover(i), pull, 0.0)
        change = strength * (seen[0] - own.rise)
        margin = own.margin + change
        beyond = jnp.maximum(margin - ceiling, 0)
        fake = jnp.maximum((1 - strength) * own.fake + strength * seen[1] - beyond, 0)
        margin, improvement = margin - beyond, jnp.maximum(own.rise + change - beyond - fake, 0)
        accepted = margin >= 0
        if setting.reject_detected:
            accepted &= draws.caught[i] >= detection(fake, setting.phi)
        if applicants is None:
            real = jnp.where(improvement > 0, theta - 0.5 + margin - fake, x - 0.5)
            success = real >= start.success_level[i]
        else:
            success = start.success[i] | improves_to_success(
                applicants, x, improvement, draws.second_label[i]
            )
        return Run(theta, x, improvement, fake, accepted, success)

    return individual


def sum_over(term: Callable[[Array], T], first: Array | int, last: Array | int) -> T:
    """A sum over individuals. As a loop it fuses with its terms, and is thrice as fast."""
    zeros = jax.tree.map(jnp.zeros_like, term(jnp.int32(0)))
    ends = jnp.asarray(first, jnp.int32), jnp.asarray(last, jnp.int32)
    return jax.lax.fori_loop(*ends, lambda i, sums: jax.tree.map(jnp.add, sums, term(i)), zeros)


def _sampled(values: Array, visible: Array, observed: Array, size: Array) -> Array:
    """For each individual of a run, the mean of `size` of the visible values.

    Each takes a stretch of a ring of them. Their order is random, so that is a random sample, at a
    cost that is linear in the number of individuals.
    """
    places = jnp.cumsum(visible).astype(jnp.int32)
    count, sums = places[-1], jnp.cumsum(jnp.zeros(len(values) + 1).at[places].add(values))
    first = jnp.minimum((observed * count).astype(count.dtype), count - 1)
    last = first + size.astype(count.dtype)
    upper = jnp.where(last > count, sums[last - count] + sums[-1], sums[last])
    return divide(jnp.maximum(upper - sums[first], 0), size)
