"""Choosing a cutoff from the scores that people can reach, and what makes one safe."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from prosf_jax._labels import accepting_all_is_better
from prosf_jax.response.levers.outcome import label_after

_FEW_ROWS = 1000  # With fewer, hardly any cutoff is safe by two standard errors; one will do.
_RELABELLED = 33  # Cutoffs at which real changes are worked out. The rest are interpolated.

OfMoves = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A function of some rows' places in the table, and of one point for each."""


class Improvement(NamedTuple):
    """Each row's log-odds of being good, by its place; and how far a move raises them."""

    odds: np.ndarray
    rise: OfMoves


class Reachable(NamedTuple):
    """What some rows can score.

    Attributes:
        scores: The (n, types) highest within the travel of each type.
        shares: Of the types.
        standing: The scores if nobody games.
        odds: If some changes are real, each row's log-odds of being good.
        rise: With those, how far each type's best move would raise them.
    """

    scores: np.ndarray
    shares: np.ndarray
    standing: np.ndarray | None = None
    odds: np.ndarray | None = None
    rise: np.ndarray | None = None

    def with_real_changes(
        self,
        improvement: Improvement,
        places: np.ndarray,
        points: np.ndarray,
        share: np.ndarray | float = 1.0,
    ) -> "Reachable":
        """If each type goes this `share` of the way to its point, from the row in each place."""
        rise = for_each_type(improvement.rise, places, points)
        return self._replace(odds=improvement.odds[places], rise=rise * share)

    def labels_on_entry(self, cutoff: float, favourable: np.ndarray) -> np.ndarray:
        """The (n, types) chances of being good after as much of the best move as entry takes."""
        labels = np.broadcast_to(favourable[:, np.newaxis] * 1.0, self.scores.shape)
        if self.odds is None or self.standing is None:
            return labels
        standing, odds = self.standing[:, np.newaxis], self.odds[:, np.newaxis]
        share = np.clip((cutoff - standing) / (self.scores - standing).clip(1e-12), 0, 1)
        return label_after(labels, odds, odds + share * self.rise, np)

    def chance_right(self, cutoff: float, favourable: np.ndarray) -> np.ndarray:
        """Of the decision on each row, after gaming."""
        if_accepted = self.labels_on_entry(cutoff, favourable)
        right = np.where(self.scores >= cutoff, if_accepted, ~favourable[:, np.newaxis])
        return right @ self.shares

    def accuracy(self, cutoff: float, favourable: np.ndarray, weight: np.ndarray) -> float:
        """After gaming, with each row counting as much as its `weight`."""
        return float(np.average(self.chance_right(cutoff, favourable), weights=weight))


def for_each_type(function: OfMoves, places: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`function` at the (n, types, columns) `points` of the rows in these `places`."""
    rows, types, width = points.shape
    values = function(np.repeat(places, types), points.reshape(rows * types, width))
    return values.reshape(rows, types, *values.shape[1:])


def choose_cutoff(
    scenarios: Sequence[Reachable],
    favourable: np.ndarray,
    weight: np.ndarray,
    *,
    safe: bool = False,
    approval_rate: float | None = None,
    best_known: Sequence[float] = (1.0,),
) -> float:
    """The least accepted score at which errors cost least after gaming, each costing its `weight`.

    Args:
        scenarios: With several, it has the least worst regret.
        favourable: The labels.
        weight: Of each row.
        safe: Choose only among cutoffs that are clearly safe, of which a constant is always one.
        approval_rate: Instead, come nearest to approving this share after gaming.
        best_known: The accuracy that regret counts from, in each scenario.
    """
    first = scenarios[0]
    scores = [scenario.scores for scenario in scenarios]
    if first.standing is not None:
        scores.append(first.standing)
    cutoffs = _between(np.concatenate([part.ravel() for part in scores]))
    if approval_rate is not None:
        approved = _sums_above(cutoffs, first.scores, np.tile(first.shares, (len(weight), 1)))
        return float(cutoffs[np.argmin(np.abs(approved / len(weight) - approval_rate))])
    weight = np.asarray(weight, float)
    regret = np.full(len(cutoffs), -np.inf)
    for scenario, best in zip(scenarios, best_known, strict=True):
        regret = np.maximum(regret, best - _accuracies(cutoffs, scenario, favourable, weight))
    if safe:
        assert first.standing is not None
        standard_errors = 1 if len(weight) < _FEW_ROWS else 2
        regret[~is_safe(cutoffs, first.standing, favourable, weight, standard_errors)] = np.inf
    return float(cutoffs[np.argmin(regret)])


def is_safe(
    cutoffs: np.ndarray,
    standing: np.ndarray,
    favourable: np.ndarray,
    weight: np.ndarray,
    standard_errors: float = 0.0,
) -> np.ndarray:
    """Whether each cutoff is no worse than the better constant decision if nobody games.

    It has to be ahead of that by so many `standard_errors` of their difference.
    """
    stakes = np.where(favourable, weight, -weight)
    with_constant = np.append(
        cutoffs, -np.inf if accepting_all_is_better(favourable, weight) else np.inf
    )
    gains = _sums_above(with_constant, standing, stakes)
    variances = _sums_above(with_constant, standing, stakes**2)
    doubt = standard_errors * np.sqrt(np.abs(variances[:-1] - variances[-1]))
    return gains[:-1] - gains[-1] >= doubt - 1e-12 * weight.sum()


def _accuracies(
    cutoffs: np.ndarray, reachable: Reachable, favourable: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """`reachable.accuracy` at every cutoff, from one sort."""
    stakes = np.outer(np.where(favourable, weight, -weight), reachable.shares)
    right = weight @ ~favourable + _sums_above(cutoffs, reachable.scores, stakes)
    accuracies = right / weight.sum()
    if reachable.odds is None:
        return accuracies
    some = np.linspace(0, len(cutoffs) - 1, _RELABELLED).astype(int)
    relabelled = [reachable.accuracy(cutoff, favourable, weight) for cutoff in cutoffs[some]]
    return accuracies + np.interp(np.arange(len(cutoffs)), some, relabelled - accuracies[some])


def _between(scores: np.ndarray) -> np.ndarray:
    """A cutoff between each score and the next, and one well beyond each end."""
    levels = np.unique(scores).astype(float)
    pad = max(np.abs(levels).max(), 1)
    gaps = np.diff(levels)
    # Scores that differ only by rounding are the same: no cutoff can rely on telling them apart.
    is_distinct = gaps > 1e-12 * pad
    # Decimal points often add up to the very middle, and rounding would then decide that tie.
    middles = (levels[:-1] + (0.5 - 1e-7) * gaps)[is_distinct]
    return np.r_[levels[0] - pad, middles, levels[-1] + pad]


def _sums_above(cutoffs: np.ndarray, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each cutoff, the sum of the values whose scores it accepts."""
    order = np.argsort(scores, axis=None)
    from_each = np.append(np.cumsum(values.ravel()[order[::-1]])[::-1], 0)
    return from_each[np.searchsorted(scores.ravel()[order], cutoffs)]
