"""Many runs of many settings, a block at a time."""

import math
from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._execution.chunks import even_chunks
from prosf_jax._pytree import cast
from prosf_jax.society.outcome import Confusion, Outcome
from prosf_jax.society.run import Run, play_round, sum_over
from prosf_jax.society.setting import Setting
from prosf_jax.society.start import Applicants, FirstDecision, RunDraws, draw_runs, first_decision

_DRAWN = 2**16  # Individuals who are drawn at once.
_PLAYED = 2**16  # Runs that are played at once, over several settings.


def simulate(
    key: Array, setting: Setting, *, runs: int = 400, applicants: Applicants | None = None
) -> Outcome:
    """Simulate `setting`, or a whole grid of settings on the same random draws.

    Working memory is bounded whatever the grid; the result holds 11 counts per setting and run.
    `applicants` replaces the uniform draw of individuals. Composes with `jit` and `vmap`.

    Examples:
        >>> setting = Setting(sigma=[0.0, 0.4], phi=1 / 3, imitators=0)
        >>> simulate(jax.random.key(0), setting).delta_fp.mean(axis=-1).round().tolist()
        [42.0, 8.0]
    """
    key, setting = _checked(key, setting, applicants)
    return _simulate(key, setting, applicants, _checks.count("runs", runs))


def one_run(key: Array, setting: Setting, *, applicants: Applicants | None = None) -> Run:
    """The individuals of `simulate`'s first run, for a single setting."""
    key, setting = _checked(key, setting, applicants)
    if setting.shape:
        raise ValueError(f"one_run takes a single setting; got a grid of shape {setting.shape}")
    return _one_run(key, setting, applicants)


def _checked(key: Array, setting: Setting, applicants: Applicants | None) -> tuple[Array, Setting]:
    if not isinstance(setting, Setting):
        raise TypeError(f"setting must be a Setting; got {type(setting).__name__}")
    if not isinstance(applicants, Applicants | None):
        raise TypeError(f"applicants must be Applicants or None; got {type(applicants).__name__}")
    if applicants is not None:
        allowed = "0 with applicants, who have their own labels"
        _checks.require("epsilon", setting.epsilon, allowed, lambda v: v == 0)
    if 0 in setting.shape:
        raise ValueError(f"the grid of settings is empty; its shape is {setting.shape}")
    return _checks.random_key(key, "to draw the individuals"), cast(setting, float)


@jax.jit
def _one_run(key: Array, setting: Setting, applicants: Applicants | None) -> Run:
    draws = draw_runs(key, jnp.arange(1), setting.individuals, applicants)
    start = first_decision(draws, setting, applicants)
    individual = play_round(draws, start, setting, applicants, jnp.asarray(setting.imitators))
    run = jax.tree.map(jnp.squeeze, jax.vmap(individual)(jnp.arange(setting.individuals)))
    return run._replace(threshold=start.threshold[0])


@partial(jax.jit, static_argnames="runs")
def _simulate(key: Array, setting: Setting, applicants: Applicants | None, runs: int) -> Outcome:
    shape, size, count = setting.shape, setting.individuals, math.prod(setting.shape)
    leaves, structure = jax.tree.flatten(setting)
    varied = {i: jnp.broadcast_to(a, shape).ravel() for i, a in enumerate(leaves) if a.ndim}
    # Training a threshold costs more than all the rest, so a grid shares it where it can.
    shared = not any(map(jnp.ndim, jax.tree.leaves((setting.epsilon, setting.threshold))))
    copying = jnp.any(jnp.asarray(setting.imitators) > 0)
    first_observed = jnp.where(copying, jnp.min(setting.imitators), size)

    def block(numbers: Array) -> list[Array]:
        draws = draw_runs(key, numbers, size, applicants)

        def first_round(setting: Setting) -> tuple[FirstDecision, list[Array]]:
            start = first_decision(draws, setting, applicants)
            return start, _before(draws, start)

        common = first_round(setting) if shared else None

        def cell(index: Array) -> list[Array]:
            values = [varied[i][index] if i in varied else leaf for i, leaf in enumerate(leaves)]
            own = jax.tree.unflatten(structure, values)
            start, before = common or first_round(own)
            return before + _after(play_round(draws, start, own, applicants, first_observed), size)

        # Whole tables of individuals are made only for a pool, or for a threshold that varies.
        rows = len(numbers) * (1 if shared and setting.pool is None else -(-size // 8))
        return jax.lax.map(jax.vmap(cell), even_chunks(count, _PLAYED // rows))

    def arranged(counts: Array) -> Array:
        counts = counts.reshape(len(counts), -1, counts.shape[-1])[:, :count]
        return counts.swapaxes(0, 1).reshape(*shape, -1)[..., :runs]

    *counts, faked, improved = map(arranged, jax.lax.map(block, even_chunks(runs, _DRAWN // size)))
    before, after = _confusion(size, *counts[:3]), _confusion(size, *counts[3:])
    return Outcome(before, after, faked, improved, size - faked - improved)


def _before(draws: RunDraws, start: FirstDecision) -> list[Array]:
    accepted = draws.x >= start.threshold[jnp.newaxis]
    flags = accepted & start.success, accepted, start.success
    return [flag.sum(axis=0, dtype=jnp.int32) for flag in flags]


def _after(individual: Callable[[Array], Run], size: int) -> list[Array]:
    """Five counts. They share one sum, six bits each, so that one fused loop makes them all."""

    def digits(index: Array) -> Array:
        run = individual(index)
        faked = run.fake > run.improvement
        improved = ~faked & (run.improvement > 0)
        flags = run.accepted & run.success, run.accepted, run.success, faked, improved
        return reduce(jnp.add, (jnp.where(f, jnp.int32(64**i), 0) for i, f in enumerate(flags)))

    def group(index: Array) -> list[Array]:
        packed = sum_over(digits, 63 * index, jnp.minimum(63 * (index + 1), size))
        return [(packed >> 6 * place) & 63 for place in range(5)]

    return sum_over(group, 0, -(-size // 63))


def _confusion(size: int, both: Array, accepted: Array, successful: Array) -> Confusion:
    return Confusion(both, accepted - both, size - accepted - successful + both, successful - both)
