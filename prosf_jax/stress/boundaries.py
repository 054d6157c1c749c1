"""Each row's cheapest move across the cutoff, from an exact search and checked by the model."""

import numpy as np

from prosf_jax.response.host.action_set import ActionSet, Cheapest
from prosf_jax.stress.beliefs import PerceivedModel


def exact_ways_in(
    model: PerceivedModel, actions: ActionSet, horizon: float, *, strict: bool
) -> Cheapest:
    """For the rejected rows. Unless the cutoff is `strict`, a tie with it is tried first.

    Rounding decides whether a tie is accepted, so the model itself is asked. Where it says no, the
    search goes clear of the cutoff, and the first search still gives the lower bound.
    """
    rows = np.flatnonzero(model.standing < 0)
    ways = _search(model, actions, rows, 1, 1 if strict else -1, horizon)
    rows = rows[np.isfinite(ways.cost[rows])]
    rows = rows[model.margins(rows, ways.points[rows]) < 0]
    if len(rows):
        clear = _search(model, actions, rows, 1, 1, horizon)
        accepted = model.margins(rows, clear.points[rows]) >= 0
        ways.points[rows] = np.where(
            accepted[:, np.newaxis], clear.points[rows], actions.home[rows]
        )
        ways.cost[rows] = np.where(accepted, clear.cost[rows], np.inf)
    return ways


def exact_ways_out(model: PerceivedModel, actions: ActionSet, horizon: float) -> Cheapest:
    """For the accepted rows, which says how safe they feel."""
    return _search(model, actions, np.flatnonzero(model.standing >= 0), -1, 1, horizon)


def _search(
    model: PerceivedModel,
    actions: ActionSet,
    rows: np.ndarray,
    sign: int,
    clearance: int,
    horizon: float,
) -> Cheapest:
    """These rows go `clearance` times the rounding past their thresholds. The others stay."""
    assert model.structure is not None
    horizons = np.zeros(len(actions.home))
    horizons[rows] = horizon
    thresholds = model.thresholds + sign * clearance * model.structure.rounding
    return model.structure.cheapest(actions, np.full(len(horizons), sign), thresholds, horizons)
