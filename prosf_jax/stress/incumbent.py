"""What can be done about a model in use without training another."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prosf_jax.learning.splitting import sample_rows
from prosf_jax.report.note import Note
from prosf_jax.report.recommendation import SECRET_WORDS, OptionKind
from prosf_jax.report.summaries import Audit
from prosf_jax.response import SpotChecks
from prosf_jax.stress.decisions import Decisions, as_saved
from prosf_jax.stress.examination import usual_limit
from prosf_jax.stress.game import Game
from prosf_jax.stress.levers import Levers, secrecy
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
        leaks: Columns that are not worth verifying, since they should not be scored at all.
    """

    game: Game
    tuning: Game | None
    subject: Note
    people: ApplicantPool
    aim: DecisionAim
    levers: Levers
    limit: float | None = None
    leaks: Collection[str] = ()

    @cached_property
    def _hidden(self) -> dict[str, Game]:
        """The game with each thing kept secret by itself."""
        secrets = self.levers.secret.items()
        return {name: self.game.keeping_secret(name, amount) for name, amount in secrets}

    @cached_property
    def _published(self) -> Game:
        return self.game.for_levers()

    def with_levers(self, audit: Audit) -> Audit:
        mixed = self.people.population()
        checks = self.levers.spot_checks(self._published, mixed, audit.limit)
        if checks is not None and self.levers.check_rate is None and self.tuning is not None:
            limit = usual_limit(self.tuning) if self.limit is None else self.limit
            tuning = self.tuning.take(sample_rows(len(self.tuning.favourable), audit.rows))
            checks["rate"] = self.levers.least_rate(tuning, mixed, limit)
        games = [self._published, *self._hidden.values()] if self._hidden else []
        return replace(audit, checks=checks, secrecy=[secrecy(game, mixed) for game in games])

    def options(
        self, audit: Audit, rows: np.ndarray | None = None, shifted: Game | None = None
    ) -> list[Decisions]:
        """On these `rows` of its game. `shifted` is that game at its best cutoff, if known."""
        assert self.tuning is not None
        judged = self.game if rows is None else self.game.take(rows)
        saved = as_saved(self.tuning, self.aim, self.people)
        subject = self.subject

        def at_its_cutoff(
            name: str, words: Note, game: Game, checks: SpotChecks | None = None
        ) -> Decisions:
            decisions = Decisions.of(name, words, game, self.people, saved, checks)
            return decisions if rows is None else decisions.take(rows)

        as_it_is = OptionKind.UNAIDED if saved and saved.levers else OptionKind.INCUMBENT
        options = [at_its_cutoff("incumbent", as_it_is(subject=subject), self.game)]
        if self.game.model.is_graded:
            words, game = OptionKind.SHIFTED(subject=subject), shifted or self._tuned(judged)
            if game.model.cutoff.value == self.game.model.cutoff.value:
                options.append(at_its_cutoff("shifted", words, self.game))
            else:
                options.append(Decisions.of("shifted", words, game, self.people, saved))
        for name in self._worth_verifying(audit):
            words, game = OptionKind.VERIFY(subject=subject, column=name), self._tuned(judged, name)
            options.append(Decisions.of(f"verify {name}", words, game, self.people, saved))
        if audit.checks and (rate := audit.checks["rate"]):
            words = OptionKind.CHECKS(subject=subject, percent=100 * rate)
            checks = SpotChecks(rate, audit.checks["penalty"])
            options.append(at_its_cutoff("checks", words, self._published, checks))
        for name, game in self._hidden.items():
            words = OptionKind.SECRET(subject=subject, secret=SECRET_WORDS[name])
            options.append(at_its_cutoff(f"secret {name}", words, game))
        return options

    def _worth_verifying(self, audit: Audit) -> list[str]:
        """The most gamed columns that can be checked. A real change would pass."""
        book = self.game.model.actions.encoder.book
        gamed = [line["column"] for line in audit.features if line["effort"] >= _LEAST_EFFORT]
        faked = [name for name in gamed if name in book.fakeable and name not in self.leaks]
        return [name for name in faked if book.about(name).verify_cost != np.inf][:_MOST_VERIFIED]

    def _tuned(self, game: Game, *verified: str) -> Game:
        """`game` at the best cutoff, for its decisions. A model without scores has one cutoff."""
        assert self.tuning is not None
        mixed = self.people.population()
        game = game.searched_for(self.people.at_greatest_reach(), game.least_wanted(mixed))
        if not self.game.model.is_graded:
            return game.verifying(verified)
        threshold = best_threshold(self.tuning.verifying(verified), mixed, self.aim)
        return game.at_threshold(threshold).verifying(verified)
