"""What a model's validator asks for: how well it ranks, what it scores, and whom it approves."""

import numpy as np
import pandas as pd

from prosf_jax._ranks import auc
from prosf_jax.agents import Population
from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Category
from prosf_jax.learning.splitting import sample_rows
from prosf_jax.report.records import Group, GroupApproval, Interval
from prosf_jax.stress.doubt import Doubt, Impact
from prosf_jax.stress.game import Game
from prosf_jax.stress.rates import Z_95, interval
from prosf_jax.tabular.actions import Blank
from prosf_jax.tabular.lowering import LoweredModel

_MOST_SHUFFLED = 40_000  # Rows in all, over the columns.
_ROWS_FOR_EMPTY = 50
_LEAST_IN_GROUP = 30  # A smaller group is not the one that others are compared with.


def separation(game: Game, people: Population | None) -> tuple[float, float]:
    """The AUC and the Kolmogorov-Smirnov statistic of the scores that people end with."""
    scores, labels, shares = game.model.scores, game.favourable * 1.0, np.ones(1)
    if people is not None:
        response = game.respond(people)
        scores, labels = np.asarray(response.score), game.labels_after(response)
        shares = np.array(people.shares)
    # Those who move to the cutoff tie there, whatever their sums' last digits are.
    oriented = game.model.cutoff.oriented(scores) - game.model.cutoff.threshold
    _, level = np.unique(np.where(abs(oriented) < 1e-9, 0.0, oriented).ravel(), return_inverse=True)
    good, bad = (np.bincount(level, (chance * shares).ravel()) for chance in (labels, 1 - labels))
    gaps = np.cumsum(bad / bad.sum() - good / good.sum())
    return auc(good, bad), float(np.abs(gaps).max())


def importances(model: LoweredModel) -> dict[str, float]:
    """Each column's share of how far scores change when it is shuffled; greatest first."""
    if model.is_black_box:
        return {}
    names = [part.name for part in model.actions.encoder.parts]
    changes = shuffled_changes(model, names)
    shares = zip(names, (changes / (changes.sum() or 1.0)).tolist(), strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def shuffled_changes(model: LoweredModel, names: list[str]) -> np.ndarray:
    """How far scores change, on average, when each of these columns is shuffled."""
    count = max(_MOST_SHUFFLED // len(names), 200)
    rows = np.random.default_rng(0).permutation(len(model.scores))[:count]
    columns = {}
    for name, cells in model.actions.frame.items():
        copies = [np.roll(rows, 1) if name == shuffled else rows for shuffled in names]
        columns[name] = cells.take(np.concatenate(copies)).reset_index(drop=True)
    scores = np.asarray(model.scorer(pd.DataFrame(columns, copy=False)), float)
    before, after = map(model.cutoff.oriented, (model.scores[rows], scores.reshape(-1, len(rows))))
    return np.abs(after - before).mean(axis=1)


def best_when_empty(model: LoweredModel) -> list[str]:
    """The movable columns in which an empty cell, on average, scores as well as any usual value."""
    frame = model.actions.frame
    rows = frame.take(sample_rows(len(frame), _ROWS_FOR_EMPTY))
    names = []
    for part in model.actions.parts:
        cells = frame[part.name]
        if (
            isinstance(part, Blank)
            or part.rule is None
            or not (cells.hasnans or part.rule.blankable)
        ):
            continue
        if isinstance(part, Category):
            usual = cells.dropna().drop_duplicates()
        else:
            known = cells[~part.is_held(numbers_of(cells))].sort_values()
            usual = known.iloc[
                (np.linspace(0.025, 0.975, 20) * len(known)).astype(int)[: len(known)]
            ]
        tried = usual.reset_index(drop=True).reindex(range(len(usual) + 1))  # The last is empty.
        table = rows.take(np.tile(np.arange(len(rows)), len(tried))).reset_index(drop=True)
        table[part.name] = tried.repeat(len(rows)).reset_index(drop=True)
        scores = model.cutoff.oriented(np.asarray(model.scorer(table), float))
        *others, empty = scores.reshape(len(tried), -1).mean(axis=1)
        if others and empty >= max(others) - 1e-9 and empty > min(others) + 1e-9:
            names.append(part.name)
    return names


def by_group(game: Game, impact: Impact, groups: pd.Series, counted: np.ndarray) -> list[Group]:
    """Each group's approval rate and its ratio to the highest, and what its good applicants pay.

    The intervals cover both the sampling of rows and what the search has left unproved.
    """
    outcomes = impact.outcomes
    members = dict(sorted(groups.groupby(groups).indices.items()))
    static = _approvals(game.accepted, Doubt.none(len(groups)), members, counted)
    gamed = _approvals(np.clip(outcomes.accepted, 0, 1), impact.doubt, members, counted)
    lines = []
    for name, rows in members.items():
        good = rows[game.favourable[rows]]
        ends = None
        if (count := (counted & game.favourable)[rows].sum()) > 1:
            margin = Z_95 * float(outcomes.cost[good].std()) / np.sqrt(count - 1)
            least, most = impact.burden_bounds(good)
            ends = [max(least - margin, 0.0), most + margin]
        line = Group(
            group=name,
            people=len(rows),
            static=static[name],
            gamed=gamed[name],
            burden=impact.burden(good) if len(good) else None,
            burden_interval=ends,
        )
        lines.append(line)
    return lines


def _approvals(
    accepted: np.ndarray, doubt: Doubt, members: dict[str, np.ndarray], counted: np.ndarray
) -> dict[str, GroupApproval]:
    counts = {name: max(int(counted[rows].sum()), 1) for name, rows in members.items()}
    rates = {name: float(accepted[rows].mean()) for name, rows in members.items()}
    top = max(rates, key=lambda name: (counts[name] >= _LEAST_IN_GROUP, rates[name]))
    least = {name: max(rates[name] - doubt.less[rows].mean(), 0) for name, rows in members.items()}
    most = {name: min(rates[name] + doubt.more[rows].mean(), 1) for name, rows in members.items()}
    approvals = {}
    for name, rate in rates.items():
        lowest = _ratio_interval(least[name], counts[name], most[top], counts[top])
        highest = _ratio_interval(most[name], counts[name], least[top], counts[top])
        ends = [lowest[0], highest[1]] if lowest and highest else None
        approvals[name] = GroupApproval(
            approval_rate=rate,
            interval=[
                interval(least[name], counts[name])[0],
                interval(most[name], counts[name])[1],
            ],
            ratio=rate / rates[top] if rates[top] else None,
            ratio_interval=[1.0, 1.0] if ends and name == top else ends,
        )
    return approvals


def _ratio_interval(rate: float, count: int, top: float, top_count: int) -> Interval | None:
    """Katz's, which is normal in the logarithm."""
    if top == 0:
        return None
    if rate == 0:
        return [0.0, interval(0.0, count)[1] / top]
    margin = Z_95 * np.sqrt((1 - rate) / (rate * count) + (1 - top) / (top * top_count))
    return [float(rate / top * np.exp(side * margin)) for side in (-1, 1)]
