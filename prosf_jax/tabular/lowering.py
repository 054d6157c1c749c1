"""Any model on a table's rows, in the one form that table jobs work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Category
from prosf_jax.models import Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import just_below
from prosf_jax.response.host.additive import AdditiveScore, Cells
from prosf_jax.response.host.derived import Structure, with_derived
from prosf_jax.response.host.trees import TreeScore
from prosf_jax.tabular.actions import Blank, TableActions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.cutoff import Cutoff
from prosf_jax.tabular.derivation import derivation_of
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard, Term
from prosf_jax.tabular.splits import Inputs, in_search_units, on_columns

Scorer = Callable[[pd.DataFrame], np.ndarray]

_MOST_ASKED = 100_000  # Rows in one call of a model.


class NotAdditiveError(Exception):
    """A model is not the sum that it was taken for. Its one argument is the reason, as a note."""


@dataclass(frozen=True, eq=False)
class LoweredModel:
    """With no `structure` and no `network`, it is a black box.

    Attributes:
        actions: The rows, and what they can do. Numbers are in their own units.
        scorer: The model itself, which has the last word on every move.
        scores: Of the rows as they stand.
        cutoff: Where scores are accepted.
        structure: For an exact search: the oriented score as the movable columns change.
        network: The model as a JAX function of a row of numbers, if it is one.
        card: The model as points, if it came as those.
        envelope: For a model that adds up curves: steps that are nowhere below its score.
        check: For a recovered structure: given a table, its oriented scores and their rounding,
            it raises a `NotAdditiveError` unless the model agrees.
        source: The model as it can be saved, unless it is some other object in Python.
    """

    actions: TableActions
    scorer: Scorer
    scores: np.ndarray
    cutoff: Cutoff
    structure: Structure | None = None
    network: Model | None = None
    card: Scorecard | None = None
    envelope: AdditiveScore | None = None
    check: Callable[[pd.DataFrame, np.ndarray, float], None] | None = None
    source: TabularModel | None = None

    @staticmethod
    def of(scorer: Scorer, actions: TableActions, cutoff: Cutoff) -> "LoweredModel":
        return LoweredModel(actions, scorer, checked_scores(scorer, actions.frame), cutoff)

    def take(self, rows: np.ndarray) -> "LoweredModel":
        structure = None if self.structure is None else self.structure.take(rows)
        envelope = None if self.envelope is None else self.envelope.take(rows)
        by_row = {"scores": self.scores[rows], "structure": structure, "envelope": envelope}
        return replace(self, actions=self.actions.take(rows), **by_row)

    @property
    def margins(self) -> np.ndarray:
        return self.cutoff.margin(self.scores)

    @property
    def overhead(self) -> float:
        """What the checks that it relies on cost, for each applicant."""
        verified = self.source.verified if self.source else ()
        return sum(self.actions.encoder.book.about(name).verify_cost or 0.0 for name in verified)

    @property
    def unpriced(self) -> tuple[str, ...]:
        """The columns among those checks that have no price."""
        verified = self.source.verified if self.source else ()
        return tuple(n for n in verified if self.actions.encoder.book.about(n).verify_cost is None)

    @property
    def is_black_box(self) -> bool:
        return self.structure is None and self.network is None and self.card is None

    @property
    def has_weights(self) -> bool:
        return isinstance(self.structure, AdditiveScore)

    @property
    def is_graded(self) -> bool:
        """Whether its scores say more than its decisions."""
        return not self.is_black_box or len(np.unique(self.scores)) > 2

    def scores_at(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The model's own scores of these rows at these points. It is asked only about movers."""
        scores = self.scores[rows]
        movers = np.flatnonzero((points != self.actions.allowed.home[rows]).any(axis=1))
        for first in range(0, len(movers), _MOST_ASKED):
            asked = movers[first : first + _MOST_ASKED]
            scores[asked] = self._scores_of_movers(rows[asked], points[asked])
        return scores

    def _scores_of_movers(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        moved = self.actions.moved(rows, points)
        if self.check is None or self.structure is None:
            return checked_scores(self.scorer, moved)
        expected = self.structure.take(rows).at(self.actions.allowed.take(rows), points)
        self.check(moved, expected, self.structure.rounding)
        scores = np.asarray(self.scorer(moved), float)
        # Between a scorecard's ranges there is no score, and the structure takes the worse side.
        return np.where(np.isfinite(scores), scores, self.cutoff.unoriented(expected))


def checked_scores(scorer: Scorer, table: pd.DataFrame) -> np.ndarray:
    scores = np.asarray(scorer(table), float)
    if scores.shape != (len(table),):
        raise ValueError(f"the model must give one score per row; got shape {scores.shape}")
    if not np.isfinite(scores).all():
        row = table.iloc[np.argmin(np.isfinite(scores))]
        rules = "cost_blank = inf" if row.hasnans else "lower and upper limits"
        raise ValueError(
            f"the model's score is not finite for {row[row != ''].to_dict()}; if that row is "
            f"impossible, say so with {rules} in the rules"
        )
    return scores


def lower(source: TabularModel, actions: TableActions) -> LoweredModel:
    """A model of points, or of our own trees."""
    card, cutoff = source.card, source.decider
    if isinstance(card, Scorecard):
        gapless = card.without_gaps(cutoff.side)
        model = LoweredModel.of(gapless.score, actions, cutoff)
        rounding = 1e-14 * (gapless.size(actions.frame) + np.abs(model.scores).max())
        standing = cutoff.oriented(model.scores)
        structure = additive_structure(gapless, actions, cutoff.side, standing, rounding)
        return replace(model, card=card, structure=structure, source=source)
    assert isinstance(card, BoostedTrees)
    trees = card.arrays
    oriented = Ensemble(
        cutoff.side * trees.values, np.asarray(cutoff.side * trees.bias), trees.nodes
    )
    structure = tree_structure(oriented, card.inputs, actions, np.float64)
    return replace(LoweredModel.of(card.score, actions, cutoff), structure=structure, source=source)


def tree_structure(
    trees: Ensemble, inputs: Inputs, actions: TableActions, precision: type[np.floating]
) -> Structure:
    """Of oriented trees that read `inputs(table)`, which their library sums in this precision."""
    nodes, by_row = on_columns(trees._nodes, inputs, actions.widened)
    rounding = trees._rounding(np.dtype(precision)) * (1 if precision is np.float32 else 100)
    bias = np.full(len(by_row), trees.bias)
    score = TreeScore(nodes, np.asarray(trees.values), bias, by_row, rounding, np.dtype(float))
    return _following(score, actions)


def _following(wide: AdditiveScore | TreeScore, actions: TableActions) -> Structure:
    return with_derived(wide, derivation_of(actions)) if actions.encoder.book.following else wide


def additive_structure(
    card: Scorecard, table: TableActions, side: int, standing: np.ndarray, rounding: float
) -> Structure | None:
    """`side` times the card says how the rows' `standing` changes with the columns that can."""
    actions = table.widened
    slopes = np.zeros((len(actions.frame) if actions.allowed.blanks else 1, len(actions.parts)))
    thresholds: list[np.ndarray] = [np.zeros(0)] * len(actions.parts)
    codes = list(thresholds)
    points = [np.zeros(0)]
    for index, part in enumerate(actions.parts):
        cells = actions.frame[part.name]
        if part.name not in card.terms:
            points.append(np.zeros(len(part.levels) if isinstance(part, Category) else 0))
        elif isinstance(part, Blank):
            slopes[:, index] = _gain_if_blank(card.terms[part.name], cells)
        elif isinstance(term := card.term_for(part), PerUnit):
            if term.log and part.name in actions.encoder.book.following:
                return None
            slopes[:, index] = term.points
        elif isinstance(part, Category):
            points.append(term.score(pd.Series(part.levels)))
        elif isinstance(term, PerRange) and term.edges:
            ends = np.array(list(map(just_below, term.edges)))
            thresholds[index] = in_search_units(ends, part, numbers_of(cells))
            codes[index] = part.position(np.array(list(term.special), float))
            points.append(np.array(term.points, float))
    stretches = Cells.of(actions.allowed.columns, thresholds, codes, np.dtype(float))
    score = AdditiveScore(
        stretches,
        points=side * np.concatenate(points)[np.newaxis, stretches.bins],
        slopes=side * slopes,
        standing=standing,
        rounding=rounding,
    )
    return _following(score, table)


def _gain_if_blank(term: Term, cells: pd.Series) -> np.ndarray:
    assert not isinstance(term, PerLevel)
    if np.isnan(term.missing):
        raise ValueError(
            f"the model has no points for an empty {cells.name!r}, so it takes no cost_blank"
        )
    return term.missing - term.score(cells)
