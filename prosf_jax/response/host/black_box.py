"""The cheapest accepted move against a model that can only be asked for scores.

Single columns are tried first. Then each round follows the best path of a linear guess at the
model, and borrows from other people's accepted rows to reach regions that no slope points to.
"""

import math

import numpy as np

from prosf_jax._execution.progress import report_step
from prosf_jax.response.host.action_set import ActionSet, Cheapest
from prosf_jax.response.host.probing import MarginsAt, Prober

_ROUNDS = 3
_GUESSES = 48
_MOST_CELLS = 4_000_000  # Of the points that are held at once.

LevelMargins = dict[int, np.ndarray]
"""For each category's column, the (rows, levels) margins of switching to each level."""


def search_black_box(
    actions: ActionSet, margins: MarginsAt, standing: np.ndarray, seed: int, effort: float = 1.0
) -> Cheapest:
    """For rows whose `standing` margin is below 0, under a Euclidean cost. It proves nothing."""
    prober = Prober(actions, margins)
    random = np.random.default_rng(seed)
    rejected = np.flatnonzero(standing < 0)
    graded = len(np.unique(standing)) > 2  # Scores carry more than the decision.
    tries = _GUESSES + sum(max(len(column.features), 2) for column in actions.columns)
    count = math.ceil(len(rejected) * tries * len(actions.columns) / _MOST_CELLS)
    blocks = np.array_split(rejected, count) if count else []
    for rows in blocks:
        prober.try_axes(rows, actions.home[rows], np.full(len(rows), 1 / 8), 1.0)
        _probe_levels(prober, rows, actions.home[rows])
    rounds = math.ceil(effort * _ROUNDS)
    for done in range(rounds):
        accepted_points = prober.best[(standing >= 0) | (prober.distance < np.inf)]
        for rows in blocks:
            _borrow(prober, rows, accepted_points, random)
            if graded:
                _follow(prober, rows, *_slopes_from_scores(prober, rows, done % _ROUNDS))
            else:
                _follow(prober, rows, _slopes_from_decisions(prober, rows), {})
            solved = rows[prober.distance[rows] < np.inf]
            prober.trim(solved, prober.best[solved], random)
        report_step((done + 1) / rounds)
    cannot_move = (actions.low == actions.high).all(axis=1)
    bound = np.where(cannot_move, np.inf, 0.0)
    return Cheapest(prober.best, prober.distance, bound, converged=np.ones(len(bound), bool))


def _probe_levels(prober: Prober, rows: np.ndarray, centre: np.ndarray) -> LevelMargins:
    margins = {}
    for column in np.flatnonzero(prober.actions.is_category).tolist():
        count = len(prober.actions.columns[column].features)
        repeated = np.repeat(rows, count)
        points = np.repeat(centre, count, axis=0)
        points[:, column] = np.tile(np.arange(count), len(rows))
        margins[column] = prober.ask(repeated, prober.allowed(repeated, points)).reshape(-1, count)
    return margins


def _slopes_from_scores(
    prober: Prober, rows: np.ndarray, done: int
) -> tuple[np.ndarray, LevelMargins]:
    """By differences: wide ones at home in the first round, then narrow ones at the best point."""
    actions = prober.actions
    centre = (prober.best if done else actions.home)[rows]
    size = np.minimum(prober.distance[rows], 4) / 2 ** (1 + done)
    slopes = np.zeros_like(centre)
    for column in np.flatnonzero(~actions.is_category):
        step = np.zeros_like(centre)
        step[:, column] = np.maximum(size / prober.price[column], actions.whole[column])
        above, below = (prober.allowed(rows, centre + side * step) for side in (1, -1))
        rise = prober.ask(rows, above) - prober.ask(rows, below)
        width = (above - below)[:, column]
        slopes[:, column] = rise / np.where(width > 0, width, 1)
    return slopes, _probe_levels(prober, rows, centre)


def _slopes_from_decisions(prober: Prober, rows: np.ndarray) -> np.ndarray:
    """From how far each column must go from just short of the best point."""
    home, best = prober.actions.home[rows], prober.best[rows]
    short = np.where(prober.actions.is_category, best, home + 0.9 * (best - home))
    first = np.minimum(prober.distance[rows], 4) / 32
    slopes = prober.try_axes(rows, prober.allowed(rows, short), first, 3.0)
    # A column that is at or near its limit cannot be probed, so it borrows other rows' slopes: each
    # row's are taken as a multiple of common ones.
    known = slopes != 0
    rates = slopes / prober.price
    size = np.linalg.norm(rates, axis=1, keepdims=True)
    scale = np.where(size > 0, size, 1)
    for _ in range(3):
        common = (rates / scale).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        shown = np.linalg.norm(known * common, axis=1, keepdims=True)
        scale = np.divide(size, shown, out=np.ones_like(size), where=shown > 0)
    return np.where(known, slopes, scale * common * prober.price)


def _follow(prober: Prober, rows: np.ndarray, slopes: np.ndarray, levels: LevelMargins) -> None:
    """Walk the cheapest path of a linear guess, and then again with its discrete choices held."""
    whole = prober.actions.whole
    home = prober.actions.home[rows]
    best_levels = home.copy()
    lifts = np.zeros_like(home)
    for column, margins in levels.items():
        best_levels[:, column] = margins.argmax(axis=1)
        standing = margins[np.arange(len(rows)), home[:, column].astype(int)]
        lifts[:, column] = margins.max(axis=1) - standing
    rate = np.linalg.norm((slopes + lifts) / prober.price, axis=1)
    useful = np.flatnonzero(rate > 0)

    def along(paths: np.ndarray, length: np.ndarray) -> np.ndarray:
        row = useful[paths]
        multiplier = (length / rate[row])[:, np.newaxis]
        points = home[row] + multiplier * slopes[row] / prober.price**2
        switching = 2 * multiplier * lifts[row] > prober.price**2
        return prober.allowed(rows[row], np.where(switching, best_levels[row], points))

    first = np.minimum(prober.distance[rows[useful]], 4) / 4
    low, high = prober.cross(rows[useful], along, first, 16)
    if whole.all() or not whole.any():
        return
    paths = np.arange(len(useful))
    held = [home[useful], along(paths, low), along(paths, np.where(high < np.inf, high, low))]
    for column in levels:
        held.append(np.where(np.arange(len(whole)) == column, best_levels, home)[useful])
    paths = np.tile(paths, len(held))
    starts = np.concatenate(held)
    _, distinct = np.unique(np.c_[paths, starts[:, whole]], axis=0, return_index=True)
    paths, starts = paths[distinct], starts[distinct]

    def along_held(chosen: np.ndarray, length: np.ndarray) -> np.ndarray:
        points = np.where(whole, starts[chosen], along(paths[chosen], length))
        return prober.allowed(rows[useful[paths[chosen]]], points)

    prober.cross(rows[useful[paths]], along_held, first[paths], 16)


def _borrow(
    prober: Prober, rows: np.ndarray, accepted_points: np.ndarray, random: np.random.Generator
) -> None:
    """Copy some columns from accepted points, or jump at random, and trim what is accepted."""
    actions = prober.actions
    guessing = np.repeat(rows, _GUESSES)
    home, best = actions.home[guessing], prober.best[guessing]
    distance = prober.distance[guessing, np.newaxis]
    count, width = home.shape

    def by_chance(share: np.ndarray | float, columns: int = 1) -> np.ndarray:
        return random.random((count, columns)) < share

    radius = np.where(distance < np.inf, distance, 2.0 ** random.uniform(0, 6, (count, 1)))
    points = home + random.normal(size=home.shape) * radius / prober.price
    any_level = random.random(home.shape) * (actions.high[guessing] + 1) - 0.5
    points = np.where(actions.is_category, any_level, points)
    if len(accepted_points):
        borrowing = by_chance(0.6)
        borrowed = accepted_points[random.integers(len(accepted_points), size=count)]
        points = np.where(borrowing, borrowed, points)
    share = random.choice([1.5 / width, 3 / width, 1], (count, 1))
    points = np.where(by_chance(share, width), points, np.where(by_chance(0.3), best, home))
    # Holding back one column that the best point needs forces the search into another region.
    needed = ((best != home) * random.random(home.shape)).argmax(axis=1)
    barred = (needed[:, np.newaxis] == np.arange(width)) & (best != home)
    further = (points - home) * np.sign(best - home) >= np.abs(best - home)
    short = np.where(actions.is_category, home, home + (best - home) * random.random((count, 1)))
    points = prober.allowed(guessing, np.where(barred & further, short, points))

    cost = prober.cost(guessing, points)
    asked = (cost > 0) & (cost < 4 * distance[:, 0])
    accepted = np.zeros(count, bool)
    accepted[asked] = prober.ask(guessing[asked], points[asked]) >= 0
    ranks = np.where(accepted, cost * random.uniform(0.6, 1, count), np.inf).reshape(-1, _GUESSES)
    chosen = np.argsort(ranks, axis=1)[:, :2] + _GUESSES * np.arange(len(rows))[:, np.newaxis]
    chosen = chosen[accepted[chosen]]
    prober.trim(guessing[chosen], points[chosen], random)
