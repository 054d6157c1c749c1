"""A few cases that between them have every pair of values of some factors."""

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
        while max(gains := [len(of_case - covered) for of_case in pairs]):
            best = np.argmax(gains)
            chosen.append(pool[best])
            covered |= pairs[best]
    return chosen
