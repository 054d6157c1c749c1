"""What a search has left unproved, as limits on each figure that depends on it."""

from typing import NamedTuple

import numpy as np

from prosf_jax.agents import Population
from prosf_jax.agents.at_risk import at_risk
from prosf_jax.report.records import Interval, Rates
from prosf_jax.response.effort.spending import ends_accepted, is_gapless, spending
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.response.solver import OPTIMALITY_GAP
from prosf_jax.stress.game import Checking, Game

_DISTANCES = 1024  # At which the most that anyone spends is looked for.


class Doubt(NamedTuple):
    """How much `more` or `less` each row's chance of acceptance may be than it was found to be."""

    more: np.ndarray
    less: np.ndarray

    @staticmethod
    def none(count: int) -> "Doubt":
        return Doubt(*np.zeros((2, count)))

    @staticmethod
    def of(game: Game, people: Population, checks: Checking | None = None) -> "Doubt":
        """Usually a row's decision follows from its distance, so that a cheaper move can only help.

        Otherwise it may go either way, unless the move itself is proved.
        """
        shares = np.array(people.shares, float)
        has_choice = checks is not None and bool(game.model.actions.encoder.book.improving)
        if game.secret or has_choice:
            searched = [game, game.honest] if has_choice else [game]
            if all(each.respond(people).certified.all() for each in searched):
                return Doubt.none(len(game.accepted))
            response = game.respond(people, checks)
            unproved = np.asarray(~response.certified & (response.lower_bound < travels_of(people)))
            accepted = np.asarray(response.accepted)
            return Doubt((unproved & ~accepted) @ shares, (unproved & accepted) @ shares)
        ways = game.ways_in
        least = (ways.bound / (1 - OPTIMALITY_GAP)).clip(1e-30)
        rows = np.flatnonzero(~game.accepted & (least < ways.cost))
        doubt = Doubt.none(len(least))
        for share, agent in zip(shares, people.agents, strict=True) if len(rows) else ():
            agent = at_risk(agent, *checks) if checks else agent
            enters = ends_accepted(agent, ways.cost[rows])
            if is_gapless(agent):
                doubt.more[rows] += share * (ends_accepted(agent, least[rows]) & ~enters)
            else:
                doubt.more[rows] += share * (
                    (least[rows] < travels_of(Population([(1.0, agent)]))) & ~enters
                )
                doubt.less[rows] += share * enters
        return doubt

    @property
    def rows(self) -> np.ndarray:
        """Those whose decision is not proved."""
        return self.more + self.less > 0

    def on_mean(self, found: float, gain: np.ndarray, count: int) -> Interval:
        """Of a sum over `count`, to which accepting each row adds its `gain`."""
        changes = np.stack([gain * self.more, -gain * self.less])
        ends = changes.min(axis=0).sum(), changes.max(axis=0).sum()
        return [max(float(found + end / max(count, 1)), 0.0) for end in ends]

    def on_share(self, found: float, members: np.ndarray, sign: int = 1) -> Interval:
        """Of the share of these rows that is accepted, or with a `sign` of -1, rejected."""
        return [min(end, 1.0) for end in self.on_mean(found, sign * members, members.sum())]

    def on_rates(self, found: Rates, good: np.ndarray) -> dict[str, Interval]:
        return {
            "accuracy": self.on_mean(found["accuracy"], np.where(good, 1, -1), len(good)),
            "false_acceptance_rate": self.on_share(found["false_acceptance_rate"], ~good),
            "false_rejection_rate": self.on_share(found["false_rejection_rate"], good, -1),
        }


def cost_paid(game: Game, people: Population) -> np.ndarray:
    """The (2, n) least and most that each row may pay, whatever its true distance.

    Whoever gets in pays at least the lower bound, and nobody pays more than their type does from
    any distance up to the one that was found.
    """
    response = game.respond(people)
    least, most = np.array([response.cost, response.cost])
    distance = np.where(game.accepted, 0.0, game.ways_in.cost)
    for index, (agent, travel) in enumerate(zip(people.agents, travels_of(people), strict=True)):
        if len(rows := np.flatnonzero(~response.certified[:, index])):
            bound = response.lower_bound[rows, index]
            least[rows, index] = np.where(response.accepted[rows, index], bound, 0.0)
            grid = np.linspace(-1, 1, _DISTANCES) * travel * (1 - OPTIMALITY_GAP)
            so_far = np.maximum.accumulate(spending(agent, grid).spend)
            at_most = so_far[np.searchsorted(grid[:-1], distance[rows])] * (bound < travel)
            most[rows, index] = np.maximum(most[rows, index], at_most)
    return np.array([least, most]) @ np.array(people.shares, float)
