"""The cheapest accepted move against a model that can only be asked, as trees can.

Single columns are tried first. Then each round follows the best path of a linear guess at the
model, and borrows from other people's accepted rows to reach regions that no slope points to.
"""

from dataclasses import field
from typing import ClassVar

import numpy as np

from prosf_jax._pytree import STATIC, record
from prosf_jax.models import BlackBox
from prosf_jax.response.solver import Instance, Move, Solver
from prosf_jax.response.solvers.blackbox.columns import Columns
from prosf_jax.response.solvers.blackbox.probing import Prober

_ROUNDS = 3
_GUESSES = 48
_MOST_CELLS = 4_000_000  # Of the points that are held at once.


@record
class BlackBoxSearch(Solver):
    """For a `BlackBox` and a diagonal `Mahalanobis` cost. Accepted agents stay."""

    seed: int = field(metadata=STATIC)

    on_host: ClassVar[bool] = True

    def cheapest_accepted(self, instance: Instance) -> Move:
        model, columns, score = instance.model, Columns.of(instance), np.asarray(instance.score)
        assert isinstance(model, BlackBox)
        shift = np.broadcast_to(model.shift, score.shape)
        prober = Prober(
            columns, lambda rows, to: model.function(columns.encode(rows, to)) - shift[rows]
        )
        if columns.features and (score < 0).any():
            _search(prober, score, np.random.default_rng(self.seed))
        return instance.move_to(columns.encode(np.arange(len(score)), prober.best))


def _search(prober: Prober, score: np.ndarray, random: np.random.Generator) -> None:
    columns, rejected, width = prober.columns, score < 0, len(prober.columns.features)
    graded = len(np.unique(score)) > 2  # Scores carry more than the decision.
    tries = _GUESSES + sum(max(len(own), 2) for own in columns.features)
    everyone = np.flatnonzero(rejected)
    chunks = np.array_split(everyone, -(-len(everyone) * tries * width // _MOST_CELLS))
    for rows in chunks:
        _axes(prober, rows, columns.home[rows], np.full(len(rows), 1 / 8), 1.0)
        _level_gains(prober, rows, columns.home[rows])
    for done in range(_ROUNDS):
        accepted_points = prober.best[~rejected | (prober.distance < np.inf)]
        for rows in chunks:
            _borrow(prober, rows, accepted_points, random)
            slopes, gains = (_by_scores if graded else _by_decisions)(prober, rows, done)
            _follow(prober, rows, slopes, gains)
            found = rows[prober.distance[rows] < np.inf]
            prober.trim(found, prober.best[found], random)


def _axes(
    prober: Prober, rows: np.ndarray, centre: np.ndarray, first: np.ndarray, slack: float
) -> np.ndarray:
    """For each column of numbers, 1 over the signed step from `centre` to acceptance; else 0."""
    columns = prober.columns
    up, down = (
        np.argwhere(room & ~columns.switched)
        for room in (centre < columns.high[rows], centre > columns.low[rows])
    )
    (own, column), side = np.concatenate([up, down]).T, np.r_[np.ones(len(up)), -np.ones(len(down))]
    steps = np.diag(1 / columns.price)

    def along_tracks(tracks: np.ndarray, along: np.ndarray) -> np.ndarray:
        step = steps[column[tracks]] * (side[tracks] * along)[:, np.newaxis]
        return columns.allowed(rows[own[tracks]], centre[own[tracks]] + step)

    _, high = prober.cross(rows[own], along_tracks, first[own], 11, slack)
    slopes = np.zeros_like(centre)
    np.add.at(slopes, (own, column), side * columns.price[column] / high)
    return slopes


def _level_gains(prober: Prober, rows: np.ndarray, centre: np.ndarray) -> dict[int, np.ndarray]:
    """For each category, the (rows, levels) margins of switching it at `centre`."""
    columns, gains = prober.columns, {}
    for j, levels in enumerate(columns.features):
        if columns.switched[j]:
            own, points = np.repeat(rows, len(levels)), np.repeat(centre, len(levels), axis=0)
            points[:, j] = np.tile(np.arange(len(levels)), len(rows))
            gains[j] = prober.ask(own, columns.allowed(own, points)).reshape(len(rows), -1)
    return gains


def _by_scores(
    prober: Prober, rows: np.ndarray, done: int
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Slopes and gains from differences of scores: wide ones at home, then narrow at the best."""
    columns = prober.columns
    centre = (prober.best if done else columns.home)[rows]
    size = np.minimum(prober.distance[rows], 4) / 2 ** (1 + done)
    slopes = np.zeros_like(centre)
    for j in np.flatnonzero(~columns.switched):
        step = np.outer(
            np.maximum(size / columns.price[j], columns.whole[j]),
            np.arange(len(columns.features)) == j,
        )
        above, below = (columns.allowed(rows, centre + side * step) for side in (1, -1))
        rise, width = prober.ask(rows, above) - prober.ask(rows, below), (above - below)[:, j]
        slopes[:, j] = rise / np.where(width > 0, width, 1)
    return slopes, _level_gains(prober, rows, centre)


def _by_decisions(
    prober: Prober, rows: np.ndarray, done: int
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Slopes from how far each column must go from just short of the best point."""
    columns, home, best = prober.columns, prober.columns.home[rows], prober.best[rows]
    centre = columns.allowed(rows, np.where(columns.switched, best, home + 0.9 * (best - home)))
    slopes = _axes(prober, rows, centre, np.minimum(prober.distance[rows], 4) / 32, 3.0)
    # A column that is at or near its limit cannot be probed, so it borrows other rows' slopes: each
    # row's are taken as a multiple of common ones.
    known, rates = slopes != 0, slopes / columns.price
    scale = np.linalg.norm(rates, axis=1, keepdims=True) + ~known.any(axis=1, keepdims=True)
    for _ in range(3):
        common = (rates / scale).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        shown = np.linalg.norm(known * common, axis=1, keepdims=True)
        scale = np.where(shown > 0, np.linalg.norm(rates, axis=1, keepdims=True), 1)
        scale /= np.where(shown > 0, shown, 1)
    return np.where(known, slopes, scale * common * columns.price), {}


def _follow(
    prober: Prober, rows: np.ndarray, slopes: np.ndarray, gains: dict[int, np.ndarray]
) -> None:
    """Walk the cheapest path of a linear guess, and then again with its discrete choices held."""
    columns, home = prober.columns, prober.columns.home[rows]
    lifts = {
        j: g - g[np.arange(len(rows)), home[:, j].astype(int), np.newaxis] for j, g in gains.items()
    }
    rates = [
        slopes / columns.price,
        *(g.max(axis=1, keepdims=True) / columns.price[j] for j, g in lifts.items()),
    ]
    rate = np.linalg.norm(np.hstack(rates), axis=1)
    useful, direction = np.flatnonzero(rate > 0), slopes / columns.price**2

    def path(tracks: np.ndarray, along: np.ndarray) -> np.ndarray:
        own = useful[tracks]
        level = along / rate[own]
        points = home[own] + level[:, np.newaxis] * direction[own]
        for j, lift in lifts.items():
            pays = 2 * level * lift[own].max(axis=1) > columns.price[j] ** 2
            points[:, j] = np.where(pays, lift[own].argmax(axis=1), points[:, j])
        return columns.allowed(rows[own], points)

    first = np.minimum(prober.distance[rows[useful]], 4) / 4
    low, high = prober.cross(rows[useful], path, first, 16)
    if columns.whole.all() or not columns.whole.any():
        return
    tracks = np.arange(len(useful))
    held = [home[useful], path(tracks, low), path(tracks, np.where(high < np.inf, high, low))]
    held += [
        np.where(np.arange(home.shape[1]) == j, g.argmax(axis=1)[:, np.newaxis], home)[useful]
        for j, g in lifts.items()
    ]
    tracks, starts = np.tile(tracks, len(held)), np.concatenate(held)
    _, distinct = np.unique(np.c_[tracks, starts[:, columns.whole]], axis=0, return_index=True)
    tracks, starts = tracks[distinct], starts[distinct]

    def rest(chosen: np.ndarray, along: np.ndarray) -> np.ndarray:
        points = np.where(columns.whole, starts[chosen], path(tracks[chosen], along))
        return columns.allowed(rows[useful[tracks[chosen]]], points)

    prober.cross(rows[useful[tracks]], rest, first[tracks], 16)


def _borrow(
    prober: Prober, rows: np.ndarray, accepted_points: np.ndarray, random: np.random.Generator
) -> None:
    """Copy some columns from accepted points, or jump at random, and trim what is accepted."""
    columns, own = prober.columns, np.repeat(rows, _GUESSES)
    home, best, bound = columns.home[own], prober.best[own], prober.distance[own, np.newaxis]
    count, width = home.shape

    def chance(share: np.ndarray | float, columns: int = 1) -> np.ndarray:
        return random.random((count, columns)) < share

    radius = np.where(bound < np.inf, bound, 2.0 ** random.uniform(0, 6, (count, 1)))
    points = home + random.normal(size=home.shape) * radius / columns.price
    points = np.where(
        columns.switched, random.random(home.shape) * (columns.high[own] + 1) - 0.5, points
    )
    if len(accepted_points):
        points = np.where(
            chance(0.6), accepted_points[random.integers(len(accepted_points), size=count)], points
        )
    share = random.choice([1.5 / width, 3 / width, 1], (count, 1))
    points = np.where(chance(share, width), points, np.where(chance(0.3), best, home))
    # Holding back one column that the best point needs forces the search into another region.
    needed = ((best != home) * random.random(home.shape)).argmax(axis=1)
    barred = (needed[:, np.newaxis] == np.arange(width)) & (best != home)
    further = (points - home) * np.sign(best - home) >= np.abs(best - home)
    short = np.where(columns.switched, home, home + (best - home) * random.random((count, 1)))
    points = columns.allowed(own, np.where(barred & further, short, points))

    cost = columns.cost(own, points)
    asked, accepted = (cost > 0) & (cost < 4 * bound[:, 0]), np.zeros(count, bool)
    accepted[asked] = prober.ask(own[asked], points[asked]) >= 0
    ranks = np.where(accepted, cost * random.uniform(0.6, 1, count), np.inf).reshape(-1, _GUESSES)
    chosen = (
        np.argsort(ranks, axis=1)[:, :2] + _GUESSES * np.arange(len(rows))[:, np.newaxis]
    ).ravel()
    chosen = chosen[accepted[chosen]]
    prober.trim(own[chosen], points[chosen], random)
