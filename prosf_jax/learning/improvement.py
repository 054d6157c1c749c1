"""The default outcome model: some features cause the label, and the rest only predict it."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._pytree import record
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.models import Linear
from prosf_jax.response.levers.outcome import OutcomeModel, label_after


def fit_outcome(x: ArrayLike, y: ArrayLike, improving: Sequence[bool] | np.ndarray) -> OutcomeModel:
    """An `outcome` for `evaluate`, `loss` and `train`, from a logistic regression of `y` on `x`.

    A move changes the log-odds of label 1 by the weights of the `improving` features alone. That
    assumes that those weights are causal, which data alone cannot show. A stayer keeps its label.
    NaN counts as a feature's mean.

    Examples:
        >>> x = [[0.0, 0.0], [1.0, 1.0], [2.0, 2.0], [3.0, 3.0]]
        >>> outcome, row = fit_outcome(x, [0, 0, 1, 1], [True, False]), jnp.zeros(2)
        >>> [round(float(outcome(row, jnp.array(to), 0)), 2) for to in ([3.0, 0.0], [0.0, 3.0])]
        [0.42, 0.0]
    """
    rows = np.asarray(_checks.rows(x, on_host=True))
    mask = _checks.mask("improving", improving)
    _checks.require_finite_or_missing("x", rows)
    if len(mask) != rows.shape[1]:
        raise ValueError(f"improving has {len(mask)} entries, but x has {rows.shape[1]} features")
    known = ~np.isnan(rows)
    means = (np.sum(rows, 0, where=known) / np.maximum(known.sum(axis=0), 1)).astype(rows.dtype)
    filled: Any = np.where(known, rows, means)
    log_odds = logistic_regression(filled, _checks.labels(y, len(rows)))
    return LogisticOutcome(log_odds, jnp.asarray(means), log_odds.weights * mask)


@record
class LogisticOutcome:
    log_odds: Linear
    means: Array  # These stand in for missing values.
    effects: Array  # The weights of the improving features, and 0 for the others.

    def __call__(self, row: Array, moved: Array, label: Array) -> Array:
        row, moved = (jnp.where(jnp.isnan(point), self.means, point) for point in (row, moved))
        before = self.log_odds(row)
        return label_after(label, before, before + dot(moved - row, self.effects))
