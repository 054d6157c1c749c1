"""Probabilities and log-odds in NumPy. SciPy's would take a twentieth of an audit to import."""

import numpy as np
from numpy.typing import ArrayLike


def logit(probability: ArrayLike) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(np.divide(probability, np.subtract(1, probability)))


def expit(log_odds: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(log_odds)))
