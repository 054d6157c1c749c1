"""Repeating a trial."""

import sys
from collections.abc import Callable


def over_seeds(
    case: str, count: int, trial: Callable[[str, int], dict[str, float]]
) -> dict[str, object]:
    """One row of a table: the case, and each of its figures for every seed."""
    trials = []
    for seed in range(count):
        print(f"{case}: seed {seed}", file=sys.stderr)
        trials.append(trial(case, seed))
    return {"case": case, **{name: [each[name] for each in trials] for name in trials[0]}}
