"""Any model on a table's rows, in the one form that table jobs work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Category, Number
from prosf_jax.models import Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import just_below
from prosf_jax.response.host.additive import AdditiveScore, Cells
from prosf_jax.response.host.trees import TreeScore
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.cutoff import Cutoff
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard
from prosf_jax.tabular.splits import Inputs, in_search_units, on_columns

Scorer = Callable[[pd.DataFrame], np.ndarray]

_MOST_ASKED = 100_000  # Rows in one call of a model.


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
        card: The model as points, if it is additive.
    """

    actions: TableActions
    scorer: Scorer
    scores: np.ndarray
    cutoff: Cutoff
    structure: AdditiveScore | TreeScore | None = None
    network: Model | None = None
    card: Scorecard | None = None

    @staticmethod
    def of(scorer: Scorer, actions: TableActions, cutoff: Cutoff) -> "LoweredModel":
        return LoweredModel(actions, scorer, checked_scores(scorer, actions.frame), cutoff)

    def take(self, rows: np.ndarray) -> "LoweredModel":
        structure = None if self.structure is None else self.structure.take(rows)
        actions = self.actions.take(rows)
        return replace(self, actions=actions, scores=self.scores[rows], structure=structure)

    @property
    def margins(self) -> np.ndarray:
        return self.cutoff.margin(self.scores)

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
            moved = self.actions.moved(rows[asked], points[asked])
            scores[asked] = checked_scores(self.scorer, moved)
        return scores


def checked_scores(scorer: Scorer, table: pd.DataFrame) -> np.ndarray:
    scores = np.asarray(scorer(table), float)
    if scores.shape != (len(table),):
        raise ValueError(f"the model must give one score per row; got shape {scores.shape}")
    if not np.isfinite(scores).all():
        row = table.iloc[np.argmin(np.isfinite(scores))].to_dict()
        raise ValueError(
            f"the model's score is not finite for {row}; if that row is impossible, say so "
            "with lower and upper limits in the rules"
        )
    return scores


def lower(card: Scorecard | BoostedTrees, actions: TableActions, cutoff: Cutoff) -> LoweredModel:
    """A model of ours. If a column follows others, it can only be asked for scores."""
    if isinstance(card, Scorecard):
        model = LoweredModel.of(card.without_gaps(cutoff.side).score, actions, cutoff)
        model = replace(model, card=card)
    else:
        model = LoweredModel.of(card.score, actions, cutoff)
    if actions.encoder.book.following:
        return model
    if isinstance(card, Scorecard):
        return replace(model, structure=_additive(card.without_gaps(cutoff.side), model))
    nodes, values = card.arrays
    trees = Ensemble(cutoff.side * values, np.asarray(cutoff.side * card.intercept), nodes)
    return replace(model, structure=tree_structure(trees, card.inputs, actions, np.float64))


def tree_structure(
    trees: Ensemble, inputs: Inputs, actions: TableActions, precision: type[np.floating]
) -> TreeScore:
    """Of oriented trees that read `inputs(table)`, which their library sums in this precision."""
    nodes, by_row = on_columns(trees._nodes, inputs, actions)
    rounding = trees._rounding(np.dtype(precision)) * (1 if precision is np.float32 else 100)
    bias = np.full(len(by_row), trees.bias)
    return TreeScore(nodes, np.asarray(trees.values), bias, by_row, rounding, np.dtype(float))


def _additive(card: Scorecard, model: LoweredModel) -> AdditiveScore:
    actions = model.actions
    slopes = np.zeros(len(actions.parts))
    thresholds: list[np.ndarray] = [np.zeros(0)] * len(slopes)
    codes = list(thresholds)
    points = [np.zeros(0)]
    for index, part in enumerate(actions.parts):
        if part.name not in card.terms:
            points.append(np.zeros(len(part.levels) if isinstance(part, Category) else 0))
        elif isinstance(term := card.term_for(part), PerUnit):
            slopes[index] = term.points
        elif isinstance(part, Category):
            points.append(term.score(pd.Series(part.levels)))
        elif isinstance(term, PerRange) and isinstance(part, Number) and term.edges:
            ends = np.array(list(map(just_below, term.edges)))
            thresholds[index] = in_search_units(ends, part, numbers_of(actions.frame[part.name]))
            codes[index] = part.position(np.array(list(term.special), float))
            points.append(np.array(term.points, float))
    cells = Cells.of(actions.allowed.columns, thresholds, codes, np.dtype(float))
    side = model.cutoff.side
    return AdditiveScore(
        cells,
        points=side * np.concatenate(points)[np.newaxis, cells.bins],
        slopes=side * slopes[np.newaxis],
        standing=side * model.scores,
        rounding=1e-14 * (card.size(actions.frame) + np.abs(model.scores).max()),
    )
