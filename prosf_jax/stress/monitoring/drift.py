"""What a later sample would hold if nobody gamed, from an earlier one and a drift in who applies.

Among the rejected, the later density is the earlier one times the drift, times the share who stay
at that distance. Well past the cutoff it is only the first two. So a logistic model of which
sample a row is from gives the drift, if it has a term for each distance and leaves out the pile.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._odds import expit
from prosf_jax.learning.logistic import fit_logistic

_RIDGE = 0.01
_PRIOR_SPREADS = np.geomspace(0.01, 3, 25)


class Pooled(NamedTuple):
    """The rows of both samples.

    Attributes:
        is_now: Whether a row is from the later one.
        weight: How many people it stands for.
        features: Those in which the log of the drift is linear.
        way_in: The cost of its cheapest way in: 0 if it is accepted, and inf if it has none.
        way_out: For an accepted row, how far it is past the cutoff. Otherwise inf.
    """

    is_now: np.ndarray
    weight: np.ndarray
    features: np.ndarray
    way_in: np.ndarray
    way_out: np.ndarray

    @property
    def people(self) -> float:
        """In the later sample."""
        return float(self.weight @ self.is_now)


class Estimates(NamedTuple):
    """Some `values`, and the (rows, values) `influence` that each row has on each."""

    values: np.ndarray
    influence: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        """Their standard errors."""
        return np.linalg.norm(self.influence, axis=0)

    def combined(self, weights: np.ndarray) -> "Estimates":
        return Estimates(self.values @ weights, self.influence @ weights)


class Drift:
    """Fitted to the rows outside `pile`. `bands` marks the rejected rows at each distance.

    The drift's terms are drawn towards 0 by a normal prior with this `precision`.

    Attributes:
        imbalance: By how many standard errors the pile is larger than the hole.
    """

    def __init__(
        self, rows: Pooled, bands: np.ndarray, pile: np.ndarray, precision: float = 0.0
    ) -> None:
        self._rows = rows
        kept = ~pile
        terms = np.c_[rows.features, bands]
        self._design = np.c_[terms, np.ones(len(terms))]
        self._is_drift = np.r_[np.ones(rows.features.shape[1]), np.zeros(bands.shape[1]), 1.0]
        prior = precision * np.append(self._is_drift[:-1], 0.0)
        ridge = _RIDGE + prior[:-1] / terms[kept].var(axis=0).clip(1e-6)
        fitted = fit_logistic(terms[kept], rows.is_now[kept], ridge, weight=rows.weight[kept])
        self._fitted = fitted
        chance = expit(self._design @ fitted)
        self._residuals = kept * (rows.is_now - chance)
        curvature = kept * rows.weight * chance * (1 - chance)
        self._hessian = (self._design.T * curvature) @ self._design + np.diag(_RIDGE + prior)
        # How many later people each earlier one stands for.
        self.expected = ~rows.is_now * np.exp(self._design @ (fitted * self._is_drift))
        self._total = self._unbalanced(np.ones((len(terms), 1)))
        self.imbalance = float(self._total.values[0] / self._total.errors[0])

    def likeliest_precision(self) -> float:
        """Of the prior under which the drift's fitted terms are likeliest: empirical Bayes."""
        count = self._rows.features.shape[1]
        variances, axes = np.linalg.eigh(np.linalg.inv(self._hessian)[:count, :count])
        totals = variances + _PRIOR_SPREADS[:, np.newaxis] ** 2
        deviances = np.sum(np.log(totals) + (self._fitted[:count] @ axes) ** 2 / totals, axis=1)
        return float(_PRIOR_SPREADS[deviances.argmin()] ** -2)

    def observed(self, quantities: np.ndarray) -> Estimates:
        """The later sample's sum of each of these (rows, k) quantities."""
        by_row = self._rows.is_now[:, np.newaxis] * quantities
        return Estimates(self._rows.weight @ by_row, self._centred(by_row))

    def excess(self, quantities: np.ndarray) -> Estimates:
        """The same, less what it would be if nobody gamed.

        Gaming adds no people, so the excess of all rows is 0. Its error corrects the others.
        """
        found = self._unbalanced(quantities)
        (total,), influence = self._total
        slopes = influence.T @ found.influence / np.sum(influence**2)
        return Estimates(found.values - total * slopes[0], found.influence - influence @ slopes)

    def _unbalanced(self, quantities: np.ndarray) -> Estimates:
        rows = self._rows
        by_row = (rows.is_now - self.expected)[:, np.newaxis] * quantities
        gradient = self._design.T @ ((rows.weight * self.expected)[:, np.newaxis] * quantities)
        step = np.linalg.solve(self._hessian, gradient * self._is_drift[:, np.newaxis])
        through_fit = self._residuals[:, np.newaxis] * (self._design @ step)
        return Estimates(rows.weight @ by_row, self._centred(by_row - through_fit))

    def _centred(self, by_row: np.ndarray) -> np.ndarray:
        """Each sample's size is given, and only who is in it is random."""
        is_now, count = self._rows.is_now, self._rows.weight
        means = [(count * of) @ by_row / (count @ of) for of in (~is_now, is_now)]
        return np.sqrt(count)[:, np.newaxis] * (by_row - np.array(means)[is_now.astype(int)])
