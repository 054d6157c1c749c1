"""Two samples, column by column: as terms of the drift, how stable they are, and how gamed."""

import numpy as np
import pandas as pd

from prosf_jax._ranks import normal_quantiles
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.report.records import ColumnChange
from prosf_jax.stress.monitoring.drift import Pooled
from prosf_jax.stress.monitoring.travel import TravelLaw
from prosf_jax.stress.monitoring.two_samples import HoleAndPile
from prosf_jax.stress.rates import Z_95

_RARE = 0.01  # A level with a smaller share has no term of its own.
_STABILITY_BINS = 10
_CLEAR = 3.0  # Standard errors, which allows for looking at many columns.


def drift_terms(frame: pd.DataFrame, is_now: np.ndarray, count: np.ndarray) -> np.ndarray:
    """A number's normal quantile in the earlier sample, so that its scale does not matter."""
    terms = [np.zeros((len(frame), 0))]
    for _, cells in frame.items():
        if is_number(cells):
            terms.append(_in_normal_quantiles(numbers_of(cells), count * ~is_now)[:, np.newaxis])
            cells = cells.isna()
        terms.append(_indicators(cells, count * ~is_now)[1][:, 1:])
    return np.hstack(terms)


def _in_normal_quantiles(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values) & (count > 0)
    if not known.any():
        return np.zeros(len(values))
    levels, level_of_row = np.unique(values[known], return_inverse=True)
    quantiles = normal_quantiles(np.bincount(level_of_row, count[known]))
    return np.nan_to_num(np.interp(values, levels, quantiles))


def _indicators(cells: pd.Series, count: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Of the common levels, the commonest first. An empty cell is ""."""
    places, levels = pd.factorize(cells, use_na_sentinel=False)
    shares = np.bincount(places, count) / count.sum()
    common = [place for place in np.argsort(-shares, kind="stable") if shares[place] >= _RARE]
    names = ["" if pd.isna(levels[place]) else str(levels[place]) for place in common]
    return names, places[:, np.newaxis] == np.array(common, int)


def stability_index(cells: pd.Series, is_now: np.ndarray, count: np.ndarray) -> float:
    """Over a number's earlier deciles and its empty cells, or over a category's levels."""
    places, _ = pd.factorize(cells, use_na_sentinel=False)
    values = numbers_of(cells) if is_number(cells) else np.full(len(cells), np.nan)
    if (known := ~np.isnan(values) & ~is_now).any():
        shares = np.arange(1, _STABILITY_BINS) / _STABILITY_BINS
        edges = np.quantile(values[known], shares, weights=count[known], method="inverted_cdf")
        places = np.where(np.isnan(values), _STABILITY_BINS, np.searchsorted(edges, values))
    counts = np.array([np.bincount(places, count * of) for of in (~is_now, is_now)])
    counts = counts[:, counts.any(axis=0)]
    before, now = counts.clip(0.5) / counts.sum(axis=1, keepdims=True)
    return float((now - before) @ np.log(now / before))


def column_changes(
    frame: pd.DataFrame, rows: Pooled, found: HoleAndPile, law: TravelLaw, prices: dict[str, float]
) -> list[ColumnChange]:
    """The pile's mean row less the hole's, where they clearly differ; the dearest change first."""
    reached = sum(line["share"] > 0 for line in law.lines)
    affected = found.pile | found.bands[:, : reached + 1].any(axis=1)
    gamers = found.gamed["share"] * rows.people
    changes = []
    for name, cells in frame.items():
        levels, quantities = _quantities(cells, rows, affected)
        excess = found.drift.excess(quantities * affected[:, np.newaxis])
        strength = excess.values / excess.errors.clip(1e-12)
        strength = np.where([level is None for level in levels], np.abs(strength), strength)
        if not len(strength) or strength.max() < _CLEAR:
            continue
        best = int(strength.argmax())
        change, error = excess.values[best] / gamers, excess.errors[best] / gamers
        line = ColumnChange(
            column=name,
            level=levels[best],
            change=float(change),
            interval=[float(change - Z_95 * error), float(change + Z_95 * error)],
            movable=name in prices,
        )
        unit = cells.std() if levels[best] is None else 1.0
        changes.append((abs(change) * prices.get(name, 1 / unit), line))
    return [line for _, line in sorted(changes, key=lambda pair: -pair[0])]


def _quantities(
    cells: pd.Series, rows: Pooled, affected: np.ndarray
) -> tuple[list[str | None], np.ndarray]:
    """A number, without its extremes, and its being empty; or a category's levels."""
    if not is_number(cells):
        levels, indicators = _indicators(cells, rows.weight)
        return list(levels), indicators * 1.0
    values = numbers_of(cells)
    is_empty = np.isnan(values)
    if (is_empty | ~affected).all():
        return [""], is_empty[:, np.newaxis] * 1.0
    low, middle, high = np.nanquantile(values[affected], [0.001, 0.5, 0.999])
    return [None, ""], np.c_[np.nan_to_num(values.clip(low, high) - middle), is_empty]
