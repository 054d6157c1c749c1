"""The table of options: what could be deployed, each judged on the same rows by the same aim."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import jax
import numpy as np

from prosf_jax.evaluation.outcomes import Outcomes, without_moves
from prosf_jax.learning.cutoff import is_safe
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import OptionKind
from prosf_jax.report.records import Interval, Option, Portfolio
from prosf_jax.response import SpotChecks
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.game import Game
from prosf_jax.stress.rates import Z_95
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool

_NEAR_TARGET = 0.02  # How far from an approval rate an option may be, beyond sampling error.


class Decisions(NamedTuple):
    """What becomes of some rows under one option.

    Attributes:
        name: Short, and the same in every table.
        description: For a sentence.
        static: If nobody games.
        by_reach: After gaming, at each reach.
        doubts: About each of those.
        cutoff: In the model's own units, if there is a model.
    """

    name: str
    description: Note
    static: Outcomes
    by_reach: list[Outcomes]
    doubts: list[Doubt]
    cutoff: float | None = None

    @staticmethod
    def of(
        name: str,
        description: Note,
        game: Game,
        people: ApplicantPool,
        checks: SpotChecks | None = None,
    ) -> "Decisions":
        populations = list(map(people.at, people.assumptions.reaches))
        by_reach = [game.decisions(population, checks) for population in populations]
        doubts = [Doubt.of(game, population, checks) for population in populations]
        cutoff = game.model.cutoff.shown_value
        return Decisions(name, description, game.standing_still(), by_reach, doubts, cutoff)

    def take(self, rows: np.ndarray) -> "Decisions":
        by_row = self.static, self.by_reach, self.doubts
        static, by_reach, doubts = jax.tree.map(lambda array: array[rows], by_row)
        return self._replace(static=static, by_reach=by_reach, doubts=doubts)


class _Standing(NamedTuple):
    """An option's `portfolio`; the `loss` that ranks it, with each row's part and its bounds."""

    portfolio: Portfolio
    loss: float
    by_row: np.ndarray
    least: float
    most: float


class OptionTable(NamedTuple):
    """How options are compared: by an aim, on rows with these labels, so many `independent`."""

    aim: DecisionAim
    reaches: tuple[float, ...]
    favourable: np.ndarray
    independent: int

    def compare(self, candidates: list[Decisions]) -> list[Option]:
        """A line for each of these, the first being the incumbent, and for the constants."""
        constants = self._constants()
        candidates = [*candidates, *constants]
        names = [candidate.name for candidate in candidates]
        static = [self._standing([candidate.static]) for candidate in candidates]
        gamed = [self._standing(candidate.by_reach, candidate.doubts) for candidate in candidates]
        constant = min(gamed[-len(constants) :], key=lambda standing: standing.loss)
        safe = [self._is_safe(candidate.static) for candidate in candidates]
        eligible = [ok and self._is_on_target(s) for ok, s in zip(safe, gamed, strict=True)]
        options = []
        for index, candidate in enumerate(candidates):
            after = self._against_best_other(index, names, gamed, eligible)
            is_clear = bool(after["interval"] and after["interval"][1] < 0)
            unproved = self._is_unproved(index, gamed, safe)
            by_reach = [
                self._standing([outcomes], [doubt]).portfolio | {"reach": reach}
                for reach, outcomes, doubt in zip(
                    self.reaches, candidate.by_reach, candidate.doubts, strict=True
                )
            ]
            option = Option(
                name=candidate.name,
                description=candidate.description,
                cutoff=candidate.cutoff,
                static=self._against_best_other(index, names, static, [True] * len(names)),
                gamed=after,
                by_reach=by_reach,
                safe=safe[index],
                eligible=eligible[index],
                recommended=eligible[index] and is_clear and not unproved,
                unproved=unproved,
                against_incumbent=self._interval(gamed[index], gamed[0]),
                against_constant=self._interval(gamed[index], constant),
            )
            options.append(option)
        return options

    def _constants(self) -> list[Decisions]:
        def constant(name: str, description: Note, chance: float) -> Decisions:
            outcomes = without_moves(np.full(len(self.favourable), chance))
            doubts = [Doubt.none(len(self.favourable))] * len(self.reaches)
            return Decisions(name, description, outcomes, [outcomes] * len(self.reaches), doubts)

        if (rate := self.aim.approval_rate) is not None:
            return [constant("at random", OptionKind.AT_RANDOM(rate=rate), rate)]
        approve_all = constant("approve all", OptionKind.APPROVE_ALL(), 1.0)
        return [approve_all, constant("reject all", OptionKind.REJECT_ALL(), 0.0)]

    def _is_safe(self, static: Outcomes) -> bool:
        weight = self.aim.safety_weights(self.favourable)
        return bool(
            is_safe(np.array([0.5]), np.asarray(static.accepted), self.favourable, weight)[0]
        )

    def _standing(self, by_reach: list[Outcomes], doubts: Sequence[Doubt] = ()) -> _Standing:
        """With these reaches equally likely."""
        chances = [(outcomes.accepted, *outcomes.errors(self.favourable)) for outcomes in by_reach]
        accepted, wrongly_accepted, wrongly_rejected = np.mean(chances, axis=0)
        costs = self.aim.prices[0] * wrongly_accepted + self.aim.prices[1] * wrongly_rejected
        approved = float(accepted.mean())
        bad = float(wrongly_accepted.mean() / approved) if approved else None
        portfolio = Portfolio(approval_rate=approved, bad_rate=bad, cost=float(costs.mean()))
        if any(doubt.matters for doubt in doubts):
            portfolio["bounds"] = self._bounds(portfolio, Doubt(*np.mean(doubts, axis=0)))
        bounds = portfolio.get("bounds", {})
        if self.aim.approval_rate is None:
            cost = portfolio["cost"]
            return _Standing(portfolio, cost, costs, *bounds.get("cost", [cost, cost]))
        if bad is None:
            return _Standing(portfolio, np.inf, 0 * costs, np.inf, np.inf)
        by_row = (wrongly_accepted - bad * accepted) / approved  # The delta method.
        return _Standing(portfolio, bad, by_row, *bounds.get("bad_rate", [bad, bad]))

    def _bounds(self, found: Portfolio, doubt: Doubt) -> dict[str, Interval]:
        good = self.favourable
        approved_bad = found["approval_rate"] * (found["bad_rate"] or 0.0)
        fewest_bad, most_bad = doubt.on_mean(approved_bad, 1 * ~good, len(good), 1.0)
        approved_good = found["approval_rate"] - approved_bad
        fewest_good, most_good = doubt.on_mean(approved_good, 1 * good, len(good), 1.0)
        prices = np.where(good, -self.aim.prices[1], self.aim.prices[0])
        return {
            "approval_rate": doubt.on_share(found["approval_rate"], np.ones(len(good))),
            "bad_rate": [
                fewest_bad / (fewest_bad + most_good or 1.0),
                most_bad / (most_bad + fewest_good or 1.0),
            ],
            "cost": doubt.on_mean(found["cost"], prices, len(good), max(self.aim.prices)),
        }

    def _is_on_target(self, standing: _Standing, approved: float | None = None) -> bool:
        """As it was found, or if it `approved` this share."""
        if (rate := self.aim.approval_rate) is None:
            return True
        allowed = _NEAR_TARGET + Z_95 * np.sqrt(rate * (1 - rate) / self.independent)
        approved = standing.portfolio["approval_rate"] if approved is None else approved
        return bool(abs(approved - rate) <= allowed and standing.loss < np.inf)

    def _is_unproved(self, index: int, standings: list[_Standing], safe: list[bool]) -> bool:
        """Whether moves that were not found could put it off target, or another option ahead."""

        def approvals(standing: _Standing) -> Interval:
            found = standing.portfolio["approval_rate"]
            return standing.portfolio.get("bounds", {}).get("approval_rate", [found, found])

        def could_be_ahead(rival: _Standing) -> bool:
            fewest, most = approvals(rival)
            nearest = min(max(self.aim.approval_rate or 0.0, fewest), most)
            is_ahead = self._is_on_target(rival) and rival.loss < standing.loss
            may_be = self._is_on_target(rival, nearest) and rival.least < standing.most - 1e-9
            return may_be and not is_ahead

        standing = standings[index]
        rivals = (rival for rival in compress(standings, safe) if rival is not standing)
        ends = {self._is_on_target(standing, end) for end in approvals(standing)}
        return len(ends) > 1 or any(map(could_be_ahead, rivals))

    def _against_best_other(
        self, index: int, names: list[str], standings: list[_Standing], eligible: list[bool]
    ) -> Portfolio:
        others = [other for other in range(len(names)) if other != index]
        rival = min(others, key=lambda other: (not eligible[other], standings[other].loss))
        interval = self._interval(standings[index], standings[rival])
        difference = standings[index].loss - standings[rival].loss if interval else None
        portfolio = standings[index].portfolio
        return portfolio | {"against": names[rival], "difference": difference, "interval": interval}

    def _interval(self, standing: _Standing, other: _Standing) -> Interval | None:
        """The 95% interval of the difference, paired by row, and widened by what is unproved."""
        if np.isinf([standing.loss, other.loss]).any():
            return None
        spread = np.std(standing.by_row - other.by_row)
        margin = Z_95 * spread / np.sqrt(max(self.independent - 1, 1))
        return [
            float(standing.least - other.most - margin),
            float(standing.most - other.least + margin),
        ]
