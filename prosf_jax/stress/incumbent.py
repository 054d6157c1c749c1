"""What can be done about a model in use without training another."""

from dataclasses import dataclass, replace
from functools import cached_property

from prosf_jax.learning.splitting import sample_rows
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import SECRET_WORDS, OptionKind
from prosf_jax.report.summaries import Audit
from prosf_jax.stress.examination import usual_limit
from prosf_jax.stress.game import Checking, Game
from prosf_jax.stress.levers import Levers, secrecy
from prosf_jax.stress.options import Decisions
from prosf_jax.stress.tuning import best_threshold
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool

_MOST_VERIFIED, _LEAST_EFFORT = 3, 0.05


@dataclass(frozen=True, eq=False)
class Incumbent:
    """Cutoffs and rates are chosen on the rows of `tuning`. The labels of `game` choose nothing.

    Attributes:
        game: The model on the rows that it is examined on.
        tuning: The same on other rows. None if there are too few for options.
        subject: What it is called in a sentence.
        limit: On the false acceptance rate, if one is given.
    """

    game: Game
    tuning: Game | None
    subject: Note
    people: ApplicantPool
    aim: DecisionAim
    levers: Levers
    limit: float | None = None

    @cached_property
    def _hidden(self) -> dict[str, Game]:
        return self.levers.hidden(self.game)

    def with_levers(self, audit: Audit) -> Audit:
        mixed = self.people.population()
        checks = self.levers.spot_checks(self.game, mixed, audit.limit)
        if checks is not None and self.levers.check_rate is None and self.tuning is not None:
            limit = usual_limit(self.tuning) if self.limit is None else self.limit
            tuning = self.tuning.take(sample_rows(len(self.tuning.favourable), audit.rows))
            checks["rate"] = (self.levers.spot_checks(tuning, mixed, limit) or checks)["rate"]
        games = [self.game, *self._hidden.values()] if self._hidden else []
        return replace(audit, checks=checks, secrecy=[secrecy(game, mixed) for game in games])

    def tuned(self, game: Game, verified: tuple[str, ...] = ()) -> Game:
        """`game` at the best cutoff. A model that gives only decisions has just the one."""
        assert self.tuning is not None
        mixed = self.people.population()
        game = game.searched_for(self.people.at_greatest_reach())
        if not self.game.model.is_graded:
            return game.verifying(verified)
        threshold = best_threshold(self.tuning.verifying(verified), mixed, self.aim)
        return game.verifying(verified).at_threshold(threshold)

    def as_it_is(self) -> Decisions:
        return Decisions.of(
            "incumbent", OptionKind.INCUMBENT(subject=self.subject), self.game, self.people
        )

    def shifted(self, tuned: Game) -> Decisions:
        return Decisions.of("shifted", OptionKind.SHIFTED(subject=self.subject), tuned, self.people)

    def verified(self, judged: Game, audit: Audit) -> list[Decisions]:
        """One for each of the most gamed columns, on the rows of `judged`."""
        gamed = [line["column"] for line in audit.features if line["effort"] >= _LEAST_EFFORT]
        improving = self.game.model.actions.encoder.book.improving
        gamed = [name for name in gamed if name not in improving]  # A real change passes a check.
        candidates = []
        for name in gamed[:_MOST_VERIFIED]:
            words = OptionKind.VERIFY(subject=self.subject, column=name)
            game = self.tuned(judged, (name,))
            candidates.append(Decisions.of(f"verify {name}", words, game, self.people))
        return candidates

    def under_levers(self, audit: Audit) -> list[Decisions]:
        """At its own cutoff."""
        candidates = []
        if audit.checks and (rate := audit.checks["rate"]):
            words = OptionKind.CHECKS(subject=self.subject, percent=100 * rate)
            checks = Checking(rate, audit.checks["penalty"])
            candidates.append(Decisions.of("checks", words, self.game, self.people, checks))
        for name, game in self._hidden.items():
            words = OptionKind.SECRET(subject=self.subject, secret=SECRET_WORDS[name])
            candidates.append(Decisions.of(f"secret {name}", words, game, self.people))
        return candidates
