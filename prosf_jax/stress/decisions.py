"""One option: what becomes of some rows under it, what it costs to run, and how it is saved."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.learning.logistic import fit_calibration
from prosf_jax.report.note import Note
from prosf_jax.response import SpotChecks
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.game import Game
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.odds import Odds
from prosf_jax.tabular.saved import MODEL_FILE
from prosf_jax.tabular.training_rows import typical_accepted, usual_values

_LONGEST_FILE_NAME = 40


class Verification(NamedTuple):
    """These `columns` are checked for a `share` of applicants, at a `price` each, if known."""

    columns: tuple[str, ...] = ()
    share: float = 0.0
    price: float | None = 0.0


class Decisions(NamedTuple):
    """What becomes of some rows under one option.

    Attributes:
        name: Short, and the same in every table.
        description: For a sentence.
        static: If nobody games.
        by_reach: After gaming, at each reach.
        doubts: About each of those.
        cutoff: In the model's own units, if there is a model.
        verification: What it adds to any checks that the model in use relies on.
        overhead: What those cost for each applicant.
        unpriced: The columns of those checks that have no price.
        model: As it is saved, if it can be.
    """

    name: str
    description: Note
    static: Outcomes
    by_reach: list[Outcomes]
    doubts: list[Doubt]
    cutoff: float | None = None
    verification: Verification = Verification()
    overhead: float = 0.0
    unpriced: tuple[str, ...] = ()
    model: TabularModel | None = None

    @staticmethod
    def of(
        name: str,
        description: Note,
        game: Game,
        people: ApplicantPool,
        saved: TabularModel | None,
        checks: SpotChecks | None = None,
    ) -> "Decisions":
        """`saved` is the game's model, before its cutoff was moved or anything was checked."""
        populations = list(map(people.at, people.assumptions.reaches))
        by_reach = [game.decisions(population, checks) for population in populations]
        doubts = [Doubt.of(game, population, checks) for population in populations]
        cutoff = game.model.cutoff.shown_value
        if saved is not None:
            verified = (*saved.verified, *game.verified)
            saved = replace(saved, cutoff=cutoff, verified=verified, levers=_levers(game, checks))
        return Decisions(
            name,
            description,
            game.standing_still(),
            by_reach,
            doubts,
            cutoff,
            _verification(game, checks),
            game.model.overhead,
            game.model.unpriced,
            saved,
        )

    @property
    def running_cost(self) -> float:
        """For each applicant, as far as it is known."""
        return self.overhead + self.verification.share * (self.verification.price or 0.0)

    @property
    def checked(self) -> list[str]:
        """Every column that it verifies."""
        inherited = self.model.verified if self.model else ()
        return list(dict.fromkeys([*inherited, *self.verification.columns]))

    @property
    def price(self) -> float | None:
        """Of checking those for one applicant, if it is known."""
        added = self.verification.price
        return None if self.unpriced or added is None else self.overhead + added

    def is_same(self, other: "Decisions") -> bool:
        """The best cutoff may be the one that the model has already."""
        is_pair = {self.name, other.name} == {"incumbent", "shifted"}
        return self.name == other.name or (is_pair and self.cutoff == other.cutoff)

    def take(self, rows: np.ndarray) -> "Decisions":
        by_row = self.static, self.by_reach, self.doubts
        static, by_reach, doubts = jax.tree.map(lambda array: array[rows], by_row)
        return self._replace(static=static, by_reach=by_reach, doubts=doubts)


def _levers(game: Game, checks: SpotChecks | None) -> dict[str, Any]:
    if checks is not None:
        return {"check_rate": float(checks.rate), "check_penalty": float(checks.penalty)}
    return {"secret": dict([game.secret])} if game.secret else {}


def _verification(game: Game, checks: SpotChecks | None) -> Verification:
    """A spot check looks at every column that can be faked."""
    book = game.model.actions.encoder.book
    columns = tuple(book.fakeable) if checks else game.verified
    if not columns:
        return Verification()
    prices = [book.about(name).verify_cost for name in columns]
    price = None if None in prices else sum(filter(None, prices))
    return Verification(columns, float(checks.rate) if checks else 1.0, price)


def as_saved(game: Game, aim: DecisionAim, people: ApplicantPool) -> TabularModel | None:
    """The game's model with all that it is judged under. Those rows tell what it lacks."""
    model, source = game.model, game.model.source
    if source is None:
        return None
    encoder = model.actions.encoder
    rows = source.card.columns_of(model.actions.frame)
    return replace(
        source,
        odds=source.odds or Odds(*fit_calibration(source.sums(model.scores), game.favourable)),
        book=replace(encoder.book, movable=encoder.priced, guessed=False),
        assumptions=people.assumptions,
        prices=aim.prices if aim.approval_rate is None else source.prices,
        amount=aim.amount,
        typical=source.typical or typical_accepted(rows, model.margins),
        usual=source.usual or usual_values(rows),
    )


def saved_models(
    options: list[Decisions], paths: Mapping[str, str], leaks: Collection[str]
) -> dict[str, TabularModel]:
    """By path."""
    models = {paths[option.name]: option.model for option in options if option.model}
    return {
        path: replace(model, leaks=tuple(name for name in model.card.numeric if name in leaks))
        for path, model in models.items()
    }


def saved_paths(options: list[Decisions], folder: str) -> dict[str, str]:
    """By name, for those that can be saved. Any file system takes these."""
    paths: dict[str, str] = {}
    for number, option in enumerate(options, start=1):
        if option.model is None:
            continue
        stem = "-".join(re.findall(r"[a-z0-9]+", option.name.lower()))[:_LONGEST_FILE_NAME].rstrip(
            "-"
        )
        is_taken = stem == "verify" or f"{folder}/{stem}.json" in paths.values()
        path = f"{folder}/{stem}.{number}.json" if is_taken else f"{folder}/{stem}.json"
        paths[option.name] = MODEL_FILE if option.name == "defended" else path
    return paths
