"""The steps of a search that only asks a model for scores, each taken for many rows at once."""

from collections.abc import Callable

import numpy as np

from prosf_jax.response.host.action_set import ActionSet

MarginsAt = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From rows, which may repeat, and a point for each, to scores that are accepted from 0."""

Paths = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From some of its paths, and how far along each, to allowed points."""

_HALVINGS = 10


class Prober:
    """Asks for scores, and remembers each row's cheapest accepted point.

    `price` is the usual cost of a unit of each column, or of a switch.
    """

    def __init__(self, actions: ActionSet, margins: MarginsAt) -> None:
        self.actions = actions
        self._margins = margins
        self.price = np.sqrt(np.minimum(actions.up, actions.down).min(axis=0))
        self.best = actions.home.copy()
        self.distance = np.full(len(actions.home), np.inf)

    def allowed(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.actions.take(rows).nearest_allowed(points)

    def cost(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.actions.take(rows).cost(points)

    def ask(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        if len(rows) == 0:
            return np.zeros(0)
        margin = self._margins(rows, points)
        cost = self.cost(rows, points)
        better = np.flatnonzero((margin >= 0) & (cost < self.distance[rows]))
        np.minimum.at(self.distance, rows[better], cost[better])
        better = better[cost[better] == self.distance[rows[better]]]
        self.best[rows[better]] = points[better]
        return margin

    def halve(
        self, rows: np.ndarray, along: Paths, paths: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> None:
        """Narrow, in place, the brackets of these paths: rejected at `low`, accepted at `high`."""
        for _ in range(_HALVINGS):
            middle = (low[paths] + high[paths]) / 2
            points = along(paths, middle)
            # Whole numbers often round to an end, whose answer is known.
            accepted = (points == along(paths, high[paths])).all(axis=1)
            new = ~accepted & (points != along(paths, low[paths])).any(axis=1)
            accepted[new] = self.ask(rows[paths[new]], points[new]) >= 0
            high[paths[accepted]] = middle[accepted]
            low[paths[~accepted]] = middle[~accepted]

    def cross(
        self, rows: np.ndarray, along: Paths, first: np.ndarray, doublings: int, slack: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Brackets on where each path is first accepted, by doubling from `first`; else `inf`.

        A path is given up once it costs `slack` times its row's best.
        """
        paths = np.arange(len(rows))
        low, high = np.zeros(len(rows)), np.full(len(rows), np.inf)
        behind = along(paths, low)
        for doubling in range(doublings):
            length = first[paths] * 2.0**doubling
            points = along(paths, length)
            new = (points != behind).any(axis=1) | (doubling == 0)
            accepted = np.zeros(len(paths), bool)
            accepted[new] = self.ask(rows[paths[new]], points[new]) >= 0
            high[paths[accepted]] = length[accepted]
            low[paths[~accepted]] = length[~accepted]
            affordable = self.cost(rows[paths], points) < slack * self.distance[rows[paths]]
            paths = paths[~accepted & affordable]
            behind = points[~accepted & affordable]
        self.halve(rows, along, np.flatnonzero(high < np.inf), low, high)
        return low, high

    def try_axes(
        self,
        rows: np.ndarray,
        centre: np.ndarray,
        first: np.ndarray,
        slack: float,
        among: np.ndarray | bool = True,
    ) -> np.ndarray:
        """For each number tried, 1 over the signed step from `centre` to acceptance; else 0."""
        tried = among & ~self.actions.is_category
        up = np.argwhere((centre < self.actions.high[rows]) & tried)
        down = np.argwhere((centre > self.actions.low[rows]) & tried)
        row, column = np.concatenate([up, down]).T
        side = np.r_[np.ones(len(up)), -np.ones(len(down))]
        steps = np.diag(1 / self.price)

        def along(paths: np.ndarray, length: np.ndarray) -> np.ndarray:
            step = steps[column[paths]] * (side[paths] * length)[:, np.newaxis]
            return self.allowed(rows[row[paths]], centre[row[paths]] + step)

        _, high = self.cross(rows[row], along, first[row], 11, slack)
        slopes = np.zeros_like(centre)
        np.add.at(slopes, (row, column), side * self.price[column] / high)
        return slopes

    def trim(self, rows: np.ndarray, points: np.ndarray, random: np.random.Generator) -> None:
        """Take each column of these accepted points as far back as it can go, one after another."""
        points = points.copy()
        efforts = np.sqrt(self.actions.take(rows).terms(points))
        order = np.argsort(-efforts * random.uniform(0.2, 1, efforts.shape), axis=1)
        for place in range(int((efforts > 0).sum(axis=1).max(initial=0))):
            column = order[:, place, np.newaxis] == np.arange(points.shape[1])
            back = np.where(column, self.actions.home[rows], points)

            def along(paths: np.ndarray, share: np.ndarray, back: np.ndarray = back) -> np.ndarray:
                step = share[:, np.newaxis] * (points - back)[paths]
                return self.allowed(rows[paths], back[paths] + step)

            paths = np.flatnonzero((back != points).any(axis=1))
            needless = self.ask(rows[paths], back[paths]) >= 0
            points[paths[needless]] = back[paths[needless]]
            paths = paths[~needless & ~self.actions.is_category[order[paths, place]]]
            low, high = np.zeros(len(rows)), np.ones(len(rows))
            # Most are at the boundary already, which one question shows.
            paths = paths[self.ask(rows[paths], along(paths, 0.99 * high[paths])) >= 0]
            self.halve(rows, along, paths, low, high)
            points[paths] = along(paths, high[paths])
