"""How much of an experiment to run."""

from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

SIX = ("adult", "credit", "diabetes", "german", "spambase", "paysim")
"""The paper's data sets, in its order. It calls PaySim "Synthetic"."""

ABLATED = ("credit", "paysim")
"""The data sets of the paper's ablations (Appendix G.3)."""


@dataclass(frozen=True)
class Scope:
    """Everything, or if `quick` just enough to show that the experiment runs.

    `methods` are a researcher's own, each as `module:function`.
    """

    quick: bool
    methods: tuple[str, ...] = ()

    def data(self, *names: str) -> tuple[str, ...]:
        """These data sets, or in a quick run German Credit, which is small."""
        return ("german",) if self.quick else names

    def repeats(self, count: int) -> range:
        return range(1 if self.quick else count)

    def some(self, *values: T) -> tuple[T, ...]:
        """These values, or in a quick run only the first."""
        return values[:1] if self.quick else values

    @property
    def steps(self) -> int:
        return 40 if self.quick else 600
