"""A model's scores beside the outcomes: by band of scores, and by each bin of a scorecard."""

from itertools import groupby

import numpy as np

from prosf_jax.learning.logistic import fit_calibration
from prosf_jax.learning.splitting import sample_rows
from prosf_jax.report.records import CardBin, ScoreBand
from prosf_jax.stress.rates import interval
from prosf_jax.tabular.lowering import LoweredModel
from prosf_jax.tabular.odds import Odds
from prosf_jax.tabular.scorecard import PerLevel

_BANDS = 10
_MOST_FITTED = 20_000


def points_to_double(model: LoweredModel, favourable: np.ndarray) -> float | None:
    """Of a model of points, as a logistic regression on its scores finds."""
    if model.card is None:
        return None
    rows = sample_rows(len(favourable), _MOST_FITTED)
    oriented = model.cutoff.oriented(model.scores[rows])
    return Odds(*fit_calibration(oriented, favourable[rows])).points_to_double


def score_bands(model: LoweredModel, favourable: np.ndarray) -> list[ScoreBand]:
    """Tenths of the rows, by rising score. Equal scores stay together."""
    scores = model.cutoff.shown(model.scores)
    band_of_row = np.searchsorted(np.quantile(scores, np.arange(1, _BANDS) / _BANDS), scores)
    expected = _chances_of_default(model)
    bands = []
    for band in np.unique(band_of_row):
        rows = band_of_row == band
        bad_rate = float(1 - favourable[rows].mean())
        line = ScoreBand(
            score=float(scores[rows].mean()),
            people=int(rows.sum()),
            bad_rate=bad_rate,
            interval=interval(bad_rate, int(rows.sum())),
            expected=None if expected is None else float(expected[rows].mean()),
        )
        bands.append(line)
    return bands


def _chances_of_default(model: LoweredModel) -> np.ndarray | None:
    if model.source is not None and model.source.odds is not None:
        return model.source.chances_of_default(model.scores)
    if model.cutoff.link is None and model.cutoff.calibration is None:
        return None
    chances = model.cutoff.shown(model.scores)
    return 1 - chances if model.cutoff.side > 0 else chances


def card_bins(model: LoweredModel, favourable: np.ndarray) -> list[CardBin]:
    """Neighbouring levels with the same points are one bin."""
    if model.card is None:
        return []
    totals = np.bincount(favourable, minlength=2)
    bins = []
    for name, term in model.card.terms.items():
        labels, points = zip(*term.lines(), strict=True)
        places = 2 * term.line_of(model.actions.frame[name]) + favourable
        counts = np.bincount(places, minlength=2 * len(labels) + 2).reshape(-1, 2)
        bin_of_line = points if isinstance(term, PerLevel) else range(len(points))
        for _, members in groupby(range(len(points)), bin_of_line.__getitem__):
            lines = list(members)
            if np.isnan(points[lines[0]]):
                continue
            bad, good = counts[lines].sum(axis=0)
            line = CardBin(
                feature=name,
                values=[labels[line] for line in lines],
                points=float(points[lines[0]]),
                count=int(bad + good),
                bad_rate=float(bad / (bad + good)) if bad + good else None,
                woe=float(np.log(good / totals[1] / (bad / totals[0]))) if bad and good else None,
            )
            bins.append(line)
    return bins
