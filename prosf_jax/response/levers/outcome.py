"""Moves that change the truth."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._pytree import as_pytree, record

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
        function, row = (
            as_pytree("outcome", function),
            jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype),
        )
        label = jax.ShapeDtypeStruct((), rows.dtype)
        found = jax.eval_shape(lambda own, *given: own(*given), function, row, row, label)
        if getattr(found, "shape", None) != ():
            raise ValueError(f"outcome(row, moved_row, label) must be one number; got {found}")
        found = Relabelling(function, favourable.astype(rows.dtype))
        staying = _first_labels(replace(found, labels=found.labels[:_TRIED]), rows[:_TRIED])
        _checks.require("outcome", staying, "a chance, from 0 to 1", lambda v: (v >= 0) & (v <= 1))
        return found

    def after(self, x: Array, moved: Array) -> Array:
        return jax.vmap(self.function)(x, moved, self.labels).astype(x.dtype)


@jax.jit
def _first_labels(outcome: Relabelling, rows: Array) -> Array:
    return outcome.after(rows, rows)


def label_after(label: Any, before: Any, after: Any, xp: Any = jnp) -> Any:  # noqa: ANN401
    """The chance of label 1 once its log-odds have gone from `before` to `after`.

    Each person's luck stays as it was: the label is 1 if one uniform draw is below the chance. So
    a rise can only turn a 0 into a 1, a fall only a 1 into a 0, and no change leaves the label.
    """
    side = 2 * label - 1
    old, new = (-xp.logaddexp(0, -side * own) for own in (before, after))
    flips = -xp.expm1(xp.minimum(new - old, 0))
    return label - side * flips
