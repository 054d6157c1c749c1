"""Moves that change the truth."""

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._functions import up_to_date
from prosf_jax._pytree import record

_TRIED = 256  # Rows on which an outcome model is checked.

OutcomeModel = Callable[[Array, Array, Array], Array]
"""From a row, its moved version and its label, 0 or 1, to its chance of label 1 afterwards."""


@record
class Relabelling:
    """An outcome model, and the label of each row before it moves."""

    function: OutcomeModel
    labels: Array

    @staticmethod
    def of(function: OutcomeModel | None, rows: Array, favourable: Array) -> "Relabelling | None":
        if function is None:
            return None
        row = jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype)
        label = jax.ShapeDtypeStruct((), rows.dtype)
        function = up_to_date("outcome", function, row, row, label)
        chance = jax.eval_shape(operator.call, function, row, row, label)
        if getattr(chance, "shape", None) != ():
            raise ValueError(f"outcome(row, moved_row, label) must be one number; got {chance}")
        outcome = Relabelling(function, favourable.astype(rows.dtype))
        sample = rows[:_TRIED]
        staying = jax.jit(Relabelling.after)(outcome.map_rows(lambda y: y[:_TRIED]), sample, sample)
        _checks.require("outcome", staying, "a chance, from 0 to 1", lambda v: (v >= 0) & (v <= 1))
        return outcome

    def map_rows(self, function: Callable[[Array], Array]) -> "Relabelling":
        return Relabelling(self.function, function(self.labels))

    def after(self, x: Array, moved: Array) -> Array:
        return jax.vmap(self.function)(x, moved, self.labels).astype(x.dtype)


def label_after(label: Any, before: Any, after: Any, xp: Any = jnp) -> Any:  # noqa: ANN401
    """The chance of label 1 once its log-odds have gone from `before` to `after`.

    Each person's luck stays as it was: the label is 1 if one uniform draw is below the chance. So
    a rise can only turn a 0 into a 1, a fall only a 1 into a 0, and no change leaves the label.
    """
    side = 2 * label - 1
    old, new = (-xp.logaddexp(0, -side * log_odds) for log_odds in (before, after))
    flips = -xp.expm1(xp.minimum(new - old, 0))
    return label - side * flips
