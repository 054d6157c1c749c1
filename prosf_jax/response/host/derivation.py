"""How derived columns follow from the columns that people change.

A *wide* point has the columns that people change, and then those that follow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prosf_jax.response.host.action_set import ActionSet

_DIFFERENCE = 0.25  # The cost of the step each way over which a formula's slope is measured.
_FREE = 1e-12  # The share of its price at which a derived column moves for a lower bound.
_WIDEST = 1e20  # Stands for a range without an end.


@dataclass(frozen=True, eq=False)
class Derivation:
    """How the k derived columns of some rows follow from their m others.

    Attributes:
        wide: What the rows could do if the derived columns moved freely.
        places: Each row's index in the table.
        is_input: For each of the m, whether a formula reads it.
        slopes: The (n, m, k) change in each derived column for a unit of each other, near home.
        is_linear: For each derived column, whether its slopes hold everywhere.
        is_smooth: Whether no formula has a jump or a flat part, which its slopes would miss.
        widen_at: From places and points to wide points.
        ranges_at: From places and the two ends of a box of points to those of the wide points.
    """

    wide: ActionSet
    places: np.ndarray
    is_input: np.ndarray
    slopes: np.ndarray
    is_linear: np.ndarray
    is_smooth: bool
    widen_at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ranges_at: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

    def near(
        self, actions: ActionSet, points: np.ndarray, step: float = _DIFFERENCE
    ) -> "Derivation":
        """With the slopes at these points."""
        count, width = points.shape
        slopes = np.zeros((count, width, len(self.is_linear)))
        for column in np.setdiff1d(np.flatnonzero(self.is_input), list(actions.blanks)):
            size = np.maximum(step / np.sqrt(actions.up[:, column]), actions.whole[column])
            above, below = points.copy(), points.copy()
            above[:, column] = np.minimum(points[:, column] + size, actions.high[:, column])
            below[:, column] = np.maximum(points[:, column] - size, actions.low[:, column])
            run = (above - below)[:, [column]]
            rise = (self.widen(above) - self.widen(below))[:, width:]
            slopes[:, column] = rise / np.where(run > 0, run, 1)
        return replace(self, slopes=slopes)

    def take(self, rows: np.ndarray | slice) -> "Derivation":
        wide = self.wide.take(rows)
        return replace(self, wide=wide, places=self.places[rows], slopes=self.slopes[rows])

    @property
    def is_related(self) -> np.ndarray:
        """A mask of the wide columns that are inputs or derived. A blank is neither."""
        related = np.r_[self.is_input, np.ones(len(self.is_linear), bool)]
        related[list(self.wide.blanks)] = False
        return related

    def widen(self, points: np.ndarray) -> np.ndarray:
        return self.widen_at(self.places, points)

    def _ease(self, actions: ActionSet, way: int) -> np.ndarray:
        """For each derived column, 1 over the least term of a unit's change this way."""
        can_rise = ((actions.high > actions.home) / actions.up)[..., np.newaxis]
        can_fall = ((actions.low < actions.home) / actions.down)[..., np.newaxis]
        return np.sum(self.slopes**2 * np.where(way * self.slopes > 0, can_rise, can_fall), axis=1)

    def priced(self, actions: ActionSet, factor: float = 1.0) -> ActionSet:
        """`actions`, widened. A derived column costs `factor` times its cheapest change."""
        width = len(actions.columns)
        home = self.wide.home[:, width:]
        rising, falling = self._ease(actions, 1), self._ease(actions, -1)
        ends = {
            "home": home,
            "low": np.where(falling > 0, self.wide.low[:, width:], home),
            "high": np.where(rising > 0, self.wide.high[:, width:], home),
            "up": factor / np.where(rising > 0, rising, 1),
            "down": factor / np.where(falling > 0, falling, 1),
            "fees": 0 * home,
        }
        joined = {name: np.c_[getattr(actions, name), part] for name, part in ends.items()}
        return ActionSet(**joined, switches=actions.switches, columns=self.wide.columns)

    def relaxed(self, actions: ActionSet, caps: np.ndarray) -> ActionSet:
        """`actions`, widened. Derived columns go freely as far as a move within `caps` can."""
        width = len(actions.columns)
        priced = self.priced(actions)
        reach = caps[:, np.newaxis] * (1 + 1e-9)
        least = priced.home - reach / np.sqrt(priced.down)
        most = priced.home + reach / np.sqrt(priced.up)
        low = np.maximum(actions.low, least[:, :width])
        high = np.minimum(actions.high, most[:, :width])
        low, high = (end[:, width:] for end in self.ranges_at(self.places, low, high))
        low = np.where(self.is_linear, np.maximum(low, least[:, width:]), low)
        high = np.where(self.is_linear, np.minimum(high, most[:, width:]), high)
        free = self.priced(actions, _FREE)
        # A formula that is flat at home has no price to take a share of, whatever its units.
        dearest = np.full(free.up.shape, np.inf)
        dearest[:, width:] = _FREE / np.nan_to_num(high - low, nan=_WIDEST).clip(1, _WIDEST) ** 2
        return replace(
            free,
            low=np.c_[actions.low, low],
            high=np.c_[actions.high, high],
            up=np.minimum(free.up, dearest),
            down=np.minimum(free.down, dearest),
        )
