"""The moves that the rules allow, as one number for each column that can move."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np

from prosf_jax.response.solver import Instance
from prosf_jax.response.solvers.combinatorial import separable


@dataclass(frozen=True, eq=False)
class Columns:
    """Numbers stand for themselves, and categories for the index of their level.

    Attributes:
        x: The (n, d) rows.
        features: For each of the m columns its feature, or those of the levels that it may take.
        switched: Which columns are categories.
        price: The usual cost of a unit, or of a switch. Columns' costs add up in their squares.
        prices: The (2, n, m) costs of a unit up and of a unit down, for each row.
        switches: For each category, the (n, levels) cost of each switch; `inf` if it is barred.
        whole: Which take only whole values, the categories among them.
        home: The (n, m) rows as they stand. A category that has none of its levels holds -1.
        low: The least that each cell may become.
        high: The most.
    """

    x: np.ndarray
    features: list[np.ndarray]
    switched: np.ndarray
    price: np.ndarray
    prices: np.ndarray
    switches: dict[int, np.ndarray]
    whole: np.ndarray
    home: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, instance: Instance) -> "Columns":
        x, (low, high) = np.asarray(instance.x), map(np.asarray, instance.bounds())
        masks, switches = instance._masks, {}
        costs = jax.vmap(partial(separable, instance))(jax.numpy.arange(len(x)))
        metrics = np.stack([costs.up, costs.down])
        numbers = [(feature,) for feature in np.flatnonzero(~masks.frozen & ~masks.grouped)]
        spans = [np.array(span) for span in sorted([*numbers, *masks.groups])]
        enterable = ~masks.grouped | ~(masks.frozen | masks.falling)
        features = [span[enterable[span]] for span in spans]
        # Levels go by their first row, so that their names do not steer the search.
        features = [own[np.argsort(x[:, own].argmax(axis=0))] for own in features]
        cells = np.zeros((3, len(x), len(spans)))
        for column, (span, own) in enumerate(zip(spans, features, strict=True)):
            if len(span) == 1:
                cells[..., column] = x[:, own[0]], low[:, own[0]], high[:, own[0]]
                continue
            level = np.where(x[:, own].any(axis=1), x[:, own].argmax(axis=1), -1)
            left = (x[:, span] * metrics[1][:, span]).sum(axis=1, keepdims=True)
            switches[column] = np.where(
                high[:, own] < 1, np.inf, np.sqrt(left + metrics[0][:, own])
            )
            stuck = (level < 0) | (low[:, span] > 0).any(axis=1)
            cells[..., column] = level, level * stuck, np.where(stuck, level, len(own) - 1)
        first, switched = [own[0] for own in features], np.array([len(s) > 1 for s in spans], bool)
        least = metrics[:, :, first].min(axis=(0, 1))
        price = np.sqrt(least * (1.0 + switched))  # A switch changes two indicators.
        prices = np.sqrt(metrics[:, :, first])
        return cls(x, features, switched, price, prices, switches, masks.discrete[first], *cells)

    def efforts(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        step = points - self.home[rows]
        efforts = np.where(step > 0, *self.prices[:, rows]) * np.abs(step)
        for column, costs in self.switches.items():
            efforts[:, column] = np.where(
                step[:, column], costs[rows, points[:, column].astype(int)], 0
            )
        return efforts

    def cost(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.efforts(rows, points), axis=1)

    def allowed(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The nearest points that obey the rules."""
        points = np.clip(
            np.where(self.whole, points.round(), points), self.low[rows], self.high[rows]
        )
        for column, costs in self.switches.items():
            barred = np.isinf(costs[rows, points[:, column].astype(int)])
            points[barred, column] = self.home[rows[barred], column]
        return points

    def encode(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """These rows of `x`, moved to `points`."""
        x = self.x[rows]
        for own, switched, values in zip(self.features, self.switched, points.T, strict=True):
            cells = values[:, np.newaxis]
            x[:, own] = cells == np.arange(len(own))[np.newaxis] if switched else cells
        return x
