"""A scorecard with ranges, as a `Binned` of the columns that can move."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import warp
from prosf_jax.data.schema.encoding import Category, Encoder
from prosf_jax.models import Binned
from prosf_jax.models.stepwise import LEAST_STEP, round_down, round_within
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard


def with_special_codes(card: Scorecard, codes: Mapping[str, Sequence[float]]) -> Scorecard:
    """With the codes that the rules put behind each `Special` line."""
    terms = dict(card.terms)
    for name, term in card.terms.items():
        if not isinstance(term, PerRange):
            continue
        if name in codes:
            if np.isnan(term.unlisted) and not set(codes[name]) <= set(term.special):
                raise ValueError(f"the scorecard has no Special line for the codes of {name!r}")
            terms[name] = replace(
                term, special=dict.fromkeys(codes[name], term.unlisted) | term.special
            )
    return replace(card, terms=terms)


def encode_ranges(
    card: Scorecard, frame: pd.DataFrame, columns: Encoder, cutoff: Cutoff
) -> EncodedModel:
    """The last feature is frozen, and holds whatever points the others do not account for."""
    encoder, score = columns.movable().unscaled(), card.score(frame)
    features: list[tuple[np.ndarray, np.ndarray, np.ndarray, dict[float, float], float]] = []
    flat = np.zeros(0), np.zeros(1)
    for part in encoder.parts:
        term, block = card.term_for(part), part.encode(frame[part.name]).astype(float)
        if isinstance(part, Category):
            worths = term.score(pd.Series(part.levels))
            features += [(own, *flat, {}, n) for own, n in zip(block.T, worths, strict=True)]
        elif isinstance(term, PerUnit):
            features.append((block[:, 0], *flat, {}, term.points))
        elif isinstance(term, PerRange):
            term = replace(term, edges=tuple(warp(np.array(term.edges), part.rule)))
            values = round_within(block[:, 0], np.nextafter(term.edges, -np.inf))
            features.append(
                (
                    values,
                    *_bins(term, cutoff.side),
                    dict.fromkeys(warp(np.array([*term.special]), part.rule), 0.0),
                    0,
                )
            )
    x, edges, points, special, slopes = zip(
        *features, (0 * score, *flat, {}, cutoff.side), strict=True
    )
    model = Binned(edges, points, 0.0, missing=np.zeros(len(x)), special=special)
    model = model._with(_slopes=jnp.asarray(cutoff.side * np.array(slopes), jnp.float32))
    rows = np.column_stack(x).astype(np.float32)
    rows[:, -1] = cutoff.margin(score) - np.asarray(model(rows))
    return EncodedModel(
        model, rows, encoder, columns, frame, score, cutoff, scorer=card.score, card=card
    )


def _bins(term: PerRange, side: int) -> tuple[np.ndarray, np.ndarray]:
    """In single precision. A gap between ranges is worth no more than either neighbour."""
    points = pd.Series(side * np.array(term.points))
    points = np.fmin(points.ffill(), points.bfill()).to_numpy()
    edges = -round_down(-np.array(term.edges), np.dtype(np.float32))
    edges = np.where(np.abs(edges) < np.finfo(np.float32).tiny, LEAST_STEP * (edges > 0), edges)
    filled = np.diff(edges, append=np.inf) > 0
    return edges[filled], np.r_[points[0], points[1:][filled]]
