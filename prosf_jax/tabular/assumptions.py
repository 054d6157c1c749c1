"""What is assumed of the people who apply."""

from dataclasses import dataclass

import numpy as np

Reach = float | tuple[float, float]
"""The cost that acceptance is just worth; or the least and the most that it may be."""


@dataclass(frozen=True)
class Assumptions:
    """If only a `reach_range` is known, `reach` is its middle."""

    reach: float = 3.0
    noise: float = 0.05
    seed: int = 0
    reach_range: tuple[float, float] | None = None

    @staticmethod
    def of(reach: Reach, noise: float, seed: int) -> "Assumptions":
        if not isinstance(reach, tuple | list):
            return Assumptions(reach, noise, seed)
        if len(reach) != 2 or not 0 <= reach[0] < reach[1] < np.inf:
            raise ValueError(f"a range of reaches must rise from 0 or more; got {reach}")
        return Assumptions(sum(reach) / 2, noise, seed, (float(reach[0]), float(reach[1])))

    @property
    def stated_reach(self) -> Reach:
        return self.reach_range or self.reach

    @property
    def reaches(self) -> tuple[float, ...]:
        """Those that are taken as equally likely."""
        ends = self.reach_range
        return (self.reach,) if ends is None else (ends[0], self.reach, ends[1])
