"""Which columns get gamed, in the table's own units, and who bears the cost."""

import numpy as np
import pandas as pd

from prosf_jax.agents import Population
from prosf_jax.data.schema.columns import is_number
from prosf_jax.data.schema.defaults import may_be_codes
from prosf_jax.data.schema.describing import rounded
from prosf_jax.data.schema.encoding import Category, Number
from prosf_jax.data.schema.rulebook import as_category
from prosf_jax.report.findings import typical_change
from prosf_jax.report.records import Burden, Change, Example, GamedColumn
from prosf_jax.stress.doubt import Impact
from prosf_jax.stress.game import Game
from prosf_jax.tabular.actions import Blank, Part

_NOTICEABLE = 0.01  # The share of a move's squared cost from which a column counts as changed.
_EXAMPLES = 5
_BINS = 40
_MOST_GROUPS = 100


def _typical(part: Part, points: np.ndarray, home: np.ndarray, weight: np.ndarray) -> float | str:
    """The median step of a number, or the commonest level. "" stands for a blank."""
    if isinstance(part, Blank):
        return ""
    if isinstance(part, Category):
        levels = np.array(part.levels, object)[points.astype(int)]
        return pd.Series(weight).groupby(levels, sort=False).sum().idxmax()
    steps = part.value(points, home) - part.value(home, home)
    return float(np.quantile(steps, 0.5, weights=weight, method="inverted_cdf"))


def gamed_columns(game: Game, people: Population) -> list[GamedColumn]:
    """Among those who move their way in, what each column contributes, greatest first."""
    response = game.respond(people)
    rows, types = np.nonzero(response.accepted & ~game.accepted[:, np.newaxis])
    weight = np.array(people.shares)[types]
    weight /= weight.sum() or 1.0
    actions = game.actions.take(rows)
    points = np.asarray(response.features)[rows, types]
    efforts = actions.terms(points)
    efforts /= efforts.sum(axis=1, keepdims=True).clip(1e-300)
    table = game.model.actions
    is_blank = table.left_blank(points) & (efforts > 0)
    is_changed = (efforts >= _NOTICEABLE) | is_blank
    columns = []
    for name in dict.fromkeys(part.name for part in table.parts):
        entries = np.flatnonzero(table.mask([name]))  # Its value, and any blank.
        commonest = entries[np.argmax(weight @ is_changed[:, entries])]
        changed = is_changed[:, commonest]
        if not weight[changed].any():
            continue
        ends = points[changed, commonest], actions.home[changed, commonest]
        typical = _typical(table.parts[commonest], *ends, weight[changed])
        column = GamedColumn(
            column=name,
            effort=float(efforts[:, entries].sum(axis=1) @ weight),
            changed=float(weight @ is_changed[:, entries].any(axis=1)),
            median=None if isinstance(typical, str) else typical,
            typical=typical_change(typical),
            left_blank=float(weight @ is_blank[:, entries].any(axis=1)),
        )
        columns.append(column)
    return sorted(columns, key=lambda column: -column["effort"])


def examples(game: Game, people: Population) -> list[Example]:
    """Undeserving people of one type who move their way in, from a cheap move to a dear one."""
    response = game.respond(people)
    undeserving = np.asarray(response.accepted) & (~game.accepted & ~game.favourable)[:, np.newaxis]
    commonest = undeserving.sum(axis=0).argmax()
    rows = np.flatnonzero(undeserving[:, commonest])
    if len(rows) == 0:
        return []
    places = np.unique((np.linspace(0.05, 0.85, _EXAMPLES) * len(rows)).astype(int))
    rows = rows[np.argsort(response.cost[rows, commonest])][places]
    points = np.asarray(response.features)[rows, commonest]
    efforts = game.actions.take(rows).terms(points)
    table = game.model.actions
    shown = game.model.cutoff.shown
    before, after = table.frame.take(rows), table.moved(rows, points)

    def change(place: int, part: Part) -> Change:
        def plain(cell: float | str) -> float | str:
            return "" if pd.isna(cell) else str(cell) if isinstance(part, Category) else float(cell)

        old, new = (plain(frame[part.name].iloc[place]) for frame in (before, after))
        return Change(column=part.name, before=old, after=new)

    def changes(place: int) -> list[Change]:
        """Dearest first, and then the derived columns that these take with them."""
        made = [i for i in np.argsort(-efforts[place]) if efforts[place, i] > 0]
        following = (p for p in table.widened.parts[len(table.parts) :] if isinstance(p, Number))
        followed = (change(place, part) for part in following)
        return [change(place, table.parts[i]) for i in made] + [
            line | {"derived": True} for line in followed if line["before"] != line["after"]
        ]

    return [
        Example(
            row=int(row),
            cost=float(response.cost[row, commonest]),
            score_before=float(shown(game.model.scores[row])),
            score_after=float(shown(np.asarray(response.score)[row, commonest])),
            changes=changes(place),
        )
        for place, row in enumerate(rows)
    ]


def grouped(cells: pd.Series) -> pd.Series:
    """A group's name for each row. Numbers with many values fall into quarters."""
    if is_number(cells) and not may_be_codes(cells):
        cells = pd.Series(cells.to_numpy(float, na_value=np.nan))
        quarter = pd.qcut(cells, 4, labels=False, duplicates="drop").fillna(0).where(cells.notna())
        low, high = (cells.groupby(quarter).transform(end).map(rounded) for end in ("min", "max"))
        cells = (low + " to " + high).where(cells.notna())
    elif cells.dtype.kind != "b":
        cells = as_category(cells)
    if cells.nunique() > _MOST_GROUPS:
        raise ValueError(f"the group has {cells.nunique():,} values; the limit is {_MOST_GROUPS}")
    return cells.astype("string").fillna("(empty)").reset_index(drop=True)


def burden(game: Game, impact: Impact, groups: pd.Series | None) -> list[Burden]:
    """What gaming does to those who deserve acceptance: all of them, and then each group."""
    outcomes = impact.outcomes
    members = [("everyone", game.favourable)]
    for name in [] if groups is None else sorted(groups[game.favourable].unique()):
        members.append((name, game.favourable & (groups == name).to_numpy(bool)))
    lines = []
    for name, rows in members:
        rejected = outcomes.share_rejected(rows)
        line = Burden(
            group=name,
            deserving=int(rows.sum()),
            cost=impact.burden(rows),
            moved=float(outcomes.moved[rows].mean()),
            rejected_before=float(1 - game.accepted[rows].mean()),
            rejected_after=rejected,
            cost_bounds=impact.burden_bounds(rows),
            rejected_after_bounds=impact.doubt.on_share(rejected, rows, -1),
        )
        lines.append(line)
    return lines


def edges_through(cutoff: float, low: float, high: float, bins: int) -> np.ndarray:
    """Of about so many equal bins. The cutoff is an edge, so that no bar holds both decisions."""
    width = (max(high, cutoff) - min(low, cutoff)) / bins or 1.0
    first = min(np.floor((low - cutoff) / width), -1)
    last = max(np.ceil((high - cutoff) / width), 1)
    return cutoff + width * np.arange(first, last + 1)


def histograms(game: Game, people: Population) -> dict[str, list[float]]:
    """Counts of scores by label, before and after. The end bins hold the tails."""
    cutoff, shown = game.model.cutoff.shown_value, game.model.cutoff.shown
    after = shown(np.asarray(game.respond(people).score))
    before = np.broadcast_to(shown(game.model.scores)[:, np.newaxis], after.shape)
    low, high = np.quantile(np.r_[before[:, -1], after[:, -1]], [0.01, 0.99])
    edges = edges_through(cutoff, low, high, _BINS)
    counts = {"edges": edges}
    for when, scores in ("before", before), ("after", after):
        for label, rows in ("deserving", game.favourable), ("undeserving", ~game.favourable):
            by_type = [np.histogram(s, edges)[0] for s in scores[rows].clip(edges[0], edges[-1]).T]
            counts[f"{label}_{when}"] = np.array(people.shares) @ by_type
    return {name: values.tolist() for name, values in counts.items()}
