"""The moves that the rules allow, as one number for each column that can move."""

from dataclasses import dataclass

import numpy as np

from prosf_jax.actions import Mahalanobis
from prosf_jax.response.solver import Instance


@dataclass(frozen=True, eq=False)
class Columns:
    """Numbers stand for themselves, and categories for the index of their level.

    Attributes:
        x: The (n, d) rows.
        features: For each of the m columns its feature, or those of the levels that it may take.
        switched: Which columns are categories.
        price: The cost of a unit, or of a switch. Columns' costs add up in their squares.
        whole: Which take only whole values, the categories among them.
        home: The (n, m) rows as they stand. A category that has none of its levels holds -1.
        low: The least that each cell may become.
        high: The most.
    """

    x: np.ndarray
    features: list[np.ndarray]
    switched: np.ndarray
    price: np.ndarray
    whole: np.ndarray
    home: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, instance: Instance) -> "Columns":
        assert isinstance(instance.cost, Mahalanobis)
        x, (low, high) = np.asarray(instance.x), map(np.asarray, instance.bounds())
        masks, metric = instance._masks, np.asarray(instance.cost.metric)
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
            stuck = (level < 0) | (low[:, span] > 0).any(axis=1)
            cells[..., column] = level, level * stuck, np.where(stuck, level, len(own) - 1)
        first, switched = [own[0] for own in features], np.array([len(s) > 1 for s in spans], bool)
        price = np.sqrt(metric[first] * (1.0 + switched))  # A switch changes two indicators.
        return cls(x, features, switched, price, masks.discrete[first], *cells)

    def efforts(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        step = points - self.home[rows]
        return self.price * np.where(self.switched, step != 0, np.abs(step))

    def cost(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.efforts(rows, points), axis=1)

    def allowed(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The nearest points that obey the rules."""
        return np.clip(
            np.where(self.whole, points.round(), points), self.low[rows], self.high[rows]
        )

    def encode(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """These rows of `x`, moved to `points`."""
        x = self.x[rows]
        for own, switched, values in zip(self.features, self.switched, points.T, strict=True):
            cells = values[:, np.newaxis]
            x[:, own] = cells == np.arange(len(own))[np.newaxis] if switched else cells
        return x
