"""What is counted in each run, and its mean over runs."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from prosf_jax._pytree import record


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
