"""What follows from the labels alone: a stratified share of the rows, and the better constant."""

from collections.abc import Callable

import numpy as np


def stratified(
    order: np.ndarray, favourable: np.ndarray, sizes: np.ndarray, quota: Callable[[int], float]
) -> np.ndarray:
    """A mask of groups of these `sizes`, taken in `order` until each label has its `quota`."""
    taken = np.zeros(len(order), bool)
    for label in False, True:
        members = order[favourable[order] == label]
        wanted = quota(int(sizes[members].sum()))
        fitting = np.searchsorted(np.cumsum(sizes[members]), wanted, side="right")
        taken[members[:fitting]] = True
        wanted -= sizes[members[:fitting]].sum()
        for member in members[fitting:]:
            if wanted <= 0.5:
                break
            if sizes[member] < 2 * wanted:  # Taking this group brings the count closer.
                taken[member] = True
                wanted -= sizes[member]
    return taken


def accepting_all_is_better(
    favourable: np.ndarray | float, weight: np.ndarray | float = 1.0
) -> bool:
    """Than rejecting all, if an error on each row costs its `weight`. A label may be a chance."""
    return bool(np.sum(weight * (2 * np.asarray(favourable, float) - 1)) > 0)
