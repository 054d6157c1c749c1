"""What a model's validator asks for: how well it ranks, what it scores, and whom it approves."""

from typing import Any

import numpy as np
import pandas as pd

from prosf_jax._text import listing
from prosf_jax.data.schema.defaults import is_personal
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.options import Z_95
from prosf_jax.stress.responses import TypedResponse
from prosf_jax.stress.sweeps import interval

_MOST_SHUFFLED = 40_000  # Rows in all, over the columns.
_LEAST_IN_GROUP = 30  # A smaller group is not the one that others are compared with.
_FOUR_FIFTHS = 0.8


def auc(encoded: EncodedModel, found: TypedResponse, favourable: np.ndarray) -> float:
    """The chance that a good applicant ends nearer acceptance than a bad one, a tie being half."""
    scores = encoded.cutoff.side * found.response.score
    _, level = np.unique(scores.ravel(), return_inverse=True)
    labels = found.labels(favourable)
    good, bad = (np.bincount(level, (own * found.shares).ravel()) for own in (labels, 1 - labels))
    return float(good @ (np.cumsum(bad) - bad / 2) / (good.sum() * bad.sum()))


def importances(encoded: EncodedModel) -> dict[str, float]:
    """Each column's share of how far scores change when it is shuffled; greatest first."""
    if encoded.scorer is None:
        return {}
    names, random = [part.name for part in encoded.columns.parts], np.random.default_rng(0)
    rows = random.permutation(len(encoded.table))[: max(_MOST_SHUFFLED // len(names), 200)]
    table = encoded.table.take(rows).reset_index(drop=True)
    others = table.take(np.roll(table.index, 1)).reset_index(drop=True)
    shuffled = pd.concat([table, *(table.assign(**{name: others[name]}) for name in names)])
    scores = encoded.scorer(shuffled.reset_index(drop=True)).reshape(-1, len(table))
    changes = np.abs(scores[1:] - scores[0]).mean(axis=1)
    shares = zip(names, (changes / (changes.sum() or 1.0)).tolist(), strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def personal_warning(encoded: EncodedModel, shares: dict[str, float]) -> list[str]:
    """A black box is taken to score every column that it reads."""
    names = (part.name for part in encoded.columns.parts)
    if scored := [name for name in names if is_personal(name) and shares.get(name, 1) > 0]:
        return [
            f"Warning: the model scores {listing(scored)}. The law may forbid deciding on such "
            "columns; to train without one, pass --ignore."
        ]
    return []


def by_group(
    encoded: EncodedModel,
    found: TypedResponse,
    favourable: np.ndarray,
    groups: pd.Series,
    counted: np.ndarray,
) -> list[dict[str, Any]]:
    """Each group's approval rate and its ratio to the highest, and what its good applicants pay."""
    outcomes = found.outcomes(favourable)
    chances = {"static": encoded.accepted.astype(float), "gamed": np.clip(outcomes.accepted, 0, 1)}
    members = dict(sorted(groups.groupby(groups).indices.items()))
    counts = {name: max(int(counted[rows].sum()), 1) for name, rows in members.items()}
    lines = {name: {"group": name, "people": len(rows)} for name, rows in members.items()}
    for when, chance in chances.items():
        rates = {name: float(chance[rows].mean(dtype=float)) for name, rows in members.items()}
        top = max(rates, key=lambda name: (counts[name] >= _LEAST_IN_GROUP, rates[name]))
        for name, rate in rates.items():
            ratio = _ratio(rate, counts[name], rates[top], counts[top])
            lines[name][when] = {
                "approval_rate": rate,
                "interval": interval(rate, counts[name]),
                "ratio": ratio and ratio[0],
                "ratio_interval": ratio and ([1.0, 1.0] if name == top else ratio[1]),
            }
    for name, rows in members.items():
        paid, count = (
            np.asarray(outcomes.cost, float)[rows[favourable[rows]]],
            (counted & favourable)[rows].sum(),
        )
        margin = Z_95 * paid.std() / np.sqrt(count - 1) if count > 1 else None
        lines[name]["burden"] = float(paid.mean()) if len(paid) else None
        lines[name]["burden_interval"] = (
            None if margin is None else [max(paid.mean() - margin, 0.0), paid.mean() + margin]
        )
    return list(lines.values())


def _ratio(rate: float, count: int, top: float, top_count: int) -> tuple[float, list[float]] | None:
    """With Katz's interval, which is normal in the logarithm."""
    if top == 0:
        return None
    if rate == 0:
        return 0.0, [0.0, interval(0.0, count)[1] / top]
    margin = Z_95 * np.sqrt((1 - rate) / (rate * count) + (1 - top) / (top * top_count))
    return rate / top, [float(rate / top * np.exp(side * margin)) for side in (-1, 1)]


def ratio_warning(groups: list[dict[str, Any]]) -> list[str]:
    low = [
        own["group"]
        for own in groups
        if (own["gamed"]["ratio_interval"] or [1, 1])[1] < _FOUR_FIFTHS
    ]
    if not low:
        return []
    return [
        f"Warning: after gaming, the approval rate of {listing(low)} is clearly below four fifths "
        "of the highest group's."
    ]
