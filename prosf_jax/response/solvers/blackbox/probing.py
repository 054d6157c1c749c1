"""The steps of a search that only asks a model for scores, each taken for many rows at once."""

from collections.abc import Callable

import numpy as np

from prosf_jax.response.solvers.blackbox.columns import Columns

Ask = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From rows, which may repeat, and a point for each, to scores that are accepted from 0."""

Tracks = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From some of its tracks, and how far along each, to allowed points."""

_HALVINGS = 10


class Prober:
    """Asks for scores, and remembers each row's cheapest accepted point."""

    def __init__(self, columns: Columns, ask: Ask) -> None:
        self.columns, self._ask = columns, ask
        self.best, self.distance = columns.home.copy(), np.full(len(columns.home), np.inf)

    def ask(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        if len(rows) == 0:
            return np.zeros(0)
        score, cost = self._ask(rows, points), self.columns.cost(rows, points)
        better = np.flatnonzero((score >= 0) & (cost < self.distance[rows]))
        np.minimum.at(self.distance, rows[better], cost[better])
        better = better[cost[better] == self.distance[rows[better]]]
        self.best[rows[better]] = points[better]
        return score

    def halve(
        self,
        rows: np.ndarray,
        along_tracks: Tracks,
        tracks: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
    ) -> None:
        """Narrow, in place, the brackets of these tracks: rejected at `low`, accepted at `high`."""
        for _ in range(_HALVINGS):
            middle = (low[tracks] + high[tracks]) / 2
            points = along_tracks(tracks, middle)
            # Whole numbers often round to an end, whose answer is known.
            accepted = (points == along_tracks(tracks, high[tracks])).all(axis=1)
            new = ~accepted & (points != along_tracks(tracks, low[tracks])).any(axis=1)
            accepted[new] = self.ask(rows[tracks[new]], points[new]) >= 0
            high[tracks[accepted]], low[tracks[~accepted]] = middle[accepted], middle[~accepted]

    def cross(
        self,
        rows: np.ndarray,
        along_tracks: Tracks,
        first: np.ndarray,
        doublings: int,
        slack: float = 1.0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Brackets on where each track is first accepted, by doubling from `first`; else `inf`.

        A track is given up once it costs `slack` times its row's best.
        """
        tracks, low, high = np.arange(len(rows)), np.zeros(len(rows)), np.full(len(rows), np.inf)
        behind = along_tracks(tracks, low)
        for doubling in range(doublings):
            along = first[tracks] * 2.0**doubling
            points = along_tracks(tracks, along)
            accepted, new = (
                np.zeros(len(tracks), bool),
                (points != behind).any(axis=1) | (doubling == 0),
            )
            accepted[new] = self.ask(rows[tracks[new]], points[new]) >= 0
            high[tracks[accepted]], low[tracks[~accepted]] = along[accepted], along[~accepted]
            own = rows[tracks]
            going = ~accepted & (self.columns.cost(own, points) < slack * self.distance[own])
            tracks, behind = tracks[going], points[going]
        self.halve(rows, along_tracks, np.flatnonzero(high < np.inf), low, high)
        return low, high

    def trim(self, rows: np.ndarray, points: np.ndarray, random: np.random.Generator) -> None:
        """Take each column of these accepted points as far back as it can go, one after another."""
        columns, points = self.columns, points.copy()
        efforts = columns.efforts(rows, points)
        order = np.argsort(-efforts * random.uniform(0.2, 1, efforts.shape), axis=1)
        for place in range(int((efforts > 0).sum(axis=1).max(initial=0))):
            column = order[:, place, np.newaxis] == np.arange(points.shape[1])
            back = np.where(column, columns.home[rows], points)

            def along_tracks(
                tracks: np.ndarray, along: np.ndarray, back: np.ndarray = back
            ) -> np.ndarray:
                step = along[:, np.newaxis] * (points - back)[tracks]
                return columns.allowed(rows[tracks], back[tracks] + step)

            tracks = np.flatnonzero((back != points).any(axis=1))
            needless = self.ask(rows[tracks], back[tracks]) >= 0
            points[tracks[needless]] = back[tracks[needless]]
            tracks = tracks[~needless & ~columns.switched[order[tracks, place]]]
            low, high = np.zeros(len(rows)), np.ones(len(rows))
            # Most are at the boundary already, which one question shows.
            tracks = tracks[self.ask(rows[tracks], along_tracks(tracks, 0.99 * high[tracks])) >= 0]
            self.halve(rows, along_tracks, tracks, low, high)
            points[tracks] = along_tracks(tracks, high[tracks])
