"""Searching a score that also reads columns which follow from the others.

The exact searches take each column of a wide point as independent, so here they only propose moves
and give lower bounds. A proposal is turned into a change of the real columns, and is then scored
with the formulas worked out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from prosf_jax._pytree import select
from prosf_jax.response.host.action_set import ActionSet, Best, Cheapest, SearchSettings, Wanted
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.response.host.derivation import Derivation
from prosf_jax.response.host.probing import Prober
from prosf_jax.response.host.trees import TreeScore

_MOST_BOUNDS = 4  # Costs at which a proof is tried, for each row.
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
        width = len(self.derivation.is_input)
        counts = np.diff(self.wide.cells.first)
        return not (counts[width:].any() or counts[:width][self.derivation.is_input].any())

    def linearised(self) -> AdditiveScore:
        assert isinstance(self.wide, AdditiveScore)
        wide, width = self.wide, len(self.derivation.is_input)
        through = np.sum(self.derivation.slopes * wide.slopes[:, np.newaxis, width:], axis=2)
        cells = wide.cells._replace(first=wide.cells.first[: width + 1])
        slopes = wide.slopes[:, :width] + through
        # The slopes of the formulas are differences, which lose some digits.
        return replace(wide, cells=cells, slopes=slopes, rounding=1e4 * wide.rounding)

    def take(self, rows: np.ndarray | slice) -> "DerivedScore":
        return DerivedScore(self.wide.take(rows), self.derivation.take(rows))

    def at(self, actions: ActionSet, points: np.ndarray) -> np.ndarray:
        """Each row's score at its point."""
        return self.wide.at(self.derivation.wide, self.derivation.widen(points))

    def best_within(
        self, actions: ActionSet, budgets: np.ndarray, effort: float = 1.0, *, proved: bool = False
    ) -> Best:
        """For each of every row's (n, k) budgets. Only the proposals can be `proved`."""
        count, types = budgets.shape
        rows = np.repeat(np.arange(count), types)
        score, each = self.take(rows), actions.take(rows)
        best, highest = each.home, score.at(each, each.home)
        for searched, allowed in self._proposers(actions):
            proposal = searched.best_within(allowed, budgets, effort, proved=proved).points
            points = score._realised(each, proposal.reshape(len(rows), -1))
            points = _affordable(each, points, budgets.ravel())
            scores = score.at(each, points)
            best = select(scores > highest, points, best, np)
            highest = np.maximum(scores, highest)
        shape = budgets.shape
        return Best(best.reshape(*shape, -1), highest.reshape(shape), np.zeros(shape, bool))

    def _proposers(
        self, actions: ActionSet, factor: float = 1.0
    ) -> Iterator[tuple[AdditiveScore | TreeScore, ActionSet]]:
        """Scores and actions for the exact searches. The last leaves every formula as it is."""
        priced = self.derivation.priced(actions, factor)
        yield (self.linearised(), actions) if self.has_slopes else (self.wide, priced)
        yield self.wide, priced.holding(self._is_related)

    @property
    def _is_related(self) -> np.ndarray:
        """The wide columns that follow others or are followed, with their blanks."""
        related = np.r_[self.derivation.is_input, np.ones(len(self.derivation.is_linear), bool)]
        for blank, column in self.derivation.wide.blanks.items():
            related[blank] |= related[column]
        return related

    def _realised(self, actions: ActionSet, proposal: np.ndarray) -> np.ndarray:
        is_wide = proposal.shape[1] > len(actions.columns)
        return self.derivation.realised(actions, proposal) if is_wide else proposal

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
            search = _Search(
                self.take(rows), actions.take(rows), sign[rows], threshold[rows], horizon[rows]
            )
            found.points[rows], found.cost[rows], found.bound[rows] = search.run(settings)
        return found


def _affordable(actions: ActionSet, points: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """Shortened to the budget. If a switch or a blank costs too much by itself, nothing moves."""
    is_choice = actions.is_category | np.isin(np.arange(points.shape[1]), list(actions.blanks))
    terms = actions.terms(points)
    left = (budgets**2 - terms[:, is_choice].sum(axis=1)).clip(0)
    share = np.sqrt(left / terms[:, ~is_choice].sum(axis=1).clip(1e-300)).clip(max=1)
    step = share[:, np.newaxis] * (points - actions.home)
    shortened = actions.home + np.where(actions.whole, np.trunc(step), step)
    points = np.where(is_choice | (share[:, np.newaxis] == 1), points, shortened)
    return select(actions.cost(points) <= budgets * (1 + 1e-9), points, actions.home, np)


class _Search:
    """The cheapest moves of one block of rows."""

    def __init__(
        self,
        score: DerivedScore,
        actions: ActionSet,
        sign: np.ndarray,
        threshold: np.ndarray,
        horizon: np.ndarray,
    ) -> None:
        self._score = score
        self._actions = actions
        self._sign = sign
        self._threshold = threshold
        self._horizon = horizon
        self._prober = Prober(actions, self._margins)
        self._random = np.random.default_rng(0)
        self._bound = np.zeros(len(sign))

    def _margins(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        derivation = self._score.derivation
        wide = derivation.widen_at(derivation.places[rows], points)
        scores = self._score.wide.take(rows).at(derivation.wide.take(rows), wide)
        return self._sign[rows] * (scores - self._threshold[rows])

    def run(self, settings: SearchSettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        travels = np.unique([0, *settings.travels])
        only_decisions = settings.wanted is Wanted.DECISIONS
        rounds = math.ceil(settings.effort * (1 if only_decisions else 2))
        rows = np.arange(len(self._sign))
        for done in range(rounds):
            self._find(rows, settings, done)
            if done == 0:
                self._prove(travels, settings)
            worth_finding = self._next_travel(travels) if only_decisions else self._caps
            rows = np.flatnonzero(self._bound < worth_finding * (1 - 1e-3))
        is_within = self._prober.distance <= self._horizon
        points = select(is_within, self._prober.best, self._actions.home, np)
        cost = np.where(is_within, self._prober.distance, np.inf)
        return points, cost, np.minimum(self._bound, cost)

    @property
    def _caps(self) -> np.ndarray:
        return np.minimum(self._prober.distance, self._horizon)

    def _next_travel(self, travels: np.ndarray, caps: np.ndarray | None = None) -> np.ndarray:
        """The greatest that is below each cap."""
        caps = self._caps if caps is None else caps
        return travels[np.maximum(np.searchsorted(travels, caps) - 1, 0)]

    def _exact(
        self,
        score: AdditiveScore | TreeScore,
        actions: ActionSet,
        rows: np.ndarray,
        horizon: np.ndarray,
        settings: SearchSettings,
    ) -> Cheapest:
        return score.cheapest(actions, self._sign[rows], self._threshold[rows], horizon, settings)

    def _find(self, rows: np.ndarray, settings: SearchSettings, done: int) -> None:
        """Each round prices the derived columns differently, and so proposes other moves."""
        score, actions = self._score.take(rows), self._actions.take(rows)
        if done and score.has_slopes:
            near = score.derivation.near(actions, self._prober.best[rows], 1e-3)
            score = replace(score, derivation=near)
        factor = 1.0 if done == 0 else 4.0 ** self._random.uniform(-1, 2) if done > 1 else 1e6
        settings = SearchSettings(min(settings.effort, 1), (0.0,), Wanted.MOVES)
        for searched, allowed in list(score._proposers(actions, factor))[: 1 if done else 2]:
            proposal = self._exact(searched, allowed, rows, self._caps[rows], settings)
            proposed = np.flatnonzero(np.isfinite(proposal.cost))
            points = score._realised(actions, proposal.points)[proposed]
            self._improve(rows[proposed], points, settings)
        if done == 0 and not score.derivation.is_smooth:
            self._prober.try_axes(
                rows, actions.home, np.full(len(rows), 1 / 8), 1.0, score.derivation.is_input
            )
        solved = rows[np.isfinite(self._prober.distance[rows])]
        self._prober.trim(solved, self._prober.best[solved], self._random)

    def _improve(self, rows: np.ndarray, points: np.ndarray, settings: SearchSettings) -> None:
        """If a point falls short, go further that way, or make it up in the unrelated columns."""
        is_short = self._prober.ask(rows, points) < 0
        rows, points = rows[is_short], points[is_short]
        score, actions = self._score.take(rows), self._actions.take(rows)

        def along(paths: np.ndarray, length: np.ndarray) -> np.ndarray:
            step = (points - actions.home)[paths] * (
                1 + length[:, np.newaxis] * ~actions.is_category
            )
            return self._prober.allowed(rows[paths], actions.home[paths] + step)

        self._prober.cross(rows, along, np.full(len(rows), 1 / 64), 8)
        related = score._is_related
        wide = score.derivation.priced(actions)
        start = np.where(related, score.derivation.widen(points), wide.home)
        rest = replace(wide, home=start).holding(related)
        left = self._caps[rows] ** 2 - actions.terms(start[:, : points.shape[1]]).sum(axis=1)
        there = score.wide.moved_to(wide, start)
        completed = self._exact(there, rest, rows, np.sqrt(left.clip(0)), settings)
        self._prober.ask(rows, completed.points[:, : points.shape[1]])

    def _prove(self, travels: np.ndarray, settings: SearchSettings) -> None:
        """The less that a move may cost, the less far the derived columns can go."""
        caps = self._caps if isinstance(self._score.wide, AdditiveScore) else None
        caps = self._next_travel(travels, self._caps * (1 + 1e-9)) if caps is None else caps
        settings = settings._replace(wanted=Wanted.DECISIONS, known=None)
        for _ in range(_MOST_BOUNDS):
            rows = np.flatnonzero(caps * (1 - 1e-3) > self._bound)
            score = self._score.take(rows)
            relaxed = score.derivation.relaxed(self._actions.take(rows), caps[rows])
            bound = self._exact(score.wide, relaxed, rows, caps[rows], settings).bound
            self._bound[rows] = np.maximum(self._bound[rows], np.minimum(bound, caps[rows]))
            caps = self._next_travel(travels, caps)


Structure = AdditiveScore | TreeScore | DerivedScore
"""A score in a form that lets a search prove something."""
