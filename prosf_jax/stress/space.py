"""The moves that the rules allow, as one number for each column that can move."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prosf_jax.data.encoding import Encoder, Number


@dataclass(frozen=True, eq=False)
class Space:
    """Numbers stand for themselves, and categories for the index of their level.

    Attributes:
        names: The m columns.
        levels: Each one's categories, or None for numbers.
        price: The cost of a unit, or of a switch.
        whole: Which take only whole values, the categories among them.
        home: The (n, m) rows as they stand. An empty cell holds -1, and cannot move.
        low: The least that each cell may become.
        high: The most.
    """

    names: list[str]
    levels: list[np.ndarray | None]
    price: np.ndarray
    whole: np.ndarray
    home: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, encoder: Encoder) -> "Space":
        rules = encoder.priced
        parts = [part for part in encoder.parts if part.name in rules]
        levels: list[np.ndarray | None] = []
        home, low, high = np.zeros((3, len(frame), len(parts)))
        for j, part in enumerate(parts):
            cells, rule = frame[part.name], rules[part.name]
            if isinstance(part, Number):
                values, ends = cells.to_numpy(float, na_value=-1), (rule.lower, rule.upper)
                ends = (np.ceil(ends[0]), np.floor(ends[1])) if rule.whole else ends
                levels.append(None)
            else:
                values, own = pd.factorize(cells)
                ends = 0, len(own) - 1
                levels.append(np.asarray(own))
            empty, home[:, j] = cells.isna().to_numpy(), values
            low[:, j] = np.where(empty | rule.increase_only, values, np.minimum(values, ends[0]))
            high[:, j] = np.where(empty | rule.decrease_only, values, np.maximum(values, ends[1]))
        whole = [rules[part.name].whole or not isinstance(part, Number) for part in parts]
        price = np.array([part.price for part in parts])
        return cls(list(rules), levels, price, np.array(whole, bool), home, low, high)

    @property
    def switched(self) -> np.ndarray:
        """Which columns are categories."""
        return np.array([own is not None for own in self.levels], bool)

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

    def decode(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: values if own is None else own[values.astype(int)]
            for name, own, values in zip(self.names, self.levels, points.T, strict=True)
        }

    def table(self, frame: pd.DataFrame, rows: np.ndarray, points: np.ndarray) -> pd.DataFrame:
        """These rows of `frame`, moved to `points`, in its own types if they can hold those."""
        table = frame.take(rows).reset_index(drop=True)
        for j, (name, values) in enumerate(self.decode(points).items()):
            cells, moved = table[name], points[:, j] != self.home[rows, j]
            if self.levels[j] is None and not (self.whole[j] and cells.dtype == np.int64):
                cells = pd.Series(cells.to_numpy(float, na_value=np.nan))
            table[name] = cells.mask(moved, pd.Series(values).astype(cells.dtype))
        return table
