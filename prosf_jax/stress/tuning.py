"""Choosing a model's cutoff for an aim, on rows that will not judge it."""

from functools import partial

import numpy as np

from prosf_jax._ranks import normal_quantiles
from prosf_jax.agents import Population
from prosf_jax.learning.cutoff import Improvement, Reachable, choose_cutoff
from prosf_jax.learning.splitting import sample_rows
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.stress.game import Game
from prosf_jax.tabular.aim import DecisionAim


def best_threshold(
    game: Game,
    people: Population,
    aim: DecisionAim,
    *,
    safe: bool = True,
) -> float:
    """The threshold that best serves the aim on the rows of `game`, or on as many as is quick."""
    model = game.model
    rows = sample_rows(len(game.favourable), game.quick_count)
    weight = aim.weights(game.favourable, game.truth.amounts)[rows]
    game = game.take(rows).searched_for(people)
    threshold = choose_cutoff(
        [_reachable(game, people)],
        game.favourable,
        weight,
        safe=safe,
        approval_rate=aim.approval_rate,
    )
    has_whole_points = model.card is not None and model.card.has_whole_points
    return float(np.ceil(threshold)) if has_whole_points else threshold


def _reachable(game: Game, people: Population) -> Reachable:
    model = game.model
    standing = model.cutoff.oriented(model.scores)
    travels = np.tile(travels_of(people), (len(standing), 1))
    if model.structure is not None and game.is_exact:
        points, scores, _ = model.structure.best_within(game.actions, travels, game.search.effort)
        # A row that gains nothing keeps its own score, however the search has rounded that.
        gains = scores > standing[:, np.newaxis] + model.structure.rounding
        scores = np.where(gains, scores, standing[:, np.newaxis])
        share = np.ones_like(travels)
    else:
        ways = game.ways_in
        known = ~game.accepted & np.isfinite(ways.cost) & (ways.cost > 0)
        share = travels / np.where(known, ways.cost, np.inf)[:, np.newaxis]
        scores = _extrapolated(standing, model.cutoff.threshold, share, known)
        points = np.repeat(ways.points[:, np.newaxis], travels.shape[1], axis=1)
    reachable = Reachable(scores, np.array(people.shares, float), standing)
    if game.truth.outcome is None or game.truth.odds is None:
        return reachable
    improvement = Improvement(game.truth.odds, partial(game.truth.outcome.rise, model.actions))
    return reachable.with_real_changes(improvement, np.arange(len(standing)), points, share)


def _extrapolated(
    standing: np.ndarray, threshold: float, share: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """The scores after this `share` of each `known` way in. An accepted row gains the median.

    A search is dear, so a score is taken to go on rising as it does on the way in. That is measured
    in normal quantiles, since the model's own scale may flatten out.
    """
    levels, counts = np.unique(np.append(standing, threshold), return_counts=True)
    quantiles = normal_quantiles(counts)
    start = np.interp(standing, levels, quantiles)[:, np.newaxis]
    gains = (np.interp(threshold, levels, quantiles) - start) * share
    gains[standing >= threshold] = np.median(gains[known], axis=0) if known.any() else 0.0
    beyond = (start + gains - quantiles[-1]).clip(0) * standing.std()
    return np.interp(start + gains, quantiles, levels) + beyond
