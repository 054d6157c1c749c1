"""The table of options: what could be deployed, each judged on the same rows by the same aim."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prosf_jax.agents import Population
from prosf_jax.data.aim import DecisionAim
from prosf_jax.stress.encoded import EncodedModel

Z_95 = 1.959964
_MOST_VERIFIED, _LEAST_EFFORT = 3, 0.05
_NEAR_TARGET = 0.02  # How far from an approval rate an option may be, beyond sampling error.


class Option(NamedTuple):
    """Something to deploy, and what becomes of the judged rows.

    Attributes:
        name: Short, and the same in every table.
        description: For a sentence.
        static: Each row's chance of approval if nobody games.
        gamed: The same after gaming, with a column for each reach.
        cutoff: In the model's own units, if there is a model.
    """

    name: str
    description: str
    static: np.ndarray
    gamed: np.ndarray
    cutoff: float | None = None


class Judging(NamedTuple):
    """How options are compared.

    Attributes:
        aim: What cutoffs are chosen for, and options ranked by.
        people: Who applies, at every reach in turn.
        reaches: Those reaches.
        favourable: The label of each row of the encoded models.
        tuning: The rows that cutoffs are chosen on.
        judged: The rows that options are judged on.
        independent: How many of those are independent.
    """

    aim: DecisionAim
    people: Population
    reaches: Sequence[float]
    favourable: np.ndarray
    tuning: np.ndarray
    judged: np.ndarray
    independent: int

    def cut(self, encoded: EncodedModel) -> float:
        """The shift of the cutoff that best serves the aim on the tuning rows."""
        rows = self.tuning[:: 1 + len(self.tuning) // encoded.most_to_tune]
        own = encoded.take(rows)
        cut = self.aim.cut(own.reachable(self.people), own.margin, self.favourable[rows])
        return float(np.ceil(cut)) if encoded.has_whole_points else cut

    def option(self, name: str, description: str, judged: EncodedModel) -> Option:
        """From a model of the judged rows."""
        accepted = judged.decisions(self.people) * np.array(self.people.shares)
        by_reach = accepted.reshape(len(accepted), len(self.reaches), -1).sum(axis=2)
        gamed, static = (by_reach * len(self.reaches)).clip(0, 1), judged.accepted.astype(float)
        return Option(name, description, static, gamed, float(judged.cutoff.value))

    def tuned(self, encoded: EncodedModel) -> EncodedModel:
        """Of the judged rows, at the best cutoff. A model that gives only decisions has one."""
        judged = encoded.take(self.judged)
        return judged.shifted(self.cut(encoded)) if encoded.is_graded else judged

    def verified(
        self, encoded: EncodedModel, features: list[dict[str, Any]], called: str
    ) -> list[Option]:
        """One for each of the most gamed of these `features`, at its own best cutoff."""
        gamed = [own["column"] for own in features if own["effort"] >= _LEAST_EFFORT]
        return [
            self.option(
                f"verify {name}",
                f"{called} with {name} verified",
                self.tuned(encoded.verifying(name)),
            )
            for name in gamed[:_MOST_VERIFIED]
        ]

    def constants(self) -> list[Option]:
        """What takes no model at all."""
        rate, count = self.aim.approval_rate, len(self.judged)
        rules = [
            ("approve all", "approving everyone", 1.0),
            ("reject all", "rejecting everyone", 0),
        ]
        if rate is not None:
            rules = [("at random", f"approving {rate:.0%} at random", rate)]
        return [
            Option(name, words, np.full(count, chance), np.full((count, len(self.reaches)), chance))
            for name, words, chance in rules
        ]

    def table(self, options: list[Option]) -> list[dict[str, Any]]:
        """A line for each of these options and for the constants, as the manual describes."""
        options = [*options, *self.constants()]
        static, gamed = (
            [self._figures(own.static) for own in options],
            [self._figures(own.gamed.mean(axis=1)) for own in options],
        )
        constant = min(gamed[-len(self.constants()) :], key=lambda own: own.loss)
        safe = [not own.loss > constant.loss + 1e-9 or self._rejects_all(own) for own in static]
        eligible = [fit and self._on_target(own) for fit, own in zip(safe, gamed, strict=True)]
        lines: list[dict[str, Any]] = [
            {
                "name": own.name,
                "description": own.description,
                "cutoff": own.cutoff,
                "static": self._compared(i, options, static, [True] * len(options)),
                "gamed": self._compared(i, options, gamed, eligible),
                "by_reach": [
                    {"reach": reach} | self._figures(chance).shown
                    for reach, chance in zip(self.reaches, own.gamed.T, strict=True)
                ],
                "safe": safe[i],
                "eligible": eligible[i],
            }
            for i, own in enumerate(options)
        ]
        for line, own in zip(lines, gamed, strict=True):
            ends = line["gamed"]["interval"]
            line["recommended"] = bool(line["eligible"] and ends and ends[1] < 0)
            line["against_incumbent"] = self._interval(own, gamed[0])
            line["against_constant"] = self._interval(own, constant)
        return lines

    def _figures(self, accepted: np.ndarray) -> "_Figures":
        good = self.favourable[self.judged]
        approved, costs = float(accepted.mean()), self.aim.costs(accepted, good)
        bad = float(accepted @ ~good / accepted.sum()) if approved else None
        shown = {"approval_rate": approved, "bad_rate": bad, "cost": float(costs.mean())}
        if self.aim.approval_rate is None:
            return _Figures(shown, float(costs.mean()), costs)
        if bad is None:
            return _Figures(shown, np.inf, 0 * costs)
        return _Figures(shown, bad, accepted * (~good - bad) / approved)  # The delta method.

    def _rejects_all(self, figures: "_Figures") -> bool:
        return self.aim.approval_rate is not None and np.isinf(figures.loss)

    def _on_target(self, figures: "_Figures") -> bool:
        if (rate := self.aim.approval_rate) is None:
            return True
        allowed = _NEAR_TARGET + Z_95 * np.sqrt(rate * (1 - rate) / self.independent)
        return bool(abs(figures.shown["approval_rate"] - rate) <= allowed and figures.loss < np.inf)

    def _compared(
        self, index: int, options: list[Option], figures: list["_Figures"], eligible: list[bool]
    ) -> dict[str, Any]:
        own, others = figures[index], [i for i in range(len(options)) if i != index]
        rival = min(others, key=lambda i: (not eligible[i], figures[i].loss))
        ends = self._interval(own, figures[rival])
        difference = own.loss - figures[rival].loss if ends else None
        return own.shown | {
            "against": options[rival].name,
            "difference": difference,
            "interval": ends,
        }

    def _interval(self, own: "_Figures", other: "_Figures") -> list[float] | None:
        """The 95% interval of the difference, paired by row."""
        if np.isinf([own.loss, other.loss]).any():
            return None
        margin = Z_95 * np.std(own.by_row - other.by_row) / np.sqrt(max(self.independent - 1, 1))
        return [float(own.loss - other.loss + side * margin) for side in (-1, 1)]


class _Figures(NamedTuple):
    """What is `shown` of an option; the `loss` that ranks it; and each row's part in that."""

    shown: dict[str, Any]
    loss: float
    by_row: np.ndarray
