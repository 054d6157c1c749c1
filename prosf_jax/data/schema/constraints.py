"""A table's rules as the core's cost and `Rules`, by row where they depend on where it stands."""

from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.actions import Mahalanobis, PerRow, Rules
from prosf_jax.actions.mahalanobis import Asymmetric
from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Category, Encoder, Number

_FROZEN = {
    "up": np.float32(1),
    "down": np.float32(1),
    "lower": np.float32(-np.inf),
    "upper": np.float32(np.inf),
    "frozen": True,
    "integer": False,
    "increase_only": False,
    "decrease_only": False,
}

Entries = dict[str, Any]
"""By the names in `_FROZEN`: one entry for all of a column's features, one each, or one a row."""


def cost_and_rules(encoder: Encoder, frame: pd.DataFrame, more: int = 0) -> tuple[Any, Any]:
    """For the rows of `frame`, encoded and followed by `more` frozen features."""
    arrays = {name: np.full(len(encoder.names) + more, value) for name, value in _FROZEN.items()}
    one_hot, locks = [], []
    for part, span in encoder.spans:
        if not part.can_move:
            continue
        if isinstance(part, Category):
            one_hot.append(span)
            entries = _of_category(part, frame[part.name])
        else:
            locks += [(span[0], span[1])] if part.flagged else []
            entries, span = _of_number(part, frame[part.name]), span[:1]
        for name, values in entries.items():
            if np.ndim(values) > arrays[name].ndim:
                arrays[name] = np.tile(arrays[name], (len(frame), 1))
            arrays[name][..., span] = values
    up, down = arrays.pop("up"), arrays.pop("down")
    prices = [up] if np.array_equal(up, down) else [up, down]
    kind: Any = Mahalanobis if len(prices) == 1 else Asymmetric
    # Leaving out bounds that bind nothing keeps the response on its fastest path.
    limits: Entries = {name: array for name, array in arrays.items() if np.isfinite(array).any()}
    limits |= {"one_hot": one_hot, "_locks": tuple(locks)}
    by_row = any(array.ndim == 2 for array in arrays.values())
    return (
        PerRow(kind, *prices) if up.ndim == 2 else kind(*prices),
        PerRow(Rules, **limits) if by_row else Rules(**limits),
    )


def _of_number(part: Number, cells: pd.Series) -> Entries:
    rule = part.rule
    assert rule is not None
    values = numbers_of(cells)[:, np.newaxis]
    lower, upper = part.limits(values) if rule.capped else np.array([rule.lower, rule.upper])
    is_flag_enough = not part.special and (part.flagged or not np.isnan(values).any())
    return {
        "up": part.metric[0],
        "down": part.metric[1],
        "lower": np.nan_to_num(part.position(lower), nan=-np.inf, neginf=-np.inf),
        "upper": np.nan_to_num(part.position(upper), nan=np.inf, posinf=np.inf),
        "frozen": False if is_flag_enough else part.is_held(values),
        "integer": part.whole,
        "increase_only": rule.increase_only,
        "decrease_only": rule.decrease_only,
    }


def _of_category(part: Category, cells: pd.Series) -> Entries:
    """A switch changes two indicators, and pays for the old level and for the new one."""
    assert part.rule is not None
    is_empty = np.array(part.levels) == ""
    metric = leaving = min(part.price, part.price_down) ** 2 / 2
    barred = is_empty & part.rule.fillable
    if part.rule.order:
        costs, barred = (table[part.places(cells)] for table in part.switches())
        metric = np.fmax(costs**2 - leaving, leaving)
    frozen = is_empty & (not part.rule.fillable)
    return {"up": metric, "down": metric, "frozen": frozen, "decrease_only": barred}
