"""A table small enough that every move can be listed, and what people then do, by brute force."""

import json
from itertools import product, starmap

import numpy as np
import pandas as pd

from tests.support import oracle

PRICES = {"cards": 0.29, "late": 0.53, "housing": 0.9}
VALUES = {"cards": range(11), "late": range(7), "housing": ["family", "own", "rent"]}
RULES = {
    "cards": {"lower": 0, "upper": 10, "cost": PRICES["cards"]},
    "late": {"lower": 0, "upper": 6, "cost": PRICES["late"], "monotone": "decreasing"},
    "housing": {"cost": PRICES["housing"]},
    "bureau": {"frozen": True},
    "age": {"frozen": True},
}
GROUPS = (2.0, 0.70), (2.25, 0.75), (1.8, 0.65)
SHARES = np.array([0.2, *[0.8 / 3] * 3])


def borrowers(rows=1500, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "cards": random.binomial(10, 0.4, rows),
            "late": random.binomial(6, 0.3, rows),
            "housing": random.choice(VALUES["housing"], rows),
            "bureau": random.normal(600, 50, rows).round(1),
            "age": random.integers(21, 70, rows),
        }
    )
    odds = 0.6 * frame.cards - frame.late + 1.2 * (frame.housing == "own") + frame.age / 40
    good = odds + (frame.bureau - 650) / 35 + random.logistic(size=rows) > 0
    return frame.assign(repaid=np.where(good, "yes", "no"))


def write_rules(path, rules=RULES):
    def line(key, value):
        return f"{key} = {'inf' if value == np.inf else json.dumps(value)}\n"

    lines = (f"[{name}]\n" + "".join(starmap(line, rule.items())) for name, rule in rules.items())
    path.write_text("".join(lines))
    return path


def every_move(frame):
    """A table of every row's every move, row by row, and the (rows, moves) cost of each column."""
    grid = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
    home = frame.take(np.repeat(np.arange(len(frame)), len(grid))).reset_index(drop=True)
    moved = home.assign(**{name: np.tile(grid[name], len(frame)) for name in VALUES})
    steps = {name: moved[name] - home[name] for name in ("cards", "late")}
    steps["housing"] = moved.housing != home.housing
    return moved, {
        n: PRICES[n] * np.abs(step.to_numpy(float)).reshape(len(frame), -1)
        for n, step in steps.items()
    }


def distances(accepts, frame, held=()):
    """Each row's cheapest way in that leaves the `held` columns alone."""
    moved, efforts = every_move(frame)
    allowed = np.asarray(accepts(moved)).reshape(len(frame), -1).copy()
    for name in held:
        allowed &= efforts[name] == 0
    return np.where(allowed, np.sqrt(sum(effort**2 for effort in efforts.values())), np.inf).min(
        axis=1
    )


def gets_in(distance, reach=3.0, noise=0.05):
    """For each row and each type of the mixed population, whether it ends up accepted."""
    found = [distance < reach]
    for kappa, gamma in GROUPS:
        agent = {"cost_weight": reach**-0.7, "kappa": kappa, "gamma": gamma}
        known = {gap: gap == 0 for gap in np.unique(distance)}
        for gap in (gap for gap in known if 0 < gap < reach):
            known[gap] = oracle.best_on_line(agent, -gap / noise, 1 / noise)[1] >= gap
        found.append([known[gap] for gap in distance])
    return np.column_stack(found)
