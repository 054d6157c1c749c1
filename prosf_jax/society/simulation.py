"""Many runs of many settings, a block at a time, and what is counted in each."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._execution.chunks import even_chunks
from prosf_jax._pytree import AnyArray, cast, map_vectors, record
from prosf_jax.agents import take
from prosf_jax.society.run import Run, play_round, sum_over
from prosf_jax.society.setting import Setting
from prosf_jax.society.start import Applicants, FirstDecision, draw_runs, first_decision

_DRAWN = 2**16  # Individuals who are drawn at once.
_PLAYED = 2**16  # Runs that are played at once, over several settings.


class Confusion(NamedTuple):
    """True and false positives and negatives."""

    tp: Array
    fp: Array
    tn: Array
    fn: Array


class Estimate(NamedTuple):
    """A mean over runs, and its standard error."""

    mean: Array
    standard_error: Array


@record
class Outcome:
    """Counts of individuals. Each array has the shape of the grid, then one entry per run.

    Attributes:
        before: The confusion matrix of the first decision.
        after: That of the second.
        faked: Those who moved, and faked more than they improved.
        improved: The other movers. Where `phi` is below 1, they too fake a little.
        stayed: Those who did not move, the accepted among them.
    """

    before: Confusion
    after: Confusion
    faked: Array
    improved: Array
    stayed: Array

    @property
    def delta_fp(self) -> Array:
        """The rise in false positives."""
        return self.after.fp - self.before.fp

    @property
    def delta_tp(self) -> Array:
        """The rise in true positives."""
        return self.after.tp - self.before.tp

    def summary(self) -> dict[str, Estimate]:
        """Every count's mean over runs, by a name such as "delta_fp", "faked" or "after_tn"."""
        names = "delta_fp", "delta_tp", "faked", "improved", "stayed"
        counts = {name: getattr(self, name) for name in names}
        for when in "before", "after":
            counts |= {f"{when}_{cell}": n for cell, n in getattr(self, when)._asdict().items()}
        return {name: mean_and_error(count) for name, count in counts.items()}


def mean_and_error(counts: Array) -> Estimate:
    runs = counts.shape[-1]
    if runs < 2:
        raise ValueError("runs must be at least 2 to give a standard error")
    return Estimate(counts.mean(axis=-1), jnp.sqrt(counts.var(axis=-1, ddof=1) / runs))


class _Counts(NamedTuple):
    """Numbers of individuals in each run. Nobody has moved by the first decision."""

    tp: Array
    accepted: Array
    successful: Array
    faked: AnyArray = None
    improved: AnyArray = None

    def confusion(self, size: int) -> Confusion:
        fn = self.successful - self.tp
        return Confusion(self.tp, self.accepted - self.tp, size - self.accepted - fn, fn)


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
    size = setting.individuals
    num_cells = math.prod(setting.shape)
    # Training a threshold costs more than all the rest, so a grid shares it where it can.
    shared = not any(map(jnp.ndim, jax.tree.leaves((setting.epsilon, setting.threshold))))
    anyone_imitates = jnp.any(jnp.asarray(setting.imitators) > 0)
    first_observed = jnp.where(anyone_imitates, jnp.min(setting.imitators), size)
    flat = map_vectors(lambda leaf: jnp.broadcast_to(leaf, setting.shape).ravel(), setting)

    def block(run_numbers: Array) -> tuple[_Counts, _Counts]:
        draws = draw_runs(key, run_numbers, size, applicants)

        def first_round(setting: Setting) -> tuple[FirstDecision, _Counts]:
            start = first_decision(draws, setting, applicants)
            accepted = draws.x >= start.threshold[jnp.newaxis]
            flags = accepted & start.success, accepted, start.success
            return start, _Counts(*(flag.sum(axis=0, dtype=jnp.int32) for flag in flags))

        common = first_round(setting) if shared else None

        def play_cell(index: Array) -> tuple[_Counts, _Counts]:
            cell = take(flat, index)
            start, before = common or first_round(cell)
            return before, _count(play_round(draws, start, cell, applicants, first_observed), size)

        # Whole tables of individuals are made only for a pool, or for a threshold that varies.
        load = len(run_numbers) * (1 if shared and setting.pool is None else -(-size // 8))
        return jax.lax.map(jax.vmap(play_cell), even_chunks(num_cells, _PLAYED // load))

    def by_cell_and_run(counts: Array) -> Array:
        """From the axes (blocks of runs, chunks of cells, cells, runs), without their padding."""
        counts = counts.reshape(len(counts), -1, counts.shape[-1])[:, :num_cells]
        return counts.swapaxes(0, 1).reshape(*setting.shape, -1)[..., :runs]

    blocks = jax.lax.map(block, even_chunks(runs, _DRAWN // size))
    before, after = jax.tree.map(by_cell_and_run, blocks)
    faked, improved = after.faked, after.improved
    stayed = size - faked - improved
    return Outcome(before.confusion(size), after.confusion(size), faked, improved, stayed)


def _count(individual: Callable[[Array], Run], size: int) -> _Counts:
    """The five counts share one integer, six bits each, so that one fused loop makes them all."""

    def packed_flags(index: Array) -> Array:
        run = individual(index)
        faked = run.fake > run.improvement
        improved = ~faked & (run.improvement > 0)
        flags = run.accepted & run.success, run.accepted, run.success, faked, improved
        return reduce(jnp.add, (jnp.where(f, jnp.int32(64**i), 0) for i, f in enumerate(flags)))

    def count_group(index: Array) -> _Counts:  # Six bits can count 63 individuals.
        packed = sum_over(packed_flags, 63 * index, jnp.minimum(63 * (index + 1), size))
        return _Counts(*((packed >> 6 * place) & 63 for place in range(5)))

    return sum_over(count_group, 0, -(-size // 63))
