"""A table of loan applications, as an analyst would bring it."""

import numpy as np
import pandas as pd


def applicants(rows=300, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": random.lognormal(10.8, 0.35, rows).round(2),
            "debt": random.beta(2, 5, rows).round(3),
            "age": random.integers(21, 70, rows),
            "cards": random.poisson(3.5, rows),
            "housing": random.choice(["rent", "family", "own"], rows),
        }
    )
    odds = frame.income / 1e4 - 7 * frame.debt + frame.age / 20 - frame.cards / 3 - 4
    good = odds + (frame.housing == "own") + random.logistic(size=rows) > 0
    good[:2] = True, False
    return frame.assign(repaid=np.where(good, "yes", "no"))
