"""Which changes of the discrete features a round tries. All of this is static."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from prosf_jax.actions import Rules, feature_masks

Changes = tuple[tuple[int, int], ...]
"""The changes open to one variable, each a code other than 0 and a size."""

_STRIDE = 8  # The most that one round changes an integer whose range is long or unknown.


def cycles(rules: Rules, num_features: int) -> np.ndarray:
    """The length of each integer's range if it is short, so that shifts can wrap round; else 0."""
    spans = np.full(num_features, np.inf) if rules._spans is None else np.array(rules._spans)
    short = feature_masks(rules, num_features).integer & (spans <= 2 * _STRIDE)
    return np.where(short, spans + 1, 0).astype(int)


def integer_changes(cycle: int) -> Changes:
    shifts = [(shift, size) for size in range(1, _STRIDE + 1) for shift in (size, -size)]
    return tuple(shifts[: max(cycle - 1, 1) if cycle else None])


@cache
def combinations(options: tuple[Changes, ...], most: int) -> np.ndarray:
    """Rows of one code per variable, 0 for no change: the `most` smallest, and all of size 1."""

    def of_size(size: int, first: int) -> Iterator[Changes]:
        if size == 0:
            yield ()
            return
        for variable in range(first, len(options)):
            for code, part in options[variable]:
                if part <= size:
                    for rest in of_size(size - part, variable + 1):
                        yield ((variable, code), *rest)

    changes = [*of_size(0, 0), *of_size(1, 0)]
    largest = sum(max(size for _, size in variable) for variable in options)
    for size in range(2, largest + 1):
        if len(changes) >= most:
            break
        same_size = list(islice(of_size(size, 0), 100_000))
        order = np.random.default_rng(0).permutation(len(same_size))[: most - len(changes)]
        changes += [same_size[index] for index in order]
    rows = np.zeros((len(changes), len(options)), int)
    for row, change in zip(rows, changes, strict=True):
        for variable, code in change:
            row[variable] = code
    return rows
