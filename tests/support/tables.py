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


def with_leaks(rows=1500):
    """With three columns that are known only once a loan has ended."""
    random = np.random.default_rng(0)
    table = applicants(rows)
    good = table.repaid == "yes"
    amount = random.lognormal(9.4, 0.6, rows).round(-2)
    is_recovered = ~good & (random.random(rows) < 0.7)
    return table.assign(
        amount=amount,
        principal_received=np.where(good, amount, (amount * random.random(rows)).round()),
        recoveries=(is_recovered * amount * random.uniform(0.01, 0.2, rows)).round(),
        last_payment=random.choice(["Aug-1998", "Sep-2015", "May-2016"], rows),
    )
