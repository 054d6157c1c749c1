"""Moves whose scores lie within rounding of the cutoff, which only the model itself can judge."""

from collections.abc import Callable
from types import ModuleType

import numpy as np

from prosf_jax._pytree import AnyArray, select
from prosf_jax.response.host.action_set import ActionSet, Cheapest, SearchSettings
from prosf_jax.response.host.derived import Structure


def surely_crosses(
    score: AnyArray, is_exact: AnyArray, sign: AnyArray, rounding: AnyArray, xp: ModuleType
) -> AnyArray:
    """In whatever order the score is summed. An exact sum may be 0, and any other must clear it."""
    return xp.where(is_exact, (score >= 0) == (sign > 0), sign * score >= rounding / 2)


def cheapest_confirmed(
    score: Structure,
    actions: ActionSet,
    sign: np.ndarray,
    threshold: np.ndarray,
    horizon: np.ndarray,
    settings: SearchSettings,
    crosses: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Cheapest:
    """The cheapest moves across each threshold that `crosses(rows, points)` confirms.

    A tie is tried first. Where it is refused, a second search goes clear of the threshold, and the
    first still gives the lower bound.
    """
    found = score.cheapest(actions, sign, threshold - sign * score.rounding, horizon, settings)
    rows = np.flatnonzero(np.isfinite(found.cost))
    rows = rows[~crosses(rows, found.points[rows])]
    if len(rows):
        actions = actions.take(rows)
        clear_of = (threshold + sign * score.rounding)[rows]
        settings = settings._replace(
            known=Cheapest.unknown(actions)._replace(bound=found.bound[rows])
        )
        clear = score.take(rows).cheapest(actions, sign[rows], clear_of, horizon[rows], settings)
        confirmed = np.isfinite(clear.cost) & crosses(rows, clear.points)
        found.points[rows] = select(confirmed, clear.points, actions.home, np)
        found.cost[rows] = np.where(confirmed, clear.cost, np.inf)
    return found
