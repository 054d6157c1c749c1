"""The table of options: what could be deployed, each judged on the same rows by the same aim."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from operator import and_
from typing import NamedTuple

import numpy as np

from prosf_jax.evaluation.outcomes import Outcomes, without_moves
from prosf_jax.learning.cutoff import is_safe
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import OptionKind
from prosf_jax.report.records import Interval, Option, Portfolio
from prosf_jax.stress.decisions import Decisions, saved_models, saved_paths
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.rates import Z_95
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.model import TabularModel

_NEAR_TARGET = 0.02  # How far from an approval rate an option may be, beyond sampling error.


class _Standing(NamedTuple):
    """An option's `portfolio`; the `loss` that ranks it, with each row's part and its bounds."""

    portfolio: Portfolio
    loss: float
    by_row: np.ndarray
    least: float
    most: float


class OptionTable(NamedTuple):
    """How options are compared: by an aim, on these rows, of which so many are `independent`.

    If any columns are `leaks`, none is the best.
    """

    aim: DecisionAim
    reaches: tuple[float, ...]
    truth: Truth
    independent: int
    leaks: Collection[str] = ()

    def with_models(
        self, candidates: list[Decisions], folder: str
    ) -> tuple[list[Option], dict[str, TabularModel]]:
        """The lines of `compare`, and the models that they name, by their paths."""
        paths = saved_paths(candidates, folder)
        return self.compare(candidates, paths), saved_models(candidates, paths, self.leaks)

    def compare(self, candidates: list[Decisions], paths: Mapping[str, str]) -> list[Option]:
        """A line for each of these, the first being the incumbent, and for the constants."""
        constants = self._constants()
        candidates = [*candidates, *constants]
        names = [candidate.name for candidate in candidates]
        static = [self._standing([c.static], c.running_cost) for c in candidates]
        gamed = [self._standing(c.by_reach, c.running_cost, c.doubts) for c in candidates]
        constant = min(gamed[-len(constants) :], key=lambda standing: standing.loss)
        safe = [self._is_safe(candidate.static) for candidate in candidates]
        weighed = [self._is_weighed(candidate, "defended" in names) for candidate in candidates]
        allowed = list(map(and_, safe, weighed))
        eligible = [ok and self._is_on_target(s) for ok, s in zip(allowed, gamed, strict=True)]
        contenders = [i for i, c in enumerate(candidates) if eligible[i] or c.cutoff is None]
        # A constant wins a tie.
        contenders.sort(key=lambda i: (round(gamed[i].loss, 9), candidates[i].cutoff is not None))
        best = contenders[0]
        unchecked = next(gamed[i] for i in contenders if not candidates[i].checked)
        options = []
        for index, candidate in enumerate(candidates):
            rivals = [
                ok and not candidate.is_same(c) for ok, c in zip(eligible, candidates, strict=True)
            ]
            after = self._against_best_other(index, names, gamed, rivals)
            is_clear = bool(after["interval"] and after["interval"][1] < 0)
            unproved = self._is_unproved(index, gamed, allowed)
            against_best = self._interval(gamed[index], gamed[best])
            is_close = against_best is not None and against_best[0] <= 0
            is_best = index == best and not self.leaks
            is_rival = index in contenders and not candidate.is_same(candidates[best])
            option = Option(
                name=candidate.name,
                description=candidate.description,
                cutoff=candidate.cutoff,
                path=paths.get(candidate.name),
                static=self._against_best_other(index, names, static, [True] * len(names)),
                gamed=after,
                by_reach=self._by_reach(candidate),
                safe=safe[index],
                eligible=eligible[index],
                best=is_best,
                tied=is_rival and is_close and not self.leaks,
                recommended=is_best and eligible[index] and is_clear and not unproved,
                unproved=unproved,
                verify=candidate.checked,
                verify_cost=candidate.price,
                break_even=self._break_even(candidate, gamed[index], unchecked),
                against_incumbent=self._interval(gamed[index], gamed[0]),
                against_constant=self._interval(gamed[index], constant),
            )
            options.append(option)
        return options

    def _by_reach(self, candidate: Decisions) -> list[Portfolio]:
        at_each = zip(self.reaches, candidate.by_reach, candidate.doubts, strict=True)
        return [
            self._standing([outcomes], candidate.running_cost, [doubt]).portfolio | {"reach": reach}
            for reach, outcomes, doubt in at_each
        ]

    def _is_weighed(self, candidate: Decisions, has_new_models: bool) -> bool:
        """Whether what its checks cost counts against it. A bad rate leaves out any price.

        Checks that the incumbent has already need no price, unless some rival does without them.
        """
        price = candidate.price if has_new_models else candidate.verification.price
        return price == 0 or (price is not None and self.aim.approval_rate is None)

    def _break_even(self, option: Decisions, found: _Standing, rival: _Standing) -> float | None:
        """The price of one check at which it would tie with the best option that needs none."""
        if not option.checked or self.aim.approval_rate is not None:
            return None
        _, share, price = option.verification
        paid = option.overhead + (price or 0.0)
        return max((rival.loss - found.loss) / (share or 1.0) + paid, 0.0)

    @property
    def _favourable(self) -> np.ndarray:
        return self.truth.favourable

    def _constants(self) -> list[Decisions]:
        def constant(name: str, description: Note, chance: float) -> Decisions:
            outcomes = without_moves(np.full(len(self._favourable), chance))
            doubts = [Doubt.none(len(self._favourable))] * len(self.reaches)
            return Decisions(name, description, outcomes, [outcomes] * len(self.reaches), doubts)

        if (rate := self.aim.approval_rate) is not None:
            return [constant("at random", OptionKind.AT_RANDOM(rate=rate), rate)]
        approve_all = constant("approve all", OptionKind.APPROVE_ALL(), 1.0)
        return [approve_all, constant("reject all", OptionKind.REJECT_ALL(), 0.0)]

    def _is_safe(self, static: Outcomes) -> bool:
        weight = self.aim.safety_weights(self._favourable, self.truth.amounts)
        return bool(
            is_safe(np.array([0.5]), np.asarray(static.accepted), self._favourable, weight)[0]
        )

    def _standing(
        self, by_reach: list[Outcomes], running_cost: float, doubts: Sequence[Doubt] = ()
    ) -> _Standing:
        """With these reaches equally likely."""
        good, amounts = self._favourable, self.truth.amounts
        chances = [
            (outcomes.accepted, outcomes.errors(good)[0], self.aim.costs(outcomes, good, amounts))
            for outcomes in by_reach
        ]
        accepted, wrongly_accepted, costs = np.mean(chances, axis=0)
        costs = costs + running_cost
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
        good = self._favourable
        approved_bad = found["approval_rate"] * (found["bad_rate"] or 0.0)
        fewest_bad, most_bad = doubt.on_mean(approved_bad, 1 * ~good, len(good), 1.0)
        approved_good = found["approval_rate"] - approved_bad
        fewest_good, most_good = doubt.on_mean(approved_good, 1 * good, len(good), 1.0)
        return {
            "approval_rate": doubt.on_share(found["approval_rate"], np.ones(len(good))),
            "bad_rate": [
                fewest_bad / (fewest_bad + most_good or 1.0),
                most_bad / (most_bad + fewest_good or 1.0),
            ],
            "cost": doubt.on_cost(found["cost"], self.aim, self.truth),
        }

    def _is_on_target(self, standing: _Standing, approved: float | None = None) -> bool:
        """As it was found, or if it `approved` this share."""
        if (rate := self.aim.approval_rate) is None:
            return True
        allowed = _NEAR_TARGET + Z_95 * np.sqrt(rate * (1 - rate) / self.independent)
        approved = standing.portfolio["approval_rate"] if approved is None else approved
        return bool(abs(approved - rate) <= allowed and standing.loss < np.inf)

    def _is_unproved(self, index: int, standings: list[_Standing], allowed: list[bool]) -> bool:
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
        rivals = (rival for rival in compress(standings, allowed) if rival is not standing)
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
