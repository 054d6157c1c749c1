"""What a search has left unproved, as limits on each figure that depends on it."""

from typing import NamedTuple

import numpy as np

from prosf_jax.agents import Population
from prosf_jax.agents.at_risk import at_risk
from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.report.records import Interval, Rates
from prosf_jax.response import SpotChecks
from prosf_jax.response.effort.spending import ends_accepted, is_gapless, moves_within, spending
from prosf_jax.response.solver import OPTIMALITY_GAP
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import DecisionAim

_DISTANCES = 1024  # At which the most that anyone spends is looked for.


class Doubt(NamedTuple):
    """How far each row may be from what was found.

    Attributes:
        more: How much greater its chance of acceptance may be.
        less: How much smaller.
        relabelled: Its chance of making an unproved move that may change its label.
    """

    more: np.ndarray
    less: np.ndarray
    relabelled: np.ndarray

    @staticmethod
    def none(count: int) -> "Doubt":
        return Doubt(*np.zeros((3, count)))

    @staticmethod
    def of(game: Game, people: Population, checks: SpotChecks | None = None) -> "Doubt":
        has_choice = checks is not None and bool(game.model.actions.encoder.book.improving)
        if game.secret or has_choice:
            return _of_moves(game, people, checks, [game, game.honest] if has_choice else [game])
        doubt = _of_distances(game, people, checks)
        if game.truth.outcome is None:
            return doubt
        return doubt._replace(relabelled=_of_moves(game, people, checks, [game]).relabelled)

    @property
    def rows(self) -> np.ndarray:
        """Those whose decision is not proved."""
        return self.more + self.less > 0

    @property
    def matters(self) -> bool:
        return any(part.any() for part in self)

    def either_way(self) -> "Doubt":
        return self._replace(more=self.more + self.less, less=self.more + self.less)

    def on_mean(
        self, found: float, gain: np.ndarray, count: float, relabelling: np.ndarray | float = 0.0
    ) -> Interval:
        """Of a sum over `count`, to which accepting each row adds its `gain`.

        A change of label adds or takes away at most `relabelling`.
        """
        changes = np.stack([gain * self.more, -gain * self.less])
        slack = np.sum(relabelling * self.relabelled)
        ends = changes.min(axis=0).sum() - slack, changes.max(axis=0).sum() + slack
        return [max(float(found + end / max(count, 1)), 0.0) for end in ends]

    def on_share(self, found: float, members: np.ndarray, sign: int = 1) -> Interval:
        """Of the share of these rows that is accepted, or with a `sign` of -1, rejected."""
        return [min(end, 1.0) for end in self.on_mean(found, sign * members, members.sum())]

    def on_cost(self, found: float, aim: DecisionAim, truth: Truth) -> Interval:
        good = truth.favourable
        stakes = aim.weights(good, truth.amounts)
        relabelling = max(aim.prices) * truth.amounts
        return self.on_mean(found, np.where(good, -stakes, stakes), len(good), relabelling)

    def on_rates(self, found: Rates, good: np.ndarray) -> dict[str, Interval]:
        good_after = good.sum() + found["improved"] * len(good)
        sums = {
            "accuracy": (np.where(good, 1, -1), len(good)),
            "false_acceptance_rate": (1 * ~good, len(good) - good_after),
            "false_rejection_rate": (-1 * good, good_after),
        }
        return {
            rate: [min(end, 1.0) for end in self.on_mean(found[rate], gain, count, 1.0)]
            for rate, (gain, count) in sums.items()
        }


def _of_distances(game: Game, people: Population, checks: SpotChecks | None) -> Doubt:
    """Where a decision follows from the distance. A cheaper move can then usually only help."""
    ways = game.ways_in
    least = (ways.bound / (1 - OPTIMALITY_GAP)).clip(1e-30)
    rows = np.flatnonzero(~game.accepted & (least < ways.cost))
    doubt = Doubt.none(len(least))
    if len(rows) == 0:
        return doubt
    uncaught = 1 - checks.rate if checks else 1
    for share, agent in zip(uncaught * np.array(people.shares), people.agents, strict=True):
        agent = at_risk(agent, checks.rate, checks.penalty) if checks else agent
        enters = ends_accepted(agent, ways.cost[rows])
        if is_gapless(agent):
            doubt.more[rows] += share * (ends_accepted(agent, least[rows]) & ~enters)
        else:
            doubt.more[rows] += share * ((least[rows] < moves_within(agent)[0]) & ~enters)
            doubt.less[rows] += share * enters
    return doubt


def _of_moves(
    game: Game, people: Population, checks: SpotChecks | None, searched: list[Game]
) -> Doubt:
    """Where it depends on the very move, so that it may go either way unless that is proved."""
    if all(each.respond(people).certified.all() for each in searched):
        return Doubt.none(len(game.accepted))
    response = game.respond(people, checks)
    furthest = [moves_within(agent)[0] * (1 - OPTIMALITY_GAP) for agent in people.agents]
    unproved = np.asarray(~response.certified & (response.lower_bound < np.array(furthest)))
    accepted = np.asarray(response.accepted)
    is_real = game.truth.outcome is not None
    by_type = unproved & ~accepted, unproved & accepted, unproved & is_real
    return Doubt(*(events @ np.array(people.shares, float) for events in by_type))


class Impact(NamedTuple):
    """What a population's gaming does to each row, for the figures of any group of them."""

    outcomes: Outcomes
    doubt: Doubt
    cost_bounds: np.ndarray

    @staticmethod
    def of(game: Game, people: Population, doubt: Doubt) -> "Impact":
        return Impact(game.outcomes(people), doubt, _cost_bounds(game, people))

    def burden(self, rows: np.ndarray) -> float:
        """What these rows pay, on average."""
        return float(self.outcomes.cost[rows].mean())

    def burden_bounds(self, rows: np.ndarray) -> Interval:
        return self.cost_bounds[:, rows].mean(axis=1).tolist()


def _cost_bounds(game: Game, people: Population) -> np.ndarray:
    """The (2, n) least and most that each row may pay, whatever its true distance.

    Whoever gets in pays at least the lower bound, and nobody pays more than their type does from
    any distance up to the one that was found.
    """
    response = game.respond(people)
    least, most = np.array([response.cost, response.cost])
    distance = np.where(game.accepted, 0.0, game.ways_in.cost)
    for index, agent in enumerate(people.agents):
        if len(rows := np.flatnonzero(~response.certified[:, index])):
            bound = response.lower_bound[rows, index]
            least[rows, index] = np.where(response.accepted[rows, index], bound, 0.0)
            furthest = moves_within(agent)[0] * (1 - OPTIMALITY_GAP)
            grid = np.linspace(-furthest, furthest, _DISTANCES)
            so_far = np.maximum.accumulate(spending(agent, grid).spend)
            at_most = so_far[np.searchsorted(grid[:-1], distance[rows])] * (bound < furthest)
            most[rows, index] = np.maximum(most[rows, index], at_most)
    return np.array([least, most]) @ np.array(people.shares, float)
