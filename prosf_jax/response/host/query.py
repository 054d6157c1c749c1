"""What a kernel is asked, and how it prices a move: `ActionSet.cost`, for one number at a time."""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline
from prosf_jax._execution.threads import interruption_flag
from prosf_jax.response.host.action_set import ActionSet


class Query(NamedTuple):
    """The kind of cost, and what is sought.

    Attributes:
        budgeted: The highest score within a cap on cost, and not the cheapest point at a goal.
        tolerance: The gain in score, or the share of the cost, that is too small to look for.
        travels: For trees. If any, rising from 0: a cheaper point matters only if it passes one.
        work: For each row, in the kernel's own unit.
        interrupted: One flag, which another thread may set.
    """

    squared: bool
    rooted: bool
    budgeted: bool
    tolerance: float
    travels: np.ndarray
    work: int
    interrupted: np.ndarray

    @staticmethod
    def of(actions: ActionSet, *, budgeted: bool, tolerance: float, work: int = 0) -> "Query":
        return Query(
            squared=actions.power == 2,
            rooted=actions.rooted,
            budgeted=budgeted,
            tolerance=float(tolerance),
            travels=np.zeros(0),
            work=work,
            interrupted=interruption_flag(),
        )


@inline
def term_of(squared: bool, price: float, units: float) -> float:
    return price * units * (units if squared else 1.0)


@inline
def total_cost(rooted: bool, terms: float, fees: float) -> float:
    return (np.sqrt(max(terms, 0.0)) if rooted else terms) + fees
