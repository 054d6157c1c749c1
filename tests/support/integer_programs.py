"""Exact answers by integer programming and by enumeration. Nothing here uses the solvers."""

import itertools

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

import prosf_jax as psf

COUNTS, CATEGORIES, LEVELS, MOST = 8, 4, 8, 12


def counts_and_categories(seed, rows, rejected):
    """A linear model, its rows and its rules. The counts run from 0 to `MOST`."""
    random = np.random.default_rng(seed)
    levels = np.eye(LEVELS)[random.integers(LEVELS, size=(rows, CATEGORIES))].reshape(rows, -1)
    x = np.float32(np.c_[random.poisson(3, (rows, COUNTS)).clip(0, MOST), levels])
    weights = np.float32(random.normal(size=x.shape[1]))
    rules = psf.Rules(
        lower=np.zeros(x.shape[1]),
        upper=np.r_[np.full(COUNTS, MOST), np.ones(CATEGORIES * LEVELS)],
        increase_only=np.arange(x.shape[1]) == 0,
        integer=np.arange(x.shape[1]) < COUNTS,
        one_hot=np.arange(COUNTS, x.shape[1]).reshape(CATEGORIES, LEVELS).tolist(),
    )
    prices = np.float32(random.uniform(0.3, 2, x.shape[1]))
    return psf.Linear(weights, -np.quantile(x @ weights, rejected) - 1e-3), x, rules, prices


def choices_of(row, weights, prices, power):
    """For each count and each category of those rows, the terms and gains of all its values."""
    for j in range(COUNTS):
        steps = np.arange(row[j] if j == 0 else 0, MOST + 1) - row[j]
        yield prices[j] * np.abs(steps) ** power, weights[j] * steps
    for group in np.arange(COUNTS, len(row)).reshape(CATEGORIES, LEVELS):
        steps = np.eye(LEVELS) - row[group][np.newaxis]
        yield np.abs(steps) @ prices[group], steps @ weights[group]


def least_terms(choices, needed):
    """One choice from each list, at the least sum of terms that gains `needed`; or infinity."""
    terms, gains = zip(*choices, strict=True)
    owner = np.repeat(np.arange(len(terms)), list(map(len, terms)))
    found = milp(
        np.concatenate(terms).astype(float),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(owner == np.arange(len(terms))[:, np.newaxis], 1, 1),
            LinearConstraint(np.concatenate(gains), needed, np.inf),
        ],
        options={"mip_rel_gap": 1e-7},
    )
    return found.fun if found.success else np.inf


def cheapest_by_enumeration(accepts, row, values, price):
    """The least `price(steps)` among all the combinations of `values[j]` that are accepted."""
    points = np.tile(row, (np.prod([len(own) for own in values.values()]), 1))
    points[:, list(values)] = list(itertools.product(*values.values()))
    return price(np.nan_to_num(points - row)[accepts(points)]).min(initial=np.inf)
