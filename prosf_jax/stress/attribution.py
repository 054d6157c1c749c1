"""Which columns get gamed, in the table's own units, and who bears the cost."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number
from prosf_jax.data.schema.defaults import may_be_codes
from prosf_jax.data.schema.describing import rounded
from prosf_jax.data.schema.encoding import Number, Unscaled
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.responses import TypedResponse

_NOTICEABLE = 0.01  # The share of a move's squared cost from which a column counts as changed.
_EXAMPLES = 5
_BINS = 40
_MOST_GROUPS = 100


def _changes(encoded: EncodedModel, moved: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    """A line for each of these rows and each movable column, with that column's share of effort."""
    before, after = encoded.decode(encoded.x[rows]), encoded.decode(moved[rows])
    parts = []
    for part in (part for part in encoded.encoder.parts if part.name in before):
        old, new = before[part.name], after[part.name]
        cells = {
            "old": old.astype(object),
            "new": new.astype(object),
            "effort": part.efforts(old, new) ** 2,
        }
        parts.append(pd.DataFrame({"row": rows, "column": part.name, **cells}))
    changes = pd.concat(parts)
    changes["effort"] /= changes.groupby("row")["effort"].transform("sum")
    return changes


def _gamers(encoded: EncodedModel, found: TypedResponse) -> np.ndarray:
    """For each row and type, whether it moves its way in."""
    return found.response.accepted & ~encoded.accepted[:, np.newaxis]


def gamed_features(encoded: EncodedModel, found: TypedResponse) -> list[dict[str, Any]]:
    """Among those who move their way in, what each column contributes, greatest first."""
    gamers, moved = _gamers(encoded, found), found.response.features
    total = gamers.sum(axis=0) @ found.shares
    if total == 0:
        return []
    changes = pd.concat(
        _changes(encoded, moved[:, kind], np.flatnonzero(gamers[:, kind])).assign(
            weight=share / total
        )
        for kind, share in enumerate(found.shares)
        if gamers[:, kind].any()
    )
    numbers, features = {p.name for p in encoded.encoder.parts if isinstance(p, Number)}, []
    for name, lines in changes.groupby("column", sort=False):
        changed = lines[lines["effort"] >= _NOTICEABLE]
        if changed["weight"].sum() == 0:
            continue
        if name in numbers:
            steps = (changed["new"] - changed["old"]).to_numpy(float)
            median = float(
                np.quantile(steps, 0.5, weights=changed["weight"], method="inverted_cdf")
            )
            typical = f"{'up' if median > 0 else 'down'} {rounded(abs(median))}"
        else:
            median, typical = (
                None,
                f"to {changed.groupby('new', sort=False)['weight'].sum().idxmax()}",
            )
        effort, share = float(lines["effort"] @ lines["weight"]), float(changed["weight"].sum())
        features.append(
            {
                "column": name,
                "effort": effort,
                "changed": share,
                "median": median,
                "typical": typical,
            }
        )
    return sorted(features, key=lambda feature: -feature["effort"])


def examples(
    encoded: EncodedModel, found: TypedResponse, favourable: np.ndarray
) -> list[dict[str, Any]]:
    """Undeserving people of one type who move their way in, from a cheap move to a dear one."""
    undeserving = _gamers(encoded, found) & ~favourable[:, np.newaxis]
    kind = undeserving.sum(axis=0).argmax()
    answer = jax.tree.map(lambda leaf: leaf[:, kind], found.response)
    rows = np.flatnonzero(undeserving[:, kind])
    if len(rows) == 0:
        return []
    places = np.unique((np.linspace(0.05, 0.85, _EXAMPLES) * len(rows)).astype(int))
    changes = _changes(encoded, answer.features, rows[np.argsort(answer.cost[rows])][places])
    spreads = {part.name: part.spread for part in encoded.encoder.parts if isinstance(part, Number)}
    exact = {part.name for part in encoded.encoder.parts if isinstance(part, Unscaled)}

    def plain(column: str, value: float | str) -> float | str:
        if column not in spreads:
            return str(value)
        if column in exact:  # Rounding could take it back over a threshold.
            return float(value)
        # Further digits are the rounding of single precision, which would show a 0 as -4e-05.
        return round(float(value), 5 - int(np.floor(np.log10(spreads[column])))) + 0.0

    return [
        {
            "row": int(row),
            "cost": float(answer.cost[row]),
            "score_before": float(encoded.score[row]),
            "score_after": float(answer.score[row]),
            "changes": [
                {
                    "column": line.column,
                    "before": plain(line.column, line.old),
                    "after": plain(line.column, line.new),
                }
                for line in lines.sort_values("effort", ascending=False).itertuples()
                if line.effort > 0
            ],
        }
        for row, lines in changes.groupby("row", sort=False)
    ]


def grouped(cells: pd.Series) -> pd.Series:
    """A group's name for each row. Numbers with many values fall into quarters."""
    if is_number(cells) and not may_be_codes(cells):
        cells = pd.Series(cells.to_numpy(float, na_value=np.nan))
        quarter = pd.qcut(cells, 4, labels=False, duplicates="drop").fillna(0).where(cells.notna())
        ends = (cells.groupby(quarter).transform(end).map(rounded) for end in ("min", "max"))
        cells = (next(ends) + " to " + next(ends)).where(cells.notna())
    elif is_number(cells) and cells.dtype.kind != "b":
        cells = cells.map("{:.15g}".format, na_action="ignore")
    if cells.nunique() > _MOST_GROUPS:
        raise ValueError(f"the group has {cells.nunique():,} values; the limit is {_MOST_GROUPS}")
    return cells.astype("string").fillna("(empty)").reset_index(drop=True)


def burden(
    encoded: EncodedModel, found: TypedResponse, favourable: np.ndarray, groups: pd.Series | None
) -> list[dict[str, Any]]:
    """What gaming does to those who deserve acceptance: all of them, and then each group."""
    outcomes = found.outcomes(favourable)
    lines = pd.DataFrame(
        {
            "cost": outcomes.cost,
            "moved": outcomes.moved,
            "rejected_before": ~encoded.accepted,
            "rejected_after": np.clip(1 - outcomes.accepted, 0, 1),
        }
    )[favourable].astype(float)
    parts = [("everyone", lines), *(() if groups is None else lines.groupby(groups))]
    return [{"group": name, "deserving": len(own), **own.mean().to_dict()} for name, own in parts]


def histograms(
    encoded: EncodedModel, found: TypedResponse, favourable: np.ndarray
) -> dict[str, list[float]]:
    """Counts of scores by label, before and after. The end bins hold the tails."""
    cutoff = encoded.cutoff.value
    low, high = np.quantile(np.r_[encoded.score, found.response.score[:, -1]], [0.01, 0.99])
    width = (max(high, cutoff) - min(low, cutoff)) / _BINS or 1.0
    # The cutoff is an edge, so that no bar holds both decisions.
    first, last = np.floor((low - cutoff) / width), np.ceil((high - cutoff) / width)
    edges = cutoff + width * np.arange(min(first, -1), max(last, 1) + 1)
    counts = {"edges": edges}
    for when, (response, shares, _) in ("before", encoded.respond(None)), ("after", found):
        for label, mask in ("deserving", favourable), ("undeserving", ~favourable):
            scores = response.score[mask].clip(edges[0], edges[-1]).T
            counts[f"{label}_{when}"] = shares @ [np.histogram(own, edges)[0] for own in scores]
    return {name: values.tolist() for name, values in counts.items()}
