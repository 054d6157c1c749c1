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
    solution = milp(
        np.concatenate(terms).astype(float),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(owner == np.arange(len(terms))[:, np.newaxis], 1, 1),
            LinearConstraint(np.concatenate(gains), needed, np.inf),
        ],
        options={"mip_rel_gap": 1e-7},
    )
    return solution.fun if solution.success else np.inf


def cheapest_by_enumeration(accepts, row, values, price):
    """The least `price(steps)` among all the combinations of `values[j]` that are accepted."""
    points = np.tile(row, (np.prod([len(options) for options in values.values()]), 1))
    points[:, list(values)] = list(itertools.product(*values.values()))
    return price(np.nan_to_num(points - row)[accepts(points)]).min(initial=np.inf)


def cheapest_against_relu(layers, row, prices, low, high):
    """The least L1 cost at which a ReLU network of `(weights, bias)` layers gives 0; or infinity.

    The variables are each feature's rise and fall, then each unit's output and whether it is on.
    """
    d = len(row)
    units = sum(len(bias) for _, bias in layers[:-1])
    variables = np.eye(2 * d + 2 * units)
    # A layer's inputs are `signal @ variables + offset`. Its outputs start at `first`.
    signal, offset = variables[:d] - variables[d : 2 * d], row
    first = 2 * d
    constraints = []
    limits = [high - row, row - low]
    for weights, bias in layers[:-1]:
        up, down = np.maximum(weights, 0), np.minimum(weights, 0)
        low, high = low @ up + high @ down + bias, high @ up + low @ down + bias
        signal, offset = weights.T @ signal, offset @ weights + bias
        output, on = (variables[start : start + len(bias)] for start in (first, first + units))
        constraints += [
            LinearConstraint(output - signal, offset, np.inf),
            LinearConstraint(output - signal - low[:, np.newaxis] * on, -np.inf, offset - low),
            LinearConstraint(output - np.maximum(high, 0)[:, np.newaxis] * on, -np.inf, 0),
        ]
        low, high = np.maximum(low, 0), np.maximum(high, 0)
        signal, offset = output, np.zeros(len(bias))
        first += len(bias)
        limits.append(high)
    weights, bias = layers[-1]
    solution = milp(
        np.r_[prices, prices, np.zeros(2 * units)],
        integrality=np.arange(len(variables)) >= 2 * d + units,
        bounds=Bounds(0, np.concatenate([*limits, np.ones(units)])),
        constraints=[*constraints, LinearConstraint(weights.T @ signal, -bias, np.inf)],
        options={"mip_rel_gap": 1e-3},
    )
    return solution.fun if solution.success else np.inf
