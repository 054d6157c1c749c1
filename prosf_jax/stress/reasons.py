"""Why a saved model rejects a row, and the cheapest change that would get it accepted."""

from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.agents import Population, Rational
from prosf_jax.data.schema.formulas import with_derived
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.models import encode
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel

_REASONS = 3
_FURTHEST = 1e4  # The cost beyond which there is said to be no way in.


def explain(model: TabularModel, frame: pd.DataFrame) -> pd.DataFrame:
    """As text, and empty for an accepted row: the main reasons, the way in, and its cost."""
    names = [f"reason_{place + 1}" for place in range(_REASONS)]
    found = pd.DataFrame("", frame.index, [*names, "way_in", "way_in_cost"], object)
    rejected = model.score(frame) < 0
    if rejected.any():
        rows = model.book.typed(frame[rejected].reset_index(drop=True))
        found[rejected] = np.column_stack([_reasons(model, rows), _ways_in(model, rows)])
    return found


def _reasons(model: TabularModel, rows: pd.DataFrame) -> np.ndarray:
    """The columns that would add most points, if each alone were a typical accepted person's."""
    typical, score = _typical(model), model.score(rows)
    gains = [model.score(rows.assign(**{name: own})) - score for name, own in typical.items()]
    table = np.column_stack([*gains, *np.zeros((_REASONS, len(rows)))])
    order = np.argsort(-table, axis=1, kind="stable")[:, :_REASONS]
    names = np.array([*typical, *[""] * _REASONS], object)
    return np.where(np.take_along_axis(table, order, axis=1) > 1e-9, names[order], "")


def _typical(model: TabularModel) -> dict[str, Any]:
    """An older file has none. In it, an empty number scores about as the median does."""
    typical = {name: np.nan if own is None else own for name, own in model.typical.items()}
    if typical or isinstance(model.card, BoostedTrees):
        return typical
    return {
        name: max(term.points, key=term.points.__getitem__)
        if isinstance(term, PerLevel)
        else np.nan
        for name, term in model.card.terms.items()
    }


def _ways_in(model: TabularModel, rows: pd.DataFrame) -> np.ndarray:
    encoded = encode(model, _with_every_level(model, rows), None, None, 1, None, 0, [])
    tireless = Population([(1.0, Rational(cost_weight=2 / _FURTHEST))])
    encoded = encoded.take(np.arange(len(rows))).against(tireless)
    found = encoded.respond(tireless, features=True).response
    changes = _changes(model, encoded, rows, found.features[:, 0])
    accepted, proved = found.accepted[:, 0], found.certified[:, 0]
    text = np.where(accepted, changes, np.where(proved, "none", "none found"))
    return np.column_stack([text, np.where(accepted, [f"{c:.3g}" for c in found.cost[:, 0]], "")])


def _with_every_level(model: TabularModel, rows: pd.DataFrame) -> pd.DataFrame:
    """With made-up rows below, since people move only in columns that vary, and to levels seen."""
    values: dict[str, Any] = {}
    for name, rule in model.book.movable.items():
        if (levels := model.card.levels_of(name)) is not None:
            values[name] = [level or None for level in levels]
        else:
            middle = np.nan_to_num(rows[name].astype(float).median()).round()
            values[name] = np.clip([middle - 1, middle + 1, middle + 2], rule.lower, rule.upper)
            values[name] = [*values[name], *filter(np.isfinite, (rule.lower, rule.upper))]
    count = max(map(len, values.values()), default=0)
    more = {name: list(islice(cycle(own), count)) for name, own in values.items()}
    return pd.concat([rows, rows.take([0] * count).assign(**more)], ignore_index=True)


def _changes(
    model: TabularModel, encoded: EncodedModel, rows: pd.DataFrame, moved: np.ndarray
) -> list[str]:
    """In the fewest digits with which the model, as saved, accepts the row."""
    before, after = encoded.decode(encoded.x), encoded.decode(moved)
    changed = {name: (before[name] != own) & pd.notna(own) for name, own in after.items()}
    shown = rows.astype(dict.fromkeys(after, object))
    settled = np.zeros(len(rows), bool)
    for digits in 3, 4, 5, 6, 8:
        for name, own in after.items():
            rule, todo = model.book.movable[name], changed[name] & ~settled
            if model.card.numeric[name] and not rule.whole:
                own = _rounded_onwards(before[name], own, digits).clip(
                    min(rule.lower, np.nanmin(own)), max(rule.upper, np.nanmax(own))
                )
            shown.loc[todo, name] = own[todo]
        table = shown.astype({name: float for name in after if model.card.numeric[name]})
        if following := model.book.following:
            table = with_derived(table, rows, following, model.book.special)
        settled = model.score(table) >= 0

    def words(value: object) -> str:
        return "empty" if pd.isna(value) else value if isinstance(value, str) else f"{value:.10g}"

    old, new = ({name: own[name].tolist() for name in after} for own in (rows, shown))
    return [
        "; ".join(
            f"{n} from {words(old[n][i])} to {words(new[n][i])}" for n in after if changed[n][i]
        )
        for i in range(len(rows))
    ]


def _rounded_onwards(old: np.ndarray, new: np.ndarray, digits: int) -> np.ndarray:
    """To this many significant digits, in the direction of the move."""
    size = np.fmax(np.fmax(np.abs(new), np.abs(new - old)), 1e-30)
    unit, way = 10.0 ** (np.floor(np.log10(size)) + 1 - digits), np.where(new > old, 1, -1)
    steps = way * np.ceil(way * new / unit - 1e-4 * (digits < 8))
    return np.array([float(f"{own:.{digits + 1}g}") for own in steps * unit]) + 0.0
