"""Searching a score that also reads columns which follow from the others.

Moves are proposed with each formula taken as linear near some point, and are then scored with the
formulas worked out. The lower bound comes from letting the derived columns move freely.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from prosf_jax._pytree import select
from prosf_jax.response.host.action_set import ActionSet, Best, Cheapest, SearchSettings, Wanted
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.response.host.derivation import Derivation
from prosf_jax.response.host.probing import Prober
from prosf_jax.response.host.staircases import as_trees
from prosf_jax.response.host.trees import TreeScore

_ROUNDS = 4  # Of taking the formulas as linear where the last proposal ended.
_NEAR = 1e-3  # The cost of the step over which their slopes are measured there.
_THOROUGH, _MENDING = 2.0, 0.3  # The work for a move that is reported, and to mend a short one.
_MOST_BOUNDS = 4  # Costs at which a proof is tried, for each row.
_MOST_COUNTS, _MOST_COMBINATIONS = 30, 500
_BLOCK = 8192


def with_derived(
    wide: AdditiveScore | TreeScore, derivation: Derivation
) -> "AdditiveScore | DerivedScore":
    """The score in the columns that people change. Where all is linear, it is additive again."""
    score = DerivedScore(wide, derivation)
    return score.linearised() if score.has_slopes and derivation.is_linear.all() else score


@dataclass(frozen=True, eq=False)
class DerivedScore:
    """The score of some rows, as their movable columns change and others follow."""

    wide: AdditiveScore | TreeScore
    derivation: Derivation

    @property
    def rounding(self) -> float:
        return self.wide.rounding

    @property
    def has_slopes(self) -> bool:
        """Whether the score is linear in the derived columns and in their inputs."""
        if not isinstance(self.wide, AdditiveScore):
            return False
        return not np.diff(self.wide.cells.first)[self.derivation.is_related].any()

    def linearised(self) -> AdditiveScore:
        assert isinstance(self.wide, AdditiveScore)
        wide, width = self.wide, len(self.derivation.is_input)
        through = np.sum(self.derivation.slopes * wide.slopes[:, np.newaxis, width:], axis=2)
        cells = wide.cells._replace(first=wide.cells.first[: width + 1])
        slopes = wide.slopes[:, :width] + through
        # The slopes of the formulas are differences, which lose some digits.
        return replace(wide, cells=cells, slopes=slopes, rounding=1e4 * wide.rounding)

    @cached_property
    def trees(self) -> TreeScore:
        """For the local search."""
        wide = self.wide
        return as_trees(wide, self.derivation.wide) if isinstance(wide, AdditiveScore) else wide

    def take(self, rows: np.ndarray | slice) -> "DerivedScore":
        return DerivedScore(self.wide.take(rows), self.derivation.take(rows))

    def at(self, actions: ActionSet, points: np.ndarray) -> np.ndarray:
        """Each row's score at its point."""
        return self.wide.at(self.derivation.wide, self.derivation.widen(points))

    def best_within(
        self, actions: ActionSet, budgets: np.ndarray, effort: float = 1.0, *, proved: bool = False
    ) -> Best:
        """For each of every row's (n, k) budgets. Nothing is proved, even if that is asked."""
        count, types = budgets.shape
        if self.has_slopes:
            points = self.linearised().best_within(actions, budgets, effort).points
        else:
            search = self.trees.following(
                self.derivation, actions, actions.home, np.ones(count), effort
            )
            points = search.best_within(budgets, self.rounding, proved=False).points
        rows = np.repeat(np.arange(count), types)
        points = points[..., : len(actions.columns)].reshape(len(rows), -1)
        scores = self.take(rows).at(actions, points)
        standing = self.at(actions, actions.home)[rows]
        points = select(scores > standing, points, actions.home[rows], np)
        scores = np.maximum(scores, standing).reshape(budgets.shape)
        return Best(points.reshape(count, types, -1), scores, np.zeros(budgets.shape, bool))

    def cheapest(
        self,
        actions: ActionSet,
        sign: np.ndarray,
        threshold: np.ndarray,
        horizon: np.ndarray,
        settings: SearchSettings,
    ) -> Cheapest:
        """The cheapest moves within `horizon` that make `sign * (score - threshold)` at least 0."""
        found = Cheapest(*map(np.array, Cheapest.unknown(actions)))
        asked = np.flatnonzero(horizon > 0)
        for first in range(0, len(asked), _BLOCK):
            rows = asked[first : first + _BLOCK]
            by_row = sign[rows], threshold[rows], horizon[rows]
            search = _Search(self.take(rows), actions.take(rows), *by_row, settings)
            found.points[rows], found.cost[rows], found.bound[rows] = search.run()
        return found


Structure = AdditiveScore | TreeScore | DerivedScore
"""A score in a form that lets a search prove something."""


class _Search:
    """The cheapest moves of one block of rows."""

    def __init__(
        self,
        score: DerivedScore,
        actions: ActionSet,
        sign: np.ndarray,
        threshold: np.ndarray,
        horizon: np.ndarray,
        settings: SearchSettings,
    ) -> None:
        self._score = score
        self._actions = actions
        self._sign = sign
        self._threshold = threshold
        self._horizon = horizon
        self._settings = settings._replace(known=None)
        self._only_decisions = settings.wanted is Wanted.DECISIONS
        self._travels = np.unique([0, *settings.travels])
        self._prober = Prober(actions, self._margins)
        self._bound = np.zeros(len(sign))

    def _margins(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        scores = self._score.take(rows).at(self._actions, points)
        return self._sign[rows] * (scores - self._threshold[rows])

    @property
    def _caps(self) -> np.ndarray:
        return np.minimum(self._prober.distance, self._horizon)

    def run(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points, their costs and the bounds."""
        everyone = np.arange(len(self._sign))
        derivation = self._score.derivation
        self._propose(everyone, self._actions.home)
        if not derivation.is_linear.all():
            self._try_counts()
        if not derivation.is_smooth:
            first = np.full(len(everyone), 1 / 8)
            self._prober.try_axes(everyone, self._actions.home, first, 1.0, derivation.is_input)
            solved = np.flatnonzero(np.isfinite(self._prober.distance))
            self._propose(solved, self._prober.best[solved])
        has_stairs = isinstance(self._score.wide, AdditiveScore) and self._score.wide.slopes.any()
        if has_stairs or not self._only_decisions:
            solved = np.flatnonzero(np.isfinite(self._prober.distance))
            self._prober.trim(solved, self._prober.best[solved], np.random.default_rng(0))
        self._prove()
        is_within = self._prober.distance <= self._horizon
        points = select(is_within, self._prober.best, self._actions.home, np)
        cost = np.where(is_within, self._prober.distance, np.inf)
        return points, cost, np.minimum(self._bound, cost)

    def _propose(self, rows: np.ndarray, points: np.ndarray) -> None:
        """From these points, and again from each proposal that a curved formula has spoilt."""
        has_slopes = self._score.has_slopes
        for done in range(math.ceil(_ROUNDS * max(self._settings.effort, 1) ** 0.5)):
            score, actions = self._score.take(rows), self._actions.take(rows)
            if (points != actions.home).any():
                score = replace(score, derivation=score.derivation.near(actions, points, _NEAR))
            proposed = self._of_slopes if has_slopes else self._of_steps
            after = proposed(score, actions, rows, points, done)
            moves = (after != actions.home).any(axis=1)
            is_new = moves & (after != points).any(axis=1)
            # Rounding can leave a point on a step's very edge, where the linear formula passes it.
            stuck = moves & ~is_new & np.isinf(self._prober.distance[rows])
            if stuck.any():
                self._go_further(rows[stuck], points[stuck])
            rows, points = rows[is_new], after[is_new]
            is_short = self._prober.ask(rows, points) < 0
            if not has_slopes:
                rows, points = rows[is_short], points[is_short]
        self._go_further(rows, points)

    def _of_slopes(
        self,
        score: DerivedScore,
        actions: ActionSet,
        rows: np.ndarray,
        points: np.ndarray,
        done: int,
    ) -> np.ndarray:
        linear = score.linearised()
        threshold = self._threshold[rows] + linear.at(actions, points) - score.at(actions, points)
        horizon = 4 * self._horizon[rows]
        return linear.cheapest(actions, self._sign[rows], threshold, horizon, self._settings).points

    def _of_steps(
        self,
        score: DerivedScore,
        actions: ActionSet,
        rows: np.ndarray,
        points: np.ndarray,
        done: int,
    ) -> np.ndarray:
        trees, sign = self._score.trees.take(rows), self._sign[rows]
        share = _MENDING if done else 1 if self._only_decisions else _THOROUGH
        effort = self._settings.effort * share
        search = trees.following(score.derivation, actions, points, sign, effort)
        found = search.cheapest_found(sign * (self._threshold[rows] - trees.bias), self._caps[rows])
        return actions.without_wasted(found[:, : len(actions.columns)])

    def _try_counts(self) -> None:
        """A whole step away, a curve is far from its slope. If counts have few values, try all."""
        actions = self._actions
        low, high = actions.low.min(axis=0), actions.high.max(axis=0)
        is_count = self._score.derivation.is_input & actions.whole & (high - low < _MOST_COUNTS)
        values = [np.arange(low[j], high[j] + 1) for j in np.flatnonzero(is_count)]
        if not values or math.prod(map(len, values)) > _MOST_COMBINATIONS:
            return
        everyone = np.arange(len(actions.home))
        for combination in product(*values):
            points = actions.home.copy()
            points[:, is_count] = combination
            points = actions.nearest_allowed(points)
            rows = everyone[actions.cost(points) < self._caps]
            self._prober.ask(rows, points[rows])

    def _go_further(self, rows: np.ndarray, points: np.ndarray) -> None:
        actions = self._actions.take(rows)

        def along(paths: np.ndarray, length: np.ndarray) -> np.ndarray:
            factor = 1 + length[:, np.newaxis] * ~actions.is_category
            further = actions.home[paths] + factor * (points - actions.home)[paths]
            return self._prober.allowed(rows[paths], further)

        self._prober.cross(rows, along, np.full(len(rows), 1 / 256), 10)

    def _travel_below(self, costs: np.ndarray) -> np.ndarray:
        return self._travels[np.maximum(np.searchsorted(self._travels, costs) - 1, 0)]

    def _prove(self) -> None:
        """The less that a move may cost, the less far the derived columns can go."""
        caps = self._caps
        if isinstance(self._score.wide, TreeScore):  # Only decisions are worth the work.
            caps = self._travel_below(caps * (1 + 1e-9))
        settings = self._settings._replace(wanted=Wanted.BOUNDS)
        for _ in range(_MOST_BOUNDS):
            rows = np.flatnonzero(caps * (1 - 1e-4) > self._bound)
            score = self._score.take(rows)
            relaxed = score.derivation.relaxed(self._actions.take(rows), caps[rows])
            goal = self._sign[rows], self._threshold[rows]
            bound = score.wide.cheapest(relaxed, *goal, caps[rows], settings).bound
            self._bound[rows] = np.maximum(self._bound[rows], np.minimum(bound, caps[rows]))
            caps = self._travel_below(caps)
