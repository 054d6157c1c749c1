"""A scikit-learn scorer of accuracy after gaming."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd
from numpy.typing import ArrayLike

from prosf_jax.data.schema.entries import Given
from prosf_jax.report.note import Note
from prosf_jax.stress.entry import favourable_rows
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions, Reach
from prosf_jax.tabular.importers.adapters import Predictor
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.importers.recovery import as_black_box_if_refuted


@dataclass(frozen=True)
class _Scorer:
    people: ApplicantPool
    aim: DecisionAim
    rules: Given
    favourable: object

    def __call__(self, model: Predictor, frame: pd.DataFrame, labels: ArrayLike) -> float:
        return as_black_box_if_refuted(partial(self._score, model, frame, labels))

    def _score(
        self, model: Predictor, frame: pd.DataFrame, labels: ArrayLike, refuted: Note | None
    ) -> float:
        favourable, good = favourable_rows(model, labels, self.favourable, len(frame))
        lowered = read_model(model, frame, favourable=favourable, rules=self.rules, refuted=refuted)
        people = self.people.population()
        game = Game.of(lowered, Truth(good).fitted(lowered), self.people).searched_for(people)
        costs = self.aim.costs(game.decisions(people), good, 1.0)
        return float(1 - costs.sum() / self.aim.weights(good).sum())


def gamed_scorer(
    *,
    reach: Reach = Assumptions.reach,
    noise: float = Assumptions.noise,
    population: str = "mixed",
    rules: Given = None,
    favourable: object = None,
    false_acceptance_cost: float = 1.0,
    false_rejection_cost: float = 1.0,
    seed: int = 0,
) -> Callable[[Predictor, pd.DataFrame, ArrayLike], float]:
    """A scikit-learn scorer of accuracy after gaming, with each row weighted by its error's cost.

    It has its own `reach`, so that every candidate of a search meets the same people. The other
    arguments are those of `audit`, and it takes the same models.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> frame = pd.DataFrame({"pay": np.linspace(-4, 4, 400)})
        >>> repaid, rules = frame["pay"] > 0, {"pay": {"cost": 3.0}}  # A reach of 3 buys one unit.
        >>> scorer = psf.gamed_scorer(rules=rules, population="rational")
        >>> [round(scorer(psf.Linear([1.0], -bar), frame, repaid), 3) for bar in (0.0, 1.0)]
        [0.875, 1.0]
    """
    people = ApplicantPool.of(Assumptions.of(reach, noise, seed), population)
    aim = DecisionAim.of(false_acceptance_cost, false_rejection_cost)
    return _Scorer(people, aim, rules, favourable)
