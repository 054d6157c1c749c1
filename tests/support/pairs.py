"""A few cases that between them have every pair of values of some factors."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np


def covering(factors, is_refused, seed=0):
    """A pair comes in a case that is refused only if no other case has it."""
    cases = [dict(zip(factors, values, strict=True)) for values in product(*factors.values())]
    np.random.default_rng(seed).shuffle(cases)
    chosen = []
    covered = set()
    for refused in False, True:
        pool = [case for case in cases if bool(is_refused(**case)) == refused]
        pairs = [set(combinations(case.items(), 2)) for case in pool]
        holders = defaultdict(list)
        for index, of_case in enumerate(pairs):
            for pair in of_case - covered:
                holders[pair].append(index)
        gains = np.array([len(of_case - covered) for of_case in pairs])
        while gains.any():
            best = gains.argmax()
            chosen.append(pool[best])
            for pair in pairs[best] - covered:
                gains[holders[pair]] -= 1
            covered |= pairs[best]
    return chosen
