"""What applicants take a model to be: itself, or a guess at a part of it that is kept secret.

The guesses are those that `NoisyCutoff`, `MisjudgedWeights` and `LearntFromOthers` describe.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prosf_jax.learning.coordinates import Coordinates
from prosf_jax.learning.logistic import fit_logistic
from prosf_jax.response.host.action_set import ActionSet, Cheapest, SearchSettings
from prosf_jax.response.host.additive import AdditiveScore, Cells
from prosf_jax.response.host.derived import Structure
from prosf_jax.response.host.probing import MarginsAt
from prosf_jax.response.host.ties import cheapest_confirmed
from prosf_jax.response.levers.perception import SAMPLES, guessed_cutoffs
from prosf_jax.tabular.lowering import LoweredModel


class PerceivedModel(NamedTuple):
    """The model that people answer.

    Attributes:
        structure: For an exact search, if there can be one.
        thresholds: The oriented score from which each row takes itself to be accepted.
        standing: Each row's margin over that.
        margins: The same after a move.
    """

    structure: Structure | None
    thresholds: np.ndarray
    standing: np.ndarray
    margins: MarginsAt

    def ways_in(
        self, actions: ActionSet, horizon: float, settings: SearchSettings, *, strict: bool
    ) -> Cheapest:
        """Of the rejected rows. A tie with the cutoff is tried too, unless that is `strict`."""
        assert self.structure is not None
        thresholds = self.thresholds + strict * 2 * self.structure.rounding
        horizons = np.where(self.standing < 0, horizon, 0.0)

        def is_accepted(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
            return self.margins(rows, points) >= 0

        sign = np.ones(len(horizons))
        return cheapest_confirmed(
            self.structure, actions, sign, thresholds, horizons, settings, is_accepted
        )

    def ways_out(self, actions: ActionSet, horizon: float, effort: float) -> Cheapest:
        """Of the accepted rows, which says how safe they feel."""
        assert self.structure is not None
        thresholds = self.thresholds - self.structure.rounding
        horizons = np.where(self.standing >= 0, horizon, 0.0)
        settings = SearchSettings(effort, travels=(horizon,))
        return self.structure.cheapest(
            actions, -np.ones(len(horizons)), thresholds, horizons, settings
        )


def as_published(model: LoweredModel, errors: np.ndarray | None = None) -> PerceivedModel:
    """With each row's `errors` in where it takes the cutoff to be."""
    offset = np.zeros(len(model.scores)) if errors is None else errors

    def margins(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return model.cutoff.margin(model.scores_at(rows, points)) - offset[rows]

    thresholds = model.cutoff.threshold + offset
    return PerceivedModel(model.structure, thresholds, model.margins - offset, margins)


def _noisy_cutoff(model: LoweredModel, sigma: float, random: np.random.Generator) -> PerceivedModel:
    margins = model.margins
    errors = sigma * margins.std() * random.normal(size=len(margins))
    return as_published(model, guessed_cutoffs(margins, errors, 0.0, np))


def _misjudged_weights(
    model: LoweredModel, sigma: float, random: np.random.Generator
) -> PerceivedModel:
    score = model.structure
    assert isinstance(score, AdditiveScore)
    factors = np.exp(sigma * random.normal(size=model.actions.allowed.home.shape))
    points = score.points * np.repeat(factors, np.diff(score.cells.first), axis=1)
    guessed = replace(score, points=points, slopes=score.slopes * factors, standing=model.margins)
    return _additive(model, guessed)


def _learnt_from_others(
    model: LoweredModel, count: float, random: np.random.Generator
) -> PerceivedModel:
    actions = model.actions
    x = actions.encoder.encode(actions.frame).astype(float)
    for part, span in actions.encoder.spans:  # An empty cell or a special code is no quantity.
        codes = [*getattr(part, "special", ()), *actions.codes.get(part.name, ())]
        x[np.isin(x[:, span[0]], codes), span[0]] = np.nan
    x[:, np.isnan(x).all(axis=0)] = 0.0
    is_constant = np.nanmin(x, axis=0) == np.nanmax(x, axis=0)
    spread = np.where(is_constant, 1.0, np.nanstd(x, axis=0))
    whole_table = Coordinates(np.nanmean(x, axis=0), spread)
    x = np.where(np.isnan(x), whole_table.centre, x)
    accepted = model.margins >= 0
    lines = np.zeros((SAMPLES, x.shape[1] + 1))
    lines[:, -1] = -1.0  # Someone who sees only one kind of decision learns nothing, and stays.
    for line, seen in zip(lines, random.integers(len(x), size=(SAMPLES, int(count))), strict=True):
        if accepted[seen].any() and not accepted[seen].all():
            line[:] = fit_logistic(x[seen], accepted[seen], coordinates=whole_table)
    lines = lines[random.integers(SAMPLES, size=len(x))]
    columns = actions.allowed.columns
    cells = Cells.of(columns, [()] * len(columns), [()] * len(columns), np.dtype(float))
    levels = [index for column in columns if column.is_category for index in column.features]
    slopes = lines[:, [column.features[0] for column in columns]] * ~actions.allowed.is_category
    for blank in actions.allowed.blanks:
        feature = columns[blank].features[0]
        slopes[:, blank] *= x[:, feature].mean() - x[:, feature]
    standing = np.sum(x * lines[:, :-1], axis=1) + lines[:, -1]
    return _additive(model, AdditiveScore(cells, lines[:, levels], slopes, standing, 1e-12))


def _additive(model: LoweredModel, score: AdditiveScore) -> PerceivedModel:
    def margins(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return score.take(rows).at(model.actions.allowed.take(rows), points)

    return PerceivedModel(score, np.zeros(len(score.standing)), score.standing, margins)


SECRETS: dict[str, Callable[[LoweredModel, float, np.random.Generator], PerceivedModel]] = {
    "cutoff": _noisy_cutoff,
    "weights": _misjudged_weights,
    "model": _learnt_from_others,
}
