"""Applicants who game a linear, binned or tree model, simulated with no code of the package.

Pay and debt can move, at a cost of 1 for each unit. The bureau's score cannot.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

COLUMNS = "pay", "debt", "bureau"
RULES = {name: {"cost": 1.0, "lower": -np.inf, "upper": np.inf} for name in COLUMNS[:2]}
WEIGHTS, BIAS = np.array([0.8, -0.6, 0.7]), -0.1
EDGES = np.array([-1.0, -0.3, 0.4, 1.1])
POINTS = np.outer(WEIGHTS, [-15, -6, 0, 7, 15]).round()
CARD_BIAS = -1.5
TRAVELS = {
    "nobody": ([1.0], [0.0]),
    "a third": ([2 / 3, 1 / 3], [0.0, 0.35]),
    "mixed": ([0.2, 0.8 / 3, 0.8 / 3, 0.8 / 3], [3.0, 0.66, 0.8, 0.95]),
}
_MOST_OVERSHOOT = 0.1


def draw(random: np.random.Generator, count: int, drift: float = 0.0) -> np.ndarray:
    """Correlated, and with `drift`, better by that many standard deviations in each column."""
    merit = 0.5 * random.normal(size=(count, 1)) + drift
    return np.sign(WEIGHTS) * merit + 0.75**0.5 * random.normal(size=(count, len(COLUMNS)))


def as_table(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x, columns=COLUMNS)


@dataclass(frozen=True)
class Line:
    def accepts(self, x: np.ndarray) -> np.ndarray:
        return x @ WEIGHTS + BIAS >= 0

    def ways_in(self, x: np.ndarray) -> np.ndarray:
        """The cheapest move of each row."""
        movable = WEIGHTS * [1, 1, 0]
        return np.outer(-(x @ WEIGHTS + BIAS).clip(max=0) / (movable @ movable), movable)


@dataclass(frozen=True)
class Cells:
    """A model that `accepted` some of the cells between these `edges` of each column."""

    edges: list[np.ndarray]
    accepted: np.ndarray

    @staticmethod
    def of_card() -> "Cells":
        total = np.sum(np.meshgrid(*POINTS, indexing="ij"), axis=0) + CARD_BIAS
        return Cells([EDGES] * len(COLUMNS), total >= 0)

    @staticmethod
    def of_trees(forest: object) -> "Cells":
        trees = [stage[0].tree_ for stage in forest.estimators_]  # type: ignore[attr-defined]
        edges = [
            np.unique(np.concatenate([tree.threshold[tree.feature == column] for tree in trees]))
            for column in range(len(COLUMNS))
        ]
        return Cells.of_decisions(edges, forest.predict)  # type: ignore[attr-defined]

    @staticmethod
    def of_decisions(
        edges: list[np.ndarray], predict: Callable[[pd.DataFrame], np.ndarray]
    ) -> "Cells":
        inside = [np.r_[e[0] - 1, (e[:-1] + e[1:]) / 2, e[-1] + 1] for e in edges]
        decisions = predict(as_table(np.array(list(product(*inside)))))
        return Cells(edges, decisions.reshape(list(map(len, inside))) == 1)

    def _places(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.searchsorted(e, v, "right") for e, v in zip(self.edges, x.T, strict=True))

    def accepts(self, x: np.ndarray) -> np.ndarray:
        return self.accepted[self._places(x)]

    def ways_in(self, x: np.ndarray) -> np.ndarray:
        """To the nearest accepted cell, by trying them all. With none, it is infinite."""
        steps = []
        for edges, values in zip(self.edges[:2], x.T, strict=False):
            low, high = np.r_[-np.inf, edges] + 1e-6, np.r_[edges, np.inf] - 1e-6
            steps.append(values[:, np.newaxis].clip(low, high) - values[:, np.newaxis])
        is_open = np.moveaxis(self.accepted, 2, 0)[self._places(x)[2]]
        costs = np.where(
            is_open, steps[0][:, :, np.newaxis] ** 2 + steps[1][:, np.newaxis] ** 2, np.inf
        )
        first, second = np.unravel_index(costs.reshape(len(x), -1).argmin(axis=1), costs.shape[1:])
        rows = np.arange(len(x))
        moves = np.c_[steps[0][rows, first], steps[1][rows, second], np.zeros(len(x))]
        return np.where(is_open.any(axis=(1, 2))[:, np.newaxis], moves, np.inf)


def gamed(
    random: np.random.Generator, model: Line | Cells, x: np.ndarray, people: str
) -> tuple[np.ndarray, float]:
    """The rows afterwards, and the share who got in. Each goes a little further than it must."""
    shares, travels = TRAVELS[people]
    rejected = np.flatnonzero(~model.accepts(x))
    moves = model.ways_in(x[rejected])
    distances = np.linalg.norm(moves, axis=1)
    goes = distances < random.choice(travels, len(rejected), p=shares)
    rows, moves, distances = rejected[goes], moves[goes], distances[goes].clip(1e-9)
    further = (
        moves * (1 + random.uniform(1e-6, _MOST_OVERSHOOT, len(rows)) / distances)[:, np.newaxis]
    )
    after = x.copy()
    after[rows] += np.where(model.accepts(x[rows] + further)[:, np.newaxis], further, moves)
    return after, len(rows) / len(x)


def heaped(random: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """A third of people give round numbers."""
    return np.where(random.random((len(x), 1)) < 1 / 3, x.round(1), x)
