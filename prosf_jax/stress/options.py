"""The table of options: what could be deployed, each judged on the same rows by the same aim."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prosf_jax.agents import Population
from prosf_jax.stress.encoded import Checking, EncodedModel
from prosf_jax.stress.responses import Fates
from prosf_jax.tabular.aim import DecisionAim

Z_95 = 1.959964
_MOST_VERIFIED, _LEAST_EFFORT = 3, 0.05
_MOST_RELABELLED = 2048  # Rows on which cutoffs are tried one by one.
_NEAR_TARGET = 0.02  # How far from an approval rate an option may be, beyond sampling error.


class Option(NamedTuple):
    """Something to deploy, and what becomes of the judged rows.

    Attributes:
        name: Short, and the same in every table.
        description: For a sentence.
        static: If nobody games.
        by_reach: After gaming, at each reach.
        cutoff: In the model's own units, if there is a model.
    """

    name: str
    description: str
    static: Fates
    by_reach: list[Fates]
    cutoff: float | None = None

    @property
    def gamed(self) -> Fates:
        return Fates(*np.mean(self.by_reach, axis=0))

    def take(self, rows: np.ndarray) -> "Option":
        static, *by_reach = (
            Fates(*(a[rows] for a in own)) for own in (self.static, *self.by_reach)
        )
        return self._replace(static=static, by_reach=by_reach)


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
        if encoded.outcome is not None and self.aim.approval_rate is None:
            # That took every move for gaming. Where some are real, a nearer cutoff may do better.
            few = rows[:: 1 + len(rows) // _MOST_RELABELLED]

            def cost(trial: float) -> float:
                fates = encoded.take(few).shifted(trial).fates(self.people, self.favourable[few])
                return float(self._costs(fates.averaged(self.people.shares)).mean())

            cut = min(np.linspace(cut, 0, 6).tolist(), key=cost)
        return float(np.ceil(cut)) if encoded.has_whole_points else cut

    def option(
        self, name: str, description: str, judged: EncodedModel, checks: Checking | None = None
    ) -> Option:
        """From a model of the judged rows."""
        good = self.favourable[self.judged]
        fates, count = judged.fates(self.people, good, checks), len(self.reaches)
        shares = np.array(self.people.shares) * count
        reach_of_type = np.arange(len(shares)) * count // len(shares)
        by_reach = [fates.averaged(shares * (reach_of_type == own)) for own in range(count)]
        static = Fates.of(judged.accepted, good)
        return Option(name, description, static, by_reach, float(judged.cutoff.value))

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
        good = self.favourable[self.judged]
        fates = [Fates.of(np.full(count, chance), good) for _, _, chance in rules]
        return [
            Option(name, words, own, [own] * len(self.reaches))
            for (name, words, _), own in zip(rules, fates, strict=True)
        ]

    def table(self, options: list[Option]) -> list[dict[str, Any]]:
        """A line for each of these options and for the constants, as the manual describes."""
        options = [*options, *self.constants()]
        static, gamed = (
            [self._figures(own.static) for own in options],
            [self._figures(own.gamed) for own in options],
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
                    {"reach": reach} | self._figures(fates).shown
                    for reach, fates in zip(self.reaches, own.by_reach, strict=True)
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

    def _costs(self, fates: Fates) -> np.ndarray:
        return np.dot(self.aim.prices, fates[1:])

    def _figures(self, fates: Fates) -> "_Figures":
        approved, costs = float(fates.accepted.mean()), self._costs(fates)
        bad = float(fates.wrongly_accepted.mean() / approved) if approved else None
        shown = {"approval_rate": approved, "bad_rate": bad, "cost": float(costs.mean())}
        if self.aim.approval_rate is None:
            return _Figures(shown, float(costs.mean()), costs)
        if bad is None:
            return _Figures(shown, np.inf, 0 * costs)
        # By the delta method.
        return _Figures(shown, bad, (fates.wrongly_accepted - bad * fates.accepted) / approved)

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
